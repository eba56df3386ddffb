//! The body of a Messages request.

use latigo_protocol::{
    ItemId, ReasoningSummary,
    context::{ContextItem, Message, Part, Role, ToolOutput},
};
use serde_json::{Value, json};

use super::{
    claude::{Thinking, max_tokens},
    schema,
};
use crate::{
    Entry, Request, ToolSpec, Wire,
    body::{self, Body, GO_ON},
    format::{Feature, Terms},
};

/// The newest message is marked for the next request to find. The one before it is where the last request's mark was,
/// which the service would miss if more than 20 blocks had come since. With the system's that makes three of four.
const MARKED_MESSAGES: usize = 2;

pub(super) fn request(request: &Request<'_>, terms: &Terms<'_>) -> Vec<u8> {
    let go_on = Entry::from(ContextItem::message(Role::User, vec![Part::Text(GO_ON.into())]));
    let encode = |item: &ContextItem| body::json(blocks(item, &terms.origin));
    let pieces = request.history.iter().map(|entry| (entry.item(), entry.encoded(encode)));
    let mut pieces: Vec<_> = pieces.filter(|(_, json)| !json.is_empty()).collect();
    // A search that the service paused is the one case in which it goes on from its own message.
    if pieces.last().is_none_or(|(last, _)| last.is_from_model() && !matches!(last, ContextItem::Hosted(_))) {
        pieces.push((go_on.item(), go_on.encoded(encode)));
    }

    let messages = pieces.chunk_by(|(a, _), (b, _)| a.is_from_model() == b.is_from_model());
    let mut users_left = messages.clone().filter(|message| !message[0].0.is_from_model()).count();
    let mut body = Body::start(&fixed_part(request, terms), "messages");
    for message in messages {
        let is_user = !message[0].0.is_from_model();
        body.element(if is_user { br#"{"role":"user","content":["# } else { br#"{"role":"assistant","content":["# });
        message.iter().for_each(|(_, blocks)| body.element(blocks));
        users_left -= usize::from(is_user);
        if is_user && users_left < MARKED_MESSAGES {
            body.reopen_object();
            body.raw(br#","cache_control":{"type":"ephemeral"}}"#);
        }
        body.raw(b"]}");
    }
    body.finish()
}

fn fixed_part(request: &Request<'_>, terms: &Terms<'_>) -> Value {
    let mut body = json!({ "model": request.model, "max_tokens": max_tokens(request), "stream": true });
    if let Some(mut system) = text_block(&terms.instructions(request)) {
        system["cache_control"] = json!({ "type": "ephemeral" });
        body["system"] = json!([system]);
    }
    let search = Wire::Anthropic.can_search(request.web_search);
    let search = search.then(|| json!({ "type": "web_search_20250305", "name": "web_search" }));
    let tools: Vec<Value> = request.tools.iter().map(tool).chain(search).collect();
    if !tools.is_empty() {
        body["tools"] = tools.into();
    }
    match Thinking::choose(request, terms) {
        Thinking::Unsaid => {}
        Thinking::Budget(tokens) => body["thinking"] = json!({ "type": "enabled", "budget_tokens": tokens }),
        Thinking::Adaptive => {
            body["thinking"]["type"] = "adaptive".into();
            if request.summary != Some(ReasoningSummary::None) {
                body["thinking"]["display"] = "summarized".into();
            }
            if let Some(effort) = body::effort(request).filter(|_| terms.allows(Feature::Effort)) {
                body["output_config"]["effort"] = if effort == "minimal" { "low" } else { effort }.into();
            }
        }
    }
    if let Some(mut schema) = request.output_schema.filter(|_| terms.allows(Feature::OutputSchema)).cloned() {
        schema::adapt(&mut schema);
        body["output_config"]["format"] = json!({ "type": "json_schema", "schema": schema });
    }
    body
}

fn tool(ToolSpec { name, description, parameters, .. }: &ToolSpec) -> Value {
    json!({ "name": name, "description": description, "input_schema": parameters })
}

fn blocks(item: &ContextItem, origin: &str) -> Vec<Value> {
    match item {
        ContextItem::Message(Message { parts, .. }) => content(parts),
        ContextItem::Reasoning(native) | ContextItem::Hosted(native) => {
            Vec::from_iter(native.value_for(origin).cloned())
        }
        ContextItem::Call(call) => {
            let (name, input) = (body::tool_name(call), body::argument_object(call));
            vec![json!({ "type": "tool_use", "id": legal_id(&call.id), "name": name, "input": input })]
        }
        ContextItem::Output(ToolOutput { call_id, parts, .. }) => {
            vec![json!({ "type": "tool_result", "tool_use_id": legal_id(call_id), "content": content(parts) })]
        }
    }
}

fn content(parts: &[Part]) -> Vec<Value> {
    let block = |part: &Part| match part {
        Part::Text(text) => text_block(text),
        Part::Image(url) => {
            let source = match url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
                Some((media_type, data)) => json!({ "type": "base64", "media_type": media_type, "data": data }),
                None => json!({ "type": "url", "url": url }),
            };
            Some(json!({ "type": "image", "source": source }))
        }
    };
    parts.iter().filter_map(block).collect()
}

/// A blank block is refused.
fn text_block(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({ "type": "text", "text": text }))
}

/// Another provider's id may hold characters that this one refuses. They are spelt out, so that ids stay apart.
fn legal_id(id: &ItemId) -> String {
    let spell = |byte: u8| match byte {
        b'_' | b'-' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => char::from(byte).to_string(),
        other => format!("-{other:02x}"),
    };
    id.as_str().bytes().map(spell).collect()
}
