//! Items: the units of input and output that a turn is made of.

use std::path::PathBuf;

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

use crate::{
    CollabAgentToolCall, DynamicToolCall, HookPromptFragment, ItemId, McpToolCall, ReviewReport, scalar::or_default,
};

#[apply(tagged!)]
pub enum ThreadItem {
    UserMessage {
        id: ItemId,
        client_id: Option<String>,
        content: Vec<UserInput>,
    },
    AgentMessage {
        id: ItemId,
        text: String,
        phase: Option<MessagePhase>,
    },
    Reasoning {
        id: ItemId,
        summary: Vec<String>,
        content: Vec<String>,
    },
    CommandExecution(CommandExecution),
    FileChange {
        id: ItemId,
        changes: Vec<FileUpdateChange>,
        status: ItemStatus,
    },
    ImageView {
        id: ItemId,
        path: PathBuf,
    },
    WebSearch {
        id: ItemId,
        query: String,
        action: Option<WebSearchAction>,
    },
    ContextCompaction {
        id: ItemId,
    },
    McpToolCall(McpToolCall),
    DynamicToolCall(DynamicToolCall),
    CollabAgentToolCall(CollabAgentToolCall),
    Plan {
        id: ItemId,
        text: String,
    },
    HookPrompt {
        id: ItemId,
        fragments: Vec<HookPromptFragment>,
    },
    EnteredReviewMode {
        id: ItemId,
        review: String,
    },
    ExitedReviewMode {
        id: ItemId,
        review: String,
        /// Latigo's own. It is left out if the review did not finish, or could not be read as findings.
        #[serde(skip_serializing_if = "Option::is_none")]
        report: Option<ReviewReport>,
    },
}

impl ThreadItem {
    pub fn id(&self) -> &ItemId {
        match self {
            Self::UserMessage { id, .. }
            | Self::AgentMessage { id, .. }
            | Self::Reasoning { id, .. }
            | Self::CommandExecution(CommandExecution { id, .. })
            | Self::FileChange { id, .. }
            | Self::ImageView { id, .. }
            | Self::WebSearch { id, .. }
            | Self::ContextCompaction { id }
            | Self::McpToolCall(McpToolCall { id, .. })
            | Self::DynamicToolCall(DynamicToolCall { id, .. })
            | Self::CollabAgentToolCall(CollabAgentToolCall { id, .. })
            | Self::Plan { id, .. }
            | Self::HookPrompt { id, .. }
            | Self::EnteredReviewMode { id, .. }
            | Self::ExitedReviewMode { id, .. } => id,
        }
    }

    /// The client's own name for this item, if it is a user's message.
    pub fn client_id(&self) -> Option<&str> {
        if let Self::UserMessage { client_id, .. } = self { client_id.as_deref() } else { None }
    }

    /// What the user or the agent said, if this is a message.
    pub fn message_text(&self) -> Option<String> {
        match self {
            Self::UserMessage { content, .. } => {
                Some(content.iter().filter_map(UserInput::as_text).collect::<Vec<_>>().join("\n"))
            }
            Self::AgentMessage { text, .. } => Some(text.clone()),
            _ => None,
        }
    }
}

#[apply(tagged!)]
pub enum UserInput {
    Text {
        text: String,
        #[serde(rename = "text_elements", default, deserialize_with = "or_default")]
        text_elements: Vec<TextElement>,
    },
    Image {
        url: String,
    },
    LocalImage {
        path: PathBuf,
    },
    Skill {
        name: String,
        path: PathBuf,
    },
    Mention {
        name: String,
        path: String,
    },
}

impl UserInput {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into(), text_elements: Vec::new() }
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text { text, .. } => Some(text),
            _ => None,
        }
    }
}

/// A span of a user's text that the client draws specially.
#[apply(wire!)]
pub struct TextElement {
    pub byte_range: ByteRange,
    pub placeholder: Option<String>,
}

#[apply(wire!)]
pub struct ByteRange {
    pub start: u64,
    pub end: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MessagePhase {
    Commentary,
    PartialAnswer,
    FinalAnswer,
}

#[apply(wire!)]
#[derive(Copy, Eq)]
pub enum ItemStatus {
    InProgress,
    Completed,
    Failed,
    Declined,
}

/// Of the call of a tool that is not a command or a patch. One that was declined has failed.
#[apply(wire!)]
#[derive(Copy, Eq)]
pub enum CallStatus {
    InProgress,
    Completed,
    Failed,
}

#[apply(wire!)]
pub struct CommandExecution {
    pub id: ItemId,
    pub command: String,
    pub cwd: PathBuf,
    /// Names the command if it goes on as a background terminal.
    pub process_id: Option<String>,
    pub source: CommandSource,
    pub status: ItemStatus,
    pub command_actions: Vec<CommandAction>,
    pub aggregated_output: Option<String>,
    pub exit_code: Option<i32>,
    pub duration_ms: Option<i64>,
}

#[apply(wire!)]
#[derive(Copy)]
pub enum CommandSource {
    Agent,
    UserShell,
    /// The agent came back to a background terminal that an earlier turn left running.
    UnifiedExecInteraction,
}

/// What one part of a command does, for display.
#[apply(tagged!)]
pub enum CommandAction {
    Read { command: String, name: String, path: PathBuf },
    ListFiles { command: String, path: Option<String> },
    Search { command: String, query: Option<String>, path: Option<String> },
    Unknown { command: String },
}

/// What the provider's web search did.
#[apply(tagged!)]
pub enum WebSearchAction {
    Search { query: Option<String>, queries: Option<Vec<String>> },
    OpenPage { url: Option<String> },
    FindInPage { url: Option<String>, pattern: Option<String> },
    Other,
}

impl WebSearchAction {
    /// What was looked for, in a few words.
    pub fn subject(&self) -> String {
        match self {
            Self::Search { query, queries } => query.clone().or(queries.as_ref().map(|all| all.join(", "))),
            Self::OpenPage { url } => url.clone(),
            Self::FindInPage { url, pattern } => {
                pattern.as_ref().zip(url.as_ref()).map(|(pattern, url)| format!("{pattern} in {url}"))
            }
            Self::Other => None,
        }
        .unwrap_or_default()
    }
}

#[apply(wire!)]
pub struct FileUpdateChange {
    pub path: PathBuf,
    pub kind: ChangeKind,
    /// Unified hunks for an update; the whole content for an added or deleted file.
    pub diff: String,
}

#[apply(tagged!)]
pub enum ChangeKind {
    Add,
    Delete,
    Update {
        #[serde(rename = "move_path")]
        move_path: Option<PathBuf>,
    },
}
