//! A thread's events and history as session updates.

use std::{collections::HashMap, path::PathBuf};

use agent_client_protocol_schema::v1::{
    ContentBlock, ContentChunk, Cost, MessageId, Notice, NoticeSeverity, Plan, PlanEntry, PlanEntryPriority,
    PlanEntryStatus, SessionUpdate, ToolCallId, UsageUpdate,
};
use latigo_launch::{LiveText, retry_in, warning_in};
use latigo_protocol::{
    DeltaNotification, ItemId, PlanStep, PlanStepStatus, ServerNotification, ThreadId, ThreadItem, ThreadTokenUsage,
};

use crate::{
    content,
    tool_call::{self, Origin},
};

/// An update replaces a call's content, so only this much of a running command's output is sent each time.
const LIVE_OUTPUT_BYTES: usize = 2000;

pub(crate) struct Transcript {
    thread: ThreadId,
    pub(crate) cwd: PathBuf,
    takes_notices: bool,
    /// How many bytes of each open message or thought have been sent.
    streamed: HashMap<ItemId, usize>,
    /// The calls that have been announced and have not ended, each with the end of its output.
    calls: HashMap<ToolCallId, LiveText>,
}

impl Transcript {
    pub(crate) fn new(thread: ThreadId, takes_notices: bool) -> Self {
        Self { thread, cwd: PathBuf::new(), takes_notices, streamed: HashMap::new(), calls: HashMap::new() }
    }

    pub(crate) fn origin(&self, thread: ThreadId) -> Origin<'_> {
        Origin { cwd: &self.cwd, sub_agent: Some(thread).filter(|thread| *thread != self.thread) }
    }

    /// Of a sub-agent, only the work is shown: what it says is for its parent.
    pub(crate) fn live(&mut self, notification: &ServerNotification) -> Option<SessionUpdate> {
        let own = self.thread;
        match notification {
            ServerNotification::ItemStarted(started) => {
                let call = tool_call::describe(&started.item, self.origin(started.thread_id), false)?;
                self.calls.insert(call.tool_call_id.clone(), LiveText::keeping(LIVE_OUTPUT_BYTES));
                Some(SessionUpdate::ToolCall(call))
            }
            ServerNotification::ItemCompleted(completed) => {
                let work = self.ended_work(completed.thread_id, &completed.item);
                work.or_else(|| self.unstreamed(Some(&completed.item).filter(|_| completed.thread_id == own)?))
            }
            ServerNotification::CommandOutputDelta(output) => self.output(output),
            ServerNotification::AgentMessageDelta(text) if text.thread_id == own => {
                Some(SessionUpdate::AgentMessageChunk(self.stream(text)))
            }
            ServerNotification::ReasoningSummaryDelta(text) | ServerNotification::ReasoningTextDelta(text)
                if text.thread_id == own =>
            {
                Some(SessionUpdate::AgentThoughtChunk(self.stream(text)))
            }
            ServerNotification::ReasoningSummaryPartAdded(part) if part.thread_id == own && part.summary_index > 0 => {
                Some(SessionUpdate::AgentThoughtChunk(chunk(&part.item_id, "\n\n")))
            }
            ServerNotification::TurnPlanUpdated(updated) if updated.thread_id == own => {
                Some(SessionUpdate::Plan(Plan::new(updated.plan.iter().map(plan_entry).collect())))
            }
            ServerNotification::TokenUsageUpdated(updated) if updated.thread_id == own => {
                let ThreadTokenUsage { total, last, model_context_window } = updated.token_usage;
                let cost = total.cost_usd.map(|dollars| Cost::new(dollars, "USD"));
                Some(SessionUpdate::UsageUpdate(UsageUpdate::new(last.total_tokens, model_context_window?).cost(cost)))
            }
            _ => self.notice(notification),
        }
    }

    pub(crate) fn replay(&mut self, item: &ThreadItem) -> Vec<SessionUpdate> {
        let ThreadItem::UserMessage { id, content: inputs, .. } = item else {
            return Vec::from_iter(self.ended_work(self.thread, item).or_else(|| self.unstreamed(item)));
        };
        inputs.iter().map(|input| SessionUpdate::UserMessageChunk(chunk(id, content::block(input)))).collect()
    }

    fn ended_work(&mut self, thread: ThreadId, item: &ThreadItem) -> Option<SessionUpdate> {
        let call = tool_call::describe(item, self.origin(thread), true)?;
        Some(match self.calls.remove(&call.tool_call_id) {
            Some(_) => SessionUpdate::ToolCallUpdate(call.into()),
            None => SessionUpdate::ToolCall(call),
        })
    }

    /// What the editor has not yet been sent of something that the agent said or thought.
    fn unstreamed(&mut self, item: &ThreadItem) -> Option<SessionUpdate> {
        let streamed = self.streamed.remove(item.id());
        match item {
            ThreadItem::AgentMessage { id, text, .. } | ThreadItem::Plan { id, text } => {
                let rest = text.get(streamed.unwrap_or(0)..).filter(|rest| !rest.is_empty())?;
                Some(SessionUpdate::AgentMessageChunk(chunk(id, rest)))
            }
            ThreadItem::Reasoning { id, summary, content } if streamed.is_none() => {
                let parts = [summary, content].into_iter().find(|parts| !parts.is_empty())?;
                Some(SessionUpdate::AgentThoughtChunk(chunk(id, parts.join("\n\n"))))
            }
            _ => None,
        }
    }

    fn stream(&mut self, DeltaNotification { item_id, delta, .. }: &DeltaNotification) -> ContentChunk {
        *self.streamed.entry(item_id.clone()).or_default() += delta.len();
        chunk(item_id, delta.as_str())
    }

    fn output(&mut self, output: &DeltaNotification) -> Option<SessionUpdate> {
        let id = self.origin(output.thread_id).id(&output.item_id);
        let so_far = self.calls.get_mut(&id)?;
        so_far.push(&output.delta);
        let content = vec![tool_call::verbatim(&so_far.as_output())];
        Some(SessionUpdate::ToolCallUpdate(tool_call::update(id, |call| call.content(content))))
    }

    fn notice(&self, notification: &ServerNotification) -> Option<SessionUpdate> {
        let aside = |text: String| chunk(&ItemId::generate(), text + "\n\n");
        Some(match (warning_in(notification), retry_in(notification)) {
            (Some(text), _) | (_, Some(text)) if self.takes_notices => {
                SessionUpdate::Notice(Notice::new(NoticeSeverity::Warning, text))
            }
            (Some(warning), _) => SessionUpdate::AgentMessageChunk(aside(format!("Warning: {warning}"))),
            (None, retry) => SessionUpdate::AgentThoughtChunk(aside(retry?)),
        })
    }
}

fn chunk(item: &ItemId, content: impl Into<ContentBlock>) -> ContentChunk {
    ContentChunk::new(content.into()).message_id(MessageId::new(item.as_str()))
}

fn plan_entry(step: &PlanStep) -> PlanEntry {
    let status = match step.status {
        PlanStepStatus::Pending => PlanEntryStatus::Pending,
        PlanStepStatus::InProgress => PlanEntryStatus::InProgress,
        PlanStepStatus::Completed => PlanEntryStatus::Completed,
    };
    PlanEntry::new(&step.step, PlanEntryPriority::Medium, status)
}
