//! The requests that bring a new connection to where the last one was.

use latigo_protocol::{CatchUpParams, Cursor, Method, ThreadId};
use serde_json::{Value, json};

/// The id of each. Only one is under way at a time.
pub(super) const ERRAND: &str = "latigo-errand";

pub(super) enum Errand {
    /// With the params of the client's own `initialize`.
    Greet(Value),
    /// A server that is not Latigo gives no cursor.
    TakeUp(ThreadId, Option<Cursor>),
    /// Gives up a sub-agent that was taken up, once its events come with its parent's again.
    Release(ThreadId),
    /// Its response comes after all that the others set off.
    Finish,
}

impl Errand {
    pub(super) fn request(&self) -> String {
        let (method, params) = match *self {
            Self::Greet(ref params) => ("initialize", params.clone()),
            Self::TakeUp(thread_id, Some(cursor)) => (CatchUpParams::NAME, json!(CatchUpParams { thread_id, cursor })),
            Self::TakeUp(thread, None) => (
                "thread/resume",
                json!({ "threadId": thread, "excludeTurns": true, "initialTurnsPage": { "limit": 1 } }),
            ),
            Self::Release(thread) => ("thread/unsubscribe", json!({ "threadId": thread })),
            Self::Finish => ("thread/loaded/list", json!({ "limit": 1 })),
        };
        json!({ "id": ERRAND, "method": method, "params": params }).to_string()
    }
}
