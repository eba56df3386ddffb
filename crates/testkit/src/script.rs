//! What the scripted model says, in the Responses format.

use std::{
    sync::{
        atomic::{AtomicU64, Ordering::Relaxed},
        mpsc::Receiver,
    },
    time::Duration,
};

use serde_json::{Value, json};

use crate::extended;

/// One output item of a reply.
#[derive(Clone)]
pub struct Step {
    item: Value,
    deltas: Vec<Value>,
}

pub enum Reply {
    /// Server-sent events, sent at once.
    Events(String),
    /// Events with a pause after each.
    Slow(String, Duration),
    /// Events as they come from a channel, until that closes.
    Fed(Receiver<String>),
    /// Events, and then silence on an open connection.
    Stall(String),
    Status {
        status: u16,
        headers: Vec<(&'static str, String)>,
        body: String,
    },
}

impl From<Step> for Reply {
    fn from(step: Step) -> Self {
        [step].into()
    }
}

impl<const N: usize> From<[Step; N]> for Reply {
    fn from(steps: [Step; N]) -> Self {
        Self::Events(render(&steps, Some(100)))
    }
}

impl Reply {
    pub fn with_header(mut self, name: &'static str, value: &str) -> Self {
        if let Self::Status { headers, .. } = &mut self {
            headers.push((name, value.into()));
        }
        self
    }
}

impl Step {
    /// Sets further members of the item.
    pub fn with(self, members: Value) -> Self {
        Self { item: extended(self.item, members), ..self }
    }
}

pub fn say(text: &str) -> Step {
    say_in_pieces(&[text])
}

pub fn say_in_pieces(pieces: &[impl AsRef<str>]) -> Step {
    let text: String = pieces.iter().map(AsRef::as_ref).collect();
    Step {
        item: json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": text }] }),
        deltas: pieces
            .iter()
            .map(|piece| json!({ "type": "response.output_text.delta", "delta": piece.as_ref() }))
            .collect(),
    }
}

pub fn think(text: &str) -> Step {
    let summary = json!([{ "type": "summary_text", "text": text }]);
    Step {
        item: json!({ "type": "reasoning", "status": "completed", "summary": summary, "encrypted_content": format!("sealed {text}") }),
        deltas: vec![json!({ "type": "response.reasoning_summary_text.delta", "summary_index": 0, "delta": text })],
    }
}

pub fn call(name: &str, arguments: Value) -> Step {
    Step {
        item: json!({ "type": "function_call", "name": name, "arguments": arguments.to_string() }),
        deltas: Vec::new(),
    }
}

pub fn shell(script: &str) -> Step {
    call("exec_command", json!({ "cmd": script, "yield_time_ms": 30_000 }))
}

/// A command that asks to run outside the sandbox.
pub fn escalated(script: &str) -> Step {
    call(
        "exec_command",
        json!({ "cmd": script, "sandbox_permissions": "require_escalated", "justification": "it must" }),
    )
}

/// `operations` go between the first and last lines of a patch.
pub fn patch(operations: &str) -> Step {
    let input = format!("*** Begin Patch\n{operations}\n*** End Patch\n");
    Step { item: json!({ "type": "custom_tool_call", "name": "apply_patch", "input": input }), deltas: Vec::new() }
}

pub fn refuse(status: u16, code: &str, message: &str) -> Reply {
    Reply::Status {
        status,
        headers: Vec::new(),
        body: json!({ "error": { "code": code, "message": message } }).to_string(),
    }
}

/// The events of a reply that took `input_tokens`. With `None`, it breaks off before its last item is done.
pub fn render(steps: &[Step], input_tokens: Option<u64>) -> String {
    static SERIAL: AtomicU64 = AtomicU64::new(1);
    let mut events = vec![json!({ "type": "response.created", "response": { "id": "resp" } })];
    for Step { item, deltas } in steps {
        let serial = SERIAL.fetch_add(1, Relaxed);
        let id = format!("item_{serial}");
        let ids = match item.get("name") {
            Some(_) => json!({ "id": id, "call_id": format!("call_{serial}") }),
            None => json!({ "id": id }),
        };
        let item = extended(ids, item.clone());
        let mut empty = item.clone();
        for (name, nothing) in
            [("content", json!([])), ("summary", json!([])), ("arguments", json!("")), ("input", json!(""))]
        {
            empty.get_mut(name).into_iter().for_each(|part| *part = nothing.clone());
        }
        events.push(json!({ "type": "response.output_item.added", "item": empty }));
        events.extend(deltas.iter().map(|delta| extended(json!({ "item_id": id }), delta.clone())));
        events.push(json!({ "type": "response.output_item.done", "item": item }));
    }
    match input_tokens {
        Some(tokens) => {
            let usage =
                json!({ "input_tokens": tokens, "output_tokens": 10, "total_tokens": tokens.saturating_add(10) });
            events.push(json!({ "type": "response.completed", "response": { "id": "resp", "usage": usage } }));
        }
        None => drop(events.pop()),
    }
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}
