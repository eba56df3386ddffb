//! The WebSocket mode of the Responses API. Each thread keeps a connection, on which the service remembers its last
//! response, although nothing is stored.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{SinkExt, StreamExt};
use parking_lot::Mutex;
use reqwest::Upgraded;
use serde_json::Value;
use tokio::{sync::oneshot, task::JoinHandle, time::timeout};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{self, Message, Utf8Bytes},
};

use super::{Responses, chain::Chain};
use crate::{
    ModelError, ModelEvent, Request,
    format::{Format, Terms},
    http::{Http, KEEP_WARM},
    reply::{MAX_EVENT_BYTES, MAX_REPLY_BYTES},
};

const MAX_IDLE: usize = 256;
const UPGRADE_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a service that would not take a WebSocket is reached over HTTP, before it is tried again.
const SHUN_FOR: Duration = Duration::from_secs(10 * 60);
/// With these the service says that it has lost what it was sent before, or is about to.
const START_AFRESH: [&str; 2] = ["previous_response_not_found", "websocket_connection_limit_reached"];

type Socket = WebSocketStream<Upgraded>;

#[derive(Default)]
pub(crate) struct Sockets {
    /// The longest unused first.
    idle: Mutex<VecDeque<Idle>>,
    /// Held while a spare connection is being opened.
    warming: tokio::sync::Mutex<()>,
    shunned_since: Mutex<Option<Instant>>,
}

/// A connection between two requests. Dropping this closes it.
struct Idle {
    /// The thread that it serves, and what the service has of it. A spare one has neither.
    history: Option<(String, Chain)>,
    wake: oneshot::Sender<()>,
    keeper: JoinHandle<Option<Socket>>,
}

/// A request whose reply is being read. Dropped before its end, it closes the connection, which cancels the request.
pub(crate) struct Exchange {
    pool: Arc<Sockets>,
    socket: Socket,
    thread: String,
    chain: Chain,
    first_event: Option<Utf8Bytes>,
    patience: Duration,
    received_bytes: usize,
}

enum Failure {
    /// The connection was of no use, and the request may be made on another.
    Connection,
    Request(ModelError),
}

impl Sockets {
    /// `None` means that the request has to go over HTTP.
    pub(crate) async fn send(
        self: &Arc<Self>,
        http: &Http,
        request: &Request<'_>,
        terms: &Terms<'_>,
    ) -> Option<Result<Exchange, ModelError>> {
        let mut kept = self.take(request.cache_key).await;
        loop {
            let is_new = kept.is_none();
            let (socket, last) = match kept.take() {
                Some(kept) => kept,
                None => (self.connect(http).await?, None),
            };
            let (message, chain) = Chain::extend(last, request, terms);
            let (thread, patience) = (request.cache_key.into(), http.endpoint.idle_timeout);
            let mut exchange = Exchange {
                pool: Arc::clone(self),
                socket,
                thread,
                chain,
                first_event: None,
                patience,
                received_bytes: 0,
            };
            match exchange.begin(message).await {
                Ok(()) => return Some(Ok(exchange)),
                Err(Failure::Request(error)) => return Some(Err(http.explain(error))),
                Err(Failure::Connection) if is_new => return self.shun(),
                Err(Failure::Connection) => {}
            }
        }
    }

    /// Sees that there is a spare connection. Returns whether there is.
    pub(crate) async fn warm_up(&self, http: &Http) -> bool {
        let _one_at_a_time = self.warming.lock().await;
        let has_spare = self.idle.lock().iter().any(|idle| idle.history.is_none() && !idle.keeper.is_finished());
        has_spare || self.connect(http).await.map(|socket| self.keep(socket, None)).is_some()
    }

    /// The thread's own connection, or else a spare one.
    async fn take(&self, thread: &str) -> Option<(Socket, Option<Chain>)> {
        let remove = |wanted: Option<&str>| {
            let mut idle = self.idle.lock();
            idle.retain(|idle| !idle.keeper.is_finished());
            let index = idle.iter().position(|idle| idle.history.as_ref().map(|(thread, _)| &**thread) == wanted)?;
            idle.remove(index)
        };
        let Idle { history, wake, keeper } = match remove(Some(thread)) {
            Some(own) => own,
            None => {
                // One that is half open is nearer than a new one.
                let _warmed = self.warming.lock().await;
                remove(None)?
            }
        };
        drop(wake);
        Some((keeper.await.ok()??, history.map(|(_, chain)| chain)))
    }

    fn keep(&self, mut socket: Socket, history: Option<(String, Chain)>) {
        let (wake, woken) = oneshot::channel();
        let keeper = tokio::spawn(async move {
            // Reading answers the service's pings, and passes over what trails a reply.
            let closed = async { while let Ok(Some(_)) = next_text(&mut socket).await {} };
            let is_wanted = tokio::select! {
                biased;
                _ = timeout(KEEP_WARM, closed) => false,
                _ = woken => true,
            };
            is_wanted.then_some(socket)
        });
        let mut idle = self.idle.lock();
        idle.push_back(Idle { history, wake, keeper });
        if idle.len() > MAX_IDLE {
            idle.pop_front();
        }
    }

    async fn connect(&self, http: &Http) -> Option<Socket> {
        if self.shunned_since.lock().is_some_and(|since| since.elapsed() < SHUN_FOR) {
            return None;
        }
        let opening = latigo_net::websocket::open(http.upgrade(Responses.path())?, Some(MAX_EVENT_BYTES));
        timeout(UPGRADE_TIMEOUT, opening).await.ok().and_then(Result::ok).or_else(|| self.shun())
    }

    fn shun<T>(&self) -> Option<T> {
        *self.shunned_since.lock() = Some(Instant::now());
        None
    }
}

impl Exchange {
    /// Sends the request, and waits to see whether the service takes it.
    async fn begin(&mut self, message: Vec<u8>) -> Result<(), Failure> {
        let first = async {
            self.socket.send(Message::Text(Utf8Bytes::try_from(message).ok()?)).await.ok()?;
            next_text(&mut self.socket).await.ok()?
        };
        let first = timeout(self.patience, first).await.map_err(|_| Failure::Request(ModelError::silent()))?;
        let event: Value =
            serde_json::from_str(self.first_event.insert(first.ok_or(Failure::Connection)?)).unwrap_or_default();
        let (error, status) =
            (event.get("error").unwrap_or(&event), event["status"].as_u64().and_then(|code| code.try_into().ok()));
        match event["type"].as_str() {
            Some("error") if START_AFRESH.iter().any(|code| error["code"] == *code) => Err(Failure::Connection),
            Some("error") => Err(Failure::Request(ModelError::reported(error, status))),
            _ => Ok(()),
        }
    }

    pub(crate) async fn next(&mut self) -> Result<Option<String>, ModelError> {
        let text = match self.first_event.take() {
            None => timeout(self.patience, next_text(&mut self.socket)).await.map_err(|_| ModelError::silent())??,
            first => first,
        };
        self.received_bytes += text.as_ref().map_or(0, |text| text.len());
        if self.received_bytes > MAX_REPLY_BYTES {
            return Err(ModelError::too_large("a reply", MAX_REPLY_BYTES));
        }
        Ok(text.map(|text| text.as_str().into()))
    }

    pub(crate) fn note(&mut self, event: &ModelEvent) {
        self.chain.note(event);
    }

    /// Keeps the connection for the thread's next request. `last_event` is the one that completed the reply.
    pub(crate) fn finish(mut self, last_event: &str) {
        let event: Value = serde_json::from_str(last_event).unwrap_or_default();
        self.chain.response_id = event["response"]["id"].as_str().map(Into::into);
        self.pool.keep(self.socket, Some((self.thread, self.chain)));
    }
}

/// `None` once the connection has closed.
async fn next_text(socket: &mut Socket) -> Result<Option<Utf8Bytes>, ModelError> {
    loop {
        match socket.next().await.transpose() {
            Ok(Some(Message::Text(text))) => return Ok(Some(text)),
            Ok(Some(Message::Close(_)) | None) => return Ok(None),
            Ok(Some(_)) => {}
            Err(tungstenite::Error::Capacity(_)) => return Err(ModelError::too_large("an event", MAX_EVENT_BYTES)),
            Err(error) => return Err(ModelError::broke_off(error)),
        }
    }
}
