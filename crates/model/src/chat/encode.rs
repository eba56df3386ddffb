//! The body of a Chat Completions request. It holds no optional field that was not asked for.

use latigo_protocol::context::{ContextItem, Message, Part, Role, ToolCall, ToolOutput, plain_text};
use serde_json::{Value, json};

use crate::{
    Entry, Request, ToolSpec,
    body::{self, Body, GO_ON},
    endpoint::Dialect,
    format::{Feature, Terms},
};

/// Gemini demands a signature on each call, and takes this one for a call that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";
/// Stands between a tool's message and its images in an encoded entry. Compact JSON holds no line break.
const IMAGES_FOLLOW: u8 = b'\n';

pub(super) fn request(request: &Request<'_>, terms: &Terms<'_>) -> Vec<u8> {
    let mut body = Body::start(&fixed_part(request, terms), "messages");
    body.element(&body::json([json!({ "role": "system", "content": terms.instructions(request) })]));
    let mut model_spoke_last = false;
    for run in request.history.chunk_by(|a, b| belong_together(a.item(), b.item())) {
        let pieces = run.iter().map(|entry| (entry.item(), encoded(entry, terms)));
        let pieces: Vec<Piece<'_>> = pieces.filter(|(_, json)| !json.is_empty()).collect();
        let Some((first, json)) = pieces.first() else { continue };
        model_spoke_last = first.is_from_model();
        match first {
            _ if model_spoke_last => assistant_message(&mut body, &pieces, terms.dialect),
            ContextItem::Output(_) => tool_messages(&mut body, &pieces),
            _ => body.element(json),
        }
    }
    if model_spoke_last {
        body.element(&body::json([json!({ "role": "user", "content": GO_ON })]));
    }
    body.finish()
}

fn fixed_part(request: &Request<'_>, terms: &Terms<'_>) -> Value {
    let mut body = json!({ "model": request.model, "stream": true });
    if terms.allows(Feature::StreamUsage) {
        body["stream_options"] = json!({ "include_usage": true });
    }
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    match body::effort(request).filter(|_| terms.allows(Feature::Effort)) {
        Some(effort) if terms.dialect == Dialect::OpenRouter => body["reasoning"]["effort"] = effort.into(),
        Some(effort) => body["reasoning_effort"] = effort.into(),
        None => {}
    }
    // Ollama ignores the new name, while OpenAI refuses the old one and says so. The old one is therefore tried first.
    if let Some(limit) = request.max_output_tokens {
        body[if terms.allows(Feature::MaxTokens) { "max_tokens" } else { "max_completion_tokens" }] = limit.into();
    }
    if let Some(schema) = request.output_schema.filter(|_| terms.allows(Feature::OutputSchema)) {
        let format = json!({ "name": "answer", "strict": true, "schema": schema });
        body["response_format"] = json!({ "type": "json_schema", "json_schema": format });
    }
    // Anthropic's models cache nothing unasked, behind a router too.
    if terms.dialect == Dialect::OpenRouter && request.model.starts_with("anthropic/") {
        body["cache_control"] = json!({ "type": "ephemeral" });
    }
    body
}

fn tool(ToolSpec { name, description, parameters, .. }: &ToolSpec) -> Value {
    json!({ "type": "function", "function": { "name": name, "description": description, "parameters": parameters } })
}

/// An item, and its share of a message.
type Piece<'a> = (&'a ContextItem, &'a [u8]);

fn belong_together(a: &ContextItem, b: &ContextItem) -> bool {
    (a.is_from_model() && b.is_from_model()) || matches!((a, b), (ContextItem::Output(_), ContextItem::Output(_)))
}

fn encoded<'a>(entry: &'a Entry, terms: &Terms<'_>) -> &'a [u8] {
    entry.encoded(|item| match item {
        ContextItem::Message(Message { role: Role::Assistant, parts, .. }) => body::json([plain_text(parts).into()]),
        // Many servers refuse `developer`, and many templates a `system` message that is not the first.
        ContextItem::Message(Message { parts, .. }) => {
            let content: Value =
                if item.has_image() { parts.iter().map(part).collect() } else { plain_text(parts).into() };
            body::json([json!({ "role": "user", "content": content })])
        }
        ContextItem::Reasoning(native) => {
            let has_members = |value: &&Value| value.as_object().is_some_and(|members| !members.is_empty());
            body::json(native.value_for(&terms.origin).filter(has_members).cloned())
        }
        ContextItem::Hosted(_) => Vec::new(),
        ContextItem::Call(call) => body::json([tool_call(call, terms)]),
        ContextItem::Output(ToolOutput { call_id, parts, .. }) => {
            let message =
                body::json([json!({ "role": "tool", "tool_call_id": call_id, "content": plain_text(parts) })]);
            let images = parts.iter().filter(|part| matches!(part, Part::Image(_))).map(part);
            if item.has_image() { [message, body::json(images)].join(&IMAGES_FOLLOW) } else { message }
        }
    })
}

fn part(part: &Part) -> Value {
    match part {
        Part::Text(text) => json!({ "type": "text", "text": text }),
        Part::Image(url) => json!({ "type": "image_url", "image_url": { "url": url } }),
    }
}

fn tool_call(call: &ToolCall, terms: &Terms<'_>) -> Value {
    let function = json!({ "name": body::tool_name(call), "arguments": body::arguments(call) });
    let mut encoded = json!({ "id": call.id, "type": "function", "function": function });
    if !body::add_extra_fields(&mut encoded, call, &terms.origin) && terms.dialect == Dialect::Gemini {
        encoded["extra_content"]["google"]["thought_signature"] = NO_SIGNATURE.into();
    }
    encoded
}

/// All that the model did in a row is one message.
fn assistant_message(body: &mut Body, pieces: &[Piece<'_>], dialect: Dialect) {
    let (mut texts, mut calls, mut reasoning) = (Vec::new(), Vec::new(), None);
    for (item, json) in pieces {
        let without_delimiters = &json[1..json.len() - 1];
        match item {
            ContextItem::Call(_) => calls.push(*json),
            ContextItem::Reasoning(_) => reasoning = Some(without_delimiters),
            _ => texts.push(without_delimiters),
        }
    }
    body.element(br#"{"role":"assistant","content":"#);
    if texts.is_empty() && !calls.is_empty() {
        body.raw(b"null");
    } else {
        body.raw(&[br#"""#, &*texts.join(&br"\n\n"[..]), br#"""#].concat());
    }
    // DeepSeek refuses a history in which a message lacks this field.
    let blank = (dialect == Dialect::DeepSeek).then_some(&br#""reasoning_content":"""#[..]);
    if let Some(members) = reasoning.or(blank) {
        body.raw(b",");
        body.raw(members);
    }
    if !calls.is_empty() {
        body.raw(br#","tool_calls":["#);
        calls.into_iter().for_each(|call| body.element(call));
        body.raw(b"]");
    }
    body.raw(b"}");
}

/// A tool's message holds only text, so images follow the last of them, as the user's.
fn tool_messages(body: &mut Body, pieces: &[Piece<'_>]) {
    let mut images = Vec::new();
    for (item, json) in pieces {
        let mut halves = json.splitn(if item.has_image() { 2 } else { 1 }, |byte| *byte == IMAGES_FOLLOW);
        body.element(halves.next().unwrap_or_default());
        images.extend(halves);
    }
    if !images.is_empty() {
        body.element(br#"{"role":"user","content":[{"type":"text","text":"The images from those tool results:"}"#);
        images.into_iter().for_each(|parts| body.element(parts));
        body.raw(b"]}");
    }
}
