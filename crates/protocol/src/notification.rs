//! The params of notifications about threads, turns and items.

use macro_rules_attribute::apply;

use crate::{
    Cursor, ItemId, Thread, ThreadId, ThreadItem, ThreadSettings, ThreadStatus, TokenUsage, Turn, TurnError, TurnId,
};

#[apply(wire!)]
pub struct ThreadNotification {
    pub thread_id: ThreadId,
}

#[apply(wire!)]
pub struct ThreadRevertedNotification {
    pub thread_id: ThreadId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<Cursor>,
}

#[apply(wire!)]
pub struct ThreadStartedNotification {
    pub thread: Box<Thread>,
}

#[apply(wire!)]
pub struct ThreadStatusChangedNotification {
    pub thread_id: ThreadId,
    pub status: ThreadStatus,
}

#[apply(wire!)]
pub struct ThreadNameUpdatedNotification {
    pub thread_id: ThreadId,
    pub thread_name: Option<String>,
}

#[apply(wire!)]
pub struct ThreadSettingsUpdatedNotification {
    pub thread_id: ThreadId,
    pub thread_settings: ThreadSettings,
}

#[apply(wire!)]
pub struct TokenUsageNotification {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub token_usage: ThreadTokenUsage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<Cursor>,
}

#[apply(wire!)]
pub struct ThreadTokenUsage {
    pub total: TokenUsage,
    pub last: TokenUsage,
    pub model_context_window: Option<u64>,
}

#[apply(wire!)]
pub struct TurnNotification {
    pub thread_id: ThreadId,
    pub turn: Turn,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<Cursor>,
}

#[apply(wire!)]
pub struct TurnDiffNotification {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    /// All that the turn's patches have changed so far, as `git diff` would show it.
    pub diff: String,
}

#[apply(wire!)]
pub struct TurnPlanNotification {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub explanation: Option<String>,
    pub plan: Vec<PlanStep>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<Cursor>,
}

#[apply(wire!)]
pub struct PlanStep {
    pub step: String,
    pub status: PlanStepStatus,
}

#[apply(wire!)]
#[derive(Copy)]
pub enum PlanStepStatus {
    Pending,
    #[serde(alias = "in_progress")]
    InProgress,
    Completed,
}

#[apply(wire!)]
pub struct ItemStartedNotification {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub item: ThreadItem,
    pub started_at_ms: i64,
}

#[apply(wire!)]
pub struct ItemCompletedNotification {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub item: ThreadItem,
    pub completed_at_ms: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<Cursor>,
}

/// More text for an item that has started.
#[apply(wire!)]
pub struct DeltaNotification {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub item_id: ItemId,
    /// Which part of a reasoning summary grows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary_index: Option<usize>,
    /// Which part of raw reasoning grows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_index: Option<usize>,
    // Kept last: the app server merges queued deltas by extending the end of the line.
    pub delta: String,
}

#[apply(wire!)]
pub struct SummaryPartAddedNotification {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub item_id: ItemId,
    pub summary_index: usize,
}

#[apply(wire!)]
pub struct TerminalInteractionNotification {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub item_id: ItemId,
    pub process_id: String,
    pub stdin: String,
}

#[apply(wire!)]
pub struct ServerRequestResolvedNotification {
    pub thread_id: ThreadId,
    pub request_id: u64,
}

#[apply(wire!)]
pub struct ErrorNotification {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub error: TurnError,
    pub will_retry: bool,
}

#[apply(wire!)]
pub struct WarningNotification {
    pub thread_id: ThreadId,
    pub message: String,
}
