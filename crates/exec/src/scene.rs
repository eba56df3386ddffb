//! The thread that a run shows.

use latigo_core::Thread;
use latigo_protocol::{SandboxPolicy, ThreadId, ThreadSettings};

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

    pub(crate) fn of_review(thread: &Thread, review_model: Option<String>) -> Self {
        let own = thread.settings();
        let settings = ThreadSettings {
            model: review_model.unwrap_or(own.model),
            sandbox_policy: SandboxPolicy::READ_ONLY,
            ..own
        };
        Self { thread: thread.id(), settings, is_review: true }
    }
}
