//! What can go wrong for a client.

use std::{io, path::PathBuf, sync::Arc};

use latigo_protocol::{ThreadId, jsonrpc::RpcError};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot start {}: {source}", program.display())]
    Spawn { program: PathBuf, source: io::Error },
    #[error("{0:.200} is not the address of an app server: give ws://HOST:PORT, wss://HOST or unix://PATH")]
    Address(String),
    #[error("the token would travel unencrypted to {0}; use wss:// or a tunnel, or Remote::allow_plaintext")]
    Plaintext(String),
    /// Trying again may help.
    #[error("cannot reach {address}: {cause}")]
    Unreachable { address: String, cause: String },
    /// Trying again will not help.
    #[error("{address} does not let this client in: {reason:.300}")]
    NotAdmitted { address: String, reason: String },
    /// Everything that waits, and everything that is tried later, gets the same cause.
    #[error("the connection to the app server has ended: {0}")]
    Disconnected(#[source] Arc<io::Error>),
    /// The server answered with an error.
    #[error("{method} failed: {source}")]
    Refused { method: &'static str, source: RpcError },
    #[error("the params of {method} cannot be sent: {source}")]
    Encode { method: &'static str, source: serde_json::Error },
    #[error("cannot read what the server sent for {method}: {source}")]
    Decode { method: &'static str, source: serde_json::Error },
    #[error("thread {0} already has a run; steer that, or let it finish")]
    AlreadyRunning(ThreadId),
}
