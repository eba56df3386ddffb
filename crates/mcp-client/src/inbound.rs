//! What a server sends unasked: progress, word of changed tools, and questions for the user.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use rmcp::{
    ClientHandler, ErrorData, RoleClient,
    model::{
        ClientConfig, ClientJsonRpcMessage, ElicitRequestParams, ElicitResult, ElicitationAction, JsonRpcMessage,
        ProgressNotificationParam, ProtocolVersion, ServerJsonRpcMessage, ServerNotification,
    },
    service::RequestContext,
    transport::Transport,
};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

/// Progress beyond this is dropped while a request's caller is busy.
const MAX_WAITING_SIGNALS: usize = 64;

/// Whoever makes a request. Either method may be called until the request ends.
#[async_trait]
pub trait Caller: Sync {
    fn progress(&self, _message: String) {}

    /// The future is dropped if the server no longer waits for the answer.
    async fn elicit(&self, _request: Elicitation) -> Answer {
        Answer::Decline
    }
}

/// Nobody is there to ask or to tell.
impl Caller for () {}

/// A server's question for the user.
#[derive(Debug, Clone)]
pub enum Elicitation {
    Form {
        message: String,
        schema: Value,
    },
    /// A page for the user to visit.
    Url {
        message: String,
        url: String,
        id: String,
    },
}

#[derive(Debug, Clone)]
pub enum Answer {
    /// With the form's fields.
    Accept(Option<Value>),
    Decline,
    Cancel,
}

/// Puts the params of an `elicitation/create` to `caller`.
pub(crate) async fn elicit(caller: &dyn Caller, params: &Value) -> ElicitResult {
    let text = |name| params[name].as_str().unwrap_or_default().to_owned();
    let (message, schema, is_form) = (text("message"), &params["requestedSchema"], params["mode"] != "url");
    let answer = match url::Url::parse(&text("url")) {
        _ if is_form => caller.elicit(Elicitation::Form { message, schema: schema.clone() }).await,
        // A client opens this address, and other schemes start programs.
        Ok(url) if matches!(url.scheme(), "http" | "https") => {
            caller.elicit(Elicitation::Url { message, url: url.into(), id: text("elicitationId") }).await
        }
        _ => Answer::Decline,
    };
    match answer {
        Answer::Accept(given) if is_form => {
            let mut fields = if let Some(Value::Object(fields)) = given { fields } else { Default::default() };
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                if let Some(default) = property.get("default") {
                    fields.entry(name).or_insert_with(|| default.clone());
                }
            }
            ElicitResult::new(ElicitationAction::Accept).with_content(fields.into())
        }
        Answer::Accept(_) => ElicitResult::new(ElicitationAction::Accept),
        Answer::Decline => ElicitResult::new(ElicitationAction::Decline),
        Answer::Cancel => ElicitResult::new(ElicitationAction::Cancel),
    }
}

pub(crate) enum Signal {
    Progress(ProgressNotificationParam),
    Question(Value, oneshot::Sender<ElicitResult>),
}

/// Hands what one connection receives to the requests that are open on it.
#[derive(Default)]
pub(crate) struct Inbound {
    requests: Mutex<Vec<mpsc::Sender<Signal>>>,
    /// How often the server has said that its tools have changed.
    pub(crate) tool_changes: watch::Sender<u64>,
    /// Cancelled once nothing more will come.
    pub(crate) ended: CancellationToken,
}

impl Inbound {
    /// A request counts as open until this is dropped.
    pub(crate) fn open_request(&self) -> mpsc::Receiver<Signal> {
        let (sender, receiver) = mpsc::channel(MAX_WAITING_SIGNALS);
        let mut requests = self.requests.lock();
        requests.retain(|request| !request.is_closed());
        requests.push(sender);
        receiver
    }

    fn note(&self, notification: &ServerNotification) {
        match notification {
            ServerNotification::ToolListChangedNotification(_) => self.tool_changes.send_modify(|count| *count += 1),
            ServerNotification::ProgressNotification(progress) => {
                for request in self.requests.lock().iter() {
                    request.try_send(Signal::Progress(progress.params.clone())).ok();
                }
            }
            _ => {}
        }
    }

    /// The older protocol does not say which request a question belongs to, so any that is open will do.
    async fn ask(&self, params: Value) -> Option<ElicitResult> {
        loop {
            let request = self.requests.lock().iter().rfind(|request| !request.is_closed())?.clone();
            let (reply, answer) = oneshot::channel();
            if request.send(Signal::Question(params.clone(), reply)).await.is_ok()
                && let Ok(answer) = answer.await
            {
                return Some(answer);
            }
        }
    }
}

impl ClientHandler for Inbound {
    fn get_info(&self) -> ClientConfig {
        let config = json!({
            "protocolVersion": ProtocolVersion::LATEST_WITH_INITIALIZE,
            "capabilities": { "elicitation": { "form": {}, "url": {} } },
            "clientInfo": { "name": "latigo", "title": "Latigo", "version": env!("CARGO_PKG_VERSION") },
        });
        serde_json::from_value(config).expect("this is the form that the specification gives")
    }

    async fn create_elicitation(
        &self,
        params: ElicitRequestParams,
        context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let answer = context.ct.run_until_cancelled(self.ask(json!(params))).await.flatten();
        Ok(answer.unwrap_or_else(|| ElicitResult::new(ElicitationAction::Cancel)))
    }
}

/// Takes note of notifications as they are read. The library gives each a task, so they could fall behind the reply
/// that follows them.
pub(crate) struct Tap<T>(pub(crate) T, pub(crate) Arc<Inbound>);

impl<T: Transport<RoleClient>> Transport<RoleClient> for Tap<T> {
    type Error = T::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        self.0.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let message = self.0.receive().await;
        match &message {
            Some(JsonRpcMessage::Notification(message)) => self.1.note(&message.notification),
            Some(_) => {}
            None => self.1.ended.cancel(),
        }
        message
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.0.close().await
    }
}
