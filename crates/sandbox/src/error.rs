//! Why a command did not start.

use std::{io, path::PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error(
        "this system offers no way to confine commands ({reason}). If Latigo already runs in a container or a \
         virtual machine that you trust, use the `externalSandbox` policy or `--sandbox danger-full-access`"
    )]
    Unavailable { reason: String },
    #[error("the sandbox could not be set up: cannot {step}: {source}")]
    Setup { step: String, source: io::Error },
    #[error("the sandbox level `{0}` has no private network to put a proxy in")]
    NoPrivateNetwork(crate::Level),
    #[error("cannot work in {path}: {source}")]
    WorkingDirectory { path: PathBuf, source: io::Error },
    #[error("cannot run {program}: {source}")]
    Program { program: PathBuf, source: io::Error },
    #[error("cannot start the command: {0}")]
    Io(#[from] io::Error),
}

impl From<rustix::io::Errno> for SandboxError {
    fn from(errno: rustix::io::Errno) -> Self {
        Self::Io(errno.into())
    }
}
