//! The replies of models. A line of the input that starts a JSON value is an event's data; any other is sent as it is.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use latigo_model::{ModelEvent, Wire};
use latigo_protocol::context::ToolCall;

use crate::Target;

pub(crate) const RESPONSES: Target = Target {
    name: "responses",
    check: |input| check(Wire::Responses, input),
    example: r#"event: response.output_item.added
{"type":"response.output_item.added","item":{"type":"reasoning","id":"r"}}
{"type":"response.reasoning_summary_text.delta","item_id":"r","summary_index":0,"delta":"so"}
{"type":"response.reasoning_text.delta","item_id":"r","content_index":1,"delta":"hm"}
{"type":"response.output_item.done","item":{"type":"reasoning","id":"r","summary":[{"text":"so"}],"encrypted_content":"x"}}
{"type":"response.output_item.added","item":{"type":"message","id":"m","phase":"commentary"}}
{"type":"response.output_text.delta","item_id":"m","delta":"é"}
{"type":"response.output_item.done","item":{"type":"message","id":"m","content":[{"text":"é"}]}}
{"type":"response.output_item.done","item":{"type":"web_search_call","action":{"type":"search","query":"q"}}}
{"type":"response.output_item.done","item":{"type":"function_call","call_id":"c","name":"f","arguments":"{}"}}
{"type":"response.completed","response":{"usage":{"input_tokens":2,"output_tokens":1},"end_turn":false}}
{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"}}}
{"type":"response.failed","response":{"error":{"code":"rate_limit","message":"Try again in 1.5s"}}}"#,
};

pub(crate) const CHAT: Target = Target {
    name: "chat",
    check: |input| check(Wire::Chat, input),
    example: r#": ping
{"choices":[{"delta":{"reasoning_content":"hm","reasoning_details":[{"type":"reasoning.text","index":0,"text":"hm"}]}}]}
{"choices":[{"delta":{"content":"é"}}]}
{"choices":[{"delta":{"content":[{"text":" "}],"refusal":"no"}}]}
{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"c","function":{"name":"f","arguments":"{"},"extra_content":{}}]}}]}
{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"}"}}]},"finish_reason":"tool_calls"}]}
{"choices":[],"usage":{"prompt_tokens":2,"completion_tokens":1}}
[DONE]
{"error":{"code":400,"message":"maximum context length is 8192 tokens","metadata":{"raw":"why"}}}"#,
};

pub(crate) const ANTHROPIC: Target = Target {
    name: "anthropic",
    check: |input| check(Wire::Anthropic, input),
    example: r#"event: message_start
{"type":"message_start","message":{"usage":{"input_tokens":2,"cache_read_input_tokens":1}}}
{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}
{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"hm"}}
{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"x"}}
{"type":"content_block_stop","index":0}
{"type":"content_block_start","index":1,"content_block":{"type":"text","text":""}}
{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"é"}}
{"type":"content_block_start","index":2,"content_block":{"type":"server_tool_use","name":"web_search","input":{}}}
{"type":"content_block_start","index":3,"content_block":{"type":"tool_use","id":"c","name":"f","input":{}}}
{"type":"content_block_delta","index":3,"delta":{"type":"input_json_delta","partial_json":"{}"}}
{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":1}}
{"type":"message_stop"}
{"type":"error","error":{"type":"overloaded_error","message":"prompt is too long: 3 tokens > 2 maximum"}}"#,
};

fn check(wire: Wire, input: &[u8]) {
    let framed = |line: &[u8]| match line {
        [b'{' | b'[', ..] => [b"data: ", line, b"\r\n\r\n"].concat(),
        _ => [line, b"\n"].concat(),
    };
    let body: Vec<u8> = input.split(|byte| *byte == b'\n').flat_map(framed).collect();
    let reply = decode(wire, &body, body.len());
    assert_eq!(reply, decode(wire, &body, 1 + input.len() % 23), "the size of a chunk changes the reply");

    let is_end = |event: &Result<ModelEvent, String>| matches!(event, Ok(ModelEvent::Finished { .. }) | Err(_));
    assert!(!reply.iter().rev().skip(1).any(is_end), "the reply goes on after its end");
    // Only in this format does the service itself say what a whole message was.
    if wire != Wire::Responses {
        deltas_add_up(reply.into_iter().flatten());
    }
}

fn decode(wire: Wire, body: &[u8], chunk_size: usize) -> Vec<Result<ModelEvent, String>> {
    let chunks: Vec<_> = body.chunks(chunk_size).map(|chunk| Ok(chunk.to_vec().into())).collect();
    let reply = wire.decode("origin", stream::iter(chunks)).map(|event| match event {
        // A call that comes with no id is given a random one.
        Ok(ModelEvent::Call(call)) => Ok(ModelEvent::Call(ToolCall { id: "".into(), ..call })),
        other => other.map_err(|error| error.message),
    });
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(reply.collect())
}

fn deltas_add_up(events: impl Iterator<Item = ModelEvent>) {
    let mut open = BTreeMap::<_, String>::new();
    for event in events {
        match event {
            ModelEvent::MessageDelta { slot, text } => *open.entry(slot).or_default() += &text,
            ModelEvent::MessageDone { slot, text, .. } => assert_eq!(open.remove(&slot), Some(text)),
            ModelEvent::Finished { .. } => assert!(open.is_empty(), "a message was left open"),
            _ => {}
        }
    }
}
