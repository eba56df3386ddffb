//! The `tracing` spans of turns, steps and tools, with the names of OpenTelemetry's conventions for generative AI.
//!
//! The core only emits them, and with no subscriber nothing is computed. A span's work is over once its [`OUTCOME`] is
//! recorded, although a sub-agent's spans may keep it open. No span holds what was said, nor an error's message, which
//! may quote that. What was said goes in `TRACE` events with the targets [`PROMPTS`] and [`CONTENT`].

use latigo_model::ModelError;
use latigo_protocol::{
    ItemStatus, ThreadItem, TokenUsage, TurnError, TurnStatus, UserInput,
    context::{Part, ToolCall, plain_text},
};
use serde::Serialize;
use serde_json::{Value, json};
use tracing::{Span, field::Empty, info_span};

use crate::{Error, error::Stop, turn::Recorder};

/// The target of every span.
pub const TARGET: &str = module_path!();
/// The field that says how a span's work ended.
pub const OUTCOME: &str = "latigo.outcome";
/// The target of the events that hold the model's messages, and the arguments and results of tools.
pub const CONTENT: &str = "gen_ai_content";
/// The target of those that hold the user's messages. A filter for [`CONTENT`] covers it.
pub const PROMPTS: &str = "gen_ai_content::prompts";

const MAX_CONTENT_BYTES: usize = 16 << 10;

pub(crate) fn turn(recorder: &Recorder) -> Span {
    let span = info_span!(
        "turn",
        otel.name = "invoke_agent latigo",
        gen_ai.operation.name = "invoke_agent",
        gen_ai.agent.name = "latigo",
        gen_ai.conversation.id = %recorder.thread.id(),
        gen_ai.provider.name = Empty,
        gen_ai.request.model = Empty,
        latigo.turn.id = %recorder.turn_id,
        latigo.outcome = Empty,
        "error.type" = Empty,
    );
    if !span.is_disabled() {
        let settings = recorder.thread.settings();
        span.record("gen_ai.provider.name", settings.model_provider).record("gen_ai.request.model", settings.model);
    }
    span
}

pub(crate) fn end_turn(span: &Span, status: TurnStatus, error: Option<&TurnError>) {
    if !span.is_disabled() {
        end(span, "turn", &name_of(status), error.map(kind_of));
    }
}

/// One request to the model. A retry is another.
pub(crate) fn step(recorder: &Recorder, provider: &str, model: &str, is_compaction: bool) -> Span {
    info_span!(
        "step",
        otel.name = format!("chat {model}"),
        otel.kind = "client",
        gen_ai.operation.name = "chat",
        gen_ai.conversation.id = %recorder.thread.id(),
        gen_ai.provider.name = provider,
        gen_ai.request.model = model,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        gen_ai.usage.cache_read.input_tokens = Empty,
        gen_ai.usage.cache_creation.input_tokens = Empty,
        gen_ai.usage.reasoning.output_tokens = Empty,
        latigo.compaction = is_compaction.then_some(true),
        latigo.outcome = Empty,
        "error.type" = Empty,
    )
}

pub(crate) fn end_step(span: &Span, ending: Result<Option<TokenUsage>, &Stop>) {
    match ending {
        _ if span.is_disabled() => {}
        Ok(usage) => {
            if let Some(usage) = usage {
                span.record("gen_ai.usage.input_tokens", usage.input_tokens)
                    .record("gen_ai.usage.output_tokens", usage.output_tokens)
                    .record("gen_ai.usage.cache_read.input_tokens", usage.cached_input_tokens)
                    .record("gen_ai.usage.cache_creation.input_tokens", usage.cache_write_input_tokens)
                    .record("gen_ai.usage.reasoning.output_tokens", usage.reasoning_output_tokens);
            }
            end(span, "step", "completed", None);
        }
        Err(Stop::Interrupted) => end(span, "step", "interrupted", None),
        Err(Stop::Failed(error)) => fail(span, "step", error),
    }
}

pub(crate) fn end_summary<T>(span: &Span, answer: &Result<Result<(T, Option<TokenUsage>), ModelError>, Stop>) {
    match answer {
        Ok(Ok((_, usage))) => end_step(span, Ok(*usage)),
        Ok(Err(error)) => fail(span, "step", &ModelError::new(error.fault, "").into()),
        Err(stop) => end_step(span, Err(stop)),
    }
}

pub(crate) fn tool(call: &ToolCall, is_known: bool) -> Span {
    // A name that the model made up could be any text.
    let name = if is_known { clip(&call.name, 64) } else { "unknown" };
    let span = info_span!(
        "tool",
        otel.name = format!("execute_tool {name}"),
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = name,
        "gen_ai.tool.type" = "function",
        gen_ai.tool.call.id = call.id.as_str(),
        process.exit.code = Empty,
        latigo.outcome = Empty,
        "error.type" = Empty,
    );
    tracing::trace!(target: CONTENT, parent: &span, { gen_ai.tool.call.arguments = clip(&call.input, MAX_CONTENT_BYTES) }, "call");
    span
}

/// `item` is the one that the call completes. A call that was rejected has no `status`.
pub(crate) fn end_tool(span: &Span, result: &[Part], item: Option<&ThreadItem>, status: Option<ItemStatus>) {
    if span.is_disabled() {
        return;
    }
    tracing::trace!(target: CONTENT, parent: span, { gen_ai.tool.call.result = clip(&plain_text(result), MAX_CONTENT_BYTES) }, "result");
    if let Some(ThreadItem::CommandExecution(command)) = item {
        span.record("process.exit.code", command.exit_code);
    }
    let outcome = status.map_or_else(|| "rejected".into(), name_of);
    let is_error = matches!(status, None | Some(ItemStatus::Failed));
    end(span, "tool", &outcome, is_error.then(|| outcome.clone()));
}

pub(crate) fn fail(span: &Span, what: &str, error: &Error) {
    end(span, what, "failed", Some(kind_of(&error.into())));
}

/// Tells the current span of a message that is complete.
pub(crate) fn note_message(item: &ThreadItem) {
    match item {
        ThreadItem::UserMessage { content, .. } => {
            let texts = content.iter().filter_map(|input| match input {
                UserInput::Text { text, .. } => Some(text.as_str()),
                _ => None,
            });
            tracing::trace!(target: PROMPTS, { gen_ai.input.messages = messages("user", texts) }, "message");
        }
        ThreadItem::AgentMessage { text, .. } => {
            tracing::trace!(target: CONTENT, { gen_ai.output.messages = messages("assistant", [text.as_str()]) }, "message");
        }
        _ => {}
    }
}

fn end(span: &Span, what: &str, outcome: &str, error: Option<String>) {
    span.record("error.type", error).record(OUTCOME, outcome);
    tracing::info!(parent: span, "{what} {outcome}");
}

fn messages<'a>(role: &str, texts: impl IntoIterator<Item = &'a str>) -> String {
    let part = |text| json!({ "type": "text", "content": clip(text, MAX_CONTENT_BYTES) });
    json!([{ "role": role, "parts": texts.into_iter().map(part).collect::<Value>() }]).to_string()
}

fn clip(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

fn kind_of(error: &TurnError) -> String {
    name_of(error.codex_error_info)
}

/// A variant's name on the wire.
fn name_of(variant: impl Serialize) -> String {
    match json!(variant) {
        Value::String(name) => name,
        Value::Object(fields) => fields.into_iter().map(|(name, _)| name).collect(),
        _ => "other".into(),
    }
}
