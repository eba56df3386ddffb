//! The way from a task's server to its worker.

use std::{
    collections::HashMap,
    fmt::Display,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::json::text;

pub(super) struct Link {
    lines: mpsc::UnboundedSender<String>,
    requests_made: AtomicU64,
    waiting: Mutex<HashMap<String, oneshot::Sender<Value>>>,
}

impl Link {
    /// Also gives the lines to write.
    pub(super) fn new() -> (Arc<Self>, mpsc::UnboundedReceiver<String>) {
        let (lines, unwritten) = mpsc::unbounded_channel();
        (Arc::new(Self { lines, requests_made: AtomicU64::new(0), waiting: Mutex::default() }), unwritten)
    }

    pub(super) fn send_line(&self, line: String) {
        self.lines.send(line).ok();
    }

    pub(super) fn notify(&self, method: &str, params: Value) {
        self.send_line(json!({ "method": method, "params": params }).to_string());
    }

    /// The worker then kills this process, and fails the turn.
    pub(super) fn fail(&self, cause: &dyn Display) {
        self.notify("fleet/failed", json!({ "cause": cause.to_string() }));
    }

    pub(super) async fn call(&self, method: &str, params: Value) -> Value {
        let (id, (reply, result)) = (format!("store-{}", self.requests_made.fetch_add(1, Relaxed)), oneshot::channel());
        let request = json!({ "id": id, "method": method, "params": params });
        self.waiting.lock().insert(id, reply);
        self.send_line(request.to_string());
        result.await.unwrap_or_default()
    }

    /// Gives the message back unless it is the response to a call.
    pub(super) fn take_response(&self, mut message: Value) -> Option<Value> {
        let Some(reply) = self.waiting.lock().remove(text(&message["id"])) else { return Some(message) };
        reply.send(message["result"].take()).ok();
        None
    }
}
