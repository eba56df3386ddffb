//! The folder that a worker keeps its tasks' files in. Several workers can have theirs side by side.

use std::{
    fs::{self, DirBuilder, File},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

const PREFIX: &str = "latigo-worker-";

pub(super) struct Yard {
    /// Holds every worker's, and is hidden from commands.
    pub(super) shared: PathBuf,
    own: TempDir,
    /// Tells other workers that this one lives.
    _lock: File,
}

/// It is removed when this is dropped.
pub(super) struct Folder(pub(super) PathBuf);

impl Yard {
    /// Also removes what dead workers have left.
    pub(super) fn open(shared: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(shared)?;
        let (shared, one_at_a_time) = (shared.canonicalize()?, File::open(shared)?);
        one_at_a_time.lock()?;
        for entry in fs::read_dir(&shared)?.flatten() {
            let is_a_workers = entry.file_name().to_string_lossy().starts_with(PREFIX);
            if is_a_workers && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
                fs::remove_dir_all(entry.path()).ok();
            }
        }
        let own = tempfile::Builder::new().prefix(PREFIX).tempdir_in(&shared)?;
        let lock = File::open(own.path())?;
        lock.lock()?;
        Ok(Self { shared, own, _lock: lock })
    }

    pub(super) fn folder(&self) -> io::Result<Folder> {
        Ok(Folder(tempfile::Builder::new().prefix("task-").tempdir_in(self.own.path())?.keep()))
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let path = std::mem::take(&mut self.0);
        tokio::task::spawn_blocking(move || fs::remove_dir_all(path));
    }
}
