//! The editor at the other end: what it can do, and the ways to tell and ask it something.

use std::{
    collections::HashMap,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
};

use agent_client_protocol_schema::v1::{ClientCapabilities, SessionNotification, SessionUpdate};
use latigo_launch::stdio::Output;
use latigo_protocol::{
    ThreadId,
    jsonrpc::{RequestId, RpcError},
};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{json, value::RawValue};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

pub(crate) struct Client {
    output: Output,
    pub(crate) capabilities: OnceLock<ClientCapabilities>,
    requests_sent: AtomicI64,
    unanswered: Mutex<HashMap<RequestId, oneshot::Sender<Box<RawValue>>>>,
}

impl Client {
    pub(crate) fn new(output: Output) -> Arc<Self> {
        Arc::new(Self {
            output,
            capabilities: OnceLock::new(),
            requests_sent: AtomicI64::new(0),
            unanswered: Mutex::default(),
        })
    }

    pub(crate) async fn respond(&self, id: &RequestId, outcome: Result<impl Serialize, RpcError>) {
        match outcome {
            Ok(result) => self.output.send(&json!({ "jsonrpc": "2.0", "id": id, "result": result })).await,
            Err(error) => self.output.refuse(Some(id), &error).await,
        }
    }

    pub(crate) async fn update(&self, session: ThreadId, updates: impl IntoIterator<Item = SessionUpdate>) {
        for update in updates {
            self.notify("session/update", SessionNotification::new(session.to_string(), update)).await;
        }
    }

    /// Waits as long as the user takes. `None` stands for an error, an answer that cannot be read, and a question
    /// that was withdrawn first.
    pub(crate) async fn ask<T: DeserializeOwned>(
        &self,
        method: &str,
        params: impl Serialize,
        withdrawn: &CancellationToken,
    ) -> Option<T> {
        let id = RequestId::Number(self.requests_sent.fetch_add(1, Relaxed));
        let (reply, answer) = oneshot::channel();
        self.unanswered.lock().insert(id.clone(), reply);
        self.output.send(&json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })).await;
        let answer = withdrawn.run_until_cancelled(answer).await;
        if self.unanswered.lock().remove(&id).is_some() {
            self.notify("$/cancel_request", json!({ "requestId": id })).await;
        }
        serde_json::from_str(answer?.ok()?.get()).ok()
    }

    /// Takes the response to one of our requests. It has no result if it is an error.
    pub(crate) fn hear_response(&self, id: &RequestId, result: Option<Box<RawValue>>) {
        if let (Some(reply), Some(result)) = (self.unanswered.lock().remove(id), result) {
            reply.send(result).ok();
        }
    }

    async fn notify(&self, method: &str, params: impl Serialize) {
        // A path that is not UTF-8 cannot be sent, and costs only its own update.
        let Ok(params) = serde_json::to_value(params) else { return };
        self.output.send(&json!({ "jsonrpc": "2.0", "method": method, "params": params })).await;
    }
}
