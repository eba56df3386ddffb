//! Tools that a client supplies, and runs itself when the model calls them.

use macro_rules_attribute::apply;
use serde_json::Value;

use crate::{CallStatus, ItemId, ThreadId, TurnId, scalar::or_default};

/// One tool, or with `tools` a namespace of them.
#[apply(wire!)]
pub struct DynamicToolSpec {
    pub name: String,
    #[serde(default, deserialize_with = "or_default")]
    pub description: String,
    pub input_schema: Option<Value>,
    /// Older clients name the namespace on each tool.
    pub namespace: Option<String>,
    pub tools: Option<Vec<DynamicToolSpec>>,
}

/// The call of a tool that a client or an embedding program supplies.
#[apply(wire!)]
pub struct DynamicToolCall {
    pub id: ItemId,
    pub namespace: Option<String>,
    pub tool: String,
    pub arguments: Value,
    pub status: CallStatus,
    pub content_items: Option<Vec<ToolContent>>,
    pub success: Option<bool>,
    pub duration_ms: Option<i64>,
}

#[apply(tagged!)]
pub enum ToolContent {
    InputText { text: String },
    InputImage { image_url: String },
    InputAudio { audio_url: String },
}

#[apply(wire!)]
pub struct DynamicToolCallParams {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub call_id: ItemId,
    pub namespace: Option<String>,
    pub tool: String,
    pub arguments: Value,
}

#[apply(wire!)]
#[derive(Default)]
pub struct DynamicToolCallResponse {
    pub success: bool,
    #[serde(default, deserialize_with = "or_default")]
    pub content_items: Vec<ToolContent>,
    /// The model reads it as JSON.
    pub structured_content: Option<Value>,
    pub error_message: Option<String>,
}

impl From<String> for ToolContent {
    fn from(text: String) -> Self {
        Self::InputText { text }
    }
}
