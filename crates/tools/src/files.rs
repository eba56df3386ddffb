//! File access for tools that run inside this process, held to the same rules as a confined command.
//!
//! A path is resolved, checked, and then opened without following any symlink. A link that appears after the check
//! so makes the access fail instead of leading somewhere else.

use std::{
    ffi::OsStr,
    fs::File,
    io::{self, ErrorKind, Read},
    os::{fd::OwnedFd, unix::fs::FileExt},
    path::{Component, Path, PathBuf},
};

use latigo_sandbox::{Access, Rules};
use rustix::fs::{Mode, OFlags};

/// Through these this process could read its own environment and memory, keys included.
const KERNEL_FOLDERS: [&str; 2] = ["/proc", "/sys"];

#[cfg(target_os = "linux")]
const SEARCH_ONLY: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const SEARCH_ONLY: OFlags = OFlags::RDONLY;

/// The real path of `path`, unless `rules` hide it.
pub fn resolve(path: &Path, rules: Option<&Rules>) -> io::Result<PathBuf> {
    check_visible(latigo_sandbox::real_path(path)?, rules)
}

pub(crate) fn check_visible(real: PathBuf, rules: Option<&Rules>) -> io::Result<PathBuf> {
    let is_hidden = rules.is_some_and(|rules| rules.access(&real) == Access::Hidden);
    if is_hidden || KERNEL_FOLDERS.iter().any(|folder| real.starts_with(folder)) {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "the sandbox hides this path"));
    }
    Ok(real)
}

/// Reads a regular file of at most `limit` bytes, by its real path.
pub fn read(real: &Path, limit: u64) -> io::Result<Vec<u8>> {
    read_open(&mut open(real, OFlags::RDONLY)?, limit)
}

pub(crate) fn read_open(file: &mut File, limit: u64) -> io::Result<Vec<u8>> {
    let size = file.metadata()?.len();
    if size > limit {
        return Err(io::Error::new(ErrorKind::FileTooLarge, format!("it is larger than {} MiB", limit >> 20)));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Writes a regular file by its real path. If the disk is too full, the file keeps what it had.
pub fn write(real: &Path, content: &[u8]) -> io::Result<()> {
    overwrite(&open(real, OFlags::WRONLY | OFlags::CREATE)?, content)
}

/// Grows the file first and cuts it last, so that it is never empty and a full disk stops it before any loss.
pub(crate) fn overwrite(file: &File, content: &[u8]) -> io::Result<()> {
    let old_length = file.metadata()?.len();
    let (within, beyond) = content.split_at(content.len().min(old_length as usize));
    file.write_all_at(beyond, old_length).inspect_err(|_| drop(file.set_len(old_length)))?;
    file.write_all_at(within, 0)?;
    file.set_len(content.len() as u64)
}

/// Opens a regular file by its real path.
pub(crate) fn open(real: &Path, flags: OFlags) -> io::Result<File> {
    let (folder, name) = locate(real)?;
    // Without `NONBLOCK`, opening a pipe would wait for its other end.
    let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::openat(folder, name, flags, Mode::from(0o666))?);
    match file.metadata()?.file_type() {
        kind if kind.is_file() => Ok(file),
        kind if kind.is_dir() => Err(ErrorKind::IsADirectory.into()),
        _ => Err(io::Error::other("it is not a regular file")),
    }
}

/// Opens the folder that a real path is in, and returns it with the path's last name.
pub fn locate(real: &Path) -> io::Result<(OwnedFd, &OsStr)> {
    let (Some(parent), Some(name)) = (real.parent(), real.file_name()) else {
        return Err(ErrorKind::IsADirectory.into());
    };
    let flags = SEARCH_ONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut folder = rustix::fs::open("/", flags, Mode::empty())?;
    for part in parent.components().filter(|part| *part != Component::RootDir) {
        folder = rustix::fs::openat(&folder, part.as_os_str(), flags, Mode::empty())?;
    }
    Ok((folder, name))
}
