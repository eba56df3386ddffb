//! The facts about a thread that are kept beside its log.

use std::{path::PathBuf, sync::Arc, time::SystemTime};

use latigo_protocol::{
    ApprovalPolicy, DynamicToolSpec, GitInfo, GitInfoUpdate, Goal, ModeKind, ReasoningSummary, SandboxPolicy,
    SessionSource, ThreadId, unix_millis,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::GoalChange;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ThreadInfo {
    pub id: ThreadId,
    pub created_at_ms: i64,
    pub updated_at_ms: i64,
    pub archived: bool,
    pub name: Option<String>,
    /// The store fills this in from the first user message.
    pub preview: String,
    pub source: SessionSource,
    /// The name of the client that started the thread.
    pub originator: Option<String>,
    pub thread_source: Option<String>,
    pub forked_from: Option<ThreadId>,
    pub git: Option<GitInfo>,
    /// The release of Latigo that started the thread.
    pub version: String,
    pub settings: Settings,
    #[serde(default, skip_serializing_if = "is_default")]
    pub goal: Option<Goal>,
}

/// What a thread's turns run with. Resuming it restores these.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub cwd: PathBuf,
    pub model: String,
    pub provider: String,
    pub effort: Option<String>,
    pub summary: Option<ReasoningSummary>,
    pub approval_policy: ApprovalPolicy,
    pub sandbox_policy: SandboxPolicy,
    pub base_instructions: Option<String>,
    pub developer_instructions: Option<String>,
    /// The thread's own config overrides.
    pub config: Map<String, Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub mode: ModeKind,
    /// Set for good on a sub-agent that is only to look.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_read_only: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub client_tools: Arc<[DynamicToolSpec]>,
}

impl Settings {
    /// Whether nothing may be written, whatever the policy, a rule or an approval would allow.
    pub fn forbids_writes(&self) -> bool {
        self.is_read_only || self.mode == ModeKind::Plan
    }

    pub fn policy_in_force(&self) -> SandboxPolicy {
        if self.forbids_writes() { self.sandbox_policy.read_only() } else { self.sandbox_policy.clone() }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Change {
    Name(Option<String>),
    Archived(bool),
    Git(GitInfoUpdate),
    Settings(Box<Settings>),
    Goal(GoalChange),
}

impl ThreadInfo {
    /// A thread that starts now.
    pub fn new(id: ThreadId, settings: Settings) -> Self {
        let now = unix_millis(SystemTime::now());
        Self {
            id,
            created_at_ms: now,
            updated_at_ms: now,
            archived: false,
            name: None,
            preview: String::new(),
            source: SessionSource::Unknown,
            originator: None,
            thread_source: None,
            forked_from: None,
            git: None,
            version: env!("CARGO_PKG_VERSION").into(),
            settings,
            goal: None,
        }
    }

    pub fn apply(&mut self, change: Change) {
        match change {
            Change::Name(name) => self.name = name,
            Change::Archived(archived) => self.archived = archived,
            Change::Settings(settings) => self.settings = *settings,
            Change::Goal(change) => self.goal = change.apply(self.id, self.goal.take()),
            Change::Git(update) => {
                let old = self.git.take().unwrap_or_default();
                let new = GitInfo {
                    sha: update.sha.unwrap_or(old.sha),
                    branch: update.branch.unwrap_or(old.branch),
                    origin_url: update.origin_url.unwrap_or(old.origin_url),
                };
                self.git = (new != GitInfo::default()).then_some(new);
            }
        }
    }
}
