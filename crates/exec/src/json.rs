//! The events of `exec --json`, which are simpler than the protocol's and named in snake case.

use std::{
    collections::HashMap,
    io::{self, Write},
};

use latigo_protocol::{
    ChangeKind, ItemId, ItemStatus, PlanStep, PlanStepStatus, ServerNotification, ThreadId, ThreadItem, TokenUsage,
    Turn, TurnStatus, jsonrpc::write_line,
};
use serde_json::{Value, json};

#[derive(Default)]
pub(crate) struct JsonEvents {
    ids: HashMap<ItemId, String>,
    /// The plan is one item that is updated, and completes with the turn.
    plan: Option<Value>,
    usage: TokenUsage,
}

fn emit(event: Value) -> io::Result<()> {
    let mut line = Vec::new();
    write_line(&mut line, &event)?;
    io::stdout().write_all(&line)
}

impl JsonEvents {
    pub(crate) fn start(thread: ThreadId) -> io::Result<Self> {
        emit(json!({ "type": "thread.started", "thread_id": thread })).map(|()| Self::default())
    }

    pub(crate) fn show(&mut self, notification: &ServerNotification) -> io::Result<()> {
        match notification {
            ServerNotification::TurnStarted(_) => emit(json!({ "type": "turn.started" })),
            ServerNotification::ItemStarted(started) if takes_time(&started.item) => {
                self.item("item.started", &started.item)
            }
            ServerNotification::ItemCompleted(completed) => self.item("item.completed", &completed.item),
            ServerNotification::TurnPlanUpdated(updated) => self.update_plan(&updated.plan),
            ServerNotification::TokenUsageUpdated(updated) => {
                self.usage += updated.token_usage.last;
                Ok(())
            }
            ServerNotification::Warning(warning) => {
                let item = json!({ "id": self.id(&ItemId::generate()), "type": "error", "message": warning.message });
                emit(json!({ "type": "item.completed", "item": item }))
            }
            ServerNotification::Error(failed) => {
                let retry = failed
                    .error
                    .additional_details
                    .iter()
                    .filter(|_| failed.will_retry)
                    .map(|details| format!(" ({details})"));
                emit(json!({ "type": "error", "message": failed.error.message.clone() + &retry.collect::<String>() }))
            }
            ServerNotification::TurnCompleted(completed) => self.end(&completed.turn),
            _ => Ok(()),
        }
    }

    fn id(&mut self, item: &ItemId) -> String {
        let next = format!("item_{}", self.ids.len());
        self.ids.entry(item.clone()).or_insert(next).clone()
    }

    fn item(&mut self, event: &str, item: &ThreadItem) -> io::Result<()> {
        let Some(Value::Object(mut fields)) = fields(item) else { return Ok(()) };
        fields.shift_insert(0, "id".into(), self.id(item.id()).into());
        emit(json!({ "type": event, "item": fields }))
    }

    fn update_plan(&mut self, steps: &[PlanStep]) -> io::Result<()> {
        let items: Value = steps
            .iter()
            .map(|step| json!({ "text": step.step, "completed": step.status == PlanStepStatus::Completed }))
            .collect();
        let item = json!({ "id": self.id(&"the plan".into()), "type": "todo_list", "items": items });
        let event = if self.plan.replace(item.clone()).is_some() { "item.updated" } else { "item.started" };
        emit(json!({ "type": event, "item": item }))
    }

    fn end(&mut self, turn: &Turn) -> io::Result<()> {
        if let Some(plan) = self.plan.take() {
            emit(json!({ "type": "item.completed", "item": plan }))?;
        }
        if turn.status != TurnStatus::Completed {
            let message = turn.error.as_ref().map_or("the turn was interrupted", |error| &error.message);
            return emit(json!({ "type": "turn.failed", "error": { "message": message } }));
        }
        let usage = json!({
            "input_tokens": self.usage.input_tokens,
            "cached_input_tokens": self.usage.cached_input_tokens,
            "cache_write_input_tokens": self.usage.cache_write_input_tokens,
            "output_tokens": self.usage.output_tokens,
            "reasoning_output_tokens": self.usage.reasoning_output_tokens,
        });
        emit(json!({ "type": "turn.completed", "usage": usage }))
    }
}

fn takes_time(item: &ThreadItem) -> bool {
    matches!(item, ThreadItem::CommandExecution(_) | ThreadItem::FileChange { .. } | ThreadItem::WebSearch { .. })
}

fn fields(item: &ThreadItem) -> Option<Value> {
    let status = |status: &ItemStatus| match status {
        ItemStatus::InProgress => "in_progress",
        ItemStatus::Completed => "completed",
        ItemStatus::Failed | ItemStatus::Declined => "failed",
    };
    let kind = |kind: &ChangeKind| match kind {
        ChangeKind::Add => "add",
        ChangeKind::Delete => "delete",
        ChangeKind::Update { .. } => "update",
    };
    Some(match item {
        ThreadItem::AgentMessage { text, .. } => json!({ "type": "agent_message", "text": text }),
        ThreadItem::Reasoning { summary, .. } if !summary.is_empty() => {
            json!({ "type": "reasoning", "text": summary.join("\n") })
        }
        ThreadItem::CommandExecution(command) => json!({
            "type": "command_execution",
            "command": command.command,
            "aggregated_output": command.aggregated_output.as_deref().unwrap_or_default(),
            "exit_code": command.exit_code,
            "status": status(&command.status),
        }),
        ThreadItem::FileChange { changes, status: state, .. } => {
            let changes: Value = changes
                .iter()
                .map(|change| json!({ "path": change.path.to_string_lossy(), "kind": kind(&change.kind) }))
                .collect();
            json!({ "type": "file_change", "changes": changes, "status": status(state) })
        }
        ThreadItem::WebSearch { query, .. } => json!({ "type": "web_search", "query": query }),
        _ => return None,
    })
}
