//! How each kind of item looks.

use std::path::Path;

use latigo_protocol::*;
use latigo_words::{Activity, in_full, script_of};

use crate::text::{Fit, Highlighter, Para, Span, Style, Stylize, amounts::count, diff::FileDiff, indented, markdown};

// How many lines of each are shown before the rest is folded away.
const OUTPUT_LINES: usize = 5;
const OWN_OUTPUT_LINES: usize = 200;
const SCRIPT_LINES: usize = 4;
const DIFF_LINES: usize = 40;

#[derive(Clone, Copy)]
pub(crate) struct Look<'a> {
    pub(crate) cwd: &'a Path,
    pub(crate) width: usize,
    /// Whether nothing is folded.
    pub(crate) is_whole: bool,
}

impl Look<'_> {
    pub(crate) fn item(self, item: &ThreadItem) -> Vec<Para> {
        match item {
            ThreadItem::UserMessage { content, .. } => indented("› ".cyan().bold(), content.iter().map(user_input)),
            ThreadItem::AgentMessage { text, .. } => indented("• ", self.markdown(text)),
            // The messages before and after these say the same.
            ThreadItem::EnteredReviewMode { .. } | ThreadItem::ExitedReviewMode { .. } => Vec::new(),
            ThreadItem::Plan { text, .. } => {
                let heading = [Para::of("Proposed plan".bold()), Para::default()];
                indented("• ", heading.into_iter().chain(self.markdown(text)))
            }
            ThreadItem::Reasoning { summary, content, .. } => {
                self.reasoning(&if summary.is_empty() { content } else { summary }.join("\n\n"))
            }
            ThreadItem::CommandExecution(command) => self.command(command),
            ThreadItem::FileChange { changes, status, .. } => {
                changes.iter().flat_map(|change| self.change(change, *status)).collect()
            }
            _ => Activity::of(item, self.cwd).map(|activity| self.activity(item, activity)).unwrap_or_default(),
        }
    }

    /// An item that has not ended, with the last lines of what it has put out.
    pub(super) fn running(self, item: &ThreadItem, output: &str) -> Vec<Para> {
        let lines = output.trim_end().lines();
        let last = lines.clone().skip(lines.count().saturating_sub(OUTPUT_LINES));
        self.item(item).into_iter().chain(last.map(|line| output_line(line, Fit::Clipped).after("  "))).collect()
    }

    fn markdown(self, text: &str) -> Vec<Para> {
        markdown::paras(text, self.width.saturating_sub(2))
    }

    fn reasoning(self, text: &str) -> Vec<Para> {
        let para = match text.lines().find(|line| !line.trim().is_empty()) {
            None => return Vec::new(),
            Some(_) if self.is_whole => Para::of(text.replace("**", "").dim().italic()),
            Some(first) => Para::of(first.replace("**", "").dim().italic()).fit(Fit::Clipped),
        };
        vec![para.after("∴ ".dim())]
    }

    fn command(self, command: &CommandExecution) -> Vec<Para> {
        let mut paras = self.first(SCRIPT_LINES, script(&command.command));
        let is_own = command.source == CommandSource::UserShell;
        let only_looks = !command.command_actions.is_empty()
            && !command.command_actions.iter().any(|action| matches!(action, CommandAction::Unknown { .. }));
        if self.is_whole || is_own || !only_looks || command.status != ItemStatus::Completed {
            let most = if is_own { OWN_OUTPUT_LINES } else { OUTPUT_LINES };
            paras.extend(self.output(command.aggregated_output.as_deref().unwrap_or_default(), most));
        }
        paras.extend(match (command.status, command.exit_code) {
            (ItemStatus::Declined, _) => Some(Para::of("declined".red())),
            (_, Some(code)) if code != 0 => Some(Para::of(format!("exit code {code}").red())),
            _ => None,
        });
        indented(mark(Some(command.status)), paras)
    }

    fn change(self, change: &FileUpdateChange, status: ItemStatus) -> Vec<Para> {
        let file = FileDiff::of(change, self.cwd);
        let mut heading = file.heading();
        heading.extend(match status {
            ItemStatus::Declined => Some(" declined".red()),
            ItemStatus::Failed => Some(" failed".red()),
            ItemStatus::InProgress | ItemStatus::Completed => None,
        });
        let is_shown = self.is_whole || status == ItemStatus::Completed;
        let lines = if is_shown { self.first(DIFF_LINES, file.lines) } else { Vec::new() };
        indented(mark(Some(status)), [Para::new(heading)].into_iter().chain(lines))
    }

    fn activity(self, item: &ThreadItem, Activity { title, status, output }: Activity) -> Vec<Para> {
        let arguments = match item {
            ThreadItem::McpToolCall(call) => format!(" {}", call.arguments),
            _ => String::new(),
        };
        let heading = Para::new([title.bold(), arguments.dim()]).fit(self.fit());
        indented(mark(status), [heading].into_iter().chain(self.output(&output, OUTPUT_LINES)))
    }

    /// The end of the output, which is where a command says how it went.
    fn output(self, output: &str, most: usize) -> Vec<Para> {
        let lines: Vec<&str> = output.trim_end().lines().collect();
        // A note in place of one line would save nothing.
        let shown = if self.is_whole || lines.len() == most + 1 { lines.len() } else { most };
        let folded = lines.len().saturating_sub(shown);
        let fit = if most > OUTPUT_LINES { Fit::Exact } else { self.fit() };
        let note = (folded > 0).then(|| fold_note(folded).beside("│ ".dim()));
        note.into_iter().chain(lines[folded..].iter().map(|line| output_line(line, fit))).collect()
    }

    fn first(self, most: usize, mut paras: Vec<Para>) -> Vec<Para> {
        if !self.is_whole && paras.len() > most + 1 {
            let folded = paras.drain(most..).count();
            paras.push(fold_note(folded));
        }
        paras
    }

    fn fit(self) -> Fit {
        if self.is_whole { Fit::Exact } else { Fit::Clipped }
    }
}

/// A command, with every character of it in sight.
pub(crate) fn script(command: &str) -> Vec<Para> {
    let mut highlighter = Highlighter::new("sh");
    // What looks like a comment to a simple lexer may well run, so nothing is faint.
    let mut line = |line| Para::new(highlighter.line(line).into_iter().map(Stylize::not_dim)).fit(Fit::Exact);
    indented("$ ".dim(), script_of(command).lines().map(&mut line))
}

pub(crate) fn plan(explanation: Option<&str>, steps: &[PlanStep]) -> Vec<Para> {
    let step = |step: &PlanStep| {
        let (mark, style) = match step.status {
            PlanStepStatus::Completed => ("[x] ", Style::new().dim()),
            PlanStepStatus::InProgress => ("[>] ", Style::new().cyan().bold()),
            PlanStepStatus::Pending => ("[ ] ", Style::new()),
        };
        Para::of(Span::styled(step.step.clone(), style)).after(Span::styled(mark, style))
    };
    let heading = Para::new(["Plan".bold(), explanation.map(|text| format!(": {text}")).unwrap_or_default().into()]);
    indented("• ", [heading].into_iter().chain(steps.iter().map(step)))
}

/// Empty for a turn that went well.
pub(crate) fn ending(turn: &Turn) -> Vec<Para> {
    match (&turn.error, turn.status) {
        (Some(error), _) => {
            let details = error.additional_details.iter().map(|details| Para::of(details.clone().dim()));
            indented("✗ ".red(), [Para::of(error.message.clone().red())].into_iter().chain(details))
        }
        (None, TurnStatus::Interrupted) => indented("■ ".red(), [Para::of("Stopped.")]),
        (None, _) => Vec::new(),
    }
}

fn user_input(input: &UserInput) -> Para {
    Para::of(match input {
        UserInput::Text { text, .. } => in_full(text).bold(),
        UserInput::Image { .. } => "[image]".cyan(),
        UserInput::LocalImage { path } => format!("[image {}]", path.display()).cyan(),
        UserInput::Skill { name, .. } => format!("${name}").cyan(),
        UserInput::Mention { name, .. } => format!("@{name}").cyan(),
    })
}

fn mark(status: Option<ItemStatus>) -> Span<'static> {
    match status {
        None => "• ".into(),
        Some(ItemStatus::InProgress) => "◦ ".cyan(),
        Some(ItemStatus::Completed) => "✓ ".green(),
        Some(ItemStatus::Failed | ItemStatus::Declined) => "✗ ".red(),
    }
}

fn output_line(line: &str, fit: Fit) -> Para {
    // A progress bar draws each of its states over the one before.
    let last_state = line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default();
    Para::of(last_state.to_owned().dim()).fit(fit).beside("│ ".dim())
}

fn fold_note(lines: usize) -> Para {
    Para::of(format!("… {} (Ctrl-T shows all)", count(lines, "more line")).dim().italic()).fit(Fit::Clipped)
}
