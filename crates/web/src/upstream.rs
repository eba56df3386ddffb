//! The app server behind the web app, and one connection to it.

use std::{collections::VecDeque, io, sync::Arc};

use futures::{FutureExt, SinkExt, StreamExt, future::BoxFuture};
use latigo_client::Transport;
use latigo_protocol::{ClientNotification, InitializeParams, Method, jsonrpc::RpcError};
use serde_json::{Value, json};

use crate::error::Failure;

type Dialled = Result<Transport, latigo_client::Error>;
type Dial = dyn Fn(&str) -> BoxFuture<'static, Dialled> + Send + Sync;

/// The way to an app server whose turns outlive their clients.
#[derive(Clone)]
pub struct Upstream {
    dial: Arc<Dial>,
    user: Arc<str>,
}

impl Upstream {
    /// Each call of `dial` makes a new connection.
    pub fn new<F: Future<Output = Dialled> + Send + 'static>(dial: impl Fn() -> F + Send + Sync + 'static) -> Self {
        Self::per_user(move |_| dial())
    }

    /// As [`Self::new`], and `dial` is given the name that the gate knows the request's user by.
    pub fn per_user<F: Future<Output = Dialled> + Send + 'static>(
        dial: impl Fn(&str) -> F + Send + Sync + 'static,
    ) -> Self {
        Self { dial: Arc::new(move |user| dial(user).boxed()), user: "".into() }
    }

    pub(crate) fn for_user(self, user: &str) -> Self {
        Self { user: user.into(), ..self }
    }

    /// Also gives the result of `initialize`.
    pub(crate) async fn connect(&self) -> Result<(Connection, Value), Failure> {
        let mut connection = Connection { transport: (self.dial)(&self.user).await?, unread: VecDeque::new() };
        let greeting = json!(InitializeParams::new("latigo-web", env!("CARGO_PKG_VERSION")));
        let server = connection.call(InitializeParams::NAME, greeting).await?;
        connection.send(json!(ClientNotification::Initialized)).await?;
        Ok((connection, server))
    }
}

/// It passes messages on as JSON, so nothing that a newer server adds is lost. Unlike a `Client`, it leaves the
/// server's questions open when it is dropped.
pub(crate) struct Connection {
    transport: Transport,
    /// What came while a response was awaited.
    unread: VecDeque<Value>,
}

impl Connection {
    pub(crate) async fn send(&mut self, message: Value) -> io::Result<()> {
        self.transport.outgoing.send(message.to_string()).await
    }

    pub(crate) async fn next(&mut self) -> io::Result<Value> {
        match self.unread.pop_front() {
            Some(message) => Ok(message),
            None => self.receive().await,
        }
    }

    pub(crate) async fn call(&mut self, method: &str, params: Value) -> Result<Value, Failure> {
        let mut response = self.exchange(method, params).await?;
        match response.get_mut("error").map(Value::take) {
            Some(error) => Err(serde_json::from_value(error).unwrap_or_else(RpcError::internal).into()),
            None => Ok(response["result"].take()),
        }
    }

    /// As [`Self::call`], but the response takes its place among the unread messages, under `id`.
    pub(crate) async fn call_aloud(&mut self, id: Value, method: &str, params: Value) -> io::Result<()> {
        let mut response = self.exchange(method, params).await?;
        response["id"] = id;
        self.unread.push_back(response);
        Ok(())
    }

    /// Waits until the server has read all that was sent, and takes all that the requests so far have set off.
    pub(crate) async fn settle(&mut self) -> Result<VecDeque<Value>, Failure> {
        self.call("thread/loaded/list", json!({ "limit": 1 })).await?;
        Ok(std::mem::take(&mut self.unread))
    }

    /// Only one request is ever open, so the next response is its own.
    async fn exchange(&mut self, method: &str, params: Value) -> io::Result<Value> {
        let mut request = json!({ "id": 0, "method": method });
        request["params"] = params;
        self.send(request).await?;
        loop {
            let message = self.receive().await?;
            if message.get("method").is_none() {
                return Ok(message);
            }
            self.unread.push_back(message);
        }
    }

    async fn receive(&mut self) -> io::Result<Value> {
        let text = self.transport.incoming.next().await.ok_or_else(|| io::Error::other("the server closed it"))??;
        Ok(Value::Object(serde_json::from_str(&text)?))
    }
}
