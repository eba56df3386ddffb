//! A turn's one way to the outside: all that it saves, shows or asks goes through here.

use std::sync::Arc;

use latigo_protocol::{
    ApprovalSubject, Cursor, ErrorNotification, ItemId, ItemStartedNotification, ServerNotification, ServerRequest,
    Stream, ThreadId, ThreadItem, TurnDiffNotification, TurnError, TurnId, WarningNotification,
};
use latigo_store::{Kind, Record, Seq, StoreError, Then};
use serde_json::Value;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Thread, budget::Meter, error::Stop, history::event_of, journal::Journal, now_ms, spans, thread::Active,
    undo::Tracker,
};

#[derive(Clone)]
pub(crate) struct Recorder {
    pub(crate) thread: Thread,
    pub(crate) turn_id: TurnId,
    pub(crate) interruption: CancellationToken,
    pub(crate) meter: Arc<Meter>,
    pub(super) side_jobs: TaskTracker,
}

impl Recorder {
    pub(crate) fn new(thread: &Thread, active: &Active) -> Self {
        Self {
            thread: thread.clone(),
            turn_id: active.turn.id.clone(),
            interruption: active.interruption.clone(),
            meter: Arc::clone(&active.meter),
            side_jobs: active.side_jobs.clone(),
        }
    }

    pub(crate) fn notify(&self, make: impl FnOnce(ThreadId, TurnId) -> ServerNotification) {
        self.thread.state().notify(make(self.thread.id(), self.turn_id.clone()));
    }

    pub(super) fn report(&self, error: TurnError, will_retry: bool) {
        self.notify(|thread_id, turn_id| {
            ServerNotification::Error(ErrorNotification { thread_id, turn_id, error, will_retry })
        });
    }

    /// Each warning is given once while the thread is loaded.
    pub(crate) fn warn(&self, message: String) {
        let mut state = self.thread.state();
        if !state.warnings.contains(&message) {
            state.warnings.push(message.clone());
            state.notify(ServerNotification::Warning(WarningNotification { thread_id: self.thread.id(), message }));
        }
    }

    /// Starts an item. It ends when a [`Self::completion`] of it is saved, or else with the turn.
    pub(crate) fn start(&self, item: ThreadItem) {
        let mut state = self.thread.state();
        if let Some(active) = &mut state.active {
            active.open_items.push(item.clone());
        }
        let started = ItemStartedNotification {
            thread_id: self.thread.id(),
            turn_id: self.turn_id.clone(),
            item,
            started_at_ms: now_ms(),
        };
        state.notify(ServerNotification::ItemStarted(started));
    }

    /// Starts the item of a tool that will act, once a crash can no longer hide that it did.
    pub(crate) async fn start_durably(&self, item: ThreadItem) -> Result<(), StoreError> {
        self.save(vec![Record::ItemStarted(item.clone())]).await.map(|_| self.start(item))
    }

    /// An item that has started, with all that it has streamed.
    pub(crate) fn open_item(&self, id: &ItemId) -> Option<ThreadItem> {
        self.with_active(|active| active.open_items.iter().find(|item| item.id() == id).cloned()).flatten()
    }

    /// The agent's last message in this turn.
    pub(super) fn answer(&self) -> Option<String> {
        self.with_active(|active| active.answer.as_ref()?.message_text()).flatten()
    }

    pub(crate) fn stream(&self, id: &ItemId, stream: Stream, delta: String) {
        let mut state = self.thread.state();
        let item = state.active.as_mut().and_then(|active| active.open_items.iter_mut().find(|item| item.id() == id));
        let Some((text, is_new_part)) = item.filter(|_| !delta.is_empty()).and_then(|item| stream.text_of(item)) else {
            return;
        };
        text.push_str(&delta);
        stream.events((self.thread.id(), &self.turn_id, id), is_new_part, delta).for_each(|event| state.notify(event));
    }

    /// Shows all that the turn has changed so far.
    pub(crate) fn show_diff(&self, diff: String) {
        let changed = TurnDiffNotification { thread_id: self.thread.id(), turn_id: self.turn_id.clone(), diff };
        let mut state = self.thread.state();
        if let Some(active) = &mut state.active {
            active.diff = Some(changed.clone());
        }
        state.notify(ServerNotification::TurnDiffUpdated(changed));
    }

    /// That of this very turn, if it has needed one.
    pub(crate) fn own_tracker(&self) -> Option<Tracker> {
        self.with_active(|active| active.tracker.clone()).flatten()
    }

    /// The record that completes `item`.
    pub(crate) fn completion(&self, item: ThreadItem) -> Record {
        Record::Item { turn_id: self.turn_id.clone(), item }
    }

    /// Commits `records`, and only then shows what they tell. Returns the position of the first.
    pub(crate) async fn save(&self, records: Vec<Record>) -> Result<Seq, StoreError> {
        self.commit(&mut *self.thread.journal().await, records, Then::Hold).await
    }

    pub(super) async fn commit(
        &self,
        journal: &mut Journal,
        records: Vec<Record>,
        then: Then,
    ) -> Result<Seq, StoreError> {
        let first = journal.append(&records, then).await?;
        let mut for_model = Vec::new();
        for (seq, record) in (first..).zip(records) {
            match record.kind() {
                Kind::Context | Kind::Compacted => for_model.push((seq, record)),
                Kind::Usage => {
                    for_model.push((seq, record.clone()));
                    self.show(seq, record);
                }
                _ => self.show(seq, record),
            }
        }
        if !for_model.is_empty()
            && let Some(context) = &mut *self.thread.context_in_memory().await
        {
            context.apply_all(for_model);
        }
        Ok(first)
    }

    fn show(&self, seq: Seq, record: Record) {
        let mut state = self.thread.state();
        let Some(active) = &mut state.active else { return };
        active.cursor = Cursor { next: seq + 1, ..active.cursor };
        if let Record::Item { item, .. } = &record {
            spans::note_message(item);
            active.open_items.retain(|open| open.id() != item.id());
            if let ThreadItem::AgentMessage { .. } = item {
                active.answer = Some(item.clone());
            }
        }
        if let Some(event) = event_of(record, self.thread.id(), &self.turn_id, Some(active.cursor), now_ms()) {
            state.notify(event);
        }
    }

    /// What a request for approval says of an open item.
    pub(crate) fn subject(&self, item_id: &ItemId, reason: Option<String>) -> ApprovalSubject {
        let (thread_id, turn_id) = (self.thread.id(), self.turn_id.clone());
        ApprovalSubject { thread_id, turn_id, item_id: item_id.clone(), started_at_ms: now_ms(), reason }
    }

    /// Asks the listeners, and waits for as long as they take. Null is no answer, and `None` means that the turn was
    /// interrupted.
    pub(crate) async fn ask(&self, request: ServerRequest) -> Option<Value> {
        self.unless_interrupted(self.thread.pose(request)).await.ok()
    }

    /// Only for waits that are safe to abandon. A commit is not one.
    pub(crate) async fn unless_interrupted<T>(&self, wait: impl Future<Output = T>) -> Result<T, Stop> {
        tokio::select! {
            biased;
            () = self.interruption.cancelled() => Err(Stop::Interrupted),
            value = wait => Ok(value),
        }
    }

    /// Waits for listeners that have fallen behind.
    pub(super) async fn keep_pace(&self) -> Result<(), Stop> {
        let listeners = self.thread.state().listeners();
        self.unless_interrupted(futures::future::join_all(listeners.iter().map(|listener| listener.caught_up())))
            .await
            .map(drop)
    }

    pub(super) fn with_active<T>(&self, work: impl FnOnce(&mut Active) -> T) -> Option<T> {
        self.thread.state().active.as_mut().map(work)
    }
}
