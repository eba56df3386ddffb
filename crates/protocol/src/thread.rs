//! Threads, and the requests that open and change them.

use std::path::PathBuf;

use macro_rules_attribute::apply;
use serde_json::{Map, Value};

use crate::{
    ApprovalPolicy, ApprovalsReviewer, CollaborationMode, Cursor, DynamicToolSpec, EnvironmentChoice, ItemsView, Page,
    ReasoningSummary, SandboxMode, SandboxPolicy, SettingsOverrides, SortDirection, SubAgentSource, ThreadId, Turn,
    TurnId,
    scalar::{or_default, present},
};

#[apply(wire!)]
pub struct Thread {
    pub id: ThreadId,
    pub session_id: ThreadId,
    pub forked_from_id: Option<ThreadId>,
    /// Set for a sub-agent.
    pub parent_thread_id: Option<ThreadId>,
    pub project_id: Option<String>,
    pub name: Option<String>,
    /// The start of the first user message.
    pub preview: String,
    pub ephemeral: bool,
    pub history_mode: HistoryMode,
    pub model: String,
    pub model_provider: String,
    pub reasoning_effort: Option<String>,
    /// Unix seconds.
    pub created_at: i64,
    pub updated_at: i64,
    pub recency_at: i64,
    pub status: ThreadStatus,
    /// Where the store is. Null for an ephemeral thread.
    pub path: Option<PathBuf>,
    pub cwd: PathBuf,
    pub cli_version: String,
    pub originator: Option<String>,
    pub source: SessionSource,
    pub thread_source: Option<String>,
    pub git_info: Option<GitInfo>,
    /// Empty unless the request asked for them.
    pub turns: Vec<Turn>,
}

/// Tells clients that `thread/turns/list` and `thread/items/list` work.
#[apply(wire!)]
#[derive(Copy)]
pub enum HistoryMode {
    Paginated,
}

#[apply(tagged!)]
pub enum ThreadStatus {
    NotLoaded,
    Idle,
    Active { active_flags: Vec<ActiveFlag> },
}

#[apply(wire!)]
#[derive(Copy)]
pub enum ActiveFlag {
    WaitingOnApproval,
    WaitingOnUserInput,
}

/// The way in by which a thread was started.
#[apply(wire!)]
#[derive(Copy, Eq, Default)]
pub enum SessionSource {
    Cli,
    /// Any client of the app server.
    Vscode,
    Exec,
    /// The MCP server.
    AppServer,
    SubAgent(SubAgentSource),
    #[default]
    Unknown,
}

impl SessionSource {
    /// All but sub-agents.
    pub const ALL: [Self; 5] = [Self::Cli, Self::Vscode, Self::Exec, Self::AppServer, Self::Unknown];
    /// What `thread/list` shows unless told otherwise.
    pub const INTERACTIVE: [Self; 2] = [Self::Cli, Self::Vscode];
    /// The name of every sub-agent's source.
    pub const SUB_AGENT: &str = "subAgentThreadSpawn";

    pub fn name(self) -> &'static str {
        match self {
            Self::Cli => "cli",
            Self::Vscode => "vscode",
            Self::Exec => "exec",
            Self::AppServer => "appServer",
            Self::SubAgent(_) => Self::SUB_AGENT,
            Self::Unknown => "unknown",
        }
    }

    /// The thread that spawned this one, and how deep this one is.
    pub fn parent(self) -> Option<(ThreadId, u32)> {
        let Self::SubAgent(SubAgentSource::ThreadSpawn { parent_thread_id, depth }) = self else { return None };
        Some((parent_thread_id, depth))
    }
}

#[apply(wire!)]
#[derive(Default)]
pub struct GitInfo {
    pub sha: Option<String>,
    pub branch: Option<String>,
    pub origin_url: Option<String>,
}

/// The choices that starting, resuming and forking a thread have in common.
#[apply(wire!)]
#[derive(Default)]
pub struct ThreadChoices {
    pub model: Option<String>,
    pub model_provider: Option<String>,
    pub cwd: Option<PathBuf>,
    pub approval_policy: Option<ApprovalPolicy>,
    pub sandbox: Option<SandboxMode>,
    /// A permission profile, in place of `sandbox`.
    pub permissions: Option<String>,
    /// Keys of `config.toml`, which may be dotted.
    #[serde(default, deserialize_with = "or_default")]
    pub config: Map<String, Value>,
    pub base_instructions: Option<String>,
    pub developer_instructions: Option<String>,
    pub environments: Option<Vec<EnvironmentChoice>>,
    /// Tools that the client runs. They are stored with the thread.
    pub dynamic_tools: Option<Vec<DynamicToolSpec>>,
}

#[apply(wire!)]
#[derive(Default)]
pub struct ThreadStartParams {
    #[serde(default, deserialize_with = "or_default")]
    pub ephemeral: bool,
    pub thread_source: Option<String>,
    #[serde(flatten)]
    pub choices: ThreadChoices,
}

/// A thread that is ready for turns, and the settings that they will run with.
#[apply(wire!)]
pub struct ThreadOpenResponse {
    pub thread: Thread,
    pub model: String,
    pub model_provider: String,
    pub cwd: PathBuf,
    pub instruction_sources: Vec<PathBuf>,
    pub approval_policy: ApprovalPolicy,
    pub approvals_reviewer: ApprovalsReviewer,
    pub sandbox: SandboxPolicy,
    pub reasoning_effort: Option<String>,
    /// Where this snapshot ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<Cursor>,
}

#[apply(wire!)]
pub struct ThreadResumeParams {
    pub thread_id: ThreadId,
    #[serde(default, deserialize_with = "or_default")]
    pub exclude_turns: bool,
    pub initial_turns_page: Option<InitialTurnsPage>,
    #[serde(flatten)]
    pub choices: ThreadChoices,
}

#[apply(wire!)]
pub struct InitialTurnsPage {
    pub limit: Option<u32>,
    pub sort_direction: Option<SortDirection>,
    pub items_view: Option<ItemsView>,
}

#[apply(wire!)]
pub struct ThreadResumeResponse {
    #[serde(flatten)]
    pub opened: ThreadOpenResponse,
    pub collaboration_mode: Option<CollaborationMode>,
    pub initial_turns_page: Option<Page<Turn>>,
    #[serde(flatten)]
    pub cursors: BackwardsCursors,
}

/// Where to start paging from the end of a thread as it is now towards its start.
#[apply(wire!)]
pub struct BackwardsCursors {
    pub turns_backwards_cursor: Option<String>,
    pub items_backwards_cursor: Option<String>,
}

#[apply(wire!)]
pub struct ThreadForkParams {
    pub thread_id: ThreadId,
    pub last_turn_id: Option<TurnId>,
    pub before_turn_id: Option<TurnId>,
    #[serde(default, deserialize_with = "or_default")]
    pub exclude_turns: bool,
    #[serde(flatten)]
    pub start: ThreadStartParams,
}

#[apply(wire!)]
pub struct ThreadReadParams {
    pub thread_id: ThreadId,
    #[serde(default, deserialize_with = "or_default")]
    pub include_turns: bool,
}

#[apply(wire!)]
pub struct ThreadResponse {
    pub thread: Thread,
}

macro_rules! thread_only_params {
    ($($name:ident),*) => {$(
        #[apply(wire!)]
        pub struct $name {
            pub thread_id: ThreadId,
        }
    )*};
}

thread_only_params!(
    ThreadUnsubscribeParams,
    ThreadArchiveParams,
    ThreadUnarchiveParams,
    ThreadDeleteParams,
    ThreadCompactStartParams,
    TerminalsListParams,
    TerminalsCleanParams
);

#[apply(wire!)]
pub struct ThreadUnsubscribeResponse {
    pub status: UnsubscribeStatus,
}

#[apply(wire!)]
#[derive(Copy)]
pub enum UnsubscribeStatus {
    NotLoaded,
    NotSubscribed,
    Unsubscribed,
}

#[apply(wire!)]
pub struct ThreadSetNameParams {
    pub thread_id: ThreadId,
    pub name: String,
}

#[apply(wire!)]
pub struct ThreadMetadataUpdateParams {
    pub thread_id: ThreadId,
    #[serde(default, deserialize_with = "or_default")]
    pub git_info: GitInfoUpdate,
}

/// An absent field stays as it is, and a null one is cleared.
#[apply(wire!)]
#[derive(Default)]
#[serde(default)]
pub struct GitInfoUpdate {
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub sha: Option<Option<String>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub branch: Option<Option<String>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub origin_url: Option<Option<String>>,
}

#[apply(wire!)]
pub struct ThreadSettingsUpdateParams {
    pub thread_id: ThreadId,
    #[serde(flatten)]
    pub overrides: SettingsOverrides,
}

#[apply(wire!)]
pub struct ThreadSettings {
    pub cwd: PathBuf,
    pub approval_policy: ApprovalPolicy,
    pub approvals_reviewer: ApprovalsReviewer,
    pub sandbox_policy: SandboxPolicy,
    pub model: String,
    pub model_provider: String,
    pub effort: Option<String>,
    pub summary: Option<ReasoningSummary>,
    pub collaboration_mode: CollaborationMode,
}

#[apply(wire!)]
pub struct ThreadRevertParams {
    pub thread_id: ThreadId,
    pub before_turn_id: TurnId,
}

#[apply(wire!)]
pub struct ThreadRevertResponse {
    pub thread: Thread,
    #[serde(flatten)]
    pub cursors: BackwardsCursors,
}

#[apply(wire!)]
pub struct ThreadRollbackParams {
    pub thread_id: ThreadId,
    pub num_turns: u32,
}

#[apply(wire!)]
pub struct ThreadInjectItemsParams {
    pub thread_id: ThreadId,
    /// Input items of the Responses API.
    pub items: Vec<Value>,
}
