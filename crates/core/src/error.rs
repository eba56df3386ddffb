//! Why a request to the harness failed, and why a turn did.

use std::{io, path::PathBuf};

use latigo_config::ConfigError;
use latigo_mcp_client::McpError;
use latigo_model::{Fault, ModelError};
use latigo_protocol::{ErrorInfo, HookEvent, ItemId, ThreadId, TokenUsage, TurnError, TurnId};
use latigo_store::StoreError;
use latigo_tools::rules::RulesError;

use crate::ReviewError;

/// Clients match on several of these texts.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Rules(#[from] RulesError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Review(#[from] ReviewError),
    #[error(transparent)]
    Mcp(#[from] McpError),
    #[error("a required server is not ready: {0}")]
    RequiredServer(McpError),
    #[error("there is no MCP server `{0:.100}`, or it is disabled")]
    UnknownMcpServer(String),

    #[error("no rollout found for thread id {0}")]
    NothingToResume(ThreadId),
    #[error("thread {0} is archived; unarchive it first")]
    Archived(ThreadId),
    #[error("no active turn to {0}")]
    NoActiveTurn(&'static str),
    #[error("expected active turn id {expected} but found {found}")]
    OtherTurn { expected: TurnId, found: TurnId },
    #[error("turn {0} is still running; interrupt it or wait for it first")]
    TurnRunning(TurnId),
    #[error("turn not found: {0}")]
    TurnNotFound(TurnId),
    #[error("item not found: {0}")]
    ItemNotFound(ItemId),
    #[error("{0} is not one of this thread's sub-agents")]
    NotASubAgent(ThreadId),
    #[error("{0} sub-agents are open, which is the most that agents.max_threads allows; close one first")]
    TooManyAgents(usize),
    #[error("invalid cursor: {0:.100}")]
    BadCursor(String),
    #[error("{0}")]
    Invalid(&'static str),
    #[error("the tool `{name:.100}` cannot be offered: {problem}")]
    BadTool { name: String, problem: &'static str },
    #[error("cannot work in {path}: {source}")]
    Folder { path: PathBuf, source: io::Error },
    #[error("cannot attach the image {path}: {source}")]
    Image { path: PathBuf, source: io::Error },
    #[error("line {line} of the export: {problem}")]
    BadExport { line: usize, problem: String },
    #[error("this thread would run with wide rights ({0}); import it with --trust if it is your own")]
    UntrustedImport(String),
    #[error("no local model server is ready; start one{0}")]
    NoLocalServer(String),
    #[error("{}", .0.as_ref().map_or("the turn was interrupted", |error| &error.message))]
    Unfinished(Option<TurnError>),
    #[error(transparent)]
    Io(#[from] io::Error),

    #[error(
        "the conversation does not fit the model's context and cannot be made smaller ({0}); shorten the request or start a new thread"
    )]
    ContextExhausted(String),
    #[error(
        "the turn was stopped because the protected path {0} changed; look at it before you run git or an agent here"
    )]
    ProtectedPathChanged(PathBuf),
    #[error("the goal has used {used} tokens of its budget of {budget}; raise the budget to go on with it")]
    BudgetSpent { used: u64, budget: u64 },
    #[error("the turn has reached its budget of {limit} (steps: {steps}, {usage}); another turn can go on from here")]
    TurnBudgetSpent { limit: String, steps: u64, usage: TokenUsage },
    #[error("a budget in dollars needs the price of {0}, which is not known; set model_prices.{0:?} in config.toml")]
    NoPrice(String),
    #[error("the turn was stopped because the agent made the same failing call of {tool:.100} {times} times in a row")]
    Stuck { tool: String, times: usize },
    #[error("a {0:?} hook stopped the turn: {1}")]
    StoppedByHook(HookEvent, String),
    #[error("{0}")]
    GivenUp(String),
    #[error("the turn failed because of a bug in Latigo: {0}")]
    Panicked(String),
}

impl From<&Error> for TurnError {
    fn from(error: &Error) -> Self {
        let info = match error {
            Error::Review(ReviewError::Reviewer(error)) => return error.clone(),
            Error::Model(ModelError { fault, status, .. }) => match fault {
                Fault::Unreachable => ErrorInfo::HttpConnectionFailed { http_status_code: *status },
                Fault::Disconnected => ErrorInfo::ResponseStreamDisconnected { http_status_code: *status },
                Fault::RateLimited => ErrorInfo::RateLimitExceeded,
                Fault::Overloaded => ErrorInfo::ServerOverloaded,
                Fault::ServerError => ErrorInfo::InternalServerError,
                Fault::ContextOverflow => ErrorInfo::ContextWindowExceeded,
                Fault::QuotaSpent => ErrorInfo::UsageLimitExceeded,
                Fault::Unauthorized => ErrorInfo::Unauthorized,
                Fault::BadReasoning | Fault::BadImage | Fault::Refused => ErrorInfo::BadRequest,
            },
            Error::Config(ConfigError::MissingKey { .. }) => ErrorInfo::Unauthorized,
            Error::ContextExhausted(_) => ErrorInfo::ContextWindowExceeded,
            Error::BudgetSpent { .. } | Error::TurnBudgetSpent { .. } => ErrorInfo::SessionBudgetExceeded,
            Error::ProtectedPathChanged(_) => ErrorInfo::SandboxError,
            _ => ErrorInfo::Other,
        };
        Self { message: error.to_string(), codex_error_info: Some(info), additional_details: None }
    }
}

/// Why a turn ends early.
#[derive(Debug)]
pub(crate) enum Stop {
    Interrupted,
    Failed(Error),
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}
