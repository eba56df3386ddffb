//! Why one of the fleet's commands cannot start or go on.

use std::{io, path::PathBuf};

use latigo_net::{SetupError, gate::TokenError};
use latigo_store::postgres::DatabaseError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{path}: {problem}")]
    File { path: PathBuf, problem: String },
    #[error("name the database with --database")]
    NoDatabase,
    #[error("{0} lets commands past Latigo's sandbox, so it needs a `launcher` that confines them")]
    Unconfined(&'static str),
    #[error("cannot listen on {address}: {source}")]
    Listen { address: std::net::SocketAddr, source: io::Error },
    #[error("{0}")]
    Usage(&'static str),
    #[error("{0}")]
    Refused(String),
    #[error("the server is out of reach: {0}")]
    Unreachable(String),
    #[error("the worker has gone, or has lost its lease")]
    Orphaned,
    #[error(transparent)]
    Database(#[from] DatabaseError),
    #[error(transparent)]
    Core(#[from] latigo_core::Error),
    #[error(transparent)]
    Token(#[from] TokenError),
    #[error(transparent)]
    Http(#[from] SetupError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    pub(crate) fn in_file(path: impl Into<PathBuf>, problem: impl ToString) -> Self {
        Self::File { path: path.into(), problem: problem.to_string() }
    }
}
