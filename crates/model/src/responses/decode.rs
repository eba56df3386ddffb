//! The events of a Responses stream. Unknown events, items and fields are routine, and are passed over.

use std::borrow::Cow;

use latigo_protocol::TokenUsage;
use serde::Deserialize;
use serde_json::Value;

use super::input::{call, phase, sealed, texts};
use crate::{Fault, ModelError, ModelEvent, Slot};

/// No real reasoning has this many parts, and clients would make room for all those before it.
const MAX_PART_INDEX: usize = 1000;

/// The fields of a delta. Nearly every event is one, so they are read without building a tree.
#[derive(Deserialize)]
struct Head<'a> {
    #[serde(rename = "type", borrow, default)]
    kind: Cow<'a, str>,
    item_id: Option<String>,
    #[serde(default)]
    delta: Value,
    summary_index: Option<usize>,
    content_index: Option<usize>,
}

pub(super) struct Decoder {
    origin: String,
    /// The messages and reasonings that have started and are not done.
    open: Vec<OpenItem>,
    slots_used: Slot,
}

struct OpenItem {
    slot: Slot,
    id: Option<String>,
    is_message: bool,
}

impl Decoder {
    pub(super) fn new(origin: &str) -> Self {
        Self { origin: origin.into(), open: Vec::new(), slots_used: 0 }
    }

    pub(super) fn decode(&mut self, data: &str) -> Result<Option<ModelEvent>, ModelError> {
        if !data.trim_start().starts_with('{') {
            return Ok(None);
        }
        let garbled = |error| ModelError::new(Fault::Disconnected, format!("the model's reply is garbled: {error}"));
        let Head { kind, item_id, delta, summary_index, content_index } =
            serde_json::from_str(data).map_err(garbled)?;
        let (id, part) = (item_id.as_deref(), summary_index.or(content_index).unwrap_or(0).min(MAX_PART_INDEX));
        Ok(Some(match (&*kind, delta) {
            ("response.output_text.delta" | "response.refusal.delta", Value::String(text)) => {
                ModelEvent::MessageDelta { slot: self.slot(id, true), text }
            }
            ("response.reasoning_summary_text.delta", Value::String(text)) => {
                ModelEvent::SummaryDelta { slot: self.slot(id, false), part, text }
            }
            ("response.reasoning_text.delta", Value::String(text)) => {
                ModelEvent::ReasoningDelta { slot: self.slot(id, false), part, text }
            }
            (_, Value::Null) => return self.decode_whole(&kind, &serde_json::from_str(data).map_err(garbled)?),
            _ => return Ok(None),
        }))
    }

    fn decode_whole(&mut self, kind: &str, event: &Value) -> Result<Option<ModelEvent>, ModelError> {
        let (item, response) = (&event["item"], &event["response"]);
        let id = item["id"].as_str();
        Ok(Some(match (kind, item["type"].as_str().unwrap_or_default()) {
            ("response.output_item.added", "message") => {
                ModelEvent::MessageStarted { slot: self.start(id, true), phase: phase(item) }
            }
            ("response.output_item.added", "reasoning") => ModelEvent::ReasoningStarted { slot: self.start(id, false) },
            ("response.output_item.done", "message") => ModelEvent::MessageDone {
                slot: self.close(id, true),
                text: texts(&item["content"]).concat(),
                phase: phase(item),
            },
            ("response.output_item.done", "reasoning") => ModelEvent::ReasoningDone {
                slot: self.close(id, false),
                summary: texts(&item["summary"]),
                content: texts(&item["content"]),
                sealed: sealed(item, &self.origin),
            },
            ("response.output_item.done", "function_call" | "custom_tool_call") if item["status"] != "incomplete" => {
                ModelEvent::Call(call(item))
            }
            ("response.completed", _) => {
                ModelEvent::Finished { usage: usage(&response["usage"]), has_more: response["end_turn"] == false }
            }
            ("response.incomplete", _) => {
                let reason = response["incomplete_details"]["reason"].as_str().unwrap_or("no reason given");
                let fault =
                    if matches!(reason, "interrupted" | "steered") { Fault::Disconnected } else { Fault::Refused };
                return Err(ModelError::new(fault, format!("the model stopped before it had finished: {reason}")));
            }
            ("response.failed", _) => return Err(ModelError::reported(&response["error"], None)),
            ("error", _) => return Err(ModelError::reported(event.get("error").unwrap_or(event), None)),
            ("", _) if !event["error"].is_null() => return Err(ModelError::reported(&event["error"], None)),
            _ => return Ok(None),
        }))
    }

    fn start(&mut self, id: Option<&str>, is_message: bool) -> Slot {
        self.open.push(OpenItem { slot: self.slots_used, id: id.map(Into::into), is_message });
        self.slots_used += 1;
        self.slots_used - 1
    }

    /// Some servers leave ids out, or change them from event to event. The newest item of the kind is meant then.
    fn slot(&mut self, id: Option<&str>, is_message: bool) -> Slot {
        let mut of_kind = self.open.iter().rev().filter(|item| item.is_message == is_message);
        let found = of_kind.clone().find(|item| item.id.as_deref() == id).or_else(|| of_kind.next());
        found.map(|item| item.slot).unwrap_or_else(|| self.start(id, is_message))
    }

    fn close(&mut self, id: Option<&str>, is_message: bool) -> Slot {
        let slot = self.slot(id, is_message);
        self.open.retain(|item| item.slot != slot);
        slot
    }
}

fn usage(usage: &Value) -> Option<TokenUsage> {
    let count = |pointer| usage.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
    let (input_tokens, output_tokens) = (usage["input_tokens"].as_u64()?, count("/output_tokens"));
    Some(TokenUsage {
        total_tokens: usage["total_tokens"].as_u64().unwrap_or(input_tokens.saturating_add(output_tokens)),
        input_tokens,
        cached_input_tokens: count("/input_tokens_details/cached_tokens"),
        cache_write_input_tokens: count("/input_tokens_details/cache_write_tokens"),
        output_tokens,
        reasoning_output_tokens: count("/output_tokens_details/reasoning_tokens"),
    })
}
