//! Tasks on many machines. A task is a thread with a repository, and PostgreSQL is all that the machines share.
//!
//! ```text
//! browser, `latigo tasks` ⇄ gateway ⇄ PostgreSQL ⇄ worker ⇄ stdio ⇄ launcher ⇄ task server
//! ```
//!
//! - A [`Gateway`] is the web app's upstream. It begins turns in the log, and reads what has become of them.
//! - A worker claims a task, checks its repository out, and launches a task server there.
//! - A task server is an app server whose store is its worker. It never learns where the database is.

mod error;
mod file;
mod flags;
mod gateway;
mod hints;
mod json;
mod monitor;
mod policy;
mod task_server;
mod tasks;
mod worker;

use std::{fmt::Display, io::Write};

pub use self::{
    error::Error, flags::FleetFlags, gateway::Gateway, task_server::Args as TaskServerArgs, tasks::Args as TasksArgs,
    worker::Args as WorkerArgs,
};

/// The code of an error that passes, such as a database that is out of reach.
const OVERLOADED: i32 = -32001;

/// One line for the operator. A closed stderr is no reason to stop.
fn log(line: impl Display) {
    writeln!(std::io::stderr(), "{}", latigo_launch::printable(&line.to_string()).replace('\n', " ")).ok();
}
