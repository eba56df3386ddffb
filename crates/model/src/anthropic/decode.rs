//! The events of a Messages stream. Unknown events, blocks and deltas are passed over.

use std::collections::BTreeMap;

use latigo_protocol::{
    TokenUsage, WebSearchAction,
    context::{ContextItem, Native, ToolCall},
};
use serde_json::{Map, Value, json};

use crate::{
    Fault, ModelError, ModelEvent, Slot,
    reply::{Decode, Output, Prose},
};

#[derive(Default)]
pub(super) struct Decoder {
    origin: String,
    /// The blocks that have started and not stopped, by index.
    open: BTreeMap<Slot, Block>,
    /// Citations split one answer into many blocks, so neighbouring ones make one message.
    prose: Prose,
    stop_reason: Option<String>,
    stop_details: Value,
    /// Each count is the latest that was given.
    counts: Map<String, Value>,
}

#[derive(Default)]
struct Block {
    start: Value,
    /// The thinking or the JSON input that has been streamed.
    text: String,
    signature: String,
}

impl Decode for Decoder {
    fn decode(&mut self, data: &str, out: &mut Output) -> Result<(), ModelError> {
        if !data.trim_start().starts_with('{') {
            return Ok(());
        }
        let mut event: Value = serde_json::from_str(data).map_err(ModelError::garbled)?;
        let slot = event["index"].as_u64().unwrap_or(0) as Slot;
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => self.count(&event["message"]["usage"]),
            "content_block_start" => self.start(slot, event["content_block"].take(), out),
            "content_block_delta" => self.add(slot, &event["delta"], out),
            "content_block_stop" => self.stop(slot, out),
            "message_delta" => {
                self.count(&event["usage"]);
                if let Some(reason) = event["delta"]["stop_reason"].as_str() {
                    self.stop_reason = Some(reason.into());
                    self.stop_details = event["delta"]["stop_details"].clone();
                }
            }
            "message_stop" => self.finish(out)?,
            "error" => return Err(ModelError::reported(event.get("error").unwrap_or(&event), None)),
            _ if !event["error"].is_null() => return Err(ModelError::reported(&event["error"], None)),
            _ => {}
        }
        Ok(())
    }

    /// Here `input_tokens` leaves out what was read from the cache or written to it.
    fn usage(&self) -> Option<TokenUsage> {
        let count = |name| self.counts.get(name).and_then(Value::as_u64);
        let [read, written, output_tokens] =
            ["cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"]
                .map(|name| count(name).unwrap_or(0));
        let input_tokens = count("input_tokens")?.saturating_add(read).saturating_add(written);
        Some(TokenUsage {
            total_tokens: input_tokens.saturating_add(output_tokens),
            input_tokens,
            cached_input_tokens: read,
            cache_write_input_tokens: written,
            output_tokens,
            reasoning_output_tokens: 0,
            cost_usd: None,
        })
    }

    fn open_items(&self) -> usize {
        self.open.len()
    }

    fn has_stopped(&self) -> bool {
        self.stop_reason.is_some()
    }

    fn finish(&mut self, out: &mut Output) -> Result<(), ModelError> {
        let reason = self.stop_reason.take().unwrap_or_default();
        match reason.as_str() {
            "max_tokens" => return Err(ModelError::unfinished(Fault::Refused, "it reached its limit of tokens")),
            "model_context_window_exceeded" => return Err(ModelError::unfinished(Fault::ContextOverflow, &reason)),
            "schema_enforcement_failed" => return Err(ModelError::unfinished(Fault::ServerError, &reason)),
            "refusal" => {
                let why = self.stop_details["explanation"].as_str().or(self.stop_details["category"].as_str());
                let message = format!("the model refused to go on: {}", why.unwrap_or("no reason given"));
                return Err(ModelError::new(Fault::Refused, message));
            }
            _ => {}
        }
        while let Some(slot) = self.open.keys().next().copied() {
            self.stop(slot, out);
        }
        self.prose.close(out);
        out.push_back(ModelEvent::Finished { usage: self.usage(), has_more: reason == "pause_turn" });
        Ok(())
    }
}

impl Decoder {
    pub(super) fn new(origin: String) -> Self {
        Self { origin, ..Self::default() }
    }

    fn start(&mut self, slot: Slot, start: Value, out: &mut Output) {
        let field = |name: &str| start[name].as_str().unwrap_or_default();
        // A server that does not number its blocks must not lose one to the next.
        self.stop(slot, out);
        // llama.cpp stops no block until the end, but a thought must be kept before what followed it.
        if let Some(thought) =
            self.open.iter().find_map(|(slot, block)| (block.start["type"] == "thinking").then_some(*slot))
        {
            self.stop(thought, out);
        }
        if field("type") == "text" {
            return self.prose.add(field("text"), slot, out);
        }
        self.prose.close(out);
        match field("type") {
            "thinking" => out.push_back(ModelEvent::ReasoningStarted { slot }),
            "tool_use" => out.push_back(ModelEvent::CallStarted(field("name").into())),
            "server_tool_use" if field("name") == "web_search" => out.push_back(ModelEvent::SearchStarted { slot }),
            _ => {}
        }
        let (text, signature) = (field("thinking").into(), field("signature").into());
        self.open.insert(slot, Block { start, text, signature });
    }

    fn add(&mut self, slot: Slot, delta: &Value, out: &mut Output) {
        let field = |name: &str| delta[name].as_str().unwrap_or_default();
        match (field("type"), self.open.get_mut(&slot)) {
            ("text_delta", _) => self.prose.add(field("text"), slot, out),
            ("thinking_delta", Some(block)) => {
                block.text += field("thinking");
                out.push_back(ModelEvent::SummaryDelta { slot, part: 0, text: field("thinking").into() });
            }
            ("signature_delta", Some(block)) => block.signature += field("signature"),
            ("input_json_delta", Some(block)) => block.text += field("partial_json"),
            _ => {}
        }
    }

    fn stop(&mut self, slot: Slot, out: &mut Output) {
        let Some(Block { mut start, text, signature }) = self.open.remove(&slot) else { return };
        let native = |value| Native { origin: self.origin.clone(), value };
        let field = |name: &str| start[name].as_str().unwrap_or_default();
        let event = match field("type") {
            "thinking" => {
                let sealed = Some(native(json!({ "type": "thinking", "thinking": text, "signature": signature })));
                let summary = Vec::from_iter(Some(text).filter(|text| !text.is_empty()));
                ModelEvent::ReasoningDone { slot, summary, content: Vec::new(), sealed }
            }
            "redacted_thinking" => ModelEvent::Keep(ContextItem::Reasoning(native(start))),
            "tool_use" => {
                let (id, name) = (field("id").into(), field("name").into());
                ModelEvent::Call(ToolCall { id, name, input: input(&start, text), freeform: false, extra: None })
            }
            "server_tool_use" => {
                start["input"] = serde_json::from_str(&input(&start, text)).unwrap_or_else(|_| json!({}));
                if start["name"] == "web_search" {
                    let query = start["input"]["query"].as_str().map(Into::into);
                    out.push_back(ModelEvent::SearchDone {
                        slot,
                        action: WebSearchAction::Search { query, queries: None },
                    });
                }
                ModelEvent::Keep(ContextItem::Hosted(native(start)))
            }
            kind if kind.ends_with("_tool_result") => ModelEvent::Keep(ContextItem::Hosted(native(start))),
            _ => return,
        };
        out.push_back(event);
    }

    fn count(&mut self, usage: &Value) {
        let given = usage.as_object().into_iter().flatten().filter(|(_, count)| !count.is_null());
        self.counts.extend(given.map(|(name, count)| (name.clone(), count.clone())));
    }
}

/// What was streamed, or else what the block started with.
fn input(start: &Value, streamed: String) -> String {
    match &start["input"] {
        _ if !streamed.trim().is_empty() => streamed,
        object @ Value::Object(_) => object.to_string(),
        _ => "{}".into(),
    }
}
