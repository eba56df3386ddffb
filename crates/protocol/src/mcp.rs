//! MCP servers whose tools the agent uses.

use macro_rules_attribute::apply;
use serde_json::Value;

use crate::{CallStatus, ItemId, ThreadId, TurnId};

#[apply(wire!)]
pub struct McpToolCall {
    pub id: ItemId,
    pub server: String,
    pub tool: String,
    pub arguments: Value,
    pub status: CallStatus,
    pub result: Option<McpToolCallResult>,
    pub error: Option<McpToolCallError>,
    pub duration_ms: Option<i64>,
}

#[apply(wire!)]
pub struct McpToolCallResult {
    /// MCP's content blocks.
    pub content: Vec<Value>,
    pub structured_content: Option<Value>,
}

#[apply(wire!)]
pub struct McpToolCallError {
    pub message: String,
}

/// A server's question for the user, or the request to approve a call of one of its tools.
#[apply(wire!)]
pub struct McpElicitationParams {
    pub thread_id: ThreadId,
    pub turn_id: Option<TurnId>,
    pub server_name: String,
    pub message: String,
    #[serde(flatten)]
    pub mode: ElicitationMode,
    /// For an approval, `codex_approval_kind` is `mcp_tool_call`, beside `tool_name` and `tool_params`.
    #[serde(rename = "_meta")]
    pub meta: Option<Value>,
}

#[apply(wire!)]
#[serde(tag = "mode", rename_all_fields = "camelCase")]
pub enum ElicitationMode {
    Form { requested_schema: Value },
    Url { url: String, elicitation_id: String },
}

#[apply(wire!)]
#[derive(Default)]
pub struct McpElicitationResponse {
    pub action: ElicitationAction,
    pub content: Option<Value>,
    /// For an approval, `persist` may be `session` or `always`.
    #[serde(rename = "_meta")]
    pub meta: Option<Value>,
}

#[apply(wire!)]
#[derive(Copy, Default)]
pub enum ElicitationAction {
    Accept,
    #[default]
    Decline,
    Cancel,
}
