//! The events of a Responses stream. Unknown events, items and fields are routine, and are passed over.

use std::borrow::Cow;

use latigo_protocol::{
    TokenUsage, WebSearchAction,
    context::{ContextItem, Native},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::input::{call, phase, sealed, texts};
use crate::{
    Fault, ModelError, ModelEvent, Slot,
    reply::{Decode, Output},
};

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
    /// The items that have started and are not done.
    open: Vec<OpenItem>,
    slots_used: Slot,
}

struct OpenItem {
    slot: Slot,
    id: Option<String>,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Message,
    Reasoning,
    Search,
}

impl Decode for Decoder {
    fn decode(&mut self, data: &str, out: &mut Output) -> Result<(), ModelError> {
        let event = self.event(data, out)?;
        out.extend(event);
        Ok(())
    }

    fn open_items(&self) -> usize {
        self.open.len()
    }
}

impl Decoder {
    pub(super) fn new(origin: &str) -> Self {
        Self { origin: origin.into(), open: Vec::new(), slots_used: 0 }
    }

    fn event(&mut self, data: &str, out: &mut Output) -> Result<Option<ModelEvent>, ModelError> {
        if !data.trim_start().starts_with('{') {
            return Ok(None);
        }
        let Head { kind, item_id, delta, summary_index, content_index } =
            serde_json::from_str(data).map_err(ModelError::garbled)?;
        let (id, part) = (item_id.as_deref(), summary_index.or(content_index).unwrap_or(0).min(MAX_PART_INDEX));
        Ok(Some(match (&*kind, delta) {
            ("response.output_text.delta" | "response.refusal.delta", Value::String(text)) => {
                ModelEvent::MessageDelta { slot: self.slot(id, Kind::Message), text }
            }
            ("response.reasoning_summary_text.delta", Value::String(text)) => {
                ModelEvent::SummaryDelta { slot: self.slot(id, Kind::Reasoning), part, text }
            }
            ("response.reasoning_text.delta", Value::String(text)) => {
                ModelEvent::ReasoningDelta { slot: self.slot(id, Kind::Reasoning), part, text }
            }
            (_, Value::Null) => {
                return self.decode_whole(&kind, &serde_json::from_str(data).map_err(ModelError::garbled)?, out);
            }
            _ => return Ok(None),
        }))
    }

    fn decode_whole(&mut self, kind: &str, event: &Value, out: &mut Output) -> Result<Option<ModelEvent>, ModelError> {
        let (item, response) = (&event["item"], &event["response"]);
        let id = item["id"].as_str();
        Ok(Some(match (kind, item["type"].as_str().unwrap_or_default()) {
            ("response.output_item.added", "message") => {
                ModelEvent::MessageStarted { slot: self.start(id, Kind::Message), phase: phase(item) }
            }
            ("response.output_item.added", "reasoning") => {
                ModelEvent::ReasoningStarted { slot: self.start(id, Kind::Reasoning) }
            }
            ("response.output_item.added", "function_call") => {
                ModelEvent::CallStarted(item["name"].as_str().unwrap_or_default().into())
            }
            ("response.output_item.done", "message") => ModelEvent::MessageDone {
                slot: self.close(id, Kind::Message),
                text: texts(&item["content"]).concat(),
                phase: phase(item),
            },
            ("response.output_item.done", "reasoning") => ModelEvent::ReasoningDone {
                slot: self.close(id, Kind::Reasoning),
                summary: texts(&item["summary"]),
                content: texts(&item["content"]),
                sealed: sealed(item, &self.origin),
            },
            ("response.output_item.done", "function_call" | "custom_tool_call") if item["status"] != "incomplete" => {
                ModelEvent::Call(call(item, &self.origin))
            }
            ("response.output_item.added", "web_search_call") => {
                ModelEvent::SearchStarted { slot: self.start(id, Kind::Search) }
            }
            ("response.output_item.done", "web_search_call") => {
                let action = search_action(&item["action"]);
                out.push_back(ModelEvent::SearchDone { slot: self.close(id, Kind::Search), action });
                if !item["action"].is_object() {
                    return Ok(None);
                }
                let value = json!({ "type": item["type"], "status": item["status"], "action": item["action"] });
                ModelEvent::Keep(ContextItem::Hosted(Native { origin: self.origin.clone(), value }))
            }
            ("response.completed", _) => {
                ModelEvent::Finished { usage: usage(&response["usage"]), has_more: response["end_turn"] == false }
            }
            ("response.incomplete", _) => {
                let reason = response["incomplete_details"]["reason"].as_str().unwrap_or("no reason given");
                let fault =
                    if matches!(reason, "interrupted" | "steered") { Fault::Disconnected } else { Fault::Refused };
                return Err(ModelError::unfinished(fault, reason).costing(usage(&response["usage"])));
            }
            ("response.failed", _) => return Err(ModelError::reported(&response["error"], None)),
            ("error", _) => return Err(ModelError::reported(event.get("error").unwrap_or(event), None)),
            ("", _) if !event["error"].is_null() => return Err(ModelError::reported(&event["error"], None)),
            _ => return Ok(None),
        }))
    }

    fn start(&mut self, id: Option<&str>, kind: Kind) -> Slot {
        self.open.push(OpenItem { slot: self.slots_used, id: id.map(Into::into), kind });
        self.slots_used += 1;
        self.slots_used - 1
    }

    /// Some servers leave ids out, or change them from event to event. The newest item of the kind is meant then.
    fn slot(&mut self, id: Option<&str>, kind: Kind) -> Slot {
        let mut of_kind = self.open.iter().rev().filter(|item| item.kind == kind);
        let found = of_kind.clone().find(|item| item.id.as_deref() == id).or_else(|| of_kind.next());
        found.map(|item| item.slot).unwrap_or_else(|| self.start(id, kind))
    }

    fn close(&mut self, id: Option<&str>, kind: Kind) -> Slot {
        let slot = self.slot(id, kind);
        self.open.retain(|item| item.slot != slot);
        slot
    }
}

fn search_action(action: &Value) -> WebSearchAction {
    let text = |field: &str| action[field].as_str().map(Into::into);
    match action["type"].as_str() {
        Some("search") => {
            WebSearchAction::Search { query: text("query"), queries: Vec::deserialize(&action["queries"]).ok() }
        }
        Some("open_page") => WebSearchAction::OpenPage { url: text("url") },
        Some("find_in_page") => WebSearchAction::FindInPage { url: text("url"), pattern: text("pattern") },
        _ => WebSearchAction::Other,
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
        cost_usd: None,
    })
}
