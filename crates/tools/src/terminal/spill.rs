//! Files that hold long outputs whole, for the model to search.

use std::{
    collections::VecDeque,
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::Mutex;

pub(super) const MAX_FILE_BYTES: u64 = 32 << 20;
const MAX_FILES: usize = 8;
/// Shorter output is seldom cut, so it gets a file only if it is.
const HELD_BYTES: usize = 40_000;
/// A folder is locked right after it is made, so one that is this old and not locked has lost its owner.
const TIME_TO_LOCK: Duration = Duration::from_secs(1);

/// One thread's folder of long outputs. It keeps the newest few, and is removed when dropped.
pub struct SpillFolder {
    path: PathBuf,
    files: Mutex<VecDeque<PathBuf>>,
    lock: OnceLock<File>,
}

impl SpillFolder {
    /// The folder's siblings are taken to be those of other threads. Any that a dead process left are removed.
    pub fn new(path: PathBuf) -> Self {
        for sibling in path.parent().and_then(|parent| fs::read_dir(parent).ok()).into_iter().flatten().flatten() {
            remove_if_abandoned(&sibling.path()).ok();
        }
        Self { path, files: Mutex::default(), lock: OnceLock::new() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn create_file(&self) -> io::Result<(PathBuf, File)> {
        let mut files = self.files.lock();
        if files.len() == MAX_FILES {
            files.pop_front().map(fs::remove_file);
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&self.path)?;
        let folder = File::open(&self.path)?;
        self.lock.get_or_init(|| folder).try_lock_shared()?;
        let path = self.path.join(format!("{}.log", uuid::Uuid::now_v7().simple()));
        let file = File::create_new(&path)?;
        files.push_back(path.clone());
        Ok((path, file))
    }
}

fn remove_if_abandoned(path: &Path) -> io::Result<()> {
    let folder = File::open(path)?;
    if folder.metadata()?.modified()?.elapsed().is_ok_and(|age| age > TIME_TO_LOCK) {
        folder.try_lock()?;
        fs::remove_dir_all(path)?;
    }
    Ok(())
}

impl Drop for SpillFolder {
    fn drop(&mut self) {
        if !self.files.get_mut().is_empty() {
            fs::remove_dir_all(&self.path).ok();
        }
    }
}

/// All the output of one command.
pub(super) struct Spill {
    folder: Arc<SpillFolder>,
    state: State,
    bytes: u64,
}

enum State {
    Held(Vec<u8>),
    Written(PathBuf, File),
    Closed(PathBuf),
    /// The disk refused. The command goes on without.
    Lost,
}

impl Spill {
    pub(super) fn new(folder: Arc<SpillFolder>) -> Self {
        Self { folder, state: State::Held(Vec::new()), bytes: 0 }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        let room = MAX_FILE_BYTES.saturating_sub(self.bytes) as usize;
        self.bytes += bytes.len() as u64;
        match &mut self.state {
            State::Held(held) => {
                held.extend(bytes);
                if held.len() > HELD_BYTES {
                    self.file();
                }
            }
            State::Written(path, file) => {
                if file.write_all(&bytes[..bytes.len().min(room)]).is_err() {
                    fs::remove_file(path).ok();
                    self.state = State::Lost;
                }
            }
            State::Closed(_) | State::Lost => {}
        }
    }

    /// No more output will come.
    pub(super) fn close(&mut self) {
        if let State::Written(path, _) = &self.state {
            self.state = State::Closed(path.clone());
        }
    }

    /// The file, which is written now if it has not been, and whether all the output fitted in it.
    pub(super) fn file(&mut self) -> Option<(&Path, bool)> {
        if let State::Held(held) = &self.state {
            let written =
                self.folder.create_file().and_then(|(path, mut file)| file.write_all(held).map(|()| (path, file)));
            self.state = written.map_or(State::Lost, |(path, file)| State::Written(path, file));
        }
        if let State::Written(path, _) | State::Closed(path) = &self.state {
            Some((path, self.bytes <= MAX_FILE_BYTES))
        } else {
            None
        }
    }
}
