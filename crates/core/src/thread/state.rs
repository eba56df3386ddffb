//! The part of a thread that its turn and its clients both touch.

use std::sync::Arc;

use latigo_protocol::{
    ActiveFlag, ServerNotification, ThreadId, ThreadItem, ThreadStatus, ThreadStatusChangedNotification, Turn,
};
use tokio::task::AbortHandle;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::Incoming;
use crate::{Event, Listener, Question, settings::Chosen};

pub(crate) struct State {
    thread: ThreadId,
    pub(crate) chosen: Chosen,
    pub(crate) listeners: Vec<Arc<dyn Listener>>,
    pub(crate) active: Option<Active>,
    pub(crate) is_closed: bool,
    /// What the user has been warned of, so that it is not said at every turn.
    pub(crate) warnings: Vec<String>,
    /// The timer that frees the context of an idle thread.
    pub(crate) rest: Option<AbortHandle>,
}

/// The turn in progress.
pub(crate) struct Active {
    pub(crate) turn: Turn,
    /// What has come for the model since its last request.
    pub(crate) inbox: Vec<Incoming>,
    /// Set once the turn will look at its inbox no more.
    pub(crate) is_ending: bool,
    /// Items that have started and not completed, with the text that they have streamed so far.
    pub(crate) open_items: Vec<ThreadItem>,
    /// The agent's last message.
    pub(crate) answer: Option<ThreadItem>,
    pub(crate) questions: Vec<Question>,
    pub(crate) interruption: CancellationToken,
    /// The user's own commands, which run beside the agent.
    pub(crate) side_jobs: TaskTracker,
    /// Cancelled once the turn has ended.
    pub(crate) ended: CancellationToken,
}

impl Active {
    pub(crate) fn new(turn: Turn) -> Self {
        let side_jobs = TaskTracker::new();
        // Closed, a tracker still takes tasks, and waiting on it ends whenever it is empty.
        side_jobs.close();
        Self {
            turn,
            inbox: Vec::new(),
            is_ending: false,
            open_items: Vec::new(),
            answer: None,
            questions: Vec::new(),
            interruption: CancellationToken::new(),
            side_jobs,
            ended: CancellationToken::new(),
        }
    }

    pub(crate) fn takes_input(&self) -> bool {
        !self.is_ending && !self.interruption.is_cancelled()
    }

    /// Returns the token that tells when the turn has ended.
    pub(crate) fn interrupt(&self) -> CancellationToken {
        self.interruption.cancel();
        self.ended.clone()
    }
}

impl State {
    pub(super) fn new(thread: ThreadId, chosen: Chosen) -> Self {
        Self { thread, chosen, listeners: Vec::new(), active: None, is_closed: false, warnings: Vec::new(), rest: None }
    }

    pub(super) fn status(&self) -> ThreadStatus {
        match &self.active {
            None => ThreadStatus::Idle,
            Some(active) => {
                let is_set =
                    |flag: &ActiveFlag| active.questions.iter().any(|open| open.request.waits_on() == Some(*flag));
                let flags = [ActiveFlag::WaitingOnApproval, ActiveFlag::WaitingOnUserInput];
                ThreadStatus::Active { active_flags: flags.into_iter().filter(is_set).collect() }
            }
        }
    }

    pub(super) fn open_items(&self) -> &[ThreadItem] {
        self.active.as_ref().map_or(&[], |active| &active.open_items)
    }

    pub(crate) fn emit(&self, event: &Event) {
        self.listeners.iter().for_each(|listener| listener.hear(self.thread, event));
    }

    pub(crate) fn notify(&self, notification: ServerNotification) {
        self.emit(&Event::Notification(notification));
    }

    pub(crate) fn notify_status(&self) {
        self.notify(ServerNotification::ThreadStatusChanged(ThreadStatusChangedNotification {
            thread_id: self.thread,
            status: self.status(),
        }));
    }

    pub(super) fn subscribe(&mut self, listener: &Arc<dyn Listener>) {
        if !self.listeners.iter().any(|known| Arc::ptr_eq(known, listener)) {
            self.listeners.push(Arc::clone(listener));
            for question in self.active.iter().flat_map(|active| &active.questions) {
                listener.hear(self.thread, &Event::Question(question.clone()));
            }
        }
    }

    pub(crate) fn cancel_rest(&mut self) {
        self.rest.take().inspect(AbortHandle::abort);
    }
}
