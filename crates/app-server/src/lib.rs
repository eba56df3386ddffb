//! The app server: the core, offered over two-way JSON-RPC.
//!
//! ```text
//! stdio or a socket ─ messages ─▶ Connection ─ one task per request ─▶ methods ─▶ core
//!   ▲                                                                              │
//!   └────────────────────────────────────── Outbox ◀─ responses and events ────────┘
//! ```

mod args;
mod call;
mod connection;
mod generate;
mod lanes;
mod listen;
mod methods;
mod outbox;
mod proxy;
mod server;
mod stdio;
mod wire;

pub use self::{args::Args, listen::ListenError, server::Server, stdio::serve as serve_stdio};
