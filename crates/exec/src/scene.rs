//! The thread that a run shows.

use latigo_core::Thread;
use latigo_protocol::{
    CollaborationMode, ModeKind, ModeSettings, SandboxPolicy, ThreadId, ThreadOpenResponse, ThreadSettings,
};

pub struct Scene {
    /// Events of any other thread are a sub-agent's.
    pub(crate) thread: ThreadId,
    pub(crate) settings: ThreadSettings,
    pub(crate) is_review: bool,
}

impl Scene {
    pub fn of(thread: &Thread) -> Self {
        Self { thread: thread.id(), settings: thread.settings(), is_review: false }
    }

    /// A server does not say here whether the thread is in plan mode.
    pub(crate) fn of_opened(opened: ThreadOpenResponse) -> Self {
        let settings = ModeSettings { model: String::new(), reasoning_effort: None, developer_instructions: None };
        let settings = ThreadSettings {
            cwd: opened.cwd,
            approval_policy: opened.approval_policy,
            approvals_reviewer: opened.approvals_reviewer,
            sandbox_policy: opened.sandbox,
            model: opened.model,
            model_provider: opened.model_provider,
            effort: opened.reasoning_effort,
            summary: None,
            collaboration_mode: CollaborationMode { mode: ModeKind::Default, settings },
        };
        Self { thread: opened.thread.id, settings, is_review: false }
    }

    pub(crate) fn for_review(self, review_model: Option<String>) -> Self {
        let settings = ThreadSettings {
            model: review_model.unwrap_or(self.settings.model),
            sandbox_policy: SandboxPolicy::READ_ONLY,
            ..self.settings
        };
        Self { thread: self.thread, settings, is_review: true }
    }
}
