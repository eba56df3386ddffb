//! What every store must do.

use latigo_protocol::{SessionSource, SortDirection, ThreadId};
use latigo_store::{
    Change, Kind, Lease, ListQuery, Origin, ReadQuery, Record, SqliteStore, StoreError, Then, ThreadStore,
};

use crate::{append, log, new_thread, said};

macro_rules! on_every_store {
    ($($test:ident),*) => {$(
        mod $test {
            #[tokio::test]
            async fn in_files() {
                let folder = tempfile::tempdir().unwrap();
                super::$test(&super::SqliteStore::at(folder.path())).await;
            }

            #[tokio::test]
            async fn in_memory() {
                super::$test(&super::SqliteStore::in_memory()).await;
            }

            #[cfg(feature = "postgres")]
            #[tokio::test]
            async fn in_postgres() {
                let Some(cluster) = latigo_testkit::Postgres::start("") else { return };
                super::$test(&crate::postgres::store_in(&cluster).await.0).await;
            }
        }
    )*};
}

on_every_store!(
    a_lease_is_exclusive_and_fences_its_former_holder,
    threads_that_tie_are_each_listed_once,
    facts_change_and_threads_are_found_by_them,
    logs_match_a_model_through_forks_cuts_and_deletes
);

async fn create(store: &dyn ThreadStore, origin: Origin) -> ThreadId {
    let info = new_thread();
    store.create(info.clone(), origin).await.map(|()| info.id).unwrap()
}

async fn a_lease_is_exclusive_and_fences_its_former_holder(store: &dyn ThreadStore) {
    let thread = create(store, Origin::Records(Vec::new())).await;
    let first = store.claim(thread).await.unwrap();
    assert!(matches!(store.claim(thread).await, Err(StoreError::Busy(_))));
    assert!(matches!(store.delete(thread).await, Err(StoreError::Busy(_))));
    assert!(matches!(
        store.append(Lease { next_seq: 1, ..first }, &[said("gap")], Then::Hold).await,
        Err(StoreError::LeaseLost(_))
    ));
    store.append(first, &[said("kept")], Then::Release).await.unwrap();

    let second = store.claim(thread).await.unwrap();
    assert_eq!((second.epoch, second.next_seq), (first.epoch + 1, 1));
    assert!(matches!(
        store.append(Lease { next_seq: 1, ..first }, &[said("stale")], Then::Hold).await,
        Err(StoreError::LeaseLost(_))
    ));
    assert_eq!(log(store, thread).await, [said("kept")]);
}

async fn threads_that_tie_are_each_listed_once(store: &dyn ThreadStore) {
    let mut made = Vec::new();
    for _ in 0..5 {
        made.insert(0, create(store, Origin::Records(Vec::new())).await);
    }
    let mut query = ListQuery { sources: vec![SessionSource::Cli.name()], limit: 2, ..ListQuery::default() };
    for expected in made.windows(2) {
        let page = store.list(query.clone()).await.unwrap();
        assert_eq!([page[0].id, page[1].id], expected);
        query.from = Some(query.position(&page[1]));
    }
}

async fn facts_change_and_threads_are_found_by_them(store: &dyn ThreadStore) {
    let thread = create(store, Origin::Records(vec![said("The leap\nYear is \0 wrong")])).await;
    let other = create(store, Origin::Records(Vec::new())).await;
    let again = store.create(store.get(thread).await.unwrap(), Origin::Records(Vec::new())).await;
    assert!(matches!(again, Err(StoreError::AlreadyExists(_))));
    let named = store.update(thread, Change::Name(Some("It's 100% Calendar".into())));
    let (named, archived) = tokio::join!(named, store.update(thread, Change::Archived(true)));
    assert!(named.is_ok() && archived.is_ok());

    let all = ListQuery { sources: vec![SessionSource::Cli.name()], limit: 9, ..ListQuery::default() };
    for (query, expected) in [
        (all.clone(), vec![other]),
        (ListQuery { archived: true, title: Some("'s 100% cal".into()), ..all.clone() }, vec![thread]),
        (ListQuery { archived: true, title: Some("1_0".into()), ..all.clone() }, vec![]),
        (ListQuery { folders: vec!["/work".into()], only: Some(vec![other]), ..all.clone() }, vec![other]),
        (ListQuery { providers: vec!["another".into()], ..all.clone() }, vec![]),
        (ListQuery { except: vec![other], ..all }, vec![]),
    ] {
        assert_eq!(Vec::from_iter(store.list(query).await.unwrap().iter().map(|info| info.id)), expected);
    }
    let hits = store.search(vec!["YEAR".into(), "calendar".into()], 9).await.unwrap();
    assert_eq!(Vec::from_iter(hits.iter().map(|hit| (hit.thread.id, &*hit.line))), [(thread, "Year is \0 wrong")]);
    store.delete(other).await.unwrap();
    assert!(matches!(store.read(other, ReadQuery::of(&[])).await, Err(StoreError::NotFound(_))));
}

async fn logs_match_a_model_through_forks_cuts_and_deletes(store: &dyn ThreadStore) {
    let mut random = fastrand::Rng::with_seed(11);
    let mut model: Vec<(ThreadId, Vec<Record>)> = vec![(create(store, Origin::Records(Vec::new())).await, Vec::new())];
    for step in 0..300 {
        let index = random.usize(..model.len());
        let (thread, place) = (model[index].0, random.usize(..=model[index].1.len()));
        match random.u8(..10) {
            0 | 1 => model.push((
                create(store, Origin::Fork { parent: thread, before: place as u64 }).await,
                model[index].1[..place].into(),
            )),
            2 => {
                let lease = store.claim(thread).await.unwrap();
                store.truncate(lease, place as u64).await.unwrap();
                store.append(lease, &[], Then::Release).await.unwrap();
                model[index].1.truncate(place);
            }
            3 | 4 if model.len() > 1 => store.delete(model.swap_remove(index).0).await.unwrap(),
            _ => {
                // The long texts repeat, so that threads come to share them.
                let records = [
                    said(&step.to_string()),
                    Record::Compacted { kept: vec![step] },
                    said(&random.u8(..3).to_string().repeat(9000)),
                ];
                append(store, thread, &records).await;
                model[index].1.extend(records);
            }
        }
        for (thread, records) in &model {
            assert!(log(store, *thread).await == *records, "step {step}");
            let newest = ReadQuery::of(&[Kind::Compacted]).within(0..place as u64).page(SortDirection::Desc, 2);
            let found = store.read(*thread, newest).await.unwrap();
            assert!(
                found.iter().map(|(_, record)| record).eq(records
                    .iter()
                    .take(place)
                    .rev()
                    .filter(|record| record.kind() == Kind::Compacted)
                    .take(2))
            );
        }
    }
}
