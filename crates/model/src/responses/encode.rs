//! The body of a Responses request.
//!
//! Items go back without the ids that the service gave them. With ids, each would need its neighbours kept too.

use latigo_protocol::{
    ReasoningSummary, WebSearchMode,
    context::{ContextItem, Message, Part, Role, ToolCall, ToolOutput, plain_text},
};
use serde_json::{Value, json};

use crate::{
    Request, ToolSpec, Wire,
    body::{self, Body},
    format::{Feature, Terms},
    is_recent_gpt,
};

/// A request whose input has not been joined to the rest yet.
pub(super) struct Pieces<'a> {
    pub(super) fixed: Value,
    /// What stands in the input before the history.
    pub(super) preamble: Vec<u8>,
    /// One for each entry of the history.
    pub(super) items: Vec<&'a [u8]>,
}

impl Pieces<'_> {
    /// The body with the history from `first` on, and with further members.
    pub(super) fn join(mut self, first: usize, members: impl IntoIterator<Item = (&'static str, Value)>) -> Vec<u8> {
        members.into_iter().for_each(|(name, value)| self.fixed[name] = value);
        let mut body = Body::start(&self.fixed, "input");
        body.element(if first == 0 { &self.preamble } else { &[] });
        self.items[first..].iter().for_each(|item| body.element(item));
        body.finish()
    }
}

pub(super) fn pieces<'a>(request: &Request<'a>, terms: &Terms<'_>) -> Pieces<'a> {
    let freeform = is_recent_gpt(request.model);
    let mut tools: Vec<Value> = request.tools.iter().map(|spec| tool(spec, freeform)).collect();
    // The route of a ChatGPT plan refuses our own tools at the top level, and takes them as an item.
    let declared = (terms.endpoint.is_chatgpt_plan && !tools.is_empty())
        .then(|| json!({ "type": "additional_tools", "role": "developer", "tools": std::mem::take(&mut tools) }));
    if Wire::Responses.can_search(request.web_search) {
        tools.push(json!({ "type": "web_search", "external_web_access": request.web_search == WebSearchMode::Live }));
    }

    let items =
        request.history.iter().map(|entry| entry.encoded(|entry| body::json(item(entry, &terms.origin, freeform))));
    Pieces { fixed: fixed_part(request, terms, tools), preamble: body::json(declared), items: items.collect() }
}

fn fixed_part(request: &Request<'_>, terms: &Terms<'_>, tools: Vec<Value>) -> Value {
    let mut body = json!({
        "model": request.model,
        "instructions": request.instructions,
        "store": false,
        "include": ["reasoning.encrypted_content"],
        "prompt_cache_key": request.cache_key,
    });
    if !tools.is_empty() {
        body["tools"] = tools.into();
    }
    if !request.tools.is_empty() {
        body["tool_choice"] = "auto".into();
        body["parallel_tool_calls"] = true.into();
    }
    if let Some(effort) = body::effort(request) {
        body["reasoning"]["effort"] = effort.into();
    }
    if let Some(limit) = request.max_output_tokens.filter(|_| !terms.endpoint.is_chatgpt_plan) {
        body["max_output_tokens"] = limit.into();
    }
    let summary = request.summary.or(is_recent_gpt(request.model).then_some(ReasoningSummary::Auto));
    if let Some(summary) =
        summary.filter(|summary| terms.allows(Feature::Summary) && *summary != ReasoningSummary::None)
    {
        body["reasoning"]["summary"] = json!(summary);
    }
    if let Some(schema) = request.output_schema {
        body["text"]["format"] = json!({ "type": "json_schema", "name": "answer", "strict": true, "schema": schema });
    }
    body
}

fn tool(ToolSpec { name, description, parameters, grammar }: &ToolSpec, freeform: bool) -> Value {
    match grammar {
        Some(grammar) if freeform => json!({
            "type": "custom", "name": name, "description": description,
            "format": { "type": "grammar", "syntax": "lark", "definition": grammar },
        }),
        _ => {
            json!({ "type": "function", "name": name, "description": description, "strict": false, "parameters": parameters })
        }
    }
}

fn item(item: &ContextItem, origin: &str, freeform: bool) -> Option<Value> {
    Some(match item {
        ContextItem::Message(Message { role: Role::Assistant, parts, phase, .. }) => {
            let content = [json!({ "type": "output_text", "text": plain_text(parts) })];
            let mut message = json!({ "type": "message", "role": "assistant", "content": content });
            if let Some(phase) = phase {
                message["phase"] = json!(phase);
            }
            message
        }
        ContextItem::Message(Message { role, parts, .. }) => {
            json!({ "type": "message", "role": role, "content": content(parts) })
        }
        ContextItem::Reasoning(native) | ContextItem::Hosted(native) => native.value_for(origin)?.clone(),
        ContextItem::Call(call) => tool_call(call, origin, freeform),
        ContextItem::Output(ToolOutput { call_id, parts, freeform: was_freeform }) => {
            let kind = if *was_freeform && freeform { "custom_tool_call_output" } else { "function_call_output" };
            json!({ "type": kind, "call_id": call_id, "output": if item.has_image() { content(parts) } else { plain_text(parts).into() } })
        }
    })
}

fn tool_call(call: &ToolCall, origin: &str, freeform: bool) -> Value {
    let name = body::tool_name(call);
    let mut item = match call.freeform && freeform {
        true => json!({ "type": "custom_tool_call", "call_id": call.id, "name": name, "input": call.input }),
        false => {
            json!({ "type": "function_call", "call_id": call.id, "name": name, "arguments": body::arguments(call) })
        }
    };
    body::add_extra_fields(&mut item, call, origin);
    item
}

fn content(parts: &[Part]) -> Value {
    let part = |part: &Part| match part {
        Part::Text(text) => json!({ "type": "input_text", "text": text }),
        Part::Image(url) => json!({ "type": "input_image", "image_url": url }),
    };
    parts.iter().map(part).collect()
}
