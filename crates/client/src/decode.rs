//! Reads what a server sends, which may be newer than this client.

use latigo_protocol::{ErrorInfo, ThreadItem};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use crate::{Event, Question, event::Reply};

type Misfit = serde_path_to_error::Error<serde_json::Error>;

/// A request if it has a `reply`, and otherwise a notification.
pub(crate) fn event(method: String, params: &RawValue, reply: Option<Reply>) -> Event {
    let call = format!(r#"{{"method":{},"params":{params}}}"#, Value::from(method.as_str()));
    let known = match reply {
        Some(reply) => known_parts(&call).map(|request| Event::Question(Question::new(request, reply))),
        None => known_parts(&call).map(Event::Notification),
    };
    known.unwrap_or_else(|_| Event::Unknown { method, params: serde_json::from_str(params.get()).unwrap_or_default() })
}

/// Reads `json`, if need be without the items and kinds of error that this client does not know.
pub(crate) fn known_parts<T: DeserializeOwned>(json: &str) -> Result<T, Misfit> {
    serde_json::from_str(json).or_else(|_| {
        let mut value = serde_json::from_str(json).unwrap_or_default();
        drop_unknown(&mut value);
        serde_path_to_error::deserialize(value)
    })
}

fn drop_unknown(value: &mut Value) {
    let is_known = |item: &Value| ThreadItem::deserialize(item).is_ok();
    match value {
        Value::Array(entries) => {
            entries.retain(|entry| entry.get("item").is_none_or(is_known));
            entries.iter_mut().for_each(drop_unknown);
        }
        Value::Object(members) => {
            for (name, member) in members {
                match (name.as_str(), member) {
                    ("items", Value::Array(items)) => items.retain(is_known),
                    ("codexErrorInfo", kind) if ErrorInfo::deserialize(&*kind).is_err() => *kind = Value::Null,
                    // What is inside an item, such as a tool's arguments, can look like anything.
                    ("item", _) => {}
                    (_, member) => drop_unknown(member),
                }
            }
        }
        _ => {}
    }
}
