//! One script of a reply, for all three wire formats.

use serde_json::{Value, json};

use crate::{Reply, call, render, say_in_pieces, think};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Wire {
    Responses,
    Chat,
    Anthropic,
}

#[derive(Clone, Copy)]
pub enum Piece<'a> {
    Think(&'a str),
    Say(&'a str),
    /// As `Say`, with a delta for each word.
    Words(&'a str),
    /// A call's id, tool and raw arguments.
    Call(&'a str, &'a str, &'a str),
}

impl<'a> Piece<'a> {
    fn deltas(&self) -> Vec<&'a str> {
        match *self {
            Self::Words(text) => text.split_inclusive(' ').collect(),
            Self::Think(text) | Self::Say(text) | Self::Call(_, _, text) => halves(text).into(),
        }
    }
}

fn each(piece: &Piece<'_>, event: impl Fn(&str) -> Value) -> Vec<Value> {
    piece.deltas().into_iter().map(event).collect()
}

impl Wire {
    pub const ALL: [Self; 3] = [Self::Responses, Self::Chat, Self::Anthropic];

    pub fn name(self) -> &'static str {
        match self {
            Self::Responses => "responses",
            Self::Chat => "chat",
            Self::Anthropic => "anthropic",
        }
    }

    pub fn reply(self, pieces: &[Piece<'_>]) -> Reply {
        Reply::Events(self.events(pieces, Some(100)))
    }

    pub fn say(self, text: &str) -> Reply {
        self.reply(&[Piece::Say(text)])
    }

    /// A reply that read `tokens` and wrote ten. With `None`, it breaks off before it says that it is done.
    pub fn events(self, pieces: &[Piece<'_>], tokens: Option<u64>) -> String {
        match self {
            Self::Responses => {
                let step = |piece: &Piece<'_>| match *piece {
                    Piece::Think(text) => think(text),
                    Piece::Say(_) | Piece::Words(_) => say_in_pieces(&piece.deltas()),
                    Piece::Call(id, name, input) => {
                        call(name, json!({})).with(json!({ "call_id": id, "arguments": input }))
                    }
                };
                render(&pieces.iter().map(step).collect::<Vec<_>>(), tokens)
            }
            Self::Chat => {
                let deltas = pieces.iter().enumerate().flat_map(|(index, piece)| match *piece {
                    Piece::Think(_) => each(piece, |half| json!({ "reasoning_content": half })),
                    Piece::Say(_) | Piece::Words(_) => each(piece, |part| json!({ "content": part })),
                    Piece::Call(id, name, input) => [
                        json!({ "index": index, "id": id, "function": { "name": name, "arguments": halves(input)[0] } }),
                        json!({ "index": index, "function": { "arguments": halves(input)[1] } }),
                    ]
                    .map(|fragment| json!({ "tool_calls": [fragment] })).into(),
                });
                let usage =
                    tokens.map(|tokens| json!({ "usage": { "prompt_tokens": tokens, "completion_tokens": 10 } }));
                let end = usage.map(|usage| events([finish("stop"), usage]) + "data: [DONE]\n\n");
                events(deltas.map(chunk)) + &end.unwrap_or_default()
            }
            Self::Anthropic => {
                let of = |kind: &str, field: &str, piece| each(piece, |part| json!({ "type": kind, field: part }));
                let blocks = pieces.iter().map(|piece| match *piece {
                    Piece::Think(text) => {
                        let signature = json!({ "type": "signature_delta", "signature": format!("sealed {text}") });
                        (
                            json!({ "type": "thinking" }),
                            [of("thinking_delta", "thinking", piece), vec![signature]].concat(),
                        )
                    }
                    Piece::Say(_) | Piece::Words(_) => {
                        (json!({ "type": "text", "text": "" }), of("text_delta", "text", piece))
                    }
                    Piece::Call(id, name, _) => (
                        json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
                        of("input_json_delta", "partial_json", piece),
                    ),
                });
                message(json!({ "input_tokens": tokens }), blocks, tokens.map(|_| "end_turn"))
            }
        }
    }
}

pub fn chunk(delta: Value) -> Value {
    json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": null }] })
}

pub fn finish(reason: &str) -> Value {
    json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] })
}

/// The events of an Anthropic message, from the start and the deltas of each block.
pub fn message(usage: Value, blocks: impl IntoIterator<Item = (Value, Vec<Value>)>, stop: Option<&str>) -> String {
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

pub fn events(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("data: {event}\n\n")).collect()
}
