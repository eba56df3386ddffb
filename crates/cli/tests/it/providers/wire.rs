//! One script of a reply, and one reading of a request, for all three wire formats.

use latigo_testkit::{Reply, Request, Value, call, json, render, say_in_pieces, think};

use super::events;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Wire {
    Responses,
    Chat,
    Anthropic,
}

#[derive(Clone, Copy)]
pub(super) enum Piece<'a> {
    Think(&'a str),
    Say(&'a str),
    /// A call's id, tool and raw arguments.
    Call(&'a str, &'a str, &'a str),
}

impl Wire {
    pub(super) const ALL: [Self; 3] = [Self::Responses, Self::Chat, Self::Anthropic];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Responses => "responses",
            Self::Chat => "chat",
            Self::Anthropic => "anthropic",
        }
    }

    pub(super) fn reply(self, pieces: &[Piece<'_>]) -> Reply {
        Reply::Events(self.events(pieces, Some(100)))
    }

    pub(super) fn say(self, text: &str) -> Reply {
        self.reply(&[Piece::Say(text)])
    }

    /// A reply that read `tokens` and wrote ten. With `None`, it breaks off before it says that it is done.
    pub(super) fn events(self, pieces: &[Piece<'_>], tokens: Option<u64>) -> String {
        match self {
            Self::Responses => {
                let step = |piece: &Piece<'_>| match *piece {
                    Piece::Think(text) => think(text),
                    Piece::Say(text) => say_in_pieces(&halves(text)),
                    Piece::Call(id, name, input) => {
                        call(name, json!({})).with(json!({ "call_id": id, "arguments": input }))
                    }
                };
                render(&pieces.iter().map(step).collect::<Vec<_>>(), tokens)
            }
            Self::Chat => {
                let deltas = pieces.iter().enumerate().flat_map(|(index, piece)| match *piece {
                    Piece::Think(text) => halves(text).map(|half| json!({ "reasoning_content": half })),
                    Piece::Say(text) => halves(text).map(|half| json!({ "content": half })),
                    Piece::Call(id, name, input) => [
                        json!({ "index": index, "id": id, "function": { "name": name, "arguments": halves(input)[0] } }),
                        json!({ "index": index, "function": { "arguments": halves(input)[1] } }),
                    ]
                    .map(|fragment| json!({ "tool_calls": [fragment] })),
                });
                let usage =
                    tokens.map(|tokens| json!({ "usage": { "prompt_tokens": tokens, "completion_tokens": 10 } }));
                let end = usage.map(|usage| events([finish("stop"), usage]) + "data: [DONE]\n\n");
                events(deltas.map(chunk)) + &end.unwrap_or_default()
            }
            Self::Anthropic => {
                let of = |kind: &str, field: &str, text| {
                    Vec::from(halves(text).map(|half| json!({ "type": kind, field: half })))
                };
                let blocks = pieces.iter().map(|piece| match *piece {
                    Piece::Think(text) => {
                        let signature = json!({ "type": "signature_delta", "signature": format!("sealed {text}") });
                        (
                            json!({ "type": "thinking" }),
                            [of("thinking_delta", "thinking", text), vec![signature]].concat(),
                        )
                    }
                    Piece::Say(text) => (json!({ "type": "text", "text": "" }), of("text_delta", "text", text)),
                    Piece::Call(id, name, input) => (
                        json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
                        of("input_json_delta", "partial_json", input),
                    ),
                });
                message(json!({ "input_tokens": tokens }), blocks, tokens.map(|_| "end_turn"))
            }
        }
    }

    /// What a request tells the model after the briefing, one line for each thing. Panics if the service would refuse it.
    pub(super) fn history(self, request: &Request) -> Vec<String> {
        let lines: Vec<String> = match self {
            Self::Responses => request.input().iter().flat_map(responses_lines).collect(),
            Self::Chat => list(&request.body["messages"])[1..].iter().flat_map(chat_lines).collect(),
            Self::Anthropic => {
                let messages = list(&request.body["messages"]);
                let roles = ["user", "assistant"].into_iter().cycle();
                assert!(
                    messages.len() % 2 == 1
                        && messages.iter().zip(roles).all(|(message, role)| message["role"] == role)
                );
                messages.iter().flat_map(|message| content_lines(text(&message["role"]), &message["content"])).collect()
            }
        };
        lines.into_iter().filter(|line| !line.starts_with("user: <environment>")).collect()
    }

    pub(super) fn output_schema(self, request: &Request) -> &Value {
        match self {
            Self::Responses => &request.body["text"]["format"]["schema"],
            Self::Chat => &request.body["response_format"]["json_schema"]["schema"],
            Self::Anthropic => &request.body["output_config"]["format"]["schema"],
        }
    }
}

pub(super) fn chunk(delta: Value) -> Value {
    json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": null }] })
}

pub(super) fn finish(reason: &str) -> Value {
    json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] })
}

/// The events of an Anthropic message, from the start and the deltas of each block.
pub(super) fn message(
    usage: Value,
    blocks: impl IntoIterator<Item = (Value, Vec<Value>)>,
    stop: Option<&str>,
) -> String {
    let mut all = vec![json!({ "type": "message_start", "message": { "usage": usage } }), json!({ "type": "ping" })];
    for (index, (start, deltas)) in blocks.into_iter().enumerate() {
        all.push(json!({ "type": "content_block_start", "index": index, "content_block": start }));
        all.extend(
            deltas.into_iter().map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })),
        );
        all.push(json!({ "type": "content_block_stop", "index": index }));
    }
    if let Some(reason) = stop {
        let usage = json!({ "input_tokens": null, "output_tokens": 10 });
        all.push(json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": usage }));
        all.push(json!({ "type": "message_stop" }));
    }
    events(all)
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn call_line(name: &Value, arguments: &Value) -> String {
    let parsed = arguments.as_str().map_or(arguments.clone(), |json| serde_json::from_str(json).unwrap());
    assert!(parsed.is_object(), "{parsed}");
    format!("call {} {parsed}", text(name))
}

/// The last line of a tool's output, which for a command is what it printed; then its images.
fn output_lines(content: &Value) -> Vec<String> {
    let (images, texts): (Vec<_>, Vec<_>) =
        content_lines("", content).into_iter().partition(|line| line.starts_with("image "));
    let last = texts.concat().trim_start_matches(": ").replace("[image]", "").lines().last().map(str::to_owned);
    [format!("output {}", last.unwrap_or_default())].into_iter().chain(images).collect()
}

fn content_lines(role: &str, content: &Value) -> Vec<String> {
    let block = |block: &Value| match text(&block["type"]) {
        "thinking" => vec![format!("thought {}", text(&block["signature"]).trim_start_matches("sealed "))],
        "tool_use" => vec![call_line(&block["name"], &block["input"])],
        "tool_result" => output_lines(&block["content"]),
        "input_image" => vec![format!("image {}", text(&block["image_url"]))],
        "image_url" => vec![format!("image {}", text(&block["image_url"]["url"]))],
        "image" => vec![format!(
            "image data:{};base64,{}",
            text(&block["source"]["media_type"]),
            text(&block["source"]["data"])
        )],
        _ => content_lines(role, &block["text"]),
    };
    content
        .as_str()
        .map_or_else(|| list(content).iter().flat_map(block).collect(), |text| vec![format!("{role}: {text}")])
}

fn responses_lines(item: &Value) -> Vec<String> {
    match text(&item["type"]) {
        "reasoning" => vec![format!("thought {}", text(&item["encrypted_content"]).trim_start_matches("sealed "))],
        "function_call" => vec![call_line(&item["name"], &item["arguments"])],
        "function_call_output" => output_lines(&item["output"]),
        _ => content_lines(text(&item["role"]), &item["content"]),
    }
}

fn chat_lines(message: &Value) -> Vec<String> {
    let role = text(&message["role"]);
    assert!(
        matches!(role, "user" | "assistant" | "tool") && (role == "user" || !message["content"].is_array()),
        "{message}"
    );
    if role == "tool" {
        return output_lines(&message["content"]);
    }
    let thought = message["reasoning_content"].as_str().map(|text| format!("thought {text}"));
    let calls = list(&message["tool_calls"])
        .iter()
        .map(|call| call_line(&call["function"]["name"], &call["function"]["arguments"]));
    thought.into_iter().chain(content_lines(role, &message["content"])).chain(calls).collect()
}
