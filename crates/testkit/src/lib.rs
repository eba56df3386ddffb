//! What tests and benchmarks drive the real binary with: a scripted model service, a throwaway home and workspace,
//! and a client of the protocol. Everything here blocks, and panics when something is wrong.

mod client;
mod fleet;
mod issuer;
mod listener;
mod mcp;
mod model;
mod model_socket;
mod postgres;
mod process;
mod script;
mod site;
mod soak;
mod terminal;
pub mod wire;
mod world;

use std::io::Write;

pub use client::Client;
pub use fleet::{Api, Events, Fleet, Node, USERS};
pub use issuer::{Issuer, IssuerState, browse};
pub use listener::{Listener, Relay};
pub use mcp::{McpServer, McpState, mcp_tool};
pub use model::{Model, Request};
pub use postgres::{DATABASE_PASSWORD, Postgres};
pub use process::{Run, is_running, signal, unique_sleep, wait_until};
pub use script::{Reply, Step, call, escalated, patch, refuse, render, say, say_in_pieces, shell, think};
pub use serde_json::{Value, json};
pub use site::{Site, Visit};
pub use soak::{Report, Soak};
pub use terminal::Terminal;
pub use wire::Wire;
pub use world::{API_KEY, World};

/// Nothing in a test should take this long, even on a busy machine.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);

/// Whether this machine has what a test needs. Without it the test is left out, except under `.ci/run`.
pub fn has(what: &str, is_there: bool) -> bool {
    assert!(is_there || std::env::var_os("LATIGO_TEST_EVERYTHING").is_none(), "this machine lacks {what}");
    if !is_there {
        // Unlike `eprintln!`, this is not swallowed when the test passes.
        writeln!(std::io::stderr(), "left out: this machine lacks {what}").ok();
    }
    is_there
}

/// `base` with the members of `more` put over it.
fn extended(mut base: Value, more: Value) -> Value {
    if let (Value::Object(base), Value::Object(more)) = (&mut base, more) {
        base.extend(more);
    }
    base
}
