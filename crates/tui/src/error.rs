//! What can go wrong. Most of these are shown in the transcript, and the app goes on.

use std::{io, path::PathBuf, process::ExitStatus};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("the app needs a terminal; in a script or a pipe, use `latigo exec \"TASK\"`")]
    NoTerminal,
    #[error("cannot use the terminal: {0}")]
    Terminal(#[from] io::Error),
    /// The server's own words, which are written for the user.
    #[error(transparent)]
    Refused(latigo_protocol::jsonrpc::RpcError),
    #[error(transparent)]
    Client(latigo_client::Error),
    #[error("cannot attach {}: {source}", path.display())]
    Image { path: PathBuf, source: io::Error },
    #[error("found no image in the clipboard; reading one takes wl-paste, xclip or pngpaste")]
    NoClipboardImage,
    #[error("cannot run `{program}`: {source}")]
    CannotRun { program: String, source: io::Error },
    #[error("`{program}` failed ({status}); ${variable} chooses another")]
    ProgramFailed { program: String, status: ExitStatus, variable: &'static str },
    #[error("git failed: {0}")]
    Git(String),
    #[error("there is no earlier thread{}", if *in_any_folder { "" } else { " in this folder; --all looks in every one" })]
    NoLastThread { in_any_folder: bool },
    #[error("the sign-in failed: {0}")]
    SignIn(String),
    #[error("no thread is open yet")]
    NoThread,
}

impl From<latigo_client::Error> for Error {
    fn from(error: latigo_client::Error) -> Self {
        match error {
            latigo_client::Error::Refused { source, .. } => Self::Refused(source),
            error => Self::Client(error),
        }
    }
}
