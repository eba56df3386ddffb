//! Telling whether the process that holds a lease is alive.
//!
//! Each store keeps a file of its own locked. The kernel drops the lock when the process dies, however it dies,
//! so there is no heartbeat to wait for and no process id to be reused.

use std::{
    collections::HashSet,
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use latigo_protocol::ThreadId;
use parking_lot::Mutex;

pub(super) struct Owner {
    name: String,
    /// `None` for a store in memory, which no other process can see.
    folder: Option<PathBuf>,
    lock: Mutex<Option<File>>,
    /// Leases that this store gave up but could not write off, as on a full disk.
    pub(super) abandoned: Mutex<HashSet<(ThreadId, u64)>>,
}

impl Owner {
    pub(super) fn new(store: Option<&Path>) -> Self {
        let (name, folder) = (uuid::Uuid::now_v7().simple().to_string(), store.map(|store| store.join("owners")));
        Self { name, folder, lock: Mutex::default(), abandoned: Mutex::default() }
    }

    /// Takes the lock, the first time, and returns this owner's name. Call it in a write transaction, so that no
    /// other process sweeps the file away between its creation and its locking.
    pub(super) fn announce(&self) -> io::Result<&str> {
        let mut lock = self.lock.lock();
        if let (None, Some(folder)) = (&*lock, &self.folder) {
            fs::create_dir_all(folder)?;
            for entry in fs::read_dir(folder)? {
                let path = entry?.path();
                if !is_locked(&path)? {
                    fs::remove_file(path).ok();
                }
            }
            let file = File::create(folder.join(&self.name))?;
            file.lock()?;
            *lock = Some(file);
        }
        Ok(&self.name)
    }

    /// Whether the lease that `holder` took on `thread` is still in use.
    pub(super) fn is_held(&self, holder: &str, thread: ThreadId, epoch: u64) -> io::Result<bool> {
        match &self.folder {
            Some(folder) if holder != self.name => is_locked(&folder.join(holder)),
            _ => Ok(!self.abandoned.lock().contains(&(thread, epoch))),
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        if let (Some(_), Some(folder)) = (self.lock.get_mut(), &self.folder) {
            fs::remove_file(folder.join(&self.name)).ok();
        }
    }
}

fn is_locked(path: &Path) -> io::Result<bool> {
    match File::open(path).map(|file| file.try_lock_shared()) {
        Ok(Ok(())) => Ok(false),
        Ok(Err(TryLockError::WouldBlock)) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Ok(Err(TryLockError::Error(error))) | Err(error) => Err(error),
    }
}
