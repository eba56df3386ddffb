//! Connections to MCP servers, over stdio or streamable HTTP, with or without the `initialize` handshake.
//!
//! A [`Spec`] says how to reach a server, a [`Server`] keeps it running, and its [`Connection`] takes requests. No
//! type of the MCP library leaves this crate.

mod connection;
mod error;
mod handshake;
mod http;
mod inbound;
mod oauth;
mod server;
mod spec;
mod stdio;

pub use self::{
    connection::Connection,
    error::{Fault, McpError},
    inbound::{Answer, Caller, Elicitation},
    oauth::Login,
    server::{Server, State},
    spec::Spec,
};

/// The most that one message from a server may take.
const MAX_MESSAGE_BYTES: usize = 32 << 20;
