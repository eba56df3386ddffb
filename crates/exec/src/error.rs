//! Why a run did not succeed, and the exit code that says so.

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use latigo_core::{Error, ReviewError, config::ConfigError};
use latigo_launch::{RemoteError, printable};
use latigo_protocol::{InvalidThreadId, Priority};

const BAD_USAGE: u8 = 2;
const FINDINGS: u8 = 3;
const INCONCLUSIVE: u8 = 4;
const BUDGET_SPENT: u8 = 5;

#[derive(Debug, thiserror::Error)]
pub enum ExecError {
    #[error("{0}")]
    Usage(&'static str),
    #[error(transparent)]
    Id(#[from] InvalidThreadId),
    #[error(
        "{0} is not in a git repository, so it may be the wrong folder to change; pass --skip-git-repo-check to go ahead"
    )]
    NotARepository(PathBuf),
    #[error("no thread has run here; --all looks in every folder")]
    NoLastThread,
    #[error("cannot use {path} as a JSON Schema: {problem}")]
    Schema { path: PathBuf, problem: String },
    #[error("--output-last-message cannot be written to {path}: {source}")]
    BadAnswerFile { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Remote(#[from] RemoteError),

    #[error(transparent)]
    Core(#[from] Error),
    #[error(transparent)]
    Client(#[from] latigo_client::Error),
    #[error("the server has not answered for {0:?}; a turn that has started goes on there")]
    ServerSilent(Duration),
    #[error("{0}")]
    Turn(String),
    #[error("{0}")]
    BudgetSpent(String),
    #[error("the answer still does not fit --output-schema after {repairs} repairs:\n{faults}")]
    Misfit { repairs: usize, faults: String },
    #[error("cannot write the answer to {path}: {source}")]
    AnswerFile { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("findings of priority {priority} or above: {count}")]
    Findings { count: usize, priority: Priority },
    #[error("the review is inconclusive: {0}")]
    Inconclusive(&'static str),
    #[error("interrupted by a signal")]
    Signalled(ExitCode),
}

impl ExecError {
    /// Prints the error, and gives its exit code.
    pub fn report(&self) -> ExitCode {
        // After SIGHUP there may be no terminal left to print to.
        writeln!(io::stderr(), "error: {}", printable(&self.to_string())).ok();
        match self {
            Self::Signalled(code) => *code,
            Self::Findings { .. } => FINDINGS.into(),
            Self::Inconclusive(_) => INCONCLUSIVE.into(),
            Self::BudgetSpent(_) => BUDGET_SPENT.into(),
            Self::Usage(_)
            | Self::Id(_)
            | Self::NotARepository(_)
            | Self::NoLastThread
            | Self::Schema { .. }
            | Self::BadAnswerFile { .. }
            | Self::Remote(_)
            | Self::Core(
                Error::Invalid(_)
                | Error::Folder { .. }
                | Error::Image { .. }
                | Error::NothingToResume(_)
                | Error::Archived(_)
                | Error::Review(
                    ReviewError::NoInstructions | ReviewError::NotARepository(_) | ReviewError::NoSuchCommit(_),
                )
                | Error::Config(ConfigError::Override(_) | ConfigError::UnknownProfile(_)),
            ) => BAD_USAGE.into(),
            _ => ExitCode::FAILURE,
        }
    }
}

impl From<ConfigError> for ExecError {
    fn from(error: ConfigError) -> Self {
        Self::Core(error.into())
    }
}
