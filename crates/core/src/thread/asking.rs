//! Putting a question to a thread's listeners, in a turn or outside one.

use std::sync::atomic::Ordering::Relaxed;

use latigo_protocol::{ServerNotification, ServerRequest, ServerRequestResolvedNotification};
use serde_json::Value;

use crate::{Event, Question, Thread};

/// Withdraws a question, however the wait for its answer ends.
struct Open<'a> {
    thread: &'a Thread,
    id: u64,
}

impl Thread {
    /// Waits for as long as the listeners take. Null is no answer.
    pub(crate) async fn pose(&self, request: ServerRequest) -> Value {
        let open = Open { thread: self, id: self.harness().0.questions_asked.fetch_add(1, Relaxed) };
        let (question, answer) = Question::new(open.id, request);
        {
            let mut state = self.state();
            if let Some(active) = &mut state.active {
                active.questions.push(question.clone());
            }
            state.notify_status();
            state.emit(&Event::Question(question));
        }
        answer.await.unwrap_or_default()
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        let mut state = self.thread.state();
        if let Some(active) = &mut state.active {
            active.questions.retain(|open| open.id != self.id);
        }
        state.notify(ServerNotification::ServerRequestResolved(ServerRequestResolvedNotification {
            thread_id: self.thread.id(),
            request_id: self.id,
        }));
        state.notify_status();
    }
}
