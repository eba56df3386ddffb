//! The events of `exec --json`, which are simpler than the protocol's and named in snake case.
//!
//! A reader sees one turn, however many the run takes, and one closing event, however it ends.

use std::{
    collections::HashMap,
    io::{self, Write},
};

use latigo_launch::{Activity, retry_in, warning_in};
use latigo_protocol::{
    ChangeKind, ItemId, ItemStatus, PlanStep, PlanStepStatus, ServerNotification, ThreadId, ThreadItem, TokenUsage,
    jsonrpc::write_line,
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{ExecError, Scene, refusal};

pub(crate) struct JsonEvents {
    scene: Scene,
    items_shown: usize,
    /// The ids of the items that have started and not completed.
    open: HashMap<ItemId, String>,
    /// The plan is one item that is updated, and completes with the run.
    plan: Option<Value>,
}

fn emit(event: Value) -> io::Result<()> {
    let mut line = Vec::new();
    write_line(&mut line, &event)?;
    io::stdout().write_all(&line)
}

/// The closing events of a run that failed, whether or not it got as far as a thread.
pub(crate) fn fail(error: &ExecError, usage: TokenUsage) -> io::Result<()> {
    emit(json!({ "type": "error", "message": error.to_string() }))?;
    emit(json!({ "type": "turn.failed", "error": { "message": error.to_string() }, "usage": counts(usage) }))
}

/// The closing event of a run that succeeded.
pub(crate) fn complete(usage: TokenUsage) -> io::Result<()> {
    emit(json!({ "type": "turn.completed", "usage": counts(usage) }))
}

fn counts(usage: TokenUsage) -> Value {
    let mut counts = json!({
        "input_tokens": usage.input_tokens,
        "cached_input_tokens": usage.cached_input_tokens,
        "cache_write_input_tokens": usage.cache_write_input_tokens,
        "output_tokens": usage.output_tokens,
        "reasoning_output_tokens": usage.reasoning_output_tokens,
    });
    if let Some(cost) = usage.cost_usd {
        counts["cost_usd"] = cost.into();
    }
    counts
}

impl JsonEvents {
    pub(crate) fn start(scene: Scene) -> io::Result<Self> {
        emit(json!({ "type": "thread.started", "thread_id": scene.thread }))?;
        emit(json!({ "type": "turn.started" }))?;
        Ok(Self { scene, items_shown: 0, open: HashMap::new(), plan: None })
    }

    pub(crate) fn show(&mut self, notification: &ServerNotification) -> io::Result<()> {
        let own = self.scene.thread;
        match notification {
            ServerNotification::ItemStarted(started) if started.thread_id == own => self.started(&started.item),
            ServerNotification::ItemCompleted(completed) => self.completed(completed.thread_id, &completed.item),
            ServerNotification::TurnPlanUpdated(updated) if updated.thread_id == own => self.update_plan(&updated.plan),
            _ => match (warning_in(notification), retry_in(notification)) {
                (Some(warning), _) => self.warn(&warning),
                (_, Some(retry)) => emit(json!({ "type": "error", "message": retry })),
                _ => Ok(()),
            },
        }
    }

    pub(crate) fn warn(&mut self, message: &str) -> io::Result<()> {
        emit_item("item.completed", self.next_id(), json!({ "type": "error", "message": message }))
    }

    /// Completes what is open.
    pub(crate) fn finish(self) -> io::Result<()> {
        self.plan.map_or(Ok(()), |plan| emit(json!({ "type": "item.completed", "item": plan })))
    }

    fn next_id(&mut self) -> String {
        self.items_shown += 1;
        format!("item_{}", self.items_shown - 1)
    }

    fn started(&mut self, item: &ThreadItem) -> io::Result<()> {
        let Some(fields) = self.work(item) else { return Ok(()) };
        let id = self.next_id();
        self.open.insert(item.id().clone(), id.clone());
        emit_item("item.started", id, fields)
    }

    /// A sub-agent's work is shown, but not what it says: readers take the last message for the answer.
    fn completed(&mut self, thread: ThreadId, item: &ThreadItem) -> io::Result<()> {
        let is_own = thread == self.scene.thread;
        let Some(mut fields) = self.work(item).or_else(|| talk(item).filter(|_| is_own)) else { return Ok(()) };
        let id = if is_own {
            self.open.remove(item.id())
        } else {
            fields["thread_id"] = json!(thread);
            None
        };
        emit_item("item.completed", id.unwrap_or_else(|| self.next_id()), fields)?;
        refusal::explain(item, &self.scene).map_or(Ok(()), |why| self.warn(&why))
    }

    fn update_plan(&mut self, steps: &[PlanStep]) -> io::Result<()> {
        let items: Value = steps
            .iter()
            .map(|step| json!({ "text": step.step, "completed": step.status == PlanStepStatus::Completed }))
            .collect();
        let (event, id) = match self.plan.take() {
            Some(mut earlier) => ("item.updated", earlier["id"].take()),
            None => ("item.started", self.next_id().into()),
        };
        let item = self.plan.insert(json!({ "id": id, "type": "todo_list", "items": items }));
        emit(json!({ "type": event, "item": item }))
    }

    fn work(&self, item: &ThreadItem) -> Option<Value> {
        let activity = Activity::of(item, &self.scene.cwd)?;
        let status = activity.status.map(|status| match status {
            ItemStatus::InProgress => "in_progress",
            ItemStatus::Completed => "completed",
            ItemStatus::Failed | ItemStatus::Declined => "failed",
        });
        let kind = |kind: &ChangeKind| match kind {
            ChangeKind::Add => "add",
            ChangeKind::Delete => "delete",
            ChangeKind::Update { .. } => "update",
        };
        Some(match item {
            ThreadItem::CommandExecution(command) => json!({
                "type": "command_execution",
                "command": command.command,
                "aggregated_output": activity.output,
                "exit_code": command.exit_code,
                "status": status,
            }),
            ThreadItem::FileChange { changes, .. } => {
                let changes: Value = changes
                    .iter()
                    .map(|change| json!({ "path": change.path.to_string_lossy(), "kind": kind(&change.kind) }))
                    .collect();
                json!({ "type": "file_change", "changes": changes, "status": status })
            }
            ThreadItem::WebSearch { query, .. } => json!({ "type": "web_search", "query": query }),
            ThreadItem::McpToolCall(call) => json!({
                "type": "mcp_tool_call",
                "server": call.server,
                "tool": call.tool,
                "arguments": call.arguments,
                "result": call.result.as_ref().map(|result| {
                    json!({ "content": result.content, "structured_content": result.structured_content })
                }),
                "error": call.error,
                "status": status,
            }),
            ThreadItem::DynamicToolCall(call) => {
                json!({ "type": "dynamic_tool_call", "tool": call.tool, "arguments": call.arguments, "status": status })
            }
            ThreadItem::CollabAgentToolCall(call) => json!({
                "type": "collab_tool_call",
                "tool": snake_case(call.tool),
                "sender_thread_id": call.sender_thread_id,
                "receiver_thread_ids": call.receiver_thread_ids,
                "prompt": call.prompt,
                "agents_states": call.agents_states,
                "status": status,
            }),
            _ => return None,
        })
    }
}

fn talk(item: &ThreadItem) -> Option<Value> {
    match item {
        ThreadItem::AgentMessage { text, .. } | ThreadItem::Plan { text, .. } => {
            Some(json!({ "type": "agent_message", "text": text }))
        }
        ThreadItem::ExitedReviewMode { report, .. } => Some(json!({ "type": "review", "report": report })),
        ThreadItem::Reasoning { summary, .. } if !summary.is_empty() => {
            Some(json!({ "type": "reasoning", "text": summary.join("\n") }))
        }
        _ => None,
    }
}

fn emit_item(event: &str, id: String, mut fields: Value) -> io::Result<()> {
    if let Some(fields) = fields.as_object_mut() {
        fields.shift_insert(0, "id".into(), id.into());
    }
    emit(json!({ "type": event, "item": fields }))
}

fn snake_case(name: impl Serialize) -> String {
    let spell = |c: char| c.is_ascii_uppercase().then_some('_').into_iter().chain([c.to_ascii_lowercase()]);
    json!(name).as_str().unwrap_or_default().chars().flat_map(spell).collect()
}
