//! Reads what a server sends, which may be newer than this client.

use latigo_protocol::{ErrorInfo, ServerNotification, ServerRequest, ThreadItem};
use serde::de::DeserializeOwned;
use serde_json::{Value, value::RawValue};

use crate::{Event, Question, event::Reply};

/// A request if it has a `reply`, and otherwise a notification.
pub(crate) fn event(method: String, params: &RawValue, reply: Option<Reply>) -> Event {
    let known = match reply {
        Some(reply) => leniently(params.get(), |params| ServerRequest::parse(&method, params))
            .map(|request| Event::Question(Question::new(request, reply))),
        None => leniently(params.get(), |params| ServerNotification::parse(&method, params)).map(Event::Notification),
    };
    known.unwrap_or_else(|_| Event::Unknown { method, params: serde_json::from_str(params.get()).unwrap_or_default() })
}

/// Reads `json`, if need be without the items and kinds of error that this client does not know.
pub(crate) fn known_parts<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    leniently(json, |json| serde_json::from_str(json))
}

/// Everything is read from text, since each other source would be one more copy of every type's parser.
pub(crate) fn read<T: DeserializeOwned>(value: &Value) -> Option<T> {
    serde_json::from_str(&value.to_string()).ok()
}

fn leniently<T>(json: &str, parse: impl Fn(&str) -> serde_json::Result<T>) -> serde_json::Result<T> {
    parse(json).or_else(|_| {
        let mut value = serde_json::from_str(json).unwrap_or_default();
        drop_unknown(&mut value);
        parse(&value.to_string())
    })
}

fn drop_unknown(value: &mut Value) {
    let is_known = |item: &Value| read::<ThreadItem>(item).is_some();
    match value {
        Value::Array(entries) => {
            entries.retain(|entry| entry.get("item").is_none_or(is_known));
            entries.iter_mut().for_each(drop_unknown);
        }
        Value::Object(members) => {
            for (name, member) in members {
                match (name.as_str(), member) {
                    ("items", Value::Array(items)) => items.retain(is_known),
                    ("codexErrorInfo", kind) if read::<ErrorInfo>(kind).is_none() => *kind = Value::Null,
                    // What is inside an item, such as a tool's arguments, can look like anything.
                    ("item", _) => {}
                    (_, member) => drop_unknown(member),
                }
            }
        }
        _ => {}
    }
}
