//! The changes of each turn and each undo, and which of them still stand.

use std::{
    ffi::OsString,
    io,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

use latigo_protocol::ThreadId;
use rusqlite::{Connection, Params, Row, params};

use super::{Change, Set, Vault};
use crate::StoreError;

pub type SetId = i64;

impl Vault {
    pub fn begin_set(&self, set: &Set) -> Result<SetId, StoreError> {
        self.write(|db| begin(db, set))
    }

    pub fn add_changes(&self, set: SetId, changes: &[Change]) -> Result<(), StoreError> {
        self.write(|db| {
            db.prepare_cached("UPDATE sets SET used_at = unixepoch() WHERE id = ?")?.execute([set])?;
            add(db, set, changes)
        })
    }

    /// Gives a set its last word on what it lacks. One that has nothing to tell is dropped.
    pub fn end_set(&self, set: SetId, gap: Option<&str>) -> Result<(), StoreError> {
        let drop_empty = "DELETE FROM sets WHERE id = ?1 AND gap IS NULL
                          AND NOT EXISTS (SELECT 1 FROM changes WHERE change_set = ?1)";
        self.write(|db| {
            db.prepare_cached("UPDATE sets SET gap = ?, used_at = unixepoch() WHERE id = ?")?
                .execute(params![gap, set])?;
            Ok(db.prepare_cached(drop_empty)?.execute([set]).map(drop)?)
        })
    }

    /// A thread's sets that have not been undone, oldest first.
    pub fn standing_sets(&self, thread: ThreadId) -> Result<Vec<(SetId, Set)>, StoreError> {
        self.sets("thread = ? AND undone_by IS NULL", [thread.to_string()])
    }

    pub fn sets_undone_by(&self, undo: SetId) -> Result<Vec<(SetId, Set)>, StoreError> {
        self.sets("undone_by = ?", [undo])
    }

    /// As [`Self::standing_sets`], of every thread that has worked in a folder.
    pub fn standing_sets_in(&self, root: &Path) -> Result<Vec<(SetId, Set)>, StoreError> {
        self.sets("root = ? AND undone_by IS NULL", [root.as_os_str().as_bytes()])
    }

    pub fn changes(&self, set: SetId) -> Result<Vec<Change>, StoreError> {
        let change = |row: &Row<'_>| {
            let state = |column| Ok::<_, StoreError>(serde_json::from_str(&row.get::<_, String>(column)?)?);
            Ok::<_, StoreError>(Change { path: path(row.get(0)?), before: state(1)?, after: state(2)? })
        };
        self.with(|db| {
            db.prepare_cached("SELECT path, before, after FROM changes WHERE change_set = ? ORDER BY position")?
                .query_and_then([set], change)?
                .collect()
        })
    }

    /// Records that `undo` has reversed `undone`, by making `changes`.
    pub fn record_undo(&self, undo: &Set, changes: &[Change], undone: &[SetId]) -> Result<(), StoreError> {
        self.write(|db| {
            let undo = begin(db, undo)?;
            let mut mark = db.prepare_cached("UPDATE sets SET undone_by = ? WHERE id = ?")?;
            undone.iter().try_for_each(|set| mark.execute([undo, *set]).map(drop))?;
            add(db, undo, changes)
        })
    }

    /// The sets that `undo` reversed stand again.
    pub fn record_redo(&self, undo: SetId) -> Result<(), StoreError> {
        self.write(|db| {
            db.execute("UPDATE sets SET undone_by = NULL WHERE undone_by = ?", [undo])?;
            db.execute("DELETE FROM changes WHERE change_set = ?", [undo])?;
            Ok(db.execute("DELETE FROM sets WHERE id = ?", [undo]).map(drop)?)
        })
    }

    fn sets(&self, condition: &str, params: impl Params) -> Result<Vec<(SetId, Set)>, StoreError> {
        let set = |row: &Row<'_>| {
            let thread = row.get::<_, String>(1)?.parse().map_err(io::Error::other)?;
            let turn = row.get::<_, Option<String>>(2)?.map(|turn| turn.as_str().into());
            let set = Set { thread, turn, root: path(row.get(3)?), at_ms: row.get(4)?, gap: row.get(5)? };
            Ok::<_, StoreError>((row.get(0)?, set))
        };
        let query = format!("SELECT id, thread, turn, root, at_ms, gap FROM sets WHERE {condition} ORDER BY id");
        self.with(|db| db.prepare_cached(&query)?.query_and_then(params, set)?.collect())
    }
}

fn begin(db: &Connection, Set { thread, turn, root, at_ms, gap }: &Set) -> Result<SetId, StoreError> {
    let (turn, root) = (turn.as_ref().map(|turn| turn.as_str()), root.as_os_str().as_bytes());
    let mut insert = db.prepare_cached("INSERT INTO sets (thread, turn, root, at_ms, gap) VALUES (?, ?, ?, ?, ?)")?;
    Ok(insert.insert(params![thread.to_string(), turn, root, at_ms, gap])?)
}

fn add(db: &Connection, set: SetId, changes: &[Change]) -> Result<(), StoreError> {
    let mut insert = db.prepare_cached(
        "INSERT INTO changes SELECT ?1, coalesce(max(position), 0) + 1, ?2, ?3, ?4 FROM changes WHERE change_set = ?1",
    )?;
    for Change { path, before, after } in changes {
        let (before, after) = (serde_json::to_string(before)?, serde_json::to_string(after)?);
        insert.execute(params![set, path.as_os_str().as_bytes(), before, after])?;
    }
    Ok(())
}

fn path(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
}
