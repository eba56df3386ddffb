//! The `initialize` request, which opens every connection.

use std::path::PathBuf;

use macro_rules_attribute::apply;

use crate::scalar::or_default;

#[apply(wire!)]
pub struct InitializeParams {
    pub client_info: ClientInfo,
    #[serde(default, deserialize_with = "or_default")]
    pub capabilities: ClientCapabilities,
}

impl InitializeParams {
    /// For a client that wants every notification.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        let client_info = ClientInfo { name: name.into(), title: None, version: Some(version.into()) };
        Self { client_info, capabilities: ClientCapabilities::default() }
    }
}

#[apply(wire!)]
pub struct ClientInfo {
    pub name: String,
    pub title: Option<String>,
    pub version: Option<String>,
}

#[apply(wire!)]
#[derive(Default)]
pub struct ClientCapabilities {
    #[serde(default, deserialize_with = "or_default")]
    pub opt_out_notification_methods: Vec<String>,
}

#[apply(wire!)]
pub struct InitializeResponse {
    pub user_agent: String,
    pub codex_home: PathBuf,
    pub platform_family: String,
    pub platform_os: String,
}

/// What a client can tell. The server does not wait for it.
#[apply(wire!)]
#[serde(tag = "method")]
pub enum ClientNotification {
    Initialized,
}
