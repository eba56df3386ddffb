//! `--output-last-message`.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use latigo_core::sandbox::real_path;
use rustix::fs::{Access, access};

use crate::ExecError;

pub(crate) struct AnswerFile {
    path: PathBuf,
    /// Where the path led before the agent ran.
    destination: Option<PathBuf>,
}

impl AnswerFile {
    /// Fails now, before the model is paid for, if the file could not be written later. Nothing is changed yet.
    /// The path is absolute.
    pub(crate) fn check(path: PathBuf) -> Result<Self, ExecError> {
        let destination = real_path(&path).ok();
        let writable = |path: &Path| access(path, Access::WRITE_OK).map_err(io::Error::from);
        let checked = match fs::metadata(&path) {
            Ok(metadata) if metadata.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            Ok(_) => writable(&path),
            Err(error) => match destination.as_deref().and_then(Path::parent) {
                Some(folder) => writable(folder),
                None => Err(error),
            },
        };
        match checked {
            Ok(()) => Ok(Self { path, destination }),
            Err(source) => Err(ExecError::BadAnswerFile { path, source }),
        }
    }

    /// This write is not sandboxed, so it must not follow a link that the agent has left for it.
    pub(crate) fn write(self, answer: &str) -> Result<(), ExecError> {
        let written = if real_path(&self.path).ok() == self.destination {
            fs::write(&self.path, answer)
        } else {
            Err(io::Error::other("a symbolic link on the way to it changed during the run"))
        };
        written.map_err(|source| ExecError::AnswerFile { path: self.path, source })
    }
}
