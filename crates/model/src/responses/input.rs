//! Reading items in the Responses format, whether the service or a client wrote them.

use latigo_protocol::{
    MessagePhase,
    context::{ContextItem, Message, Native, Part, Role, ToolCall, ToolOutput},
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Fault, ModelError};

/// Reads an item that a client wants added to the history. Reasoning is taken to be `origin`'s.
pub fn parse_input_item(item: &Value, origin: &str) -> Result<ContextItem, ModelError> {
    let invalid = |why: &str| ModelError::new(Fault::Refused, format!("cannot add this item to the history: {why}"));
    let parts = |value| parts(value).ok_or_else(|| invalid("its content must be text and images"));
    let call_id = || {
        item["call_id"]
            .as_str()
            .filter(|id| (1..=64).contains(&id.len()))
            .ok_or_else(|| invalid("it needs a call_id of at most 64 characters"))
    };
    Ok(match item["type"].as_str().unwrap_or("message") {
        "message" => {
            let (role, phase) = match item["role"].as_str() {
                Some("user") => (Role::User, None),
                Some("assistant") => (Role::Assistant, phase(item)),
                Some("developer" | "system") => (Role::Developer, None),
                _ => return Err(invalid("its role must be user, assistant or developer")),
            };
            ContextItem::Message(Message { role, parts: parts(&item["content"])?, phase, topic: None })
        }
        "reasoning" => {
            ContextItem::Reasoning(sealed(item, origin).ok_or_else(|| invalid("it has no encrypted_content"))?)
        }
        "function_call" | "custom_tool_call" => {
            ContextItem::Call(ToolCall { id: call_id()?.into(), ..call(item, origin) })
        }
        kind @ ("function_call_output" | "custom_tool_call_output") => ContextItem::Output(ToolOutput {
            call_id: call_id()?.into(),
            parts: parts(&item["output"])?,
            freeform: kind == "custom_tool_call_output",
        }),
        other => return Err(invalid(&format!("the type `{other}` is not supported"))),
    })
}

fn parts(content: &Value) -> Option<Vec<Part>> {
    if let Some(text) = content.as_str() {
        return Some(vec![Part::Text(text.into())]);
    }
    let part = |part: &Value| match part["image_url"].as_str() {
        Some(url) => Some(Part::Image(url.into())),
        None => Some(Part::Text(part["text"].as_str()?.into())),
    };
    content.as_array().filter(|parts| !parts.is_empty())?.iter().map(part).collect()
}

/// The texts of a list of parts. A refusal is text like any other.
pub(super) fn texts(parts: &Value) -> Vec<String> {
    let parts = parts.as_array().into_iter().flatten();
    parts.filter_map(|part| part["text"].as_str().or(part["refusal"].as_str())).map(Into::into).collect()
}

pub(super) fn phase(message: &Value) -> Option<MessagePhase> {
    MessagePhase::deserialize(&message["phase"]).ok()
}

/// The service takes back only these fields of a reasoning item, and none at all without the sealed part.
pub(super) fn sealed(reasoning: &Value, origin: &str) -> Option<Native> {
    let encrypted = reasoning["encrypted_content"].as_str()?;
    let parts = |field: &str, kind: &str| -> Vec<Value> {
        texts(&reasoning[field]).iter().map(|text| json!({ "type": kind, "text": text })).collect()
    };
    let mut value =
        json!({ "type": "reasoning", "summary": parts("summary", "summary_text"), "encrypted_content": encrypted });
    // llama.cpp seals nothing and wants the text back, which OpenAI refuses.
    if encrypted.is_empty() {
        value["content"] = Some(parts("content", "reasoning_text")).filter(|parts| !parts.is_empty())?.into();
    }
    Some(Native { origin: origin.into(), value })
}

pub(super) fn call(item: &Value, origin: &str) -> ToolCall {
    let freeform = item["type"] == "custom_tool_call";
    let input = match &item[if freeform { "input" } else { "arguments" }] {
        Value::String(text) if freeform || !text.trim().is_empty() => text.clone(),
        object @ Value::Object(_) => object.to_string(),
        _ => "{}".into(),
    };
    let text = |field: &str| item[field].as_str().unwrap_or_default();
    let extra =
        item["namespace"].as_str().map(|name| Native { origin: origin.into(), value: json!({ "namespace": name }) });
    ToolCall { id: text("call_id").into(), name: text("name").into(), input, freeform, extra }
}
