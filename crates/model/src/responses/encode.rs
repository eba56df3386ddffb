//! The body of a Responses request.
//!
//! Items go back without the ids that the service gave them. With ids, each would need its neighbours kept too.

use latigo_protocol::{
    ReasoningSummary,
    context::{ContextItem, Message, Part, Role, ToolCall, ToolOutput, plain_text},
};
use serde_json::{Value, json};

use crate::{Request, ToolSpec, is_recent_gpt};

pub(super) fn request(request: &Request<'_>, origin: &str, with_summary: bool) -> Vec<u8> {
    let freeform = is_recent_gpt(request.model);
    let items = request.history.iter().map(|entry| {
        entry.encoded(|entry| item(entry, origin, freeform).map(|item| item.to_string().into()).unwrap_or_default())
    });
    let items: Vec<&[u8]> = items.filter(|item| !item.is_empty()).collect();

    // The encoded items are spliced in as the last member.
    let mut body = fixed_part(request, freeform, with_summary).to_string().into_bytes();
    body.pop();
    body.reserve(items.iter().map(|item| item.len() + 1).sum::<usize>() + 16);
    body.extend(br#","input":["#);
    for (index, item) in items.into_iter().enumerate() {
        body.extend((index > 0).then_some(b','));
        body.extend(item);
    }
    body.extend(b"]}");
    body
}

fn fixed_part(request: &Request<'_>, freeform: bool, with_summary: bool) -> Value {
    let mut body = json!({
        "model": request.model,
        "instructions": request.instructions,
        "store": false,
        "stream": true,
        "include": ["reasoning.encrypted_content"],
        "prompt_cache_key": request.cache_key,
    });
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(|spec| tool(spec, freeform)).collect();
        body["tool_choice"] = "auto".into();
        body["parallel_tool_calls"] = true.into();
    }
    if let Some(effort) = request.effort {
        // Catalogues list `ultra`, but the service does not take it.
        body["reasoning"]["effort"] = if effort == "ultra" { "max" } else { effort }.into();
    }
    let summary = request.summary.or(is_recent_gpt(request.model).then_some(ReasoningSummary::Auto));
    if let Some(summary) = summary.filter(|summary| with_summary && *summary != ReasoningSummary::None) {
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
        ContextItem::Reasoning(sealed) => (sealed.origin == origin).then(|| sealed.value.clone())?,
        ContextItem::Call(call) => tool_call(call, freeform),
        ContextItem::Output(ToolOutput { call_id, parts, freeform: was_freeform }) => {
            let kind = if *was_freeform && freeform { "custom_tool_call_output" } else { "function_call_output" };
            let has_image = parts.iter().any(|part| matches!(part, Part::Image(_)));
            json!({ "type": kind, "call_id": call_id, "output": if has_image { content(parts) } else { plain_text(parts).into() } })
        }
    })
}

fn tool_call(call: &ToolCall, freeform: bool) -> Value {
    // A model can make up a name that the service then refuses to be told, in this and every later request.
    let legal = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let name: String = call.name.chars().map(legal).take(64).chain(call.name.is_empty().then_some('_')).collect();
    if call.freeform && freeform {
        return json!({ "type": "custom_tool_call", "call_id": call.id, "name": name, "input": call.input });
    }
    // Some servers parse the arguments that are sent back, so they must be JSON even if the model's were not.
    let is_json = !call.freeform && serde_json::from_str::<serde::de::IgnoredAny>(&call.input).is_ok();
    let arguments = if is_json { call.input.clone() } else { json!({ "input": call.input }).to_string() };
    json!({ "type": "function_call", "call_id": call.id, "name": name, "arguments": arguments })
}

fn content(parts: &[Part]) -> Value {
    let part = |part: &Part| match part {
        Part::Text(text) => json!({ "type": "input_text", "text": text }),
        Part::Image(url) => json!({ "type": "input_image", "image_url": url }),
    };
    parts.iter().map(part).collect()
}
