//! The chunks of a Chat Completions stream.

use latigo_protocol::{
    TokenUsage,
    context::{ContextItem, Native},
};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::calls::{Calls, filled};
use crate::{
    Fault, ModelError, ModelEvent, Slot,
    reply::{Decode, MAX_ITEMS, Output, Prose},
};

const MESSAGE: Slot = 0;
const REASONING: Slot = 1;
const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];

/// The fields of a chunk that matter. Any of them may be null or of an odd type.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Chunk {
    choices: Value,
    usage: Value,
    error: Value,
}

#[derive(Default)]
pub(super) struct Decoder {
    origin: String,
    prose: Prose,
    calls: Calls,
    reasoning: String,
    /// The name under which the server sends its reasoning, and so wants it back.
    reasoning_field: Option<&'static str>,
    is_reasoning: bool,
    /// OpenRouter's signed or sealed blocks of reasoning.
    details: Vec<Value>,
    finish_reason: Option<String>,
    usage: Option<TokenUsage>,
}

impl Decode for Decoder {
    fn decode(&mut self, data: &str, out: &mut Output) -> Result<(), ModelError> {
        match data.trim() {
            "[DONE]" => return self.finish(out),
            other if !other.starts_with('{') => return Ok(()),
            _ => {}
        }
        let Chunk { choices, usage: counts, error } = serde_json::from_str(data).map_err(ModelError::garbled)?;
        let (choice, delta) = (&choices[0], &choices[0]["delta"]);
        if let Some(error) = [&error, &choice["error"]].into_iter().find(|error| !error.is_null()) {
            return Err(ModelError::reported(error, None));
        }
        self.read_reasoning(delta, out);
        let parts = delta["content"].as_array().into_iter().flatten().map(|part| &part["text"]);
        for text in [&delta["content"], &delta["refusal"]].into_iter().chain(parts).filter_map(filled) {
            if !text.trim().is_empty() {
                self.close_reasoning(out);
            }
            self.prose.add(text, MESSAGE, out);
        }
        for fragment in delta["tool_calls"].as_array().into_iter().flatten() {
            if self.open_items() > MAX_ITEMS {
                break;
            }
            out.extend(filled(&fragment["function"]["name"]).map(|name| ModelEvent::CallStarted(name.into())));
            self.calls.add(fragment);
        }
        self.usage = usage(&counts).or(self.usage);
        if let Some(reason) = filled(&choice["finish_reason"]) {
            self.finish_reason = Some(reason.into());
        }
        Ok(())
    }

    fn usage(&self) -> Option<TokenUsage> {
        self.usage
    }

    fn open_items(&self) -> usize {
        self.calls.count()
    }

    fn has_stopped(&self) -> bool {
        self.finish_reason.is_some()
    }

    /// Calls count whatever the reason is, since Gemini says `stop` after them, unless they may have been cut short.
    fn finish(&mut self, out: &mut Output) -> Result<(), ModelError> {
        match self.finish_reason.as_deref() {
            Some("length") => return Err(ModelError::unfinished(Fault::Refused, "it reached its limit of tokens")),
            Some(reason @ "content_filter") => return Err(ModelError::unfinished(Fault::Refused, reason)),
            Some(reason @ ("error" | "insufficient_system_resource")) => {
                return Err(ModelError::unfinished(Fault::ServerError, reason));
            }
            _ => {}
        }
        self.close_reasoning(out);
        out.extend(self.sealed().map(|sealed| ModelEvent::Keep(ContextItem::Reasoning(sealed))));
        self.prose.close(out);
        out.extend(std::mem::take(&mut self.calls).finish(&self.origin).map(ModelEvent::Call));
        out.push_back(ModelEvent::Finished { usage: self.usage, has_more: false });
        Ok(())
    }
}

impl Decoder {
    pub(super) fn new(origin: String) -> Self {
        Self { origin, ..Self::default() }
    }

    fn read_reasoning(&mut self, delta: &Value, out: &mut Output) {
        // A server that is between the two names sends the same text under both.
        if let Some((field, text)) =
            REASONING_FIELDS.into_iter().find_map(|field| Some((field, filled(&delta[field])?)))
        {
            (self.reasoning_field, self.is_reasoning) = (Some(field), true);
            self.reasoning += text;
            out.push_back(ModelEvent::ReasoningDelta { slot: REASONING, part: 0, text: text.into() });
        } else if delta["reasoning_content"].is_string() {
            self.reasoning_field.get_or_insert("reasoning_content");
        }
        for detail in delta["reasoning_details"].as_array().into_iter().flatten() {
            match (self.details.last_mut().filter(|last| continues(last, detail)), detail.as_object()) {
                (Some(Value::Object(block)), Some(fragment)) => extend_block(block, fragment),
                _ => self.details.push(detail.clone()),
            }
        }
    }

    fn close_reasoning(&mut self, out: &mut Output) {
        if std::mem::take(&mut self.is_reasoning) {
            out.push_back(ModelEvent::ReasoningDone {
                slot: REASONING,
                summary: vec![],
                content: vec![],
                sealed: None,
            });
        }
    }

    /// The members that the model's message must have when it is sent back.
    fn sealed(&mut self) -> Option<Native> {
        let text = self.reasoning_field.map(|field| (field.to_owned(), std::mem::take(&mut self.reasoning).into()));
        let details = Some(std::mem::take(&mut self.details)).filter(|details| !details.is_empty());
        let members: Map<_, _> =
            text.into_iter().chain(details.map(|details| ("reasoning_details".to_owned(), details.into()))).collect();
        (!members.is_empty()).then(|| Native { origin: self.origin.clone(), value: members.into() })
    }
}

/// Fragments of text with the same index are one block. Sealed blocks come whole.
fn continues(block: &Value, fragment: &Value) -> bool {
    let is_text = matches!(block["type"].as_str(), Some("reasoning.text" | "reasoning.summary"));
    is_text && block["type"] == fragment["type"] && block["index"] == fragment["index"]
}

fn extend_block(block: &mut Map<String, Value>, fragment: &Map<String, Value>) {
    for (field, value) in fragment.iter().filter(|(_, value)| !value.is_null() && *value != "") {
        match (block.get_mut(field), value) {
            (Some(Value::String(text)), Value::String(more)) if matches!(field.as_str(), "text" | "summary") => {
                *text += more;
            }
            _ => drop(block.insert(field.clone(), value.clone())),
        }
    }
}

fn usage(usage: &Value) -> Option<TokenUsage> {
    let count = |pointer| usage.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
    let (input_tokens, output_tokens) = (usage["prompt_tokens"].as_u64()?, count("/completion_tokens"));
    Some(TokenUsage {
        total_tokens: usage["total_tokens"].as_u64().unwrap_or(input_tokens.saturating_add(output_tokens)),
        input_tokens,
        cached_input_tokens: count("/prompt_tokens_details/cached_tokens").max(count("/prompt_cache_hit_tokens")),
        cache_write_input_tokens: count("/prompt_tokens_details/cache_write_tokens"),
        output_tokens,
        reasoning_output_tokens: count("/completion_tokens_details/reasoning_tokens"),
        cost_usd: None,
    })
}
