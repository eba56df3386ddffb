//! Stored threads, as the core reads them from the log.

use std::{slice, sync::Arc};

use latigo_core::{Event, Listener};
use latigo_protocol::{Cursor, Thread, ThreadId, ThreadResumeParams, jsonrpc::RpcError};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{
    admission,
    failure::{Failure, invalid},
    session::Session,
};
use crate::json::{decode, encode, text};

/// How often a snapshot is taken again because a worker added to the log meanwhile.
const SNAPSHOT_RETRIES: usize = 3;

#[derive(Default)]
struct Heard(Mutex<Vec<Value>>);

impl Listener for Heard {
    fn hear(&self, _: ThreadId, event: &Event) {
        if let Event::Notification(notification) = event {
            self.0.lock().push(encode(notification));
        }
    }
}

impl Heard {
    fn new() -> (Arc<Self>, Arc<dyn Listener>) {
        let heard = Arc::new(Self::default());
        (Arc::clone(&heard), heard)
    }

    fn take(&self) -> Vec<Value> {
        std::mem::take(&mut self.0.lock())
    }
}

impl Session {
    pub(super) async fn about_threads(&self, method: &str, params: &Value) -> Result<Value, Failure> {
        let (harness, thread) = (&self.harness, || admission::thread(params));
        Ok(match method {
            "thread/resume" => self.resume(decode(params)?).await?,
            "thread/turns/list" => encode(&harness.list_turns(decode(params)?).await?),
            "thread/items/list" => encode(&harness.list_items(decode(params)?).await?),
            "thread/list" => {
                let mut page = encode(&harness.list_threads(decode(params)?).await?);
                if let Some(threads) = page["data"].as_array_mut() {
                    self.queue.add_statuses(threads).await?;
                }
                page
            }
            "thread/read" => {
                self.thread_response(harness.read_thread(thread()?, params["includeTurns"] == true).await?).await?
            }
            "thread/unarchive" => self.thread_response(harness.unarchive_thread(thread()?).await?).await?,
            "thread/name/set" => harness.name_thread(thread()?, text(&params["name"])).await.map(|()| json!({}))?,
            "thread/archive" => harness.archive_thread(self.at_rest(thread()?).await?).await.map(|()| json!({}))?,
            "thread/delete" => harness.delete_thread(self.at_rest(thread()?).await?).await.map(|()| json!({}))?,
            _ => return Err(Failure(RpcError::unknown_method(method))),
        })
    }

    async fn thread_response(&self, thread: Thread) -> Result<Value, Failure> {
        let mut thread = encode(&thread);
        self.queue.add_statuses(slice::from_mut(&mut thread)).await?;
        Ok(json!({ "thread": thread }))
    }

    pub(super) async fn resume(&self, params: ThreadResumeParams) -> Result<Value, Failure> {
        let (thread, (heard, listener)) = (self.harness.load_thread(params.thread_id).await?, Heard::new());
        let mut retries = if params.exclude_turns { 0 } else { SNAPSHOT_RETRIES };
        let mut resumed = loop {
            let before = thread.cursor().await?;
            let mut resumed = thread.join(&listener, !params.exclude_turns, params.initial_turns_page.clone()).await?;
            // The earlier cursor may have something told twice, where the later one could skip it.
            if resumed.opened.cursor.replace(before) == Some(before) || retries == 0 {
                break resumed;
            }
            retries -= 1;
        };
        // These would be the gateway's files, not the worker's.
        resumed.opened.instruction_sources.clear();
        let mut result = encode(&resumed);
        self.queue.add_statuses(slice::from_mut(&mut result["thread"])).await?;
        if let Some(usage) = heard.take().pop() {
            self.send(&usage).await;
        }
        Ok(result)
    }

    /// The response to a catch-up, and the events that the log has after `cursor`.
    pub(super) async fn log_after(&self, thread: ThreadId, cursor: Cursor) -> Result<(Value, Vec<Value>), Failure> {
        let (thread, (heard, listener)) = (self.harness.load_thread(thread).await?, Heard::new());
        Ok((encode(&thread.catch_up(&listener, cursor).await?), heard.take()))
    }

    async fn at_rest(&self, task: ThreadId) -> Result<ThreadId, Failure> {
        match text(&self.queue.task(task).await?["state"]) {
            "queued" | "running" | "waiting" => Err(invalid("the task has not ended; stop it or wait for it first")),
            _ => Ok(task),
        }
    }
}
