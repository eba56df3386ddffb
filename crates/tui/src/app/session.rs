//! The thread that is open: its settings, its usage and its running turn.

use std::{path::PathBuf, time::Duration};

use latigo_protocol::*;
use tokio::time::Instant;

use crate::text::amounts;

pub(crate) struct Session {
    pub(crate) id: ThreadId,
    pub(crate) name: Option<String>,
    pub(crate) cwd: PathBuf,
    pub(crate) model: String,
    pub(crate) provider: String,
    pub(crate) effort: Option<String>,
    pub(crate) approval_policy: ApprovalPolicy,
    pub(crate) sandbox: SandboxPolicy,
    pub(crate) mode: ModeKind,
    pub(crate) instruction_sources: Vec<PathBuf>,
    pub(crate) usage: Option<ThreadTokenUsage>,
    /// The user has asked here for the end of the thread to be erased.
    pub(crate) is_erasing: bool,
    pub(crate) turn: Option<Running>,
    last_turn_took: Option<Duration>,
    /// Whether we started it and nothing has happened in it, so that it is not worth keeping.
    pub(crate) is_blank: bool,
}

pub(crate) struct Running {
    seen_at: Instant,
    /// How long it had run before we saw it.
    head_start: Duration,
    /// The step of the plan that is in progress.
    pub(crate) step: Option<String>,
    /// Why the model is being asked again.
    pub(crate) setback: Option<String>,
    pub(crate) is_stopping: bool,
    pub(crate) has_proposal: bool,
}

impl Session {
    pub(crate) fn new(opened: ThreadOpenResponse) -> Self {
        Self {
            id: opened.thread.id,
            name: opened.thread.name,
            cwd: opened.cwd,
            model: opened.model,
            provider: opened.model_provider,
            effort: opened.reasoning_effort,
            approval_policy: opened.approval_policy,
            sandbox: opened.sandbox,
            mode: ModeKind::Default,
            instruction_sources: opened.instruction_sources,
            usage: None,
            is_erasing: false,
            turn: None,
            last_turn_took: None,
            is_blank: false,
        }
    }

    pub(crate) fn take_on(&mut self, settings: ThreadSettings) {
        self.cwd = settings.cwd;
        self.model = settings.model;
        self.provider = settings.model_provider;
        self.effort = settings.effort;
        self.mode = settings.collaboration_mode.mode;
        self.approval_policy = settings.approval_policy;
        self.sandbox = settings.sandbox_policy;
    }

    pub(crate) fn begin_turn(&mut self, head_start: Duration) {
        let seen_at = Instant::now();
        self.turn =
            Some(Running { seen_at, head_start, step: None, setback: None, is_stopping: false, has_proposal: false });
        self.is_blank = false;
    }

    pub(crate) fn end_turn(&mut self, turn: &Turn) -> Option<Running> {
        self.last_turn_took = turn.duration_ms.and_then(|time| time.try_into().ok()).map(Duration::from_millis);
        self.turn.take()
    }

    /// Of the running turn, or else the last.
    pub(crate) fn elapsed(&self) -> Option<Duration> {
        self.turn.as_ref().map(|turn| turn.head_start + turn.seen_at.elapsed()).or(self.last_turn_took)
    }

    pub(crate) fn model_and_effort(&self) -> String {
        self.effort.as_ref().map_or_else(|| self.model.clone(), |effort| format!("{} {effort}", self.model))
    }

    pub(crate) fn approval_name(&self) -> &'static str {
        match self.approval_policy {
            ApprovalPolicy::Untrusted => "untrusted",
            ApprovalPolicy::OnFailure => "on-failure",
            ApprovalPolicy::OnRequest => "on-request",
            ApprovalPolicy::Never => "never asks",
            ApprovalPolicy::Granular(_) => "granular",
        }
    }

    pub(crate) fn context_left(&self) -> Option<String> {
        let usage = self.usage.as_ref()?;
        let window = usage.model_context_window.filter(|window| *window > 0)?;
        Some(format!(
            "{:.0}% context left",
            window.saturating_sub(usage.last.total_tokens) as f64 * 100.0 / window as f64
        ))
    }

    pub(crate) fn tokens(&self) -> Option<String> {
        let total = self.usage.as_ref()?.total;
        let cached = total.cached_percent().map(|percent| format!(" ({percent:.0}% cached)"));
        Some(format!("{} tokens{}", amounts::tokens(total.total_tokens), cached.unwrap_or_default()))
    }

    pub(crate) fn cost(&self) -> Option<String> {
        self.usage.as_ref()?.total.dollars()
    }
}
