//! Everything on its way to one client, in order and already serialised. Nothing is ever dropped from it.
//!
//! Behind a slow reader, neighbouring deltas merge, and then new requests wait for room. So do turns, if the
//! reader is the server's only client.

use std::{
    collections::{HashMap, HashSet},
    mem,
    sync::OnceLock,
};

use async_trait::async_trait;
use latigo_core::{Event, Listener, Question};
use latigo_protocol::{
    DeltaNotification, ItemId, ServerNotification, ThreadId,
    jsonrpc::{ErrorResponse, Request, RequestId, Response, RpcError, write_line},
};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::Notify;

const MERGE_ABOVE_BYTES: usize = 16 << 10;
const PAUSE_TURNS_ABOVE_BYTES: usize = 8 << 20;
/// Far more, because a client may well write all its requests before it reads any answer.
pub(crate) const PAUSE_REQUESTS_ABOVE_BYTES: usize = 64 << 20;

/// How the line of a delta ends, after its text.
const DELTA_END: &[u8] = b"\"}}\n";

#[derive(Default)]
pub(crate) struct Outbox {
    queue: Mutex<Queue>,
    has_lines: Notify,
    has_room: Notify,
    is_never_waited_for: bool,
    /// The notifications that the client does not want.
    pub(crate) opted_out: OnceLock<HashSet<String>>,
}

#[derive(Default)]
struct Queue {
    lines: Vec<u8>,
    /// How much of them is live events, which the client did not ask for one by one.
    event_bytes: usize,
    /// What the last line adds to, if it is a delta.
    last_delta: Option<DeltaTarget>,
    /// The events of threads whose request is being handled. They follow its response.
    held: HashMap<ThreadId, Vec<Event>>,
    questions: HashMap<u64, Question>,
    is_closed: bool,
}

#[derive(PartialEq)]
struct DeltaTarget(ThreadId, ItemId, Option<usize>, Option<usize>);

impl From<&DeltaNotification> for DeltaTarget {
    fn from(delta: &DeltaNotification) -> Self {
        Self(delta.thread_id, delta.item_id.clone(), delta.summary_index, delta.content_index)
    }
}

#[async_trait]
impl Listener for Outbox {
    fn hear(&self, thread: ThreadId, event: &Event) {
        let mut queue = self.queue.lock();
        if let Some(held) = queue.held.get_mut(&thread) {
            held.push(event.clone());
        } else if !queue.is_closed {
            let before = queue.lines.len();
            self.push_event(&mut queue, event);
            queue.event_bytes += queue.lines.len() - before;
        }
    }

    /// What the snapshot has must not come after it.
    fn snapshot_taken(&self, thread: ThreadId) {
        self.send_held(thread);
    }

    async fn caught_up(&self) {
        if !self.is_never_waited_for {
            self.below(PAUSE_TURNS_ABOVE_BYTES).await;
        }
    }
}

impl Outbox {
    /// For one client of many, which must not hold up a turn that the others watch.
    pub(crate) fn never_waited_for() -> Self {
        Self { is_never_waited_for: true, ..Self::default() }
    }

    /// Answers a request and, in the same step, sends the events of `held` that were waiting for that.
    pub(crate) fn respond(&self, id: &RequestId, outcome: Result<impl Serialize, RpcError>, held: Option<ThreadId>) {
        // A long history takes a while to serialise, and other threads' events should not wait for that.
        let mut line = Vec::new();
        let unsendable = |error| RpcError::internal(format_args!("the result cannot be sent: {error}"));
        let written = outcome.and_then(|result| write_line(&mut line, &Response { id, result }).map_err(unsendable));

        let mut queue = self.queue.lock();
        match written {
            Ok(()) => self.push_line(&mut queue, line),
            Err(error) => self.push(&mut queue, &ErrorResponse { id: Some(id), error: &error }),
        }
        for event in held.and_then(|thread| queue.held.remove(&thread)).unwrap_or_default() {
            self.push_event(&mut queue, &event);
        }
    }

    pub(crate) fn refuse(&self, id: Option<&RequestId>, error: &RpcError) {
        self.push(&mut self.queue.lock(), &ErrorResponse { id, error });
    }

    /// Sends a notification that belongs to no thread.
    pub(crate) fn notify(&self, notification: ServerNotification) {
        self.push_event(&mut self.queue.lock(), &Event::Notification(notification));
    }

    pub(crate) fn hold(&self, thread: ThreadId) {
        self.queue.lock().held.entry(thread).or_default();
    }

    /// Sends the events that have been held so far. Later ones are still held.
    pub(crate) fn send_held(&self, thread: ThreadId) {
        let mut queue = self.queue.lock();
        for event in queue.held.get_mut(&thread).map(mem::take).unwrap_or_default() {
            self.push_event(&mut queue, &event);
        }
    }

    /// The question that was sent with this id, unless it has been answered or withdrawn.
    pub(crate) fn take_question(&self, id: u64) -> Option<Question> {
        self.queue.lock().questions.remove(&id)
    }

    /// Waits until no more than `bytes` are queued.
    pub(crate) async fn below(&self, bytes: usize) {
        loop {
            let room = self.has_room.notified();
            if self.with_queue(|queue| queue.lines.len() <= bytes || queue.is_closed) {
                return;
            }
            room.await;
        }
    }

    pub(crate) fn event_bytes(&self) -> usize {
        self.queue.lock().event_bytes
    }

    /// Waits until there are lines, and takes them all. `None` once the outbox is closed and empty.
    pub(crate) async fn take(&self) -> Option<Vec<u8>> {
        while self.with_queue(|queue| queue.lines.is_empty() && !queue.is_closed) {
            self.has_lines.notified().await;
        }
        let mut queue = self.queue.lock();
        (queue.last_delta, queue.event_bytes) = (None, 0);
        self.has_room.notify_waiters();
        Some(mem::take(&mut queue.lines)).filter(|lines| !lines.is_empty())
    }

    /// Events are no longer taken. What is queued can still be.
    pub(crate) fn close(&self) {
        self.queue.lock().is_closed = true;
        self.has_lines.notify_one();
        self.has_room.notify_waiters();
    }

    fn with_queue<T>(&self, read: impl FnOnce(&Queue) -> T) -> T {
        read(&self.queue.lock())
    }

    fn push_event(&self, queue: &mut Queue, event: &Event) {
        let notification = match event {
            Event::Notification(notification) => notification,
            Event::Question(question) => {
                queue.questions.insert(question.id, question.clone());
                return self.push(queue, &Request { id: question.id, call: &question.request });
            }
        };
        if let ServerNotification::ServerRequestResolved(resolved) = notification {
            queue.questions.remove(&resolved.request_id);
        }
        if self.opted_out.get().is_some_and(|methods| methods.contains(notification.method())) {
            return;
        }
        let target = notification.delta().map(DeltaTarget::from);
        match notification.delta() {
            Some(delta) if queue.lines.len() > MERGE_ABOVE_BYTES && target == queue.last_delta => {
                extend_delta(&mut queue.lines, &delta.delta)
            }
            _ => self.push(queue, notification),
        }
        queue.last_delta = target;
    }

    fn push(&self, queue: &mut Queue, message: &impl Serialize) {
        queue.last_delta = None;
        if write_line(&mut queue.lines, message).is_ok() {
            self.has_lines.notify_one();
        }
    }

    fn push_line(&self, queue: &mut Queue, mut line: Vec<u8>) {
        queue.last_delta = None;
        if queue.lines.is_empty() {
            queue.lines = line
        } else {
            queue.lines.append(&mut line)
        }
        self.has_lines.notify_one();
    }
}

/// Adds `text` to the delta on the last line, whose own text is the last thing on it.
fn extend_delta(lines: &mut Vec<u8>, text: &str) {
    let joint = lines.len() - DELTA_END.len();
    lines.truncate(joint);
    if write_line(lines, &text).is_ok() {
        // The new text came with its own quotes and line end.
        lines.remove(joint);
        lines.truncate(lines.len() - "\"\n".len());
    }
    lines.extend(DELTA_END);
}
