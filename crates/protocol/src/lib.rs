//! The wire types of the app-server protocol, and the neutral form of a model's history.
//!
//! This crate does no I/O. Every method is declared once, in [`methods`]; every other crate speaks these types, and
//! [`bindings`] describes them to other languages.

macro_rules_attribute::attribute_alias! {
    #[apply(wire!)] =
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")];
    #[apply(tagged!)] =
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")];
}

mod account;
mod agent;
mod approval;
pub mod bindings;
mod catch_up;
mod client_tool;
mod command;
mod config;
pub mod context;
mod declare;
mod files;
mod goal;
mod handshake;
mod hook;
mod id;
mod item;
pub mod jsonrpc;
mod listing;
mod mcp;
mod mcp_server;
pub mod methods;
mod model;
mod notification;
mod policy;
mod question;
mod review;
mod scalar;
mod skill;
mod stream;
mod thread;
mod trust;
mod turn;

pub use account::*;
pub use agent::*;
pub use approval::*;
pub use catch_up::*;
pub use client_tool::*;
pub use command::*;
pub use config::*;
pub use declare::{Method, ServerMethod};
pub use files::*;
pub use goal::*;
pub use handshake::*;
pub use hook::*;
pub use id::*;
pub use item::*;
pub use listing::*;
pub use mcp::*;
pub use mcp_server::*;
pub use methods::{ClientRequest, ServerNotification, ServerRequest};
pub use model::*;
pub use notification::*;
pub use policy::*;
pub use question::*;
pub use review::*;
pub use scalar::*;
pub use skill::*;
pub use stream::*;
pub use thread::*;
pub use trust::*;
pub use turn::*;

/// The Codex release whose protocol this crate follows.
pub const PROTOCOL_LEVEL: &str = "0.177.4";
