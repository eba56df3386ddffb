//! A run as a person follows it, on stderr.

use std::{io, sync::Arc};

use anstyle::{AnsiColor, Style};
use clap::ColorChoice;
use latigo_launch::{Activity, change_title, retry_in, warning_in};
use latigo_protocol::{
    ChangeKind, FileUpdateChange, ItemId, ItemStatus, PlanStep, PlanStepStatus, ServerNotification, ThreadId,
    ThreadItem, TurnStatus,
};
use parking_lot::Mutex;

use crate::{Scene, refusal, screen::Screen};

const PLAIN: Style = Style::new();
const DIM: Style = Style::new().dimmed();
const BOLD: Style = Style::new().bold();
const RED: Style = AnsiColor::Red.on_default();
const GREEN: Style = AnsiColor::Green.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();

/// How many lines are shown from each end of a tool's output.
const OUTPUT_LINES: usize = 10;
const DIFF_LINES: usize = 100;
const THINKING: &str = "Thinking";

pub struct Progress {
    screen: Arc<Mutex<Screen>>,
    scene: Scene,
    /// The agent's last message. It is a remark if more follows, and otherwise the answer, which is not shown here.
    unsaid: Option<String>,
    /// The item whose title was shown last. The result of any other has to name its item again.
    last_title: Option<ItemId>,
}

impl Progress {
    pub fn start(scene: Scene, color: ColorChoice) -> io::Result<Self> {
        let Scene { model, model_provider, sandbox, cwd, thread, .. } = &scene;
        let header = format!("{model} ({model_provider}), {sandbox}, in {}\nthread {thread}", cwd.display());
        let progress = Self { screen: Screen::open(color), scene, unsaid: None, last_title: None };
        progress.screen.lock().set_doing(THINKING);
        progress.print(DIM, "", &header)?;
        Ok(progress)
    }

    pub fn show(&mut self, notification: &ServerNotification) -> io::Result<()> {
        let own = self.scene.thread;
        match notification {
            ServerNotification::ItemStarted(started) => self.started(started.thread_id, &started.item),
            ServerNotification::ItemCompleted(completed) => self.completed(completed.thread_id, &completed.item),
            ServerNotification::TurnPlanUpdated(updated) if updated.thread_id == own => self.plan(&updated.plan),
            ServerNotification::CommandOutputDelta(output) => {
                self.screen.lock().set_doing(&output.delta);
                Ok(())
            }
            ServerNotification::TokenUsageUpdated(updated) => {
                self.screen.lock().usage += updated.token_usage.last;
                Ok(())
            }
            ServerNotification::TurnCompleted(completed) if completed.thread_id == own => {
                let has_answer = completed.turn.status == TurnStatus::Completed && completed.turn.answer().is_some();
                if has_answer {
                    self.unsaid = None;
                }
                self.say_remark()
            }
            _ => match (warning_in(notification), retry_in(notification)) {
                (Some(warning), _) => self.warn(&warning),
                (_, Some(retry)) => self.print(DIM, "", &retry),
                _ => Ok(()),
            },
        }
    }

    pub(crate) fn warn(&mut self, message: &str) -> io::Result<()> {
        self.print(YELLOW, "warning: ", message)
    }

    /// Clears the status line. Why a run did not go well is for the caller to say.
    pub fn finish(mut self, went_well: bool) -> io::Result<()> {
        if !went_well {
            return self.print(PLAIN, "", "");
        }
        let (elapsed, usage) = {
            let screen = self.screen.lock();
            (screen.elapsed().as_secs_f64(), screen.usage)
        };
        let cost = if usage.billed_tokens() == 0 { String::new() } else { format!(", {usage}") };
        self.heading(DIM, &format!("Done in {elapsed:.1} s{cost}"))
    }

    fn started(&mut self, thread: ThreadId, item: &ThreadItem) -> io::Result<()> {
        if thread == self.scene.thread {
            self.say_remark()?;
        }
        let Some(activity) = Activity::of(item, &self.scene.cwd) else { return Ok(()) };
        self.screen.lock().set_doing(&activity.title);
        // A patch is titled file by file, and a web search does not know its query yet.
        if matches!(item, ThreadItem::FileChange { .. } | ThreadItem::WebSearch { .. }) {
            return Ok(());
        }
        self.title(thread, item, &activity.title)
    }

    fn completed(&mut self, thread: ThreadId, item: &ThreadItem) -> io::Result<()> {
        let is_own = thread == self.scene.thread;
        self.screen.lock().set_doing(THINKING);
        match (item, Activity::of(item, &self.scene.cwd)) {
            (ThreadItem::AgentMessage { text, .. }, _) if is_own => {
                self.say_remark()?;
                self.unsaid = Some(text.clone());
            }
            (ThreadItem::Plan { text, .. }, _) if is_own => self.heading(PLAIN, text)?,
            (ThreadItem::Reasoning { summary, .. }, _) if is_own => {
                summary.iter().try_for_each(|part| self.heading(DIM, part))?
            }
            (ThreadItem::FileChange { changes, status, .. }, _) => {
                changes.iter().try_for_each(|change| self.change(thread, item, change, *status))?
            }
            (_, Some(activity)) => self.result(thread, item, &activity)?,
            (_, None) => {}
        }
        refusal::explain(item, &self.scene).map_or(Ok(()), |why| self.print(YELLOW, "  ", &why))
    }

    fn result(&mut self, thread: ThreadId, item: &ThreadItem, activity: &Activity) -> io::Result<()> {
        if self.last_title.as_ref() != Some(item.id()) {
            self.title(thread, item, &activity.title)?;
        }
        self.excerpt(&activity.output, OUTPUT_LINES, |_| DIM)?;
        let exit_code = if let ThreadItem::CommandExecution(command) = item { Some(command.exit_code) } else { None };
        match (activity.status, exit_code) {
            (Some(ItemStatus::Completed), Some(None)) => self.print(DIM, "  ", "still running"),
            (_, Some(Some(code))) if code != 0 => self.print(RED, "  ", &format!("exit code {code}")),
            (Some(ItemStatus::Failed), _) => self.print(RED, "  ", "failed"),
            _ => Ok(()),
        }
    }

    fn change(
        &mut self,
        thread: ThreadId,
        item: &ThreadItem,
        change: &FileUpdateChange,
        status: ItemStatus,
    ) -> io::Result<()> {
        self.title(thread, item, &change_title(change, &self.scene.cwd))?;
        match (status, &change.kind) {
            (ItemStatus::Failed, _) => self.print(RED, "  ", "failed"),
            (ItemStatus::Declined, _) | (_, ChangeKind::Delete) => Ok(()),
            (_, ChangeKind::Add) => self.excerpt(&change.diff, DIFF_LINES, |_| GREEN),
            (_, ChangeKind::Update { .. }) => {
                self.excerpt(&change.diff, DIFF_LINES, |line| match line.bytes().next() {
                    Some(b'+') => GREEN,
                    Some(b'-') => RED,
                    _ => DIM,
                })
            }
        }
    }

    fn plan(&mut self, steps: &[PlanStep]) -> io::Result<()> {
        self.say_remark()?;
        self.heading(BOLD, "Plan")?;
        steps.iter().try_for_each(|step| match step.status {
            PlanStepStatus::Completed => self.print(DIM, "  [x] ", &step.step),
            PlanStepStatus::InProgress => self.print(PLAIN, "  [>] ", &step.step),
            PlanStepStatus::Pending => self.print(PLAIN, "  [ ] ", &step.step),
        })
    }

    fn say_remark(&mut self) -> io::Result<()> {
        self.unsaid.take().map_or(Ok(()), |remark| self.heading(PLAIN, &remark))
    }

    fn title(&mut self, thread: ThreadId, item: &ThreadItem, title: &str) -> io::Result<()> {
        let whose = if thread == self.scene.thread { "" } else { "[sub-agent] " };
        let prompt = if let ThreadItem::CommandExecution(_) = item { "$ " } else { "" };
        self.heading(BOLD, &format!("{whose}{prompt}{title}"))?;
        self.last_title = Some(item.id().clone());
        Ok(())
    }

    fn excerpt(&self, text: &str, each_end: usize, style: impl Fn(&str) -> Style) -> io::Result<()> {
        let hidden = each_end..text.lines().count().saturating_sub(each_end);
        for (index, line) in text.lines().enumerate() {
            if !hidden.contains(&index) {
                self.print(style(line), "  ", &format!("{line:.500}"))?;
            } else if index == hidden.start {
                self.print(DIM, "  ", &format!("… {} more lines", hidden.len()))?;
            }
        }
        Ok(())
    }

    fn heading(&mut self, style: Style, text: &str) -> io::Result<()> {
        self.last_title = None;
        self.print(style, "\n", text.trim())
    }

    fn print(&self, style: Style, lead: &str, text: &str) -> io::Result<()> {
        self.screen.lock().print(style, lead, text)
    }
}
