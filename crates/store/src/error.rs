//! Why a store could not do what it was asked.

use std::{error::Error, io, path::PathBuf, sync::Arc};

use latigo_protocol::ThreadId;

use crate::FORMAT_VERSION;

/// It can be cloned because one failed commit fails every write in its batch.
#[derive(Debug, Clone, thiserror::Error)]
pub enum StoreError {
    #[error("thread not found: {0}")]
    NotFound(ThreadId),
    #[error("thread {0} already exists")]
    AlreadyExists(ThreadId),
    #[error("thread {0} already has an active writer")]
    Busy(ThreadId),
    #[error("thread {0} was taken over by another writer")]
    LeaseLost(ThreadId),
    #[error("the thread could not be saved because the disk is full; free some space and try again")]
    DiskFull,
    #[error("{path} is in format {found}, and this release reads up to format {FORMAT_VERSION}; upgrade Latigo")]
    TooNew { path: PathBuf, found: u32 },
    #[error("cannot open the thread store {path}: {source}")]
    Open { path: PathBuf, source: Arc<dyn Error + Send + Sync> },
    #[error("the store failed: {0}")]
    Backend(#[source] Arc<dyn Error + Send + Sync>),
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        let code = error.sqlite_error().map(|failure| failure.extended_code.get());
        let is_full = matches!(code, Some(rusqlite::ffi::SQLITE_FULL | rusqlite::ffi::SQLITE_IOERR_SHMSIZE));
        if is_full { Self::DiskFull } else { Self::Backend(Arc::new(error)) }
    }
}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        let is_full = matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
        if is_full { Self::DiskFull } else { Self::Backend(Arc::new(error)) }
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Backend(Arc::new(error))
    }
}
