//! The SQLite store's files.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use latigo_store::{FORMAT_VERSION, Origin, SqliteStore, StoreError, ThreadStore};
use serde_json::{Value, json};

use crate::{append, log, new_thread, said};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

fn size(folder: &Path) -> u64 {
    fs::metadata(folder.join("threads.db")).unwrap().len()
}

/// Each fixture is a store as that format's release wrote it, beside all that it holds as JSON. Neither ever changes.
#[tokio::test]
async fn a_store_of_every_format_opens_whole() {
    for version in 1..=FORMAT_VERSION {
        let (folder, fixture) = (tempfile::tempdir().unwrap(), Path::new(FIXTURES).join(format!("format-{version}")));
        fs::copy(fixture.join("threads.db"), folder.path().join("threads.db")).unwrap();
        let store = SqliteStore::at(folder.path());
        let threads = store.search(Vec::new(), usize::MAX).await.unwrap();
        let expected = fs::read_to_string(fixture.join("contents.jsonl")).unwrap();
        let mut expected = expected.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        for info in threads.into_iter().map(|hit| hit.thread) {
            let records = log(&store, info.id).await;
            for found in [json!(info)].into_iter().chain(records.iter().map(|record| json!(record))) {
                assert_eq!(Some(found), expected.next());
            }
            append(&store, info.id, &[said("more")]).await;
        }
        assert_eq!(expected.next(), None);
    }
}

#[tokio::test]
async fn a_store_from_a_newer_release_is_refused_and_left_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("threads.db");
    let db = rusqlite::Connection::open(&path).unwrap();
    db.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE future (x); PRAGMA user_version = 999").unwrap();
    db.close().unwrap();
    let before = fs::read(&path).unwrap();

    let store = SqliteStore::at(folder.path());
    assert!(matches!(
        store.create(new_thread(), Origin::Records(Vec::new())).await,
        Err(StoreError::TooNew { found: 999, .. })
    ));
    assert!(store.get(new_thread().id).await.unwrap_err().to_string().contains("upgrade"));
    drop(store);
    assert_eq!(fs::read(&path).unwrap(), before);
}

#[tokio::test]
async fn a_file_that_is_no_database_is_named_and_left_untouched() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("threads.db"), "junk ".repeat(1000)).unwrap();
    let error = SqliteStore::at(folder.path()).get(new_thread().id).await.unwrap_err().to_string();
    assert!(
        error.contains(folder.path().to_str().unwrap())
            && error.contains("not a database")
            && size(folder.path()) == 5000,
        "{error}"
    );
}

#[tokio::test]
async fn the_file_grows_with_new_content_only_and_shrinks_again() {
    let parent_folder = tempfile::tempdir().unwrap();
    let (folder, parent) = (parent_folder.path().join("store"), new_thread());
    let image = said(&"x".repeat(500_000));
    let records = (0..2000).map(|number| said(&number.to_string())).chain([image.clone()]).collect();
    SqliteStore::at(&folder).create(parent.clone(), Origin::Records(records)).await.unwrap();
    let before = size(&folder);
    assert_eq!(fs::metadata(&folder).unwrap().permissions().mode() & 0o777, 0o700);

    let (store, forks) = (SqliteStore::at(&folder), [(); 20].map(|()| new_thread()));
    for fork in &forks {
        store.create(fork.clone(), Origin::Fork { parent: parent.id, before: u64::MAX }).await.unwrap();
        append(&store, fork.id, std::slice::from_ref(&image)).await;
    }
    drop(store);
    assert!(size(&folder) - before < 20 * 2000);

    let store = SqliteStore::at(&folder);
    for thread in forks.iter().chain([&parent]) {
        store.delete(thread.id).await.unwrap();
    }
    assert!(size(&folder) < 50_000);
}

#[tokio::test]
async fn the_lease_of_an_owner_that_has_gone_is_free_at_once() {
    let (folder, thread) = (tempfile::tempdir().unwrap(), new_thread());
    let (first, second) = (SqliteStore::at(folder.path()), SqliteStore::at(folder.path()));
    first.create(thread.clone(), Origin::Records(Vec::new())).await.unwrap();
    first.claim(thread.id).await.unwrap();
    assert!(matches!(second.claim(thread.id).await, Err(StoreError::Busy(_))));
    drop(first);
    assert_eq!(second.claim(thread.id).await.unwrap().epoch, 2);
}
