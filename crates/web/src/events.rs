//! `GET /api/events`: what some threads have done since their cursors, and then what they do, as server-sent events.

use std::{
    collections::{BTreeMap, HashMap},
    convert::Infallible,
    time::Duration,
};

use axum::{
    extract::{Extension, RawQuery},
    http::HeaderMap,
    response::{
        IntoResponse,
        sse::{Event, KeepAlive, Sse},
    },
};
use futures::{StreamExt, stream};
use latigo_protocol::{
    CatchUpParams, ConnectionNotification, Cursor, Method, ServerNotification, ThreadId, ThreadResumeParams,
};
use serde_json::{Value, json};

use crate::{Upstream, error::Failure, questions};

/// Each one lengthens the id of every event.
pub(crate) const MAX_THREADS: usize = 100;
/// The TypeScript SDK gives a stream up after three of these are missed.
const HEARTBEAT: Duration = Duration::from_secs(15);

pub(crate) async fn stream(
    Extension(upstream): Extension<Upstream>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Failure> {
    let last_event_id = headers.get("last-event-id").map(|id| String::from_utf8_lossy(id.as_bytes()));
    let places = places(&query.unwrap_or_default(), &last_event_id.unwrap_or_default())?;
    let (mut connection, _) = upstream.connect().await?;
    // Newest first: a sub-agent's live events come with its parent's, and must not overtake its own replay.
    for (&thread_id, &cursor) in places.iter().rev() {
        let params = json!(CatchUpParams { thread_id, cursor });
        connection.call_aloud(json!(thread_id), CatchUpParams::NAME, params).await?;
        // Only this makes the server tell the thread's use of tokens, and the stream can do without that.
        connection.call(ThreadResumeParams::NAME, json!({ "threadId": thread_id, "excludeTurns": true })).await.ok();
    }
    let mut missed = connection.settle().await?;
    missed.push_back(json!(ServerNotification::ConnectionChanged(ConnectionNotification { is_up: true, cause: None })));
    let live = stream::unfold(connection, |mut connection| async { Some((connection.next().await.ok()?, connection)) });

    let mut teller = Teller { places, questions: HashMap::new() };
    let events = stream::iter(missed).chain(live).map(move |message| Ok::<_, Infallible>(teller.event(message)));
    // Without the header, nginx holds events back until its buffer is full.
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::new().interval(HEARTBEAT))))
}

/// The query says which threads. The last event's id, where it names one of them, says how far the client has got.
fn places(query: &str, last_event_id: &str) -> Result<BTreeMap<ThreadId, Cursor>, Failure> {
    let mut places = url::form_urlencoded::parse(query.as_bytes())
        .map(|(name, value)| if name == "thread" { place(&value) } else { Err(Failure::UnknownParameter(name.into())) })
        .collect::<Result<BTreeMap<_, _>, _>>()?;
    for reached in last_event_id.split_terminator(',') {
        let (thread, cursor) = place(reached)?;
        places.entry(thread).and_modify(|asked| *asked = cursor);
    }
    if places.len() > MAX_THREADS { Err(Failure::TooManyThreads) } else { Ok(places) }
}

/// With no cursor, it is the thread's beginning.
fn place(text: &str) -> Result<(ThreadId, Cursor), Failure> {
    let (thread, cursor) = match text.split_once(':') {
        Some((thread, cursor)) => (thread, cursor.parse().ok()),
        None => (text, Some(Cursor::default())),
    };
    thread.parse().ok().zip(cursor).ok_or_else(|| Failure::BadPlace(text.into()))
}

/// Turns the messages of one connection into events.
struct Teller {
    places: BTreeMap<ThreadId, Cursor>,
    /// The name of each open question, by the server's id for it.
    questions: HashMap<Value, String>,
}

impl Teller {
    fn event(&mut self, mut message: Value) -> Event {
        if let Some(name) = questions::name_of(&message) {
            self.questions.insert(std::mem::replace(&mut message["id"], json!(name)), name);
        } else if message["method"] == "serverRequest/resolved"
            && let Some(name) = self.questions.remove(&message["params"]["requestId"])
        {
            message["params"]["requestId"] = name.into();
        }
        let event = Event::default().data(message.to_string());
        match self.advance(&message["params"]) {
            Some(id) => event.id(id),
            None => event,
        }
    }

    /// Gives the place in every thread, if this event has moved one.
    fn advance(&mut self, params: &Value) -> Option<String> {
        let cursor = params["cursor"].as_str()?.parse().ok()?;
        *self.places.get_mut(&params["threadId"].as_str()?.parse().ok()?)? = cursor;
        Some(Vec::from_iter(self.places.iter().map(|(thread, cursor)| format!("{thread}:{cursor}"))).join(","))
    }
}
