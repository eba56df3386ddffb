//! The message processor for one client. It admits each request, and gives it a task.

use std::{
    collections::HashMap,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use latigo_core::{Harness, Listener, Thread};
use latigo_launch::framing;
use latigo_protocol::{
    ClientInfo, ClientRequest, ThreadId,
    jsonrpc::{Envelope, RequestId, RpcError},
    with_params,
};
use latigo_tools::search::FileSearch;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::{
    call::Call,
    lanes::Lanes,
    methods::{Commands, McpLogins, PendingLogin, Watches},
    outbox::{Outbox, PAUSE_REQUESTS_ABOVE_BYTES},
};

const MAX_IN_FLIGHT: u32 = 1024;
/// A request counts once more for each of these that it is long, which bounds the memory of all of them together.
const BYTES_PER_SLOT: usize = 128 << 10;
/// While requests are finishing, a new one waits for a slot. If none finishes for this long, it is refused.
const WAIT_FOR_SLOT: Duration = Duration::from_millis(500);
const STARTS_A_TURN: [&str; 5] =
    ["turn/start", "review/start", "thread/compact/start", "thread/shellCommand", "thread/goal/set"];

pub(crate) struct Connection {
    pub(crate) harness: Harness,
    pub(crate) outbox: Arc<Outbox>,
    /// Set by `initialize`.
    pub(crate) client: OnceLock<ClientInfo>,
    /// The threads that this client is subscribed to, and so keeps loaded.
    pub(crate) threads: Mutex<HashMap<ThreadId, Thread>>,
    pub(crate) commands: Commands,
    pub(crate) watches: Watches,
    pub(crate) login: PendingLogin,
    pub(crate) mcp_logins: McpLogins,
    pub(crate) file_search: Arc<FileSearch>,
    draining: CancellationToken,
    lanes: Mutex<Lanes>,
    slots: Arc<Semaphore>,
    is_overloaded: AtomicBool,
}

/// The params that say which lane a request belongs to.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Subject {
    thread_id: Option<String>,
    process_id: Option<String>,
}

impl Connection {
    pub(crate) fn new(harness: Harness, outbox: Arc<Outbox>, draining: CancellationToken) -> Arc<Self> {
        let connection = Arc::new(Self {
            harness,
            outbox,
            client: OnceLock::new(),
            threads: Mutex::default(),
            commands: Commands::default(),
            watches: Watches::default(),
            login: PendingLogin::default(),
            mcp_logins: McpLogins::default(),
            file_search: Arc::default(),
            draining,
            lanes: Mutex::default(),
            slots: Arc::new(Semaphore::new(MAX_IN_FLIGHT as usize)),
            is_overloaded: AtomicBool::new(false),
        });
        connection.harness.watch(&connection.listener());
        connection
    }

    pub(crate) fn listener(&self) -> Arc<dyn Listener> {
        self.outbox.clone()
    }

    /// Takes one line from the client. The next must not be given before this returns.
    pub(crate) async fn receive(self: Arc<Self>, line: Vec<u8>) {
        self.outbox.below(PAUSE_REQUESTS_ABOVE_BYTES).await;
        let parsed = framing::parse(&line);
        drop(line);
        match parsed {
            Ok(Some(Envelope { id: Some(id), method: Some(method), params, .. })) => {
                if let Err(error) = self.admit(&id, &method, params.as_ref().map_or("{}", |params| params.get())).await
                {
                    self.outbox.refuse(Some(&id), &error);
                }
            }
            Ok(Some(Envelope { id: Some(RequestId::Number(id)), result, error, .. })) => {
                let result =
                    result.filter(|_| error.is_none()).and_then(|result| serde_json::from_str(result.get()).ok());
                if let Some(question) = u64::try_from(id).ok().and_then(|id| self.outbox.take_question(id)) {
                    question.answer(result.unwrap_or_default());
                }
            }
            Ok(Some(Envelope { id: None, method: None, error: None, .. })) => {
                self.outbox.refuse(None, &RpcError::invalid_request("a message needs a method or an id"));
            }
            // No notification from a client calls for anything.
            Ok(_) => {}
            Err((id, error)) => self.outbox.refuse(id.as_ref(), &error),
        }
    }

    /// Waits until every request so far has its answer.
    pub(crate) async fn answered(&self) {
        self.slots.acquire_many(MAX_IN_FLIGHT).await.ok();
    }

    pub(crate) fn end_commands(&self) {
        self.commands.kill_all();
    }

    async fn admit(self: &Arc<Self>, id: &RequestId, method: &str, params: &str) -> Result<(), RpcError> {
        if self.client.get().is_none() && method != "initialize" {
            return Err(RpcError::invalid_request("Not initialized"));
        }
        let Subject { thread_id, process_id } = serde_json::from_str(params).unwrap_or_default();
        let thread = thread_id.map(|id| id.parse::<ThreadId>().map_err(RpcError::invalid_request)).transpose();
        let request = ClientRequest::parse(method, params).map_err(|error| match &thread {
            Err(bad_id) if error != RpcError::unknown_method(method) => bad_id.clone(),
            _ => error,
        })?;
        if self.draining.is_cancelled() && STARTS_A_TURN.contains(&method) {
            return Err(RpcError::overloaded("the server is shutting down, and starts no more turns; retry later"));
        }
        let thread = thread.unwrap_or_default();
        let family = ["fs/", "config/", "account/", "skills/"].into_iter().find(|family| method.starts_with(family));
        let lane = thread.map(|id| id.to_string()).or(process_id).or(family.map(Into::into));
        let slots = self.take_slots(1 + (params.len() / BYTES_PER_SLOT) as u32).await?;

        let place = lane.map(|lane| self.lanes.lock().join(lane));
        let call = Call::new(Arc::clone(self), id.clone(), place, slots);
        match request {
            // Whatever follows depends on this one.
            ClientRequest::Initialize(params) => call.serve(params, None).await,
            request => with_params!(request, |params| drop(tokio::spawn(call.serve(params, thread)))),
        }
        Ok(())
    }

    async fn take_slots(&self, count: u32) -> Result<OwnedSemaphorePermit, RpcError> {
        let slots = match Arc::clone(&self.slots).try_acquire_many_owned(count) {
            Ok(slots) => Some(slots),
            Err(_) if self.is_overloaded.load(Relaxed) => None,
            Err(_) => tokio::time::timeout(WAIT_FOR_SLOT, Arc::clone(&self.slots).acquire_many_owned(count))
                .await
                .ok()
                .and_then(Result::ok),
        };
        self.is_overloaded.store(slots.is_none(), Relaxed);
        slots.ok_or_else(|| {
            RpcError::overloaded(format_args!(
                "the server is overloaded: at most {MAX_IN_FLIGHT} requests can be in flight; retry later"
            ))
        })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let listener = self.listener();
        self.threads.get_mut().values().for_each(|thread| thread.unsubscribe(&listener));
    }
}
