//! Looking at one path.

use std::{
    ffi::OsStr,
    fs::File,
    io,
    os::fd::AsFd,
    path::Path,
    time::{Duration, SystemTime},
};

use latigo_store::checkpoints::{Blobs, Gap, Stamp, State};
use rustix::{
    fs::{AtFlags, FileType, Mode, OFlags, Stat},
    io::Errno,
};

use crate::{files, patch::MAX_FILE_BYTES};

/// File times advance in ticks, so a file that has just changed can change again and keep its times.
pub(super) const TICK: Duration = Duration::from_millis(20);
/// The tick of a file system that keeps no fractions of a second.
const COARSE_TICK: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Entry {
    pub(super) state: State,
    pub(super) is_folder: bool,
    /// The inode, the times of the last write and of the last change, and the size.
    pub(super) stamp: Stamp,
    /// Whether any later change is sure to change the stamp.
    pub(super) is_settled: bool,
}

/// A name in an open folder, and what is there.
pub(super) struct Found<'a, F> {
    folder: F,
    name: &'a OsStr,
    stat: Stat,
}

impl Entry {
    pub(super) const ABSENT: Self = Self { state: State::Absent, is_folder: false, stamp: [0; 32], is_settled: false };

    /// What is at a real path now, whatever git or the limits say of it. Its bytes are added to `blobs`.
    pub(super) fn at(path: &Path, known: Option<&Self>, blobs: &mut Blobs) -> Self {
        let now = SystemTime::now();
        match files::locate(path).and_then(|(folder, name)| Found::new(folder, name)) {
            Ok(found) if found.size() > MAX_FILE_BYTES => found.uncovered(Gap::TooLarge),
            Ok(found) => found.read(known.and_then(Self::trusted), now, blobs),
            Err(error) => Self::not_found(&error),
        }
    }

    /// It is not there, or is in a folder that cannot be searched.
    pub(super) fn not_found(error: &io::Error) -> Self {
        if is_gone(error) {
            Self::ABSENT
        } else {
            Self { state: State::Uncovered { why: Gap::Unreadable }, ..Self::ABSENT }
        }
    }

    /// What a file with this stamp is known to hold.
    pub(super) fn trusted(&self) -> Option<(Stamp, blake3::Hash)> {
        self.state.digest().filter(|_| self.is_settled).map(|digest| (self.stamp, digest))
    }

    pub(super) fn inode(&self) -> &[u8] {
        &self.stamp[..8]
    }

    /// What stays the same when it is renamed.
    pub(super) fn identity(&self) -> &[u8] {
        &self.stamp[..16]
    }
}

// The integer types of `Stat` differ from one system to the next.
#[allow(clippy::unnecessary_cast)]
impl<'a, F: AsFd> Found<'a, F> {
    pub(super) fn new(folder: F, name: &'a OsStr) -> io::Result<Self> {
        Ok(Self { stat: rustix::fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)?, folder, name })
    }

    pub(super) fn is_folder(&self) -> bool {
        self.kind() == FileType::Directory
    }

    pub(super) fn size(&self) -> u64 {
        if self.is_folder() { 0 } else { self.stat.st_size as u64 }
    }

    pub(super) fn uncovered(&self, why: Gap) -> Entry {
        Entry { state: State::Uncovered { why }, is_folder: self.is_folder(), stamp: self.stamp(), is_settled: false }
    }

    /// A file that has the stamp in `known` is not read. `now` is from before it was found.
    pub(super) fn read(&self, known: Option<(Stamp, blake3::Hash)>, now: SystemTime, blobs: &mut Blobs) -> Entry {
        let (stamp, mode) = (self.stamp(), self.stat.st_mode as u32 & 0o7777);
        let mut digest = || match known {
            Some((known, digest)) if known == stamp => Ok(digest),
            _ => self.bytes().map(|bytes| blobs.push_mut((blake3::hash(&bytes), bytes)).0),
        };
        let state = match self.kind() {
            FileType::Directory => Ok(State::Folder { mode }),
            FileType::RegularFile => digest().map(|digest| State::File { mode, digest }),
            FileType::Symlink => digest().map(|digest| State::Link { digest }),
            _ => return self.uncovered(Gap::Special),
        };
        let changed = Duration::new(self.stat.st_ctime.max(0) as u64, self.stat.st_ctime_nsec as u32);
        let tick = if changed.subsec_nanos() == 0 { COARSE_TICK } else { TICK };
        let is_settled = now.duration_since(SystemTime::UNIX_EPOCH).is_ok_and(|now| changed + tick < now);
        state.map_or_else(
            |error| self.failed(&error),
            |state| Entry { state, is_folder: self.is_folder(), stamp, is_settled },
        )
    }

    /// A command that is still running can remove or replace it between one system call and the next.
    pub(super) fn failed(&self, error: &io::Error) -> Entry {
        if is_gone(error) { Entry::ABSENT } else { self.uncovered(Gap::Unreadable) }
    }

    fn bytes(&self) -> io::Result<Vec<u8>> {
        if self.kind() == FileType::Symlink {
            return Ok(rustix::fs::readlinkat(&self.folder, self.name, [])?.into_bytes());
        }
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let mut file = File::from(rustix::fs::openat(&self.folder, self.name, flags, Mode::empty())?);
        files::read_open(&mut file, self.size().max(MAX_FILE_BYTES))
    }

    fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.stat.st_mode)
    }

    fn stamp(&self) -> Stamp {
        let Stat { st_ino, st_mtime, st_mtime_nsec, st_ctime, st_ctime_nsec, st_size, .. } = self.stat;
        let time = |seconds: i64, nanoseconds: i64| seconds.wrapping_mul(1_000_000_000).wrapping_add(nanoseconds);
        let (written, changed) =
            (time(st_mtime as i64, st_mtime_nsec as i64), time(st_ctime as i64, st_ctime_nsec as i64));
        let parts = [st_ino as i64, written, changed, st_size as i64].map(i64::to_le_bytes);
        parts.as_flattened().try_into().unwrap_or_default()
    }
}

/// Whether nothing is there now, or nothing of the kind that was expected.
fn is_gone(error: &io::Error) -> bool {
    matches!(
        Errno::from_io_error(error),
        Some(Errno::NOENT | Errno::NOTDIR | Errno::ISDIR | Errno::LOOP | Errno::INVAL)
    )
}
