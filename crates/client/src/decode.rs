//! Reads what a server sends, which may be newer than this client.

use latigo_protocol::{ErrorInfo, ServerNotification, ServerRequest, ThreadItem, jsonrpc::RpcError};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use crate::{Event, Question, event::Reply};

pub(crate) type Misfit = serde_path_to_error::Error<serde_json::Error>;

pub(crate) fn notification(method: String, params: &RawValue) -> Event {
    call::<ServerNotification>(&method, params).map_or_else(|_| unknown(method, params), Event::Notification)
}

pub(crate) fn question(method: String, params: &RawValue, reply: Reply) -> Event {
    match call::<ServerRequest>(&method, params) {
        Ok(request) => Event::Question(Question::new(request, reply)),
        Err(_) => {
            reply.refuse(&RpcError::unknown_method(&method));
            unknown(method, params)
        }
    }
}

/// Reads `json`, if need be without the items and kinds of error that this client does not know.
pub(crate) fn known_parts<T: DeserializeOwned>(json: &str) -> Result<T, Misfit> {
    serde_json::from_str(json).or_else(|_| {
        let mut value = serde_json::from_str(json).unwrap_or_default();
        drop_unknown(&mut value);
        serde_path_to_error::deserialize(value)
    })
}

fn call<T: DeserializeOwned>(method: &str, params: &RawValue) -> Result<T, Misfit> {
    known_parts(&format!(r#"{{"method":{},"params":{params}}}"#, Value::from(method)))
}

fn unknown(method: String, params: &RawValue) -> Event {
    Event::Unknown { method, params: serde_json::from_str(params.get()).unwrap_or_default() }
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
