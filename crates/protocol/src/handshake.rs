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
