//! MCP servers as clients see them: their state, what they offer, and signing in to them.

use std::collections::BTreeMap;

use macro_rules_attribute::apply;
use serde_json::Value;

use crate::{ItemId, ThreadId, TurnId, scalar::or_default};

#[apply(wire!)]
pub struct McpTool {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// As the server gave it, valid or not.
    #[serde(default)]
    pub input_schema: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub annotations: Option<Value>,
    #[serde(rename = "_meta", default, skip_serializing_if = "Option::is_none")]
    pub meta: Option<Value>,
}

#[apply(wire!)]
pub struct McpResource {
    pub uri: String,
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mime_type: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<i64>,
}

#[apply(wire!)]
pub struct McpResourceTemplate {
    pub uri_template: String,
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mime_type: Option<String>,
}

/// What a server says that it is.
#[apply(wire!)]
pub struct McpServerInfo {
    pub name: String,
    pub version: String,
    pub title: Option<String>,
    pub description: Option<String>,
    pub website_url: Option<String>,
}

#[apply(wire!)]
#[derive(Default)]
pub struct ListMcpServerStatusParams {
    pub cursor: Option<String>,
    pub limit: Option<u32>,
    #[serde(default, deserialize_with = "or_default")]
    pub detail: McpServerStatusDetail,
    pub server_name: Option<String>,
    /// Without one, the user's servers are started for the length of the request.
    pub thread_id: Option<ThreadId>,
}

#[apply(wire!)]
#[derive(Copy, Eq, Default)]
pub enum McpServerStatusDetail {
    #[default]
    Full,
    /// No resources.
    ToolsAndAuthOnly,
}

#[apply(wire!)]
pub struct McpServerStatus {
    pub name: String,
    pub runtime_status: McpServerConnectionStatus,
    pub auth_status: McpAuthStatus,
    pub server_info: Option<McpServerInfo>,
    pub tools: BTreeMap<String, McpTool>,
    /// Why there are no tools.
    pub tools_error: Option<String>,
    pub resources: Vec<McpResource>,
    pub resource_templates: Vec<McpResourceTemplate>,
}

#[apply(wire!)]
#[derive(Copy, Eq)]
pub enum McpServerConnectionStatus {
    Connected,
    AuthenticationRequired,
    Failed,
    Disabled,
}

#[apply(wire!)]
#[derive(Copy, Eq)]
pub enum McpAuthStatus {
    /// The server has not asked for credentials so far.
    Unknown,
    /// A program on this machine.
    Unsupported,
    NotLoggedIn,
    BearerToken,
    OAuth,
}

#[apply(wire!)]
pub struct McpServerStatusUpdatedNotification {
    pub thread_id: ThreadId,
    pub name: String,
    pub status: McpServerStartupState,
    pub error: Option<String>,
    pub failure_reason: Option<McpServerStartupFailureReason>,
}

#[apply(wire!)]
#[derive(Copy, Eq)]
pub enum McpServerStartupState {
    Starting,
    Ready,
    Failed,
    /// It was stopped while it was starting.
    Cancelled,
}

#[apply(wire!)]
#[derive(Copy, Eq)]
pub enum McpServerStartupFailureReason {
    ReauthenticationRequired,
}

#[apply(wire!)]
#[derive(Default)]
pub struct McpServerReloadParams {}

#[apply(wire!)]
pub struct McpServerToolCallParams {
    pub thread_id: ThreadId,
    pub server: String,
    pub tool: String,
    pub arguments: Option<Value>,
    #[serde(rename = "_meta")]
    pub meta: Option<Value>,
}

#[apply(wire!)]
pub struct McpServerToolCallResponse {
    #[serde(default, deserialize_with = "or_default")]
    pub content: Vec<Value>,
    pub structured_content: Option<Value>,
    #[serde(default, deserialize_with = "or_default")]
    pub is_error: bool,
    #[serde(rename = "_meta")]
    pub meta: Option<Value>,
}

#[apply(wire!)]
pub struct McpResourceReadParams {
    pub thread_id: Option<ThreadId>,
    pub server: String,
    pub uri: String,
}

#[apply(wire!)]
pub struct McpResourceReadResponse {
    /// Each has a `uri`, and either `text` or a base64 `blob`.
    pub contents: Vec<Value>,
}

#[apply(wire!)]
pub struct McpServerOauthLoginParams {
    pub name: String,
    pub thread_id: Option<ThreadId>,
    #[serde(default, deserialize_with = "or_default")]
    pub scopes: Vec<String>,
    pub timeout_secs: Option<u32>,
}

#[apply(wire!)]
pub struct McpServerOauthLoginResponse {
    /// The client opens this in a browser, and `mcpServer/oauthLogin/completed` tells how it went.
    pub authorization_url: String,
    pub login_id: String,
}

#[apply(wire!)]
pub struct McpServerOauthLoginCompletedNotification {
    pub name: String,
    pub login_id: String,
    pub thread_id: Option<ThreadId>,
    pub success: bool,
    pub error: Option<String>,
}

#[apply(wire!)]
pub struct McpToolCallProgressNotification {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub item_id: ItemId,
    pub message: String,
}
