//! Hands each message from the server to whoever waits for it: a request, a run, or the connection's events.

use std::{collections::HashMap, io, sync::Arc};

use latigo_protocol::{
    ThreadId, TurnId,
    jsonrpc::{Envelope, RequestId, RpcError},
};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::{
    mpsc::{UnboundedSender, WeakUnboundedSender},
    oneshot,
};

use crate::{Error, Event, connection::Outgoing, decode, event::Reply};

pub(crate) type Answer = Result<Box<RawValue>, RpcError>;

pub(crate) struct Router {
    /// The cause, once the connection has ended.
    state: Result<Routes, Arc<io::Error>>,
}

pub(crate) struct Routes {
    outgoing: WeakUnboundedSender<Outgoing>,
    events: UnboundedSender<Event>,
    last_id: i64,
    requests: HashMap<i64, Request>,
    runs: HashMap<ThreadId, Follower>,
    /// The parent of each open sub-agent.
    parents: HashMap<ThreadId, ThreadId>,
}

struct Request {
    answer: oneshot::Sender<Answer>,
    /// The run that takes the thread's events from the answer on.
    run: Option<(ThreadId, UnboundedSender<Event>)>,
}

struct Follower {
    turn: TurnId,
    events: UnboundedSender<Event>,
}

/// What a message is about. Even one from a newer server says this much.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Subject {
    thread_id: Option<ThreadId>,
    thread: Option<ThreadSubject>,
    turn: Option<TurnSubject>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ThreadSubject {
    id: ThreadId,
    parent_thread_id: Option<ThreadId>,
}

#[derive(Deserialize)]
struct TurnSubject {
    id: TurnId,
    #[serde(default)]
    status: String,
}

impl Subject {
    fn of(json: &RawValue) -> Self {
        serde_json::from_str(json.get()).unwrap_or_default()
    }
}

impl Router {
    pub(crate) fn new(outgoing: WeakUnboundedSender<Outgoing>, events: UnboundedSender<Event>) -> Self {
        let (requests, runs, parents) = Default::default();
        Self { state: Ok(Routes { outgoing, events, last_id: 0, requests, runs, parents }) }
    }

    /// Gives a request its id, and the place where its answer will come.
    pub(crate) fn expect(
        &mut self,
        run: Option<(ThreadId, UnboundedSender<Event>)>,
    ) -> Result<(i64, oneshot::Receiver<Answer>), Error> {
        let routes = self.state.as_mut().map_err(|cause| Error::Disconnected(Arc::clone(cause)))?;
        if let Some((thread, _)) = run.as_ref().filter(|(thread, _)| routes.has_run(*thread)) {
            return Err(Error::AlreadyRunning(*thread));
        }
        let (answer, answered) = oneshot::channel();
        routes.last_id += 1;
        routes.requests.insert(routes.last_id, Request { answer, run });
        Ok((routes.last_id, answered))
    }

    pub(crate) fn receive(&mut self, message: &str) -> io::Result<()> {
        match &mut self.state {
            Ok(routes) if !message.trim().is_empty() => routes.receive(message),
            _ => Ok(()),
        }
    }

    /// Drops every route, which wakes all who wait on one.
    pub(crate) fn disconnect(&mut self, cause: io::Error) {
        self.state = Err(Arc::new(cause));
    }

    /// The error for whoever finds that their route has been dropped.
    pub(crate) fn disconnection(&self) -> Error {
        let cause = self.state.as_ref().err().cloned();
        Error::Disconnected(cause.unwrap_or_else(|| Arc::new(io::ErrorKind::NotConnected.into())))
    }
}

impl Routes {
    fn has_run(&self, thread: ThreadId) -> bool {
        let starting = self.requests.values().filter_map(|request| request.run.as_ref());
        let events = starting.filter(|(other, _)| *other == thread).map(|(_, events)| events);
        events.chain(self.runs.get(&thread).map(|run| &run.events)).any(|events| !events.is_closed())
    }

    fn receive(&mut self, message: &str) -> io::Result<()> {
        let unusable = || io::Error::new(io::ErrorKind::InvalidData, format!("the server sent {message:.300}"));
        let Envelope { id, method, params, result, error } = serde_json::from_str(message).map_err(|_| unusable())?;
        match (id, method, error) {
            (id, Some(method), _) => self.dispatch(id, method, params.as_deref().unwrap_or(RawValue::NULL)),
            (Some(RequestId::Number(id)), None, None) => self.resolve(id, Ok(result.unwrap_or_default())),
            (Some(RequestId::Number(id)), None, Some(error)) => {
                self.resolve(id, Err(serde_json::from_str(error.get()).map_err(|_| unusable())?));
            }
            // Some request will never be answered, and there is no telling which.
            _ => return Err(unusable()),
        }
        Ok(())
    }

    fn resolve(&mut self, id: i64, answer: Answer) {
        let Some(request) = self.requests.remove(&id) else { return };
        if let (Some((thread, events)), Ok(result)) = (request.run, &answer)
            && let Some(turn) = Subject::of(result).turn.filter(|turn| turn.status == "inProgress")
        {
            self.runs.insert(thread, Follower { turn: turn.id, events });
        }
        request.answer.send(answer).ok();
    }

    fn dispatch(&mut self, id: Option<RequestId>, method: String, params: &RawValue) {
        let Subject { thread_id, thread, turn } = Subject::of(params);
        if let Some(ThreadSubject { id, parent_thread_id: Some(parent) }) = thread {
            self.parents.insert(id, parent);
        }
        let thread = thread_id.or(thread.map(|thread| thread.id));
        let ended = turn.filter(|_| method == "turn/completed");
        let is_gone = method == "thread/closed" || method == "thread/deleted";
        let reply = id.map(|id| Reply::new(id, &method, self.outgoing.clone()));
        let event = decode::event(method, params, reply);

        let events = thread.and_then(|thread| self.nearest_run(thread)).unwrap_or(&self.events);
        events.send(event).ok();

        let Some(thread) = thread else { return };
        if ended.is_some_and(|turn| self.runs.get(&thread).is_some_and(|run| run.turn == turn.id)) {
            self.runs.remove(&thread);
        }
        if is_gone {
            self.parents.remove(&thread);
        }
    }

    /// The run of the thread, or else of the nearest ancestor that has one.
    fn nearest_run(&self, thread: ThreadId) -> Option<&UnboundedSender<Event>> {
        let ancestry = std::iter::successors(Some(thread), |thread| self.parents.get(thread).copied());
        let runs = ancestry.take(self.parents.len() + 1).filter_map(|thread| self.runs.get(&thread));
        runs.map(|run| &run.events).find(|events| !events.is_closed())
    }
}
