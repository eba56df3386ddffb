//! Turns, and the requests that control them.

use std::{
    ops::{AddAssign, Range},
    path::PathBuf,
};

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ApprovalPolicy, MessagePhase, PlanStep, SandboxPolicy, ThreadId, ThreadItem, TurnId, UserInput};

#[apply(wire!)]
pub struct Turn {
    pub id: TurnId,
    pub items: Vec<ThreadItem>,
    pub items_view: ItemsView,
    pub status: TurnStatus,
    pub error: Option<TurnError>,
    /// Unix seconds.
    pub started_at: Option<i64>,
    pub completed_at: Option<i64>,
    pub duration_ms: Option<i64>,
    /// Latigo's own: the turn's last plan, in the full view.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Vec<PlanStep>>,
}

impl Turn {
    /// A turn in progress, with no items yet.
    pub fn started(id: TurnId, at_ms: i64, items_view: ItemsView) -> Self {
        let (status, started_at) = (TurnStatus::InProgress, Some(at_ms / 1000));
        Self {
            id,
            items: Vec::new(),
            items_view,
            status,
            error: None,
            started_at,
            completed_at: None,
            duration_ms: None,
            plan: None,
        }
    }

    /// `span_ms` is when the turn ran.
    pub fn end(&mut self, status: TurnStatus, error: Option<TurnError>, span_ms: Range<i64>) {
        (self.status, self.error) = (status, error);
        (self.completed_at, self.duration_ms) =
            (Some(span_ms.end / 1000), Some(span_ms.end.saturating_sub(span_ms.start)));
    }

    /// The agent's answer: its last message that was not a remark along the way.
    pub fn answer(&self) -> Option<&str> {
        self.items.iter().rev().find_map(|item| match item {
            ThreadItem::AgentMessage { text, phase, .. } if *phase != Some(MessagePhase::Commentary) => Some(&**text),
            _ => None,
        })
    }
}

/// How much of a turn's items it carries.
#[apply(wire!)]
#[derive(Copy, Default)]
pub enum ItemsView {
    NotLoaded,
    /// The request and the answer.
    #[default]
    Summary,
    Full,
}

#[apply(wire!)]
#[derive(Copy, Eq)]
pub enum TurnStatus {
    InProgress,
    Completed,
    Interrupted,
    Failed,
}

#[apply(wire!)]
pub struct TurnError {
    pub message: String,
    pub codex_error_info: Option<ErrorInfo>,
    pub additional_details: Option<String>,
}

/// The kind of a failure, for clients that react to it.
#[apply(wire!)]
#[derive(Copy)]
#[serde(rename_all_fields = "camelCase")]
pub enum ErrorInfo {
    ContextWindowExceeded,
    SessionBudgetExceeded,
    UsageLimitExceeded,
    RateLimitExceeded,
    ServerOverloaded,
    InternalServerError,
    Unauthorized,
    BadRequest,
    SandboxError,
    Other,
    HttpConnectionFailed { http_status_code: Option<u16> },
    ResponseStreamDisconnected { http_status_code: Option<u16> },
}

#[apply(wire!)]
#[derive(Copy, Default)]
pub struct TokenUsage {
    pub total_tokens: u64,
    pub input_tokens: u64,
    /// The part of the input that was read from the provider's cache.
    pub cached_input_tokens: u64,
    pub cache_write_input_tokens: u64,
    pub output_tokens: u64,
    /// The part of the output that was reasoning.
    pub reasoning_output_tokens: u64,
}

impl AddAssign for TokenUsage {
    fn add_assign(&mut self, more: Self) {
        let add = |sum: &mut u64, more: u64| *sum = sum.saturating_add(more);
        add(&mut self.total_tokens, more.total_tokens);
        add(&mut self.input_tokens, more.input_tokens);
        add(&mut self.cached_input_tokens, more.cached_input_tokens);
        add(&mut self.cache_write_input_tokens, more.cache_write_input_tokens);
        add(&mut self.output_tokens, more.output_tokens);
        add(&mut self.reasoning_output_tokens, more.reasoning_output_tokens);
    }
}

#[apply(wire!)]
#[derive(Copy)]
pub enum ReasoningSummary {
    Auto,
    Concise,
    Detailed,
    None,
}

/// Settings that a client changes for this turn and those after it.
#[apply(wire!)]
#[derive(Default)]
pub struct SettingsOverrides {
    pub cwd: Option<PathBuf>,
    pub approval_policy: Option<ApprovalPolicy>,
    pub sandbox_policy: Option<SandboxPolicy>,
    /// A permission profile, in place of `sandboxPolicy`.
    pub permissions: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub summary: Option<ReasoningSummary>,
    pub collaboration_mode: Option<CollaborationMode>,
    pub environments: Option<Vec<EnvironmentChoice>>,
}

/// The change that takes a thread into plan mode or out of it, and leaves all else alone.
impl From<ModeKind> for SettingsOverrides {
    fn from(mode: ModeKind) -> Self {
        let settings = ModeSettings { model: String::new(), reasoning_effort: None, developer_instructions: None };
        Self { collaboration_mode: Some(CollaborationMode { mode, settings }), ..Self::default() }
    }
}

/// Where tools run. The only environment is `local`.
#[apply(wire!)]
pub struct EnvironmentChoice {
    pub environment_id: String,
    pub cwd: PathBuf,
}

#[apply(wire!)]
pub struct CollaborationMode {
    pub mode: ModeKind,
    pub settings: ModeSettings,
}

#[apply(wire!)]
#[derive(Copy, Default)]
pub enum ModeKind {
    #[default]
    Default,
    /// The agent looks, asks and proposes. Nothing can be written.
    Plan,
}

#[apply(wire!)]
#[derive(Default)]
pub struct CollaborationModeListParams {}

#[apply(wire!)]
pub struct CollaborationModeListResponse {
    pub data: Vec<CollaborationModeMask>,
}

#[apply(wire!)]
pub struct CollaborationModeMask {
    pub name: String,
    pub mode: ModeKind,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ModeSettings {
    pub model: String,
    pub reasoning_effort: Option<String>,
    pub developer_instructions: Option<String>,
}

#[apply(wire!)]
pub struct TurnStartParams {
    pub thread_id: ThreadId,
    pub input: Vec<UserInput>,
    pub client_user_message_id: Option<String>,
    pub output_schema: Option<Value>,
    #[serde(flatten)]
    pub overrides: SettingsOverrides,
}

impl TurnStartParams {
    /// A plain message, with the thread's settings as they are.
    pub fn text(thread_id: ThreadId, text: impl Into<String>) -> Self {
        let (input, overrides) = (vec![UserInput::text(text)], SettingsOverrides::default());
        Self { thread_id, input, client_user_message_id: None, output_schema: None, overrides }
    }
}

#[apply(wire!)]
pub struct TurnStartResponse {
    pub turn: Turn,
}

#[apply(wire!)]
pub struct TurnSteerParams {
    pub thread_id: ThreadId,
    pub expected_turn_id: TurnId,
    pub input: Vec<UserInput>,
    pub client_user_message_id: Option<String>,
}

#[apply(wire!)]
pub struct TurnSteerResponse {
    pub turn_id: TurnId,
}

#[apply(wire!)]
pub struct TurnInterruptParams {
    pub thread_id: ThreadId,
    /// When absent or empty, whichever turn is running.
    pub turn_id: Option<TurnId>,
}
