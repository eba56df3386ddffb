//! Everything on its way to one client, in order and already serialised. Nothing is ever dropped from it.
//!
//! Behind a slow reader, neighbouring deltas merge, and then turns and new requests wait for room.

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
use parking_lot::{Condvar, Mutex};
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
    has_lines: Condvar,
    has_room: Notify,
    /// The notifications that the client does not want.
    pub(crate) opted_out: OnceLock<HashSet<String>>,
}

#[derive(Default)]
struct Queue {
    lines: Vec<u8>,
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
        match queue.held.get_mut(&thread) {
            Some(held) => held.push(event.clone()),
            None => self.push_event(&mut queue, event),
        }
    }

    async fn caught_up(&self) {
        self.below(PAUSE_TURNS_ABOVE_BYTES).await;
    }
}

impl Outbox {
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

    /// The question that was sent with this id, unless it has been answered or withdrawn.
    pub(crate) fn take_question(&self, id: u64) -> Option<Question> {
        self.queue.lock().questions.remove(&id)
    }

    /// Waits until no more than `bytes` are queued.
    pub(crate) async fn below(&self, bytes: usize) {
        loop {
            let room = self.has_room.notified();
            if self.queue.lock().lines.len() <= bytes {
                return;
            }
            room.await;
        }
    }

    /// Blocks until there are lines, and takes them all. `None` once the outbox is closed and empty.
    pub(crate) fn take(&self) -> Option<Vec<u8>> {
        let mut queue = self.queue.lock();
        self.has_lines.wait_while(&mut queue, |queue| queue.lines.is_empty() && !queue.is_closed);
        queue.last_delta = None;
        self.has_room.notify_waiters();
        Some(mem::take(&mut queue.lines)).filter(|lines| !lines.is_empty())
    }

    pub(crate) fn close(&self) {
        self.queue.lock().is_closed = true;
        self.has_lines.notify_one();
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
