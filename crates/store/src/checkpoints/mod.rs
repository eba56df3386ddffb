//! Copies of a workspace's files, and what each turn changed in them. They have a database of their own, which many
//! processes share and which can be deleted at no cost to the threads. Every call blocks.

mod sets;
mod state;
mod upkeep;

use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior, params};

pub use self::{
    sets::SetId,
    state::{Change, Digest, Gap, Set, State},
};
use crate::{
    StoreError,
    sqlite::open::{Layout, open_file},
};

const LAYOUT: Layout = Layout { file: "checkpoints.db", page_size: 4096, migrations: [include_str!("schema_1.sql")] };

/// A file's inode, size and times. While they stay the same, so does what it holds.
pub type Stamp = [u8; 32];

/// Bytes on their way into the vault.
pub type Blobs = Vec<(Digest, Vec<u8>)>;

/// It is opened when it is first needed.
pub struct Vault {
    folder: PathBuf,
    db: Mutex<Option<Connection>>,
}

impl Vault {
    pub fn at(folder: PathBuf) -> Self {
        Self { folder, db: Mutex::default() }
    }

    /// Until it does, there is nothing to undo or to clear away.
    pub fn exists(&self) -> bool {
        self.folder.join(LAYOUT.file).exists()
    }

    pub fn blob(&self, digest: Digest) -> Result<Option<Vec<u8>>, StoreError> {
        self.with(|db| {
            let mut find = db.prepare_cached("SELECT bytes FROM blobs WHERE digest = ?")?;
            Ok(find.query_row([digest.as_bytes()], |row| row.get(0)).optional()?)
        })
    }

    /// Keeps blobs that nothing names yet.
    pub fn keep(&self, blobs: &Blobs) -> Result<(), StoreError> {
        self.write(|db| {
            let mut note = db.prepare_cached("REPLACE INTO recent VALUES (?, unixepoch())")?;
            blobs.iter().try_for_each(|(digest, _)| note.execute([digest.as_bytes()]).map(drop))?;
            insert(db, blobs)
        })
    }

    /// Marks a workspace as in use, and gives its number. One that has been cleared away comes back with another.
    pub fn visit(&self, root: &Path) -> Result<i64, StoreError> {
        let visit = "INSERT INTO workspaces (root, used_at) VALUES (?, unixepoch())
                     ON CONFLICT DO UPDATE SET used_at = excluded.used_at RETURNING id";
        self.write(|db| Ok(db.prepare_cached(visit)?.query_row([root.as_os_str().as_bytes()], |row| row.get(0))?))
    }

    /// What the files of a workspace held when they were last read.
    pub fn files(&self, workspace: i64) -> Result<Vec<(OsString, Stamp, Digest)>, StoreError> {
        self.with(|db| {
            let mut all = db.prepare_cached("SELECT path, stamp, digest FROM files WHERE workspace = ?")?;
            let files = all.query_map([workspace], |row| {
                Ok((OsString::from_vec(row.get(0)?), row.get(1)?, Digest::from_bytes(row.get(2)?)))
            });
            Ok(files?.collect::<Result<_, _>>()?)
        })
    }

    /// Notes what files hold now, or with `None` that they are gone. `blobs` has the bytes of the former.
    pub fn note_files<'a>(
        &self,
        workspace: i64,
        files: impl IntoIterator<Item = (&'a OsStr, Option<(Stamp, Digest)>)>,
        blobs: &Blobs,
    ) -> Result<(), StoreError> {
        self.write(|db| {
            let mut release = db.prepare_cached(
                "REPLACE INTO recent SELECT digest, unixepoch() FROM files WHERE workspace = ? AND path = ?",
            )?;
            let mut forget = db.prepare_cached("DELETE FROM files WHERE workspace = ? AND path = ?")?;
            let mut note = db.prepare_cached("REPLACE INTO files VALUES (?, ?, ?, ?)")?;
            for (path, now) in files {
                let path = path.as_bytes();
                release.execute(params![workspace, path])?;
                match now {
                    Some((stamp, digest)) => note.execute(params![workspace, path, stamp, digest.as_bytes()])?,
                    None => forget.execute(params![workspace, path])?,
                };
            }
            insert(db, blobs)
        })
    }

    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T, StoreError>) -> Result<T, StoreError> {
        let mut db = self.db.lock();
        work(match &mut *db {
            Some(db) => db,
            closed => closed.insert(open_file(&self.folder, &LAYOUT)?),
        })
    }

    fn write<T>(&self, work: impl FnOnce(&Transaction<'_>) -> Result<T, StoreError>) -> Result<T, StoreError> {
        self.with(|db| {
            let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let done = work(&transaction)?;
            Ok(transaction.commit().map(|()| done)?)
        })
    }
}

fn insert(db: &Connection, blobs: &Blobs) -> Result<(), StoreError> {
    let mut insert = db.prepare_cached("INSERT OR IGNORE INTO blobs VALUES (?, ?)")?;
    Ok(blobs.iter().try_for_each(|(digest, bytes)| insert.execute(params![digest.as_bytes(), bytes]).map(drop))?)
}
