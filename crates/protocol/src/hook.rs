//! Hooks: the user's own commands, run at fixed points of a turn.

use std::path::PathBuf;

use macro_rules_attribute::apply;

use crate::{FileProblem, ItemId, ThreadId, TurnId, scalar::or_default};

#[apply(wire!)]
#[derive(Copy, Eq)]
pub enum HookEvent {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PermissionRequest,
    PostToolUse,
    PreCompact,
    PostCompact,
    SubagentStart,
    SubagentStop,
    Stop,
}

impl HookEvent {
    /// Whether its hooks decide if something may happen.
    pub fn is_guard(self) -> bool {
        matches!(self, Self::UserPromptSubmit | Self::PreToolUse | Self::PermissionRequest)
    }
}

#[apply(wire!)]
#[derive(Copy)]
pub enum HookSource {
    User,
    Project,
    SessionFlags,
}

#[apply(wire!)]
#[derive(Copy)]
pub enum HookTrust {
    Trusted,
    Untrusted,
    /// It was trusted, and has changed since.
    Modified,
}

#[apply(wire!)]
#[derive(Copy)]
pub enum HookHandlerType {
    Command,
}

#[apply(wire!)]
pub struct HookMetadata {
    /// Its name under `[hooks.state]`.
    pub key: String,
    pub event_name: HookEvent,
    pub matcher: Option<String>,
    pub handler_type: HookHandlerType,
    pub command: String,
    #[serde(rename = "async")]
    pub is_async: bool,
    pub timeout_sec: u64,
    pub status_message: Option<String>,
    pub source: HookSource,
    pub source_path: PathBuf,
    pub display_order: usize,
    pub enabled: bool,
    pub is_managed: bool,
    /// What `trusted_hash` must be for an untrusted project's hook to run.
    pub current_hash: String,
    pub trust_status: HookTrust,
}

#[apply(wire!)]
#[derive(Default)]
pub struct HooksListParams {
    /// When empty, the thread's folder, or else the server's.
    #[serde(default, deserialize_with = "or_default")]
    pub cwds: Vec<PathBuf>,
    pub thread_id: Option<ThreadId>,
}

#[apply(wire!)]
pub struct HooksListResponse {
    pub data: Vec<HooksListEntry>,
}

#[apply(wire!)]
pub struct HooksListEntry {
    pub cwd: PathBuf,
    pub hooks: Vec<HookMetadata>,
    pub warnings: Vec<String>,
    pub errors: Vec<FileProblem>,
}

#[apply(wire!)]
pub struct HookNotification {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub run: HookRun,
}

#[apply(wire!)]
pub struct HookRun {
    pub id: ItemId,
    pub event_name: HookEvent,
    pub handler_type: HookHandlerType,
    pub execution_mode: HookExecutionMode,
    pub scope: HookScope,
    pub source: HookSource,
    pub source_path: PathBuf,
    pub display_order: usize,
    pub status: HookStatus,
    pub status_message: Option<String>,
    /// Unix seconds.
    pub started_at: i64,
    pub completed_at: Option<i64>,
    pub duration_ms: Option<i64>,
    pub entries: Vec<HookEntry>,
}

#[apply(wire!)]
#[derive(Copy)]
pub enum HookExecutionMode {
    Sync,
    Async,
}

#[apply(wire!)]
#[derive(Copy)]
pub enum HookScope {
    Thread,
    Turn,
}

#[apply(wire!)]
#[derive(Copy)]
pub enum HookStatus {
    Running,
    Completed,
    Failed,
    Blocked,
    Stopped,
}

/// Something that a hook said.
#[apply(wire!)]
pub struct HookEntry {
    pub kind: HookEntryKind,
    pub text: String,
}

#[apply(wire!)]
#[derive(Copy)]
pub enum HookEntryKind {
    Context,
    Feedback,
    Warning,
    Stop,
    Error,
}

/// Why a hook sent the agent back to work.
#[apply(wire!)]
pub struct HookPromptFragment {
    pub text: String,
    pub hook_run_id: ItemId,
}
