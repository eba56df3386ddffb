//! What a server returns, as the model takes it.

use latigo_protocol::{Base64, McpServerToolCallResponse, context::Part};
use latigo_tools::image;
use serde::Deserialize;
use serde_json::Value;

/// Providers limit the images of a request, and every later request repeats these.
const MAX_IMAGES: usize = 8;

pub(crate) fn parts(result: &McpServerToolCallResponse) -> Vec<Part> {
    let mut images = 0;
    let limit = |part| match part {
        Part::Image(_) if images == MAX_IMAGES => Part::Text("[one more image, left out]".into()),
        Part::Image(_) => {
            images += 1;
            part
        }
        Part::Text(_) => part,
    };
    let mut parts: Vec<Part> = result.content.iter().map(of_block).map(limit).collect();
    if let Some(structured) = result.structured_content.as_ref().filter(|value| !is_repeated(value, &result.content)) {
        parts.push(Part::Text(structured.to_string()));
    }
    parts
}

/// Most servers also give a structured result as text, for older clients.
fn is_repeated(structured: &Value, content: &[Value]) -> bool {
    content.iter().filter_map(|block| block["text"].as_str()).any(|text| {
        let is_only_member = structured.as_object().is_some_and(|members| members.values().eq([text]));
        is_only_member || serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *structured)
    })
}

fn of_block(block: &Value) -> Part {
    let resource = &block["resource"];
    match (block["type"].as_str(), block["text"].as_str(), resource["text"].as_str()) {
        (Some("text"), Some(text), _) => Part::Text(text.into()),
        (Some("image" | "audio"), ..) => of_binary(&block["data"], &block["mimeType"]),
        (Some("resource"), _, Some(text)) => Part::Text(format!("Resource {}:\n{text}", resource["uri"])),
        (Some("resource"), ..) => of_binary(&resource["blob"], &resource["mimeType"]),
        _ => Part::Text(block.to_string()),
    }
}

/// The bytes decide what it is. An image that a provider cannot read would fail the whole request.
fn of_binary(data: &Value, kind: &Value) -> Part {
    match Base64::deserialize(data).ok().and_then(|bytes| image::data_url_of(&bytes.0).ok()) {
        Some(url) => Part::Image(url),
        None => Part::Text(format!("[data of the type {kind}, which cannot be shown to you]")),
    }
}
