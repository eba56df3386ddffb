//! A turn as a person follows it, on stderr.

use std::{
    io::{self, Stderr, Write},
    path::{Path, PathBuf},
};

use anstream::AutoStream;
use anstyle::{AnsiColor, Style};
use clap::ColorChoice;
use latigo_launch::printable;
use latigo_protocol::{
    ChangeKind, CommandExecution, FileUpdateChange, ItemId, ItemStatus, PlanStepStatus, ServerNotification, ThreadItem,
    ThreadOpenResponse, Turn, TurnStatus,
};

const PLAIN: Style = Style::new();
const DIM: Style = Style::new().dimmed();
const BOLD: Style = Style::new().bold();
const RED: Style = AnsiColor::Red.on_default();
const GREEN: Style = AnsiColor::Green.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();

/// How many lines are shown from each end of a command's output.
const OUTPUT_LINES: usize = 10;
const DIFF_LINES: usize = 100;

pub struct Progress {
    out: AutoStream<Stderr>,
    cwd: PathBuf,
    /// The agent's last message. It is a remark if more follows, and otherwise the answer, which is not shown here.
    unsaid: Option<String>,
    /// The command whose line was shown last. The result of any other has to name its command again.
    last_command: Option<ItemId>,
    tokens: u64,
}

impl Progress {
    pub fn start(opened: &ThreadOpenResponse, color: ColorChoice) -> io::Result<Self> {
        let color = match color {
            ColorChoice::Auto => anstream::ColorChoice::Auto,
            ColorChoice::Always => anstream::ColorChoice::Always,
            ColorChoice::Never => anstream::ColorChoice::Never,
        };
        let mut progress = Self {
            out: AutoStream::new(io::stderr(), color),
            cwd: opened.cwd.clone(),
            unsaid: None,
            last_command: None,
            tokens: 0,
        };
        let ThreadOpenResponse { model, model_provider, sandbox, cwd, thread, .. } = opened;
        progress.print(
            DIM,
            "",
            &format!("{model} ({model_provider}), {sandbox}, in {}\nthread {}", cwd.display(), thread.id),
        )?;
        Ok(progress)
    }

    pub fn show(&mut self, notification: &ServerNotification) -> io::Result<()> {
        match notification {
            ServerNotification::ItemStarted(started) => {
                self.say_remark()?;
                if let ThreadItem::CommandExecution(command) = &started.item {
                    self.command_line(command)
                } else {
                    Ok(())
                }
            }
            ServerNotification::ItemCompleted(completed) => self.item(&completed.item),
            ServerNotification::TurnPlanUpdated(updated) => {
                self.say_remark()?;
                self.heading(BOLD, "Plan")?;
                updated.plan.iter().try_for_each(|step| match step.status {
                    PlanStepStatus::Completed => self.print(DIM, "  [x] ", &step.step),
                    PlanStepStatus::InProgress => self.print(PLAIN, "  [>] ", &step.step),
                    PlanStepStatus::Pending => self.print(PLAIN, "  [ ] ", &step.step),
                })
            }
            ServerNotification::TokenUsageUpdated(updated) => {
                self.tokens += updated.token_usage.last.total_tokens;
                Ok(())
            }
            ServerNotification::Warning(warning) => self.print(YELLOW, "warning: ", &warning.message),
            ServerNotification::Error(failed) if failed.will_retry => {
                self.print(DIM, "", failed.error.additional_details.as_deref().unwrap_or("Trying again."))
            }
            ServerNotification::TurnCompleted(completed) => self.end(&completed.turn),
            _ => Ok(()),
        }
    }

    fn item(&mut self, item: &ThreadItem) -> io::Result<()> {
        match item {
            ThreadItem::AgentMessage { text, .. } => self.say_remark().map(|()| self.unsaid = Some(text.clone())),
            ThreadItem::Reasoning { summary, .. } => summary.iter().try_for_each(|part| self.heading(DIM, part)),
            ThreadItem::CommandExecution(command) => self.command_result(command),
            ThreadItem::FileChange { changes, status, .. } => {
                changes.iter().try_for_each(|change| self.change(change, *status))
            }
            ThreadItem::ImageView { path, .. } => self.heading(DIM, &format!("Looked at {}", self.short(path))),
            ThreadItem::WebSearch { query, .. } => self.heading(DIM, &format!("Searched the web: {query}")),
            ThreadItem::ContextCompaction { .. } => self.heading(DIM, "Summarised the conversation to make room"),
            _ => Ok(()),
        }
    }

    fn say_remark(&mut self) -> io::Result<()> {
        self.unsaid.take().map_or(Ok(()), |remark| self.heading(PLAIN, &remark))
    }

    fn command_line(&mut self, command: &CommandExecution) -> io::Result<()> {
        let words = shlex::split(&command.command).unwrap_or_default();
        let script = match &words[..] {
            [shell, _, script] if shell.ends_with("/bash") => script,
            _ => &command.command,
        };
        self.heading(BOLD, &format!("$ {script}")).map(|()| self.last_command = Some(command.id.clone()))
    }

    fn command_result(&mut self, command: &CommandExecution) -> io::Result<()> {
        if self.last_command.as_ref() != Some(&command.id) {
            self.command_line(command)?;
        }
        self.excerpt(command.aggregated_output.as_deref().unwrap_or_default(), OUTPUT_LINES, |_| DIM)?;
        match (command.status, command.exit_code) {
            (ItemStatus::Declined, _) => {
                self.print(YELLOW, "  ", "not run: the sandbox policy or a rule does not allow it")
            }
            (ItemStatus::Completed, None) => self.print(DIM, "  ", "still running"),
            (_, Some(0) | None) => Ok(()),
            (_, Some(code)) => self.print(RED, "  ", &format!("exit code {code}")),
        }
    }

    fn change(&mut self, change: &FileUpdateChange, status: ItemStatus) -> io::Result<()> {
        let path = self.short(&change.path);
        let title = match (status, &change.kind) {
            (ItemStatus::Declined, _) => {
                return self.heading(YELLOW, &format!("Not allowed to change {path}; see --sandbox and --add-dir"));
            }
            (ItemStatus::Failed, _) => return self.heading(RED, &format!("Could not change {path}")),
            (_, ChangeKind::Delete) => return self.heading(BOLD, &format!("Deleted {path}")),
            (_, ChangeKind::Add) => format!("Added {path}"),
            (_, ChangeKind::Update { move_path: None }) => format!("Edited {path}"),
            (_, ChangeKind::Update { move_path: Some(to) }) => format!("Moved {path} to {}", self.short(to)),
        };
        self.heading(BOLD, &title)?;
        self.excerpt(&change.diff, DIFF_LINES, |line| match line.as_bytes().first() {
            _ if change.kind == ChangeKind::Add => GREEN,
            Some(b'+') => GREEN,
            Some(b'-') => RED,
            _ => DIM,
        })
    }

    fn end(&mut self, turn: &Turn) -> io::Result<()> {
        if turn.status != TurnStatus::Completed || turn.answer().is_none() {
            self.say_remark()?;
        }
        match (&turn.error, turn.status) {
            (Some(error), _) => self.heading(RED, &format!("error: {}", error.message)),
            (None, TurnStatus::Interrupted) => self.heading(YELLOW, "Interrupted"),
            (None, _) if self.tokens == 0 => Ok(()),
            (None, _) => self.heading(
                DIM,
                &format!("Done in {:.1} s, {} tokens", turn.duration_ms.unwrap_or(0) as f64 / 1000.0, self.tokens),
            ),
        }
    }

    fn excerpt(&mut self, text: &str, each_end: usize, style: impl Fn(&str) -> Style) -> io::Result<()> {
        let lines: Vec<&str> = text.lines().collect();
        let hidden = each_end..lines.len().saturating_sub(each_end);
        for (index, line) in lines.iter().enumerate() {
            if !hidden.contains(&index) {
                self.print(style(line), "  ", &format!("{line:.500}"))?;
            } else if index == hidden.start {
                self.print(DIM, "  ", &format!("… {} more lines", hidden.len()))?;
            }
        }
        Ok(())
    }

    fn short(&self, path: &Path) -> String {
        path.strip_prefix(&self.cwd).unwrap_or(path).display().to_string()
    }

    fn heading(&mut self, style: Style, text: &str) -> io::Result<()> {
        self.last_command = None;
        self.print(style, "\n", text.trim())
    }

    fn print(&mut self, style: Style, lead: &str, text: &str) -> io::Result<()> {
        self.out.write_all(format!("{style}{lead}{}{style:#}\n", printable(text)).as_bytes())
    }
}
