//! All that a client and a server have said to each other that a new connection has to know. It does no I/O.

use std::{collections::VecDeque, io, mem};

use futures::channel::mpsc::UnboundedSender;
use latigo_protocol::{
    CatchUpParams, ConnectionNotification, ItemId, Method, ServerNotification,
    jsonrpc::{RequestId, RpcError},
};
use serde_json::{Value, json};

use super::{
    errand::{ERRAND, Errand},
    mend::Verdict,
    questions::{Next, Questions},
    threads::Threads,
};
use crate::decode::read;

/// The server takes these once for each `clientUserMessageId`.
const MESSAGES: [&str; 2] = ["turn/start", "turn/steer"];
/// The last words of methods that do no harm if they are done twice. Two threads started leave one unused and empty.
const REPEATABLE: [&str; 14] = [
    "initialize",
    "thread/start",
    "thread/resume",
    "thread/unsubscribe",
    "thread/name/set",
    "thread/settings/update",
    "turn/interrupt",
    "/catchUp",
    "/get",
    "/list",
    "/read",
    "/readFile",
    "/readDirectory",
    "/getMetadata",
];

/// The id of a request that is made only to hear from the server.
const PROD: &str = "latigo-prod";

pub(super) struct Session {
    to_client: UnboundedSender<io::Result<String>>,
    to_server: Option<UnboundedSender<String>>,
    /// The params of `initialize`, once the server has taken them.
    greeting: Option<Value>,
    /// The client's requests that have no response yet, oldest first.
    requests: Vec<Request>,
    /// The first is under way. The client's requests wait until there are none.
    errands: VecDeque<Errand>,
    /// Events that wait for the response to a `turn/start` that was sent again, since they may be of its turn.
    held: Vec<String>,
    threads: Threads,
    questions: Questions,
    is_down: bool,
}

struct Request {
    id: RequestId,
    message: Value,
    /// Whether a server may have seen it.
    is_sent: bool,
    is_repeat: bool,
}

impl Session {
    pub(super) fn new(to_client: UnboundedSender<io::Result<String>>) -> Self {
        let (requests, errands, held, threads, questions) = Default::default();
        Self { to_client, to_server: None, greeting: None, requests, errands, held, threads, questions, is_down: false }
    }

    pub(super) fn is_caught_up(&self) -> bool {
        self.to_server.is_some() && self.errands.is_empty()
    }

    pub(super) fn connect(&mut self, to_server: UnboundedSender<String>) {
        self.to_server = Some(to_server);
        self.errands.extend(self.greeting.clone().map(Errand::Greet));
        self.go_on();
    }

    pub(super) fn lose(&mut self, cause: &io::Error) {
        self.to_server = None;
        self.errands.clear();
        self.questions.lose_connection();
        self.announce(Some(cause.to_string()));
        let in_doubt = self.requests.extract_if(.., |request| request.is_sent && !request.is_repeatable());
        let error = RpcError::internal("the connection was lost, so whether the server did this is not known");
        for request in in_doubt.collect::<Vec<_>>() {
            self.tell(json!({ "id": request.id, "error": error }).to_string());
        }
        self.requests.iter_mut().for_each(|request| request.is_repeat |= mem::take(&mut request.is_sent));
    }

    pub(super) fn prod(&self) {
        self.send(json!({ "id": PROD, "method": "thread/loaded/list", "params": { "limit": 1 } }).to_string());
    }

    pub(super) fn hang_up(&mut self) {
        self.to_server = None;
    }

    pub(super) fn end(&self, cause: io::Error) {
        self.to_client.unbounded_send(Err(cause)).ok();
    }

    pub(super) fn take_from_client(&mut self, text: String) {
        let mut message: Value = serde_json::from_str(&text).unwrap_or_default();
        match (read::<RequestId>(&message["id"]), message["method"].as_str()) {
            (Some(id), Some(method)) => {
                if MESSAGES.contains(&method)
                    && let Some(params) = message["params"].as_object_mut()
                    && let name @ Value::Null = params.entry("clientUserMessageId").or_insert(Value::Null)
                {
                    *name = json!(ItemId::generate());
                }
                self.requests.push(Request { id, message, is_sent: false, is_repeat: false });
                self.send_waiting();
            }
            (Some(id), None) => {
                if let Some(answer) = self.questions.answered(&id, message).map(Value::to_string) {
                    self.send(answer);
                }
            }
            (None, _) => self.send(text),
        }
    }

    pub(super) fn take_from_server(&mut self, text: String) {
        let message: Value = serde_json::from_str(&text).unwrap_or_default();
        match (read::<RequestId>(&message["id"]), message["method"].as_str()) {
            (Some(RequestId::Text(id)), None) if id == ERRAND => self.errand_done(&message),
            (Some(RequestId::Text(id)), None) if id == PROD => {}
            (Some(id), None) => self.respond(&id, message, text),
            (Some(_), Some(_)) => match self.questions.asked(message) {
                Next::Ask(question) => self.tell(question.to_string()),
                Next::Answer(answer) => self.send(answer.to_string()),
                Next::Wait => {}
            },
            (None, Some("serverRequest/resolved")) => {
                let resolved = self.questions.resolved(&message["params"]["requestId"]);
                self.tell_all(resolved);
            }
            (None, _) => match self.threads.judge(&message) {
                Verdict::Pass => self.tell(text),
                Verdict::Replace(event) => self.tell(json!(event).to_string()),
                Verdict::Drop => {}
            },
        }
    }

    fn respond(&mut self, id: &RequestId, mut response: Value, text: String) {
        let Some(index) = self.requests.iter().position(|request| request.id == *id) else { return self.tell(text) };
        let request = self.requests.remove(index);
        let (method, params, result) = (request.method(), &request.message["params"], response.get("result"));
        let thread = read(&params["threadId"]);
        let is_replayed = request.holds_events() && thread.is_some_and(|thread| self.threads.has(thread));
        match (method, result) {
            ("initialize", Some(_)) => self.greeting = Some(params.clone()),
            (CatchUpParams::NAME, Some(_)) if let Some(asked) = read(params) => self.threads.follow(asked),
            (_, Some(result)) if !is_replayed => self.threads.learn(method, thread, result),
            _ => {}
        }
        if self.greeting.is_some() {
            self.announce(None);
        }
        if !request.holds_events() {
            return self.tell(text);
        }
        // For the client the turn has only just begun, even if its end is among the events that follow.
        let started = response.pointer_mut("/result/turn").filter(|_| is_replayed);
        if let Some(turn) = started.filter(|turn| self.held.iter().any(|event| is_of_turn(event, &turn["id"]))) {
            turn["status"] = "inProgress".into();
        }
        self.to_client.unbounded_send(Ok(response.to_string())).ok();
        mem::take(&mut self.held).into_iter().for_each(|event| self.tell(event));
    }

    fn errand_done(&mut self, response: &Value) {
        match self.errands.pop_front() {
            Some(Errand::Greet(_)) => {
                self.announce(None);
                self.send(json!({ "method": "initialized" }).to_string());
                self.errands.extend(self.threads.errands());
                self.errands.push_back(Errand::Finish);
            }
            Some(Errand::TakeUp(thread, _)) => {
                let news = self.threads.taken_up(thread, response);
                self.tell_all(news);
            }
            Some(Errand::Finish) => {
                let withdrawn = self.questions.withdraw_stale();
                self.tell_all(withdrawn);
            }
            Some(Errand::Release(_)) | None => {}
        }
        self.go_on();
    }

    fn go_on(&mut self) {
        match self.errands.front() {
            Some(errand) => self.send(errand.request()),
            None => self.send_waiting(),
        }
    }

    fn send_waiting(&mut self) {
        let Some(to_server) = self.to_server.as_ref().filter(|_| self.errands.is_empty()) else { return };
        for request in self.requests.iter_mut().filter(|request| !request.is_sent) {
            request.is_sent = true;
            to_server.unbounded_send(request.message.to_string()).ok();
        }
    }

    fn send(&self, message: String) {
        if let Some(to_server) = &self.to_server {
            to_server.unbounded_send(message).ok();
        }
    }

    /// `cause` is why the connection is down, if it is.
    fn announce(&mut self, cause: Option<String>) {
        if mem::replace(&mut self.is_down, cause.is_some()) != self.is_down {
            let change = ServerNotification::ConnectionChanged(ConnectionNotification { is_up: !self.is_down, cause });
            self.to_client.unbounded_send(Ok(json!(change).to_string())).ok();
        }
    }

    fn tell_all(&mut self, messages: impl IntoIterator<Item = Value>) {
        messages.into_iter().for_each(|message| self.tell(message.to_string()));
    }

    fn tell(&mut self, message: String) {
        if self.requests.iter().any(Request::holds_events) {
            self.held.push(message);
        } else {
            self.to_client.unbounded_send(Ok(message)).ok();
        }
    }
}

impl Request {
    fn method(&self) -> &str {
        self.message["method"].as_str().unwrap_or_default()
    }

    fn is_repeatable(&self) -> bool {
        MESSAGES.iter().chain(&REPEATABLE).any(|ending| self.method().ends_with(ending))
    }

    fn holds_events(&self) -> bool {
        self.is_repeat && self.method() == "turn/start"
    }
}

fn is_of_turn(event: &str, turn: &Value) -> bool {
    turn.as_str().is_some_and(|id| event.contains(id))
}
