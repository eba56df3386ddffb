//! The thread that a run shows.

use std::path::PathBuf;

use latigo_core::Thread;
use latigo_protocol::{ApprovalPolicy, ModeKind, SandboxPolicy, ThreadId, ThreadOpenResponse};

pub struct Scene {
    /// Events of any other thread are a sub-agent's.
    pub(crate) thread: ThreadId,
    pub(crate) cwd: PathBuf,
    pub(crate) model: String,
    pub(crate) model_provider: String,
    pub(crate) sandbox: SandboxPolicy,
    pub(crate) approval_policy: ApprovalPolicy,
    pub(crate) mode: ModeKind,
    pub(crate) is_review: bool,
}

impl Scene {
    pub fn of(thread: &Thread) -> Self {
        let settings = thread.settings();
        Self {
            thread: thread.id(),
            cwd: settings.cwd,
            model: settings.model,
            model_provider: settings.model_provider,
            sandbox: settings.sandbox_policy,
            approval_policy: settings.approval_policy,
            mode: settings.collaboration_mode.mode,
            is_review: false,
        }
    }

    pub(crate) fn of_opened(opened: ThreadOpenResponse, mode: ModeKind) -> Self {
        let ThreadOpenResponse { thread, cwd, model, model_provider, sandbox, approval_policy, .. } = opened;
        Self { thread: thread.id, cwd, model, model_provider, sandbox, approval_policy, mode, is_review: false }
    }

    pub(crate) fn for_review(self, review_model: Option<String>) -> Self {
        Self { model: review_model.unwrap_or(self.model), sandbox: SandboxPolicy::READ_ONLY, is_review: true, ..self }
    }
}
