//! The handle by which requests are made.

use std::sync::Arc;

use latigo_protocol::{ClientNotification, InitializeParams, InitializeResponse, Method, ThreadId, TurnStartParams};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::mpsc::{self, UnboundedSender};

use crate::{
    Error, Event, Events, Run, Transport,
    connection::{self, Outgoing},
    decode,
    router::Router,
};

/// A connection to an app server. Clones share it, and it hangs up when the last of them and the last [`Run`] go.
#[derive(Clone)]
pub struct Client {
    link: Link,
    server: Arc<InitializeResponse>,
}

#[derive(Clone)]
struct Link {
    outgoing: UnboundedSender<Outgoing>,
    router: Arc<Mutex<Router>>,
}

impl Client {
    /// Opens the connection with `initialize`. It is served by a task on the current Tokio runtime. Events that belong
    /// to no [`Run`] are not kept, and such questions are declined.
    pub async fn connect(transport: Transport, params: InitializeParams) -> Result<Self, Error> {
        Self::connect_with_events(transport, params).await.map(|(client, _)| client)
    }

    /// As [`Self::connect`], for a program that reads every event that belongs to no [`Run`].
    pub async fn connect_with_events(transport: Transport, params: InitializeParams) -> Result<(Self, Events), Error> {
        let ((outgoing, unsent), (events, unread)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let router = Arc::new(Mutex::new(Router::new(outgoing.downgrade(), events)));
        tokio::spawn(connection::drive(transport, unsent, Arc::clone(&router)));
        let link = Link { outgoing, router };
        let server = Arc::new(link.request(params, None).await?);
        link.send(json!(ClientNotification::Initialized).to_string());
        Ok((Self { link, server }, Events(unread)))
    }

    /// What the server said of itself.
    pub fn server(&self) -> &InitializeResponse {
        &self.server
    }

    /// Calls the method that takes these params. Items of a type that this client does not know are left out.
    pub async fn request<P: Method>(&self, params: P) -> Result<P::Response, Error> {
        self.link.request(params, None).await
    }

    /// Starts a turn. Until it ends, the events of its thread and of that thread's sub-agents go to the [`Run`].
    pub async fn run(&self, params: TurnStartParams) -> Result<Run, Error> {
        let (thread, (events, unread)) = (params.thread_id, mpsc::unbounded_channel());
        let started = self.link.request(params, Some((thread, events))).await?;
        Ok(Run::new(self.clone(), thread, started.turn, Events(unread)))
    }

    /// Hangs up for every clone, and waits until the server has too. A child process has then exited.
    pub async fn close(&self) {
        self.link.outgoing.send(Outgoing::HangUp).ok();
        self.link.outgoing.closed().await;
    }

    /// Why the connection has ended, for whoever finds that its [`Events`] have.
    pub fn disconnection(&self) -> Error {
        self.link.router.lock().disconnection()
    }
}

impl Link {
    async fn request<P: Method>(
        &self,
        params: P,
        run: Option<(ThreadId, UnboundedSender<Event>)>,
    ) -> Result<P::Response, Error> {
        let method = P::NAME;
        let params = serde_json::to_string(&params).map_err(|source| Error::Encode { method, source })?;
        let (id, answer) = self.router.lock().expect(run)?;
        self.send(format!(r#"{{"id":{id},"method":"{method}","params":{params}}}"#));
        let answer = answer.await.map_err(|_| self.router.lock().disconnection())?;
        let result = answer.map_err(|source| Error::Refused { method, source })?;
        decode::known_parts(result.get()).map_err(|source| Error::Decode { method, source })
    }

    /// If the connection has ended, the router tells whoever waits.
    fn send(&self, message: String) {
        self.outgoing.send(Outgoing::Message(message)).ok();
    }
}
