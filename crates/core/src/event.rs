//! What a thread tells those who listen to it. The events are the protocol's own messages.

use std::sync::Arc;

use async_trait::async_trait;
use latigo_protocol::{ApprovalResponse, Decision, ServerNotification, ServerRequest, ThreadId};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::oneshot;

#[derive(Debug, Clone)]
pub enum Event {
    Notification(ServerNotification),
    /// The turn waits until this is answered.
    Question(Question),
}

#[async_trait]
pub trait Listener: Send + Sync {
    /// Called in the order that things happen, under the thread's lock. It must return at once, and must not call
    /// back into the harness.
    fn hear(&self, thread: ThreadId, event: &Event);

    /// All that it has heard of `thread` so far is in the snapshot that it is being given, and nothing later is. The
    /// rules of [`Self::hear`] hold.
    fn snapshot_taken(&self, _thread: ThreadId) {}

    /// A turn waits for this between steps, so that a slow listener's backlog stays bounded.
    async fn caught_up(&self) {}
}

/// A request for approval, a question for the user, or the call of a client's tool. Of all its clones, the first to be answered counts.
#[derive(Debug, Clone)]
pub struct Question {
    /// Unique within the harness.
    pub id: u64,
    pub request: ServerRequest,
    reply: Arc<Mutex<Option<oneshot::Sender<Value>>>>,
}

impl Question {
    pub(crate) fn new(id: u64, request: ServerRequest) -> (Self, oneshot::Receiver<Value>) {
        let (reply, answer) = oneshot::channel();
        (Self { id, request, reply: Arc::new(Mutex::new(Some(reply))) }, answer)
    }

    /// Gives the result that the protocol defines for this request. Anything else declines.
    pub fn answer(&self, result: Value) {
        if let Some(reply) = self.reply.lock().take() {
            reply.send(result).ok();
        }
    }

    /// Answers any kind of approval. Accepting a request for permissions grants all of them. A question that is no
    /// approval is left unanswered, and the turn goes on.
    pub fn decide(&self, decision: Decision) {
        self.answer(result_of(&self.request, decision));
    }
}

/// `decision` in the form that `request` is answered in.
pub(crate) fn result_of(request: &ServerRequest, decision: Decision) -> Value {
    match (request, decision) {
        (ServerRequest::PermissionsApproval(asked), Decision::Accept) => json!({ "permissions": asked.permissions }),
        (ServerRequest::PermissionsApproval(asked), Decision::AcceptForSession) => {
            json!({ "permissions": asked.permissions, "scope": "session" })
        }
        (ServerRequest::McpElicitation(_), Decision::AcceptForSession) => {
            json!({ "action": "accept", "_meta": { "persist": "session" } })
        }
        (ServerRequest::McpElicitation(_), decision) => json!({ "action": decision }),
        (_, decision) => json!(ApprovalResponse { decision }),
    }
}
