//! Model providers. Each turns a neutral [`Request`] into its service's wire format, and the reply into events.
//!
//! A provider makes one attempt and says what went wrong. Whether to try again is for the core to decide.

mod anthropic;
mod body;
mod catalog;
mod chat;
mod endpoint;
mod error;
mod format;
mod http;
mod provider;
mod reply;
mod reported;
mod responses;
mod sse;
mod wire;

use std::sync::OnceLock;

use async_trait::async_trait;
use futures::stream::BoxStream;
use latigo_protocol::{
    MessagePhase, ReasoningSummary, TokenUsage, WebSearchAction, WebSearchMode,
    context::{ContextItem, Native, ToolCall},
};
use serde_json::Value;

pub use catalog::ModelInfo;
pub use endpoint::Endpoint;
pub use error::{Fault, ModelError};
pub use provider::HttpProvider;
pub use responses::parse_input_item;
pub use wire::Wire;

#[async_trait]
pub trait ModelProvider: Send + Sync {
    /// Sends one request. A reply that stops before [`ModelEvent::Finished`] was cut off.
    async fn respond(&self, request: &Request<'_>) -> Result<Reply, ModelError>;

    /// A request is likely to come soon. This is the time to connect, if that is slow.
    async fn warm_up(&self) {}

    /// The models on offer, as far as the service tells.
    async fn models(&self) -> Result<Vec<ModelInfo>, ModelError> {
        Ok(Vec::new())
    }

    /// How many tokens `model` can read, if the service tells.
    async fn context_window(&self, _model: &str) -> Option<u64> {
        None
    }
}

pub type Reply = BoxStream<'static, Result<ModelEvent, ModelError>>;

pub struct Request<'a> {
    pub model: &'a str,
    pub instructions: &'a str,
    pub tools: &'a [ToolSpec],
    /// Every call in here has its output.
    pub history: &'a [Entry],
    pub effort: Option<&'a str>,
    pub summary: Option<ReasoningSummary>,
    pub output_schema: Option<&'a Value>,
    pub max_output_tokens: Option<u64>,
    /// Counts only where [`Wire::can_search`].
    pub web_search: WebSearchMode,
    /// The same for every request of a thread.
    pub cache_key: &'a str,
}

#[derive(Debug, Clone)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
    /// A Lark grammar. Models that can will write the tool's one parameter, `input`, as free text in this grammar.
    pub grammar: Option<String>,
}

impl ToolSpec {
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self { name: name.into(), description: description.into(), parameters, grammar: None }
    }
}

/// An item of history, which remembers how it was encoded so that a long thread is not encoded again at each step.
/// An entry serves one provider and model only.
#[derive(Debug)]
pub struct Entry {
    item: ContextItem,
    encoded: OnceLock<Box<[u8]>>,
}

impl Entry {
    pub fn item(&self) -> &ContextItem {
        &self.item
    }

    pub fn encoded(&self, encode: impl FnOnce(&ContextItem) -> Vec<u8>) -> &[u8] {
        self.encoded.get_or_init(|| encode(&self.item).into())
    }
}

impl From<ContextItem> for Entry {
    fn from(item: ContextItem) -> Self {
        Self { item, encoded: OnceLock::new() }
    }
}

/// Tells apart the messages, reasonings and searches of one reply, which may be streamed side by side.
pub type Slot = usize;

/// A message, a reasoning or a search starts with its first event, whichever that is.
#[derive(Debug, Clone, PartialEq)]
pub enum ModelEvent {
    MessageStarted {
        slot: Slot,
        phase: Option<MessagePhase>,
    },
    MessageDelta {
        slot: Slot,
        text: String,
    },
    MessageDone {
        slot: Slot,
        text: String,
        phase: Option<MessagePhase>,
    },
    ReasoningStarted {
        slot: Slot,
    },
    SummaryDelta {
        slot: Slot,
        part: usize,
        text: String,
    },
    ReasoningDelta {
        slot: Slot,
        part: usize,
        text: String,
    },
    /// `sealed` is what must be sent back for the model to pick up its thought.
    ReasoningDone {
        slot: Slot,
        summary: Vec<String>,
        content: Vec<String>,
        sealed: Option<Native>,
    },
    SearchStarted {
        slot: Slot,
    },
    SearchDone {
        slot: Slot,
        action: WebSearchAction,
    },
    /// Something to send back with the history, which the user has no item for.
    Keep(ContextItem),
    /// A call of this tool is on its way. It is only a hint, so a provider need not give it.
    CallStarted(String),
    Call(ToolCall),
    /// The request was served with less than it asked for.
    Warning(String),
    /// `has_more` is set when the model says that its turn is not over, although it called no tool.
    Finished {
        usage: Option<TokenUsage>,
        has_more: bool,
    },
}

/// Whether a model is GPT-5 or later. Those reason, take free-text tools, and read 272,000 tokens or more.
fn is_recent_gpt(model: &str) -> bool {
    let version = model.strip_prefix("gpt-").and_then(|rest| rest.split(['.', '-']).next());
    // Azure spells 3.5 as 35.
    version.and_then(|major| major.parse().ok()).is_some_and(|major: u32| (5..35).contains(&major))
}
