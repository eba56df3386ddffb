//! What Latigo's crates share of HTTP: the set-up of a client, opening a WebSocket, and the gate of a listener.

mod client;
pub mod gate;
pub mod websocket;

pub use self::client::*;
