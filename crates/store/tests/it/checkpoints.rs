//! The vault's stored format, and its upkeep. Time is passed by changing the dates in its database.

use std::path::Path;

use latigo_protocol::ThreadId;
use latigo_store::checkpoints::{Change, Digest, Gap, Set, State, Vault};
use rusqlite::Connection;

/// Stores a turn that deleted a file of a megabyte.
fn add_turn(vault: &Vault, thread: ThreadId, byte: u8) -> Digest {
    let (bytes, at_ms) = (vec![byte; 1 << 20], 0);
    let digest = blake3::hash(&bytes);
    vault.keep(&vec![(digest, bytes)]).unwrap();
    let set = vault.begin_set(&Set { thread, turn: Some("t".into()), root: "/w".into(), at_ms, gap: None }).unwrap();
    let before = State::File { mode: 0o644, digest };
    vault.add_changes(set, &[Change { path: "/w/f".into(), before, after: State::Absent }]).unwrap();
    digest
}

fn pass_days(folder: &Path, days: u32) {
    let seconds = i64::from(days) * 86_400 + 1;
    let script = format!(
        "UPDATE sets SET used_at = used_at - {seconds}; UPDATE recent SET at = at - {seconds};
         UPDATE workspaces SET used_at = used_at - {seconds}; UPDATE upkeep SET collected_at = collected_at - {seconds}"
    );
    Connection::open(folder.join("checkpoints.db")).unwrap().execute_batch(&script).unwrap();
}

#[test]
fn copies_go_with_age_with_their_thread_and_oldest_first_when_there_is_no_room() {
    let folder = tempfile::tempdir().unwrap();
    let (vault, [thread, deleted]) = (Vault::at(folder.path().into()), [(); 2].map(|()| ThreadId::generate()));
    let workspace = vault.visit(Path::new("/w")).unwrap();
    let mut digests = vec![add_turn(&vault, thread, 0)];
    for (days, thread) in [(20, thread), (10, deleted), (0, thread)] {
        pass_days(folder.path(), days);
        digests.push(add_turn(&vault, thread, digests.len() as u8));
    }
    vault.forget(deleted).unwrap();
    let kept_within = |max_bytes| {
        pass_days(folder.path(), 1);
        vault.tidy(max_bytes).unwrap();
        Vec::from_iter(digests.iter().map(|digest| vault.blob(*digest).unwrap().is_some()))
    };
    assert_eq!(kept_within(1 << 30), [false, true, false, true]);
    assert_eq!(kept_within(3 << 19), [false, false, false, true]);
    assert_eq!(vault.standing_sets(thread).unwrap().len(), 1);
    assert_ne!(vault.visit(Path::new("/w")).unwrap(), workspace);
}

/// The fixture never changes. A release wrote it in two turns, of which the second was then undone.
#[test]
fn a_vault_of_the_first_format_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1/checkpoints.db");
    std::fs::copy(fixture, folder.path().join("checkpoints.db")).unwrap();
    let (vault, root) = (Vault::at(folder.path().into()), Path::new("/tmp/project"));
    let [(turn, _), (undo, _)] = vault.standing_sets_in(root).unwrap()[..] else { panic!("two sets should stand") };

    let kept = |text: &str| {
        let digest = blake3::hash(text.as_bytes());
        assert_eq!(vault.blob(digest).unwrap().unwrap(), text.as_bytes());
        digest
    };
    let file = |mode, text| State::File { mode, digest: kept(text) };
    let change = |name, before, after| Change { path: root.join(name), before, after };
    assert_eq!(
        vault.changes(turn).unwrap(),
        [
            change("deleted", file(0o755, "gone\n"), State::Absent),
            change("edited", file(0o644, "old\n"), file(0o644, "new\n")),
            change("folder", State::Absent, State::Folder { mode: 0o755 }),
            change("link", State::Absent, State::Link { digest: kept("edited") }),
            change("out.log", State::Absent, State::Uncovered { why: Gap::Ignored }),
        ]
    );
    assert_eq!(vault.changes(undo).unwrap(), [change("undone", file(0o644, "later\n"), State::Absent)]);
    assert_eq!(vault.sets_undone_by(undo).unwrap().len(), 1);
}
