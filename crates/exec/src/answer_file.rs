//! `--output-last-message`.

use std::{
    fs, io,
    os::unix::fs::{FileTypeExt, MetadataExt},
    path::{Path, PathBuf},
};

use latigo_core::sandbox::real_path;
use rustix::fs::{Access, access};

use crate::ExecError;

pub(crate) struct AnswerFile {
    path: PathBuf,
    /// Where the path led before the agent ran.
    destination: Option<PathBuf>,
    /// Whether it was a pipe or a device then.
    was_special: bool,
}

impl AnswerFile {
    /// Fails now, before the model is paid for, if the file could not be written later. Nothing is changed yet.
    /// The path is absolute.
    pub(crate) fn check(path: PathBuf, stdout_has_events: bool) -> Result<Self, ExecError> {
        let destination = real_path(&path).ok();
        let writable = |path: &Path| access(path, Access::WRITE_OK).map_err(io::Error::from);
        let checked = match fs::metadata(&path) {
            Ok(metadata) if metadata.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            Ok(metadata) if stdout_has_events && is_stdout(&metadata) => {
                Err(io::Error::other("--json already writes there"))
            }
            Ok(_) => writable(&path),
            Err(_) if path.as_os_str().as_encoded_bytes().ends_with(b"/") => Err(io::ErrorKind::IsADirectory.into()),
            Err(error) => match destination.as_deref().and_then(Path::parent) {
                Some(folder) => writable(folder),
                None => Err(error),
            },
        };
        match checked {
            Ok(()) => Ok(Self { was_special: is_special(&path), path, destination }),
            Err(source) => Err(ExecError::BadAnswerFile { path, source }),
        }
    }

    /// This write is not sandboxed, so it must not follow a link that the agent has left for it.
    pub(crate) fn write(self, answer: &str) -> Result<(), ExecError> {
        let written = if answer.is_empty() {
            // Emptying the file would lose what it holds, and a success would pass that off as the answer.
            Err(io::Error::other("the agent gave none, so the file is as it was"))
        } else if real_path(&self.path).ok() != self.destination {
            Err(io::Error::other("a symbolic link on the way to it changed during the run"))
        } else if is_special(&self.path) && !self.was_special {
            Err(io::Error::other("it is no longer a regular file"))
        } else {
            fs::write(&self.path, answer)
        };
        written.map_err(|source| ExecError::AnswerFile { path: self.path, source })
    }
}

fn is_special(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| !found.is_file())
}

/// Nothing can be spoilt by sharing `/dev/null` or a terminal.
fn is_stdout(file: &fs::Metadata) -> bool {
    let stdout = fs::metadata("/dev/stdout").ok().filter(|stdout| !stdout.file_type().is_char_device());
    stdout.is_some_and(|stdout| (stdout.dev(), stdout.ino()) == (file.dev(), file.ino()))
}
