//! All that a user may send. What is not listed here is refused, so a method or a field that the protocol gains later
//! is closed until it is added.

use latigo_protocol::{ThreadId, jsonrpc::RpcError};
use serde_json::{Map, Value, json};

use super::failure::{Failure, invalid};
use crate::json::text;

const METHODS: &[(&str, &str)] = &[
    ("initialize", "clientInfo capabilities"),
    ("thread/start", "cwd ref push model sandbox permissions approvalPolicy"),
    ("thread/settings/update", "threadId cwd model effort summary permissions approvalPolicy collaborationMode"),
    ("thread/resume", "threadId excludeTurns initialTurnsPage"),
    ("latigo/thread/catchUp", "threadId cursor"),
    ("thread/unsubscribe", "threadId"),
    ("thread/read", "threadId includeTurns"),
    ("thread/list", "cursor limit sortKey sortDirection sourceKinds archived searchTerm parentThreadId"),
    ("thread/loaded/list", "limit"),
    ("thread/turns/list", "threadId cursor limit sortDirection itemsView"),
    ("thread/items/list", "threadId turnId cursor limit sortDirection"),
    ("thread/name/set", "threadId name"),
    ("thread/archive", "threadId"),
    ("thread/unarchive", "threadId"),
    ("thread/delete", "threadId"),
    ("thread/backgroundTerminals/list", "threadId"),
    ("turn/start", "threadId input clientUserMessageId"),
    ("turn/steer", "threadId input clientUserMessageId expectedTurnId"),
    ("turn/interrupt", "threadId turnId"),
    ("latigo/task/submit", "threadId repository ref push prompt model sandbox approvalPolicy"),
    ("latigo/task/list", "limit"),
    ("latigo/task/read", "threadId"),
    ("latigo/task/diff", "threadId"),
    ("model/list", "cursor limit includeHidden"),
    ("config/read", "cwd"),
    ("hooks/list", ""),
    ("fs/getMetadata", "path"),
    ("fs/readDirectory", "path"),
];

/// Gives the params without their nulls.
pub(super) fn params(method: &str, params: Value) -> Result<Value, Failure> {
    let Some((_, allowed)) = METHODS.iter().find(|(name, _)| *name == method) else {
        let message = format!("a fleet does not serve {method:.200}");
        return Err(Failure(RpcError { message, ..RpcError::unknown_method(method) }));
    };
    let mut fields = match params {
        Value::Object(fields) => fields,
        Value::Null => Map::new(),
        _ => return Err(invalid("the params must be an object")),
    };
    fields.retain(|_, value| !value.is_null());
    match fields.keys().find(|name| !allowed.split_whitespace().any(|allowed| allowed == *name)) {
        Some(name) => Err(invalid(format_args!("a fleet does not take `{name:.100}` in {method}"))),
        None => Ok(fields.into()),
    }
}

/// Text and inline images. The other kinds of input name a file of the worker's.
pub(super) fn input(input: &Value) -> Result<Value, Failure> {
    let mut parts = Vec::new();
    for part in input.as_array().into_iter().flatten() {
        match (text(&part["type"]), part["text"].as_str(), text(&part["url"])) {
            ("text", Some(text), _) if text.trim().is_empty() => {}
            ("text", Some(text), _) => parts.push(json!({ "type": "text", "text": text })),
            ("image", _, url) if url.starts_with("data:image/") => parts.push(json!({ "type": "image", "url": url })),
            _ => return Err(invalid("a fleet takes only text, and images as data: addresses")),
        }
    }
    if parts.is_empty() { Err(invalid("the input is empty")) } else { Ok(parts.into()) }
}

/// An answer to a question, less whatever would make a rule: a command that a rule allows runs outside the sandbox.
pub(super) fn answer(result: &Value) -> Value {
    let is_allowed = |(name, value): &(&String, &Value)| match name.as_str() {
        "decision" => ["accept", "acceptForSession", "decline", "cancel"].contains(&text(value)),
        "answers" | "action" | "content" | "permissions" | "scope" => true,
        _ => false,
    };
    let fields = result.as_object().into_iter().flatten().filter(is_allowed);
    fields.map(|(name, value)| (name.clone(), value.clone())).collect()
}

pub(super) fn thread(params: &Value) -> Result<ThreadId, Failure> {
    text(&params["threadId"]).parse().map_err(invalid)
}

/// A name that a client has made up for a message or a turn.
pub(super) fn id(value: &Value) -> Result<Option<&str>, Failure> {
    match value {
        Value::Null => Ok(None),
        Value::String(id) if id.len() <= 200 && !id.contains(char::is_control) => {
            Ok(Some(id.as_str()).filter(|id| !id.is_empty()))
        }
        _ => Err(invalid("an id is a string of at most 200 bytes, with no control characters")),
    }
}
