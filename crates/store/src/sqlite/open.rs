//! Opening the database, and bringing it up to the current format.

use std::{
    fs::{DirBuilder, File},
    os::unix::fs::DirBuilderExt,
    path::Path,
    time::Duration,
};

use rusqlite::{Connection, config::DbConfig, functions::FunctionFlags};

use crate::{FORMAT_VERSION, StoreError};

pub(super) const FILE: &str = "threads.db";

/// One kind of database.
pub(crate) struct Layout {
    pub(crate) file: &'static str,
    pub(crate) page_size: u32,
    /// Step `n` takes it from format `n` to format `n + 1`. A released step never changes.
    pub(crate) migrations: [&'static str; FORMAT_VERSION as usize],
}

/// A turn makes many small commits, and each writes whole pages.
const THREADS: Layout = Layout { file: FILE, page_size: 1024, migrations: [include_str!("schema_1.sql")] };

/// Transactions last milliseconds, so this is reached only when another process is stopped inside one.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

/// Opens the database in `folder`, or a new one in memory.
pub(super) fn open(folder: Option<&Path>) -> Result<Connection, StoreError> {
    let Some(folder) = folder else {
        let mut db = configure(Connection::open_in_memory()?)?;
        return migrate(&mut db, &THREADS).map(|()| db);
    };
    open_file(folder, &THREADS).map_err(|error| match error {
        StoreError::Backend(source) => StoreError::Open { path: folder.into(), source },
        other => other,
    })
}

pub(crate) fn open_file(folder: &Path, layout: &Layout) -> Result<Connection, StoreError> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let path = folder.join(layout.file);
    // SQLite does not wait its turn when the journal mode changes, so those who open the store take turns here.
    let opening = File::options().create(true).append(true).open(folder.join("open.lock"))?;
    opening.lock()?;
    let mut db = configure(Connection::open(&path)?)?;
    let found = format_version(&db)?;
    if found > FORMAT_VERSION {
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        return Err(StoreError::TooNew { path, found });
    }
    if found == 0 {
        db.pragma_update(None, "page_size", layout.page_size)?;
        // An empty file has nothing to roll back to, and a journal for it would cost seven syncs.
        db.execute_batch("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA synchronous = NORMAL")?;
    }
    // Processes share a WAL through memory, which machines on a network file system do not have in common.
    db.pragma_update(None, "journal_mode", if is_on_network(folder)? { "TRUNCATE" } else { "WAL" })?;
    db.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 8000000",
    )?;
    if found < FORMAT_VERSION {
        migrate(&mut db, layout)?;
    }
    Ok(db)
}

fn configure(db: Connection) -> Result<Connection, StoreError> {
    db.busy_timeout(BUSY_TIMEOUT)?;
    db.set_prepared_statement_cache_capacity(48);
    db.execute_batch("PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; PRAGMA checkpoint_fullfsync = ON; PRAGMA fullfsync = ON")?;
    // SQLite's own `lower` knows ASCII alone.
    db.create_scalar_function("lowercase", 1, FunctionFlags::SQLITE_DETERMINISTIC, |call| {
        Ok(call.get::<Option<String>>(0)?.map(|text| text.to_lowercase()))
    })?;
    Ok(db)
}

fn format_version(db: &Connection) -> Result<u32, StoreError> {
    Ok(db.pragma_query_value(None, "user_version", |row| row.get(0))?)
}

fn migrate(db: &mut Connection, layout: &Layout) -> Result<(), StoreError> {
    let transaction = db.transaction()?;
    for step in layout.migrations.iter().skip(format_version(&transaction)? as usize) {
        transaction.execute_batch(step)?;
    }
    transaction.pragma_update(None, "user_version", FORMAT_VERSION)?;
    Ok(transaction.commit()?)
}

#[cfg(target_os = "linux")]
fn is_on_network(folder: &Path) -> std::io::Result<bool> {
    const NFS: u32 = 0x6969;
    const SMB: u32 = 0x517b;
    const SMB2: u32 = 0xfe53_4d42;
    const CIFS: u32 = 0xff53_4d42;
    const AFS: u32 = 0x5346_414f;
    const PLAN_9: u32 = 0x0102_1997;
    const CEPH: u32 = 0x00c3_6400;
    const LUSTRE: u32 = 0x0bd0_0bd0;
    const GPFS: u32 = 0x4750_4653;
    // sshfs and the shared folders of virtual machines are among these.
    const FUSE: u32 = 0x6573_5546;
    let kind = rustix::fs::statfs(folder)?.f_type as u32;
    Ok([NFS, SMB, SMB2, CIFS, AFS, PLAN_9, CEPH, LUSTRE, GPFS, FUSE].contains(&kind))
}

#[cfg(not(target_os = "linux"))]
fn is_on_network(folder: &Path) -> std::io::Result<bool> {
    const MNT_LOCAL: u64 = 0x1000;
    Ok(rustix::fs::statfs(folder)?.f_flags as u64 & MNT_LOCAL == 0)
}
