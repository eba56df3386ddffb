//! The agent harness as a library: threads, the turn loop, tools and approvals.
//!
//! ```no_run
//! # async fn example() -> Result<(), latigo_core::Error> {
//! use latigo_core::{Harness, Host, ThreadOptions};
//!
//! let harness = Harness::new(Host::from_process()?);
//! let thread = harness.start_thread(ThreadOptions::default()).await?;
//! println!("{}", thread.ask("What does this project do?").await?);
//! # Ok(()) }
//! ```
//!
//! - A [`Harness`] holds what all threads share. [`Harness::builder`] takes a [`Tool`], an [`Approver`], a
//!   [`model::ModelProvider`] or a [`store::ThreadStore`] of your own.
//! - A [`Thread`] is one conversation. [`Thread::run`] starts a turn whose events can be followed.
//! - A [`RunningTurn`] can be steered, interrupted or awaited. Each [`Event`] is a message of the [`protocol`].
//!
//! The core starts no runtime, prints nothing, and knows only the environment that its [`Host`] is given.

mod account;
mod budget;
mod context;
mod error;
mod event;
mod extend;
mod folders;
mod harness;
mod history;
mod hooks;
mod inspect;
mod instructions;
mod journal;
mod mcp;
mod network;
mod providers;
mod review;
mod settings;
mod skills;
pub mod spans;
mod status;
mod thread;
mod tools;
mod turn;
mod undo;
mod workspace;

pub use account::LoginError;
pub use async_trait::async_trait;
pub use error::Error;
pub use event::{Event, Listener, Question};
pub use extend::{Approval, Approver, Tool, ToolFailure, ToolUse};
pub use harness::{Harness, HarnessBuilder};
pub use latigo_account as accounts;
pub use latigo_config::{self as config, Host};
pub use latigo_mcp_client as mcp_client;
pub use latigo_model as model;
pub use latigo_protocol as protocol;
pub use latigo_proxy as proxy;
pub use latigo_sandbox as sandbox;
pub use latigo_store as store;
pub use providers::{LocalServer, ProviderCheck};
pub use review::ReviewError;
pub use settings::ThreadOptions;
pub use thread::{Course, Cut, Prompt, RunningTurn, Thread};
pub use undo::Undoable;
pub use workspace::Workspace;

fn now_ms() -> i64 {
    protocol::unix_millis(std::time::SystemTime::now())
}

/// Waits for a task, and passes on its panic.
async fn joined<T>(task: tokio::task::JoinHandle<T>) -> T {
    match task.await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Runs `work` where it may block.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    joined(tokio::task::spawn_blocking(work)).await
}
