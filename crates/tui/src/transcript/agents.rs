//! Sub-agents: a row each while they work, and their answers.

use std::path::Path;

use latigo_protocol::{ItemId, ThreadId, ThreadItem, Turn, TurnStatus};
use latigo_words::Activity;

use crate::text::{Fit, Para, Stylize};

#[derive(Default)]
pub(crate) struct SubAgents(Vec<SubAgent>);

#[derive(Debug)]
struct SubAgent {
    id: ThreadId,
    /// `None` while it is idle.
    doing: Option<String>,
    /// An approval only points to its patch.
    patches: Vec<ThreadItem>,
}

impl SubAgents {
    pub(crate) fn introduce(&mut self, id: ThreadId) {
        if self.name(id).is_none() {
            self.0.push(SubAgent { id, doing: None, patches: Vec::new() });
        }
    }

    pub(crate) fn name(&self, id: ThreadId) -> Option<String> {
        self.0.iter().position(|agent| agent.id == id).map(name_at)
    }

    pub(crate) fn start_item(&mut self, id: ThreadId, item: ThreadItem, cwd: &Path) {
        let Some(agent) = self.0.iter_mut().find(|agent| agent.id == id) else { return };
        agent.doing = Some(Activity::of(&item, cwd).map_or_else(|| "thinking".into(), |activity| activity.title));
        if matches!(item, ThreadItem::FileChange { .. }) {
            agent.patches.push(item);
        }
    }

    /// Returns the line that says how it went.
    pub(crate) fn end_turn(&mut self, id: ThreadId, turn: &Turn) -> Option<Para> {
        let at = self.0.iter().position(|agent| agent.id == id)?;
        self.0[at] = SubAgent { id, doing: None, patches: Vec::new() };
        let (mark, verb, said) = match (&turn.error, turn.status) {
            (Some(error), _) => ("✗ ".red(), "failed", error.message.as_str()),
            (None, TurnStatus::Interrupted) => ("■ ".red(), "was stopped", ""),
            (None, _) => ("✓ ".green(), "is done", turn.answer().unwrap_or_default()),
        };
        Some(
            Para::new([format!("{} {verb} ", name_at(at)).bold(), said.to_owned().dim()]).fit(Fit::Clipped).after(mark),
        )
    }

    /// They work only while their parent's turn lasts.
    pub(super) fn rest(&mut self) {
        self.0.iter_mut().for_each(|agent| agent.doing = None);
    }

    pub(super) fn patch(&self, thread: ThreadId, item: &ItemId) -> Option<&ThreadItem> {
        self.0.iter().find(|agent| agent.id == thread)?.patches.iter().find(|patch| patch.id() == item)
    }

    pub(super) fn rows(&self) -> Vec<Para> {
        let row = |(at, agent): (usize, &SubAgent)| {
            let body = [format!("{}: ", name_at(at)).bold(), agent.doing.clone()?.dim()];
            Some(Para::new(body).fit(Fit::Clipped).after("◦ ".cyan()))
        };
        self.0.iter().enumerate().filter_map(row).collect()
    }
}

fn name_at(index: usize) -> String {
    format!("Sub-agent {}", index + 1)
}
