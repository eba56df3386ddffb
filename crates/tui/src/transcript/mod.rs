//! The conversation. An item is held only while it is open; then it goes to the terminal's scrollback and is
//! forgotten, so a long thread costs no more than a short one.

mod agents;
pub(crate) mod look;
mod stream;

use std::{mem, path::PathBuf};

use latigo_protocol::*;
use latigo_words::{Activity, LiveText};

use self::{agents::SubAgents, look::Look, stream::MessageStream};
use crate::text::{Para, Stylize};

/// Of a running command's output and of reasoning, only the end is ever in sight.
const LIVE_TAIL_BYTES: usize = 4096;
/// How many items are printed when a thread is opened again.
pub(crate) const REPLAYED_ITEMS: usize = 100;

#[derive(Default)]
pub(crate) struct Transcript {
    pub(crate) cwd: PathBuf,
    pub(crate) width: usize,
    pub(crate) agents: SubAgents,
    settled: Vec<Para>,
    /// What must wait for the end of a message that is half printed.
    deferred: Vec<Para>,
    open: Vec<Open>,
}

struct Open {
    item: ThreadItem,
    message: MessageStream,
    /// Output, reasoning or progress.
    tail: LiveText,
    /// A resumed turn does not say whether its last message has ended.
    may_be_over: bool,
}

impl Transcript {
    /// Adds a block, with an empty line before it.
    pub(crate) fn add(&mut self, block: impl IntoIterator<Item = Para>) {
        let is_mid_message = self.open.iter().any(|open| open.message.has_begun());
        let mut block = block.into_iter().peekable();
        let target = if is_mid_message { &mut self.deferred } else { &mut self.settled };
        if block.peek().is_some() {
            target.extend([Para::default()].into_iter().chain(block));
        }
    }

    pub(crate) fn note(&mut self, text: impl Into<String>) {
        self.add([Para::of(text.into()).after("· ".dim())]);
    }

    pub(crate) fn warn(&mut self, text: impl Into<String>) {
        self.add([Para::of(text.into()).after("! ".magenta().bold())]);
    }

    pub(crate) fn fail(&mut self, text: impl ToString) {
        self.add([Para::of(text.to_string().red()).after("✗ ".red())]);
    }

    pub(crate) fn start(&mut self, item: ThreadItem) {
        self.close_where(|open| open.may_be_over && open.item.id() != item.id());
        if self.open.iter().all(|open| open.item.id() != item.id()) {
            self.open.push(Open::new(item));
        }
    }

    pub(crate) fn extend(&mut self, id: &ItemId, text: &str) {
        if let Some(open) = self.open.iter_mut().find(|open| open.item.id() == id) {
            open.extend(text);
        }
    }

    pub(crate) fn complete(&mut self, item: &ThreadItem) {
        let open = self.open.iter().position(|open| open.item.id() == item.id()).map(|at| self.open.remove(at));
        match (open, item) {
            (Some(mut open), ThreadItem::AgentMessage { text, .. }) => {
                open.message.complete(text);
                self.end_message(&open.message);
            }
            _ => self.add(self.look().item(item)),
        }
    }

    pub(crate) fn end_turn(&mut self, turn: &Turn) {
        self.close_all();
        self.add(look::ending(turn));
    }

    /// Keeps the text of messages that are still open, and drops the rest.
    pub(crate) fn close_all(&mut self) {
        self.close_where(|_| true);
        self.agents.rest();
    }

    /// Shows the last items of `turns`, which are in order. One that is running goes on from here.
    pub(crate) fn replay(&mut self, turns: Vec<Turn>, has_earlier: bool) {
        let mut to_skip = turns.iter().map(|turn| turn.items.len()).sum::<usize>().saturating_sub(REPLAYED_ITEMS);
        if has_earlier || to_skip > 0 {
            self.note("Ctrl-T shows the earlier part of this thread.");
        }
        for mut turn in turns {
            let count = turn.items.len();
            let is_running = turn.status == TurnStatus::InProgress;
            for (index, item) in mem::take(&mut turn.items).into_iter().enumerate().skip(to_skip) {
                let is_text = matches!(item, ThreadItem::AgentMessage { .. } | ThreadItem::Reasoning { .. });
                let status = Activity::of(&item, &self.cwd).and_then(|activity| activity.status);
                if is_running && (status == Some(ItemStatus::InProgress) || is_text && index + 1 == count) {
                    self.open.push(Open { may_be_over: is_text, ..Open::new(item) });
                } else {
                    self.complete(&item);
                }
            }
            self.add(turn.plan.iter().filter(|_| is_running).flat_map(|steps| look::plan(None, steps)));
            if to_skip < count.max(1) {
                self.add(look::ending(&turn));
            }
            to_skip = to_skip.saturating_sub(count);
        }
    }

    pub(crate) fn open_item(&self, thread: ThreadId, id: &ItemId) -> Option<&ThreadItem> {
        self.agents.patch(thread, id).or_else(|| self.open.iter().map(|open| &open.item).find(|item| item.id() == id))
    }

    /// The heading of the reasoning that is going on, if any is.
    pub(crate) fn thought(&self) -> Option<&str> {
        let open = self.open.iter().rfind(|open| matches!(open.item, ThreadItem::Reasoning { .. }))?;
        let heading = open.tail.end().lines().rev().find_map(|line| line.trim().strip_prefix("**")?.strip_suffix("**"));
        Some(heading.unwrap_or("Thinking"))
    }

    /// What is ready for the scrollback.
    pub(crate) fn take_settled(&mut self) -> Vec<Para> {
        let first_message = self.open.iter_mut().find(|open| matches!(open.item, ThreadItem::AgentMessage { .. }));
        self.settled.extend(first_message.map(|open| open.message.take_stable(self.width)).unwrap_or_default());
        mem::take(&mut self.settled)
    }

    /// What is still going on.
    pub(crate) fn live(&self) -> Vec<Para> {
        let spaced = |block: Vec<Para>| (!block.is_empty()).then(Para::default).into_iter().chain(block).collect();
        let paras_of = |open: &Open| match &open.item {
            ThreadItem::AgentMessage { .. } => open.message.rest(self.width),
            ThreadItem::UserMessage { .. } | ThreadItem::Reasoning { .. } => Vec::new(),
            item => spaced(self.look().running(item, &open.tail.as_output())),
        };
        self.open.iter().flat_map(paras_of).chain(self.deferred.clone()).chain(spaced(self.agents.rows())).collect()
    }

    pub(crate) fn look(&self) -> Look<'_> {
        Look { cwd: &self.cwd, width: self.width, is_whole: false }
    }

    fn close_where(&mut self, is_over: impl Fn(&Open) -> bool) {
        for open in self.open.extract_if(.., |open| is_over(open)).collect::<Vec<_>>() {
            self.end_message(&open.message);
        }
    }

    fn end_message(&mut self, message: &MessageStream) {
        self.settled.extend(message.rest(self.width));
        self.settled.append(&mut self.deferred);
    }
}

impl Open {
    fn new(mut item: ThreadItem) -> Self {
        let so_far = match &mut item {
            ThreadItem::AgentMessage { text, .. } => mem::take(text),
            ThreadItem::CommandExecution(command) => command.aggregated_output.take().unwrap_or_default(),
            _ => String::new(),
        };
        let tail = LiveText::keeping(LIVE_TAIL_BYTES);
        let mut open = Self { item, message: MessageStream::default(), tail, may_be_over: false };
        open.extend(&so_far);
        open
    }

    fn extend(&mut self, text: &str) {
        if let ThreadItem::AgentMessage { .. } = self.item {
            return self.message.push(text);
        }
        self.tail.push(text);
    }
}
