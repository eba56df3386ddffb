//! The part of a thread that its turn and its clients both touch.

use std::sync::Arc;

use latigo_protocol::{
    ActiveFlag, Budget, Cursor, Goal, ServerNotification, ThreadId, ThreadItem, ThreadStatus,
    ThreadStatusChangedNotification, Turn, TurnDiffNotification,
};
use parking_lot::Mutex;
use tokio::{sync::Notify, task::AbortHandle};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{Incoming, WeakThread};
use crate::{Event, Listener, Question, budget::Meter, settings::Chosen, undo::Tracker};

pub(crate) struct State {
    thread: ThreadId,
    pub(crate) chosen: Chosen,
    /// As it was at the start of the last turn, or after its last change here.
    pub(crate) goal: Option<Goal>,
    pub(super) audience: Audience,
    /// Set while this is an open sub-agent.
    pub(super) parent: Option<Parent>,
    pub(crate) active: Option<Active>,
    /// The meter of the turn that a reviewer works for.
    pub(crate) sponsor: Option<Arc<Meter>>,
    pub(crate) is_closed: bool,
    /// What the user has been warned of, so that it is not said at every turn.
    pub(crate) warnings: Vec<String>,
    /// The timer that frees the context of an idle thread.
    pub(crate) rest: Option<AbortHandle>,
}

/// A thread's listeners. Its sub-agents reach them too, without taking the thread's own lock.
pub(super) type Audience = Arc<Mutex<Vec<Arc<dyn Listener>>>>;

pub(super) struct Parent {
    pub(super) thread: WeakThread,
    /// Its own, and those of the threads above it.
    pub(super) audiences: Vec<Audience>,
}

/// The turn in progress.
pub(crate) struct Active {
    pub(crate) turn: Turn,
    /// The place after the last record that clients were told of.
    pub(crate) cursor: Cursor,
    pub(crate) diff: Option<TurnDiffNotification>,
    /// Made when a tool may first write.
    pub(crate) tracker: Option<Tracker>,
    pub(crate) meter: Arc<Meter>,
    /// The clients' own names for the messages that it has been given, saved or not.
    pub(super) client_ids: Vec<String>,
    /// What has come for the model since its last request.
    pub(crate) inbox: Vec<Incoming>,
    /// Woken when the inbox grows.
    pub(crate) doorbell: Arc<Notify>,
    /// Whether the thread's goal has been active during this turn.
    pub(crate) has_served_goal: bool,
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
    pub(crate) fn new(turn: Turn, cursor: Cursor, budget: Budget) -> Self {
        let (side_jobs, interruption) = (TaskTracker::new(), CancellationToken::new());
        // Closed, a tracker still takes tasks, and waiting on it ends whenever it is empty.
        side_jobs.close();
        Self {
            turn,
            cursor,
            diff: None,
            tracker: None,
            meter: Meter::new(budget, interruption.clone()),
            client_ids: Vec::new(),
            inbox: Vec::new(),
            doorbell: Arc::default(),
            has_served_goal: false,
            is_ending: false,
            open_items: Vec::new(),
            answer: None,
            questions: Vec::new(),
            interruption,
            side_jobs,
            ended: CancellationToken::new(),
        }
    }

    pub(crate) fn post(&mut self, incoming: Incoming) {
        self.client_ids.extend(incoming.client_id().map(Into::into));
        self.inbox.push(incoming);
        self.doorbell.notify_waiters();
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
        Self {
            thread,
            chosen,
            goal: None,
            audience: Audience::default(),
            parent: None,
            active: None,
            sponsor: None,
            is_closed: false,
            warnings: Vec::new(),
            rest: None,
        }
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
        let tell = |listener: &Arc<dyn Listener>| listener.hear(self.thread, event);
        if self.parent.is_none() {
            self.audience.lock().iter().for_each(tell)
        } else {
            self.listeners().iter().for_each(tell)
        }
    }

    pub(super) fn audiences(&self) -> impl Iterator<Item = &Audience> {
        [&self.audience].into_iter().chain(self.parent.iter().flat_map(|parent| &parent.audiences))
    }

    /// All who listen to this thread or to one above it, each once.
    pub(crate) fn listeners(&self) -> Vec<Arc<dyn Listener>> {
        let mut all = Vec::new();
        for audience in self.audiences() {
            for listener in audience.lock().iter() {
                enlist(&mut all, listener);
            }
        }
        all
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

    /// Returns whether the listener is new.
    pub(super) fn subscribe(&mut self, listener: &Arc<dyn Listener>) -> bool {
        let is_new = enlist(&mut self.audience.lock(), listener);
        if is_new {
            self.ask_again(listener);
        }
        is_new
    }

    pub(super) fn ask_again(&self, listener: &Arc<dyn Listener>) {
        for question in self.active.iter().flat_map(|active| &active.questions) {
            listener.hear(self.thread, &Event::Question(question.clone()));
        }
    }

    pub(crate) fn cancel_rest(&mut self) {
        self.rest.take().inspect(AbortHandle::abort);
    }
}

/// Adds `listener` unless it is there, and returns whether it did.
fn enlist(listeners: &mut Vec<Arc<dyn Listener>>, listener: &Arc<dyn Listener>) -> bool {
    let is_new = !listeners.iter().any(|known| Arc::ptr_eq(known, listener));
    listeners.extend(is_new.then(|| Arc::clone(listener)));
    is_new
}
