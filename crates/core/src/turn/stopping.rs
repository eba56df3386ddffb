//! The model has no more to do. Its sub-agents, the thread's goal or a hook may yet send it back to work.

use std::collections::BTreeMap;

use latigo_protocol::{
    GoalStatus, HookEvent, HookPromptFragment, ItemId, ThreadItem,
    context::{ContextItem, ToolCall, Topic},
};
use serde_json::json;

use super::Agent;
use crate::{error::Stop, hooks::Ruling, thread::Incoming, tools::agent_report};

/// A hook that objects this often in one turn will never be satisfied.
const MAX_HOOK_OBJECTIONS: usize = 20;
const GO_ON: &str = "<notice>The goal is still active. Go on with it, or call update_goal.</notice>";

/// How the turn has been kept going so far.
#[derive(Default)]
pub(super) struct Prodding {
    /// The model has been sent back to the goal, and has called no tool since.
    is_idling: bool,
    hook_objections: usize,
}

impl Prodding {
    pub(super) fn note(&mut self, calls: &[ToolCall]) {
        self.is_idling &= calls.is_empty();
    }
}

impl Agent {
    /// If the turn is to go on, the reason is in the inbox afterwards.
    pub(super) async fn before_stopping(&mut self) -> Result<(), Stop> {
        self.hear_out_team().await?;
        if !self.recorder.reply_is_due() {
            self.press_goal().await?;
        }
        if !self.recorder.reply_is_due() {
            self.ask_stop_hooks().await?;
        }
        Ok(())
    }

    /// Posts the results of the sub-agents that have finished since the model last heard of them.
    pub(super) async fn collect_reports(&self) -> Result<(), Stop> {
        let (thread, mut states) = (self.thread(), BTreeMap::new());
        for child in thread.awaited().iter().filter(|child| child.turn_end().is_none()) {
            states.insert(child.id(), thread.report_on(child).await?);
        }
        if !states.is_empty() {
            let report = agent_report(&states);
            self.recorder.post(Incoming::nudge(format!("<subagent_notification>\n{report}\n</subagent_notification>")));
        }
        Ok(())
    }

    async fn hear_out_team(&self) -> Result<(), Stop> {
        let ends: Vec<_> = self.thread().awaited().iter().filter_map(|child| child.turn_end()).collect();
        if !ends.is_empty() {
            self.recorder.unless_spoken_to(futures::future::join_all(ends.iter().map(|end| end.cancelled()))).await?;
        }
        self.collect_reports().await
    }

    async fn press_goal(&mut self) -> Result<(), Stop> {
        let thread = &self.recorder.thread;
        if thread.is_out_of_budget() {
            thread.check_budget()?;
        }
        if !thread.pursues_goal() {
            return Ok(());
        }
        // Pressing a model that only talks would spend tokens for ever.
        if std::mem::replace(&mut self.prodding.is_idling, true) {
            return Ok(thread.mark_goal(GoalStatus::Blocked).await?);
        }
        self.recorder.post(Incoming::nudge(GO_ON.into()));
        Ok(())
    }

    async fn ask_stop_hooks(&mut self) -> Result<(), Stop> {
        let event = if self.thread().depth() == 0 { HookEvent::Stop } else { HookEvent::SubagentStop };
        if !self.has_hooks(event) {
            return Ok(());
        }
        let details = json!({ "stop_hook_active": self.prodding.hook_objections > 0, "last_assistant_message": self.recorder.answer() });
        let verdict = self.run_hooks(event, &[], details).await?;
        let (Some(Ruling::Block), Some(hook_run_id), text) = (verdict.ruling, verdict.run, verdict.reason) else {
            return Ok(());
        };
        self.prodding.hook_objections += 1;
        if self.prodding.hook_objections > MAX_HOOK_OBJECTIONS {
            self.recorder.warn(format!(
                "the turn ends although a {event:?} hook objects, as it has {MAX_HOOK_OBJECTIONS} times"
            ));
            return Ok(());
        }
        let prompt = ContextItem::about(
            Topic::Notice,
            format!("<hook_prompt hook_run_id=\"{hook_run_id}\">{text}</hook_prompt>"),
        );
        let item = ThreadItem::HookPrompt {
            id: ItemId::generate(),
            fragments: vec![HookPromptFragment { text, hook_run_id }],
        };
        self.recorder.post(Incoming { item: Some(item), context: vec![prompt], wants_reply: true });
        Ok(())
    }
}
