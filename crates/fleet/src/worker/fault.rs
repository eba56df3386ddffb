//! Why a run of a task breaks off.

use std::io;

use latigo_store::{StoreError, postgres::DatabaseError};

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    /// Another attempt would meet the same, so the turn fails. After any other fault, the task is queued again.
    #[error("{0}")]
    Lasting(String),
    #[error("git {action} failed: {said}")]
    Git { action: String, said: String },
    #[error("cannot run the launcher {program}: {source}")]
    Launcher { program: String, source: io::Error },
    #[error("the task's server has ended: {0}")]
    ServerEnded(String),
    #[error("the task's server sent what cannot be read: {0}")]
    Garbled(String),
    #[error("the end of the turn was not saved")]
    Unsaved,
    #[error(transparent)]
    Database(#[from] DatabaseError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Core(#[from] latigo_core::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Garbled(error.to_string())
    }
}
