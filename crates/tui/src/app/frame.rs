//! What is on the screen, from top to bottom: open items, what the agent is doing, waiting messages, a dialog or the
//! composer, and the status line.

use std::time::Duration;

use latigo_protocol::{ModeKind, SandboxPolicy};
use tokio::time::Instant;

use super::{App, KEYS, Session};
use crate::{
    composer::Draft,
    dialog::Guard,
    text::{Fit, Line, Para, Size, Span, Stylize, View, amounts, columns, width_of},
};

const SPINNER: [&str; 8] = ["⠋ ", "⠙ ", "⠹ ", "⠸ ", "⠼ ", "⠴ ", "⠦ ", "⠧ "];
const SPINNER_STEP: Duration = Duration::from_millis(125);
/// How long the keyboard must be still before a guarded dialog takes keys: with nothing written, and in mid-sentence.
const STILLNESS: Duration = Duration::from_millis(350);
const STILLNESS_WHILE_WRITING: Duration = Duration::from_millis(1500);
const SEPARATOR: &str = " · ";

impl App {
    /// What is new for the scrollback, and the live part.
    pub(crate) fn frame(&mut self, size: Size) -> (Vec<Para>, View) {
        self.transcript.width = size.width;
        let mut settled = self.transcript.take_settled();
        let (dialog, mut lower) = (self.dialogs.front(), View::default());
        let doing = self.outage().or_else(|| self.activity().filter(|_| dialog.is_none()));
        let notices: Vec<Para> = doing.into_iter().chain(self.waiting()).collect();
        for para in (!notices.is_empty()).then(Para::default).iter().chain(&notices) {
            lower.add(para, size.width);
        }
        lower.rows.push(Line::default());

        if let Some((dialog, guard)) = &dialog {
            // The composer may need three rows below it.
            let room = Size { height: size.height.saturating_sub(lower.rows.len() + 3), ..size };
            settled.extend(dialog.borrow_mut().overflow(room));
            let mut view = dialog.borrow().view(size);
            if *guard != Guard::Lifted {
                view.rows.iter_mut().flat_map(Line::iter_mut).for_each(|span| span.style = span.style.not_bold().dim());
                view.rows.push(Line::default());
            }
            lower.add_focused(view);
        }
        if dialog.as_ref().is_none_or(|(_, guard)| *guard != Guard::Lifted) {
            lower.add_focused(self.composer.view(self.placeholder(), size));
            self.footer(dialog.is_some(), size.width).iter().for_each(|para| lower.add(para, size.width));
        }

        let room = if dialog.is_some() { 0 } else { size.height.saturating_sub(lower.rows.len()) };
        let mut view = View { rows: last_rows(&self.transcript.live(), size.width, room), ..View::default() };
        view.add_focused(lower);
        (settled, view)
    }

    /// How soon the screen changes by itself. An app that is idle or waits for the user draws nothing.
    pub(crate) fn animation(&self) -> Option<Duration> {
        (self.is_running() && self.dialogs.front().is_none() && self.outage.is_none()).then_some(SPINNER_STEP)
    }

    /// When the dialog in front starts to take keys, if no key comes first.
    pub(crate) fn guard_ends(&self) -> Option<Instant> {
        let Guard::StillSince(since) = self.dialogs.guard()? else { return None };
        Some(since + if self.composer.is_empty() { STILLNESS } else { STILLNESS_WHILE_WRITING })
    }

    fn outage(&self) -> Option<Para> {
        let cause = self.outage.clone()?;
        Some(Para::new(["Connection lost; trying again. ".bold(), cause.dim()]).fit(Fit::Clipped).after("! ".magenta()))
    }

    fn activity(&self) -> Option<Para> {
        let session = self.session.as_ref()?;
        let turn = session.turn.as_ref()?;
        let doing = [
            turn.is_stopping.then_some("Stopping"),
            turn.setback.as_deref(),
            self.transcript.thought(),
            turn.step.as_deref(),
        ];
        let doing = doing.into_iter().flatten().next().unwrap_or("Working").to_owned();
        let step = (session.elapsed()?.as_millis() / SPINNER_STEP.as_millis()) as usize;
        Some(
            Para::new([doing.into(), " · Esc stops".dim()])
                .fit(Fit::Clipped)
                .after(SPINNER[step % SPINNER.len()].cyan()),
        )
    }

    fn waiting(&self) -> impl Iterator<Item = Para> {
        let row = |label: &'static str, draft: &Draft| {
            let text = format!("{:.500}", draft.text).replace('\n', " ");
            Para::new([label.dim(), text.dim().italic()]).fit(Fit::Clipped).after("↳ ".dim())
        };
        let sent = self.outbox.sent.iter().map(move |sent| row("", &sent.draft));
        sent.chain(self.outbox.queued.iter().map(move |draft| row("queued: ", draft)))
    }

    fn placeholder(&self) -> &'static str {
        match () {
            () if self.dialogs.front().is_some() => "",
            () if self.is_after_esc => "Esc again goes back to an earlier message",
            () if self.is_busy() => "Enter steers, Tab queues",
            () => "Ask for anything. ? shows the keys",
        }
    }

    fn footer(&self, is_under_dialog: bool, width: usize) -> Vec<Para> {
        let (suggestions, text) = (self.composer.suggestions(), self.composer.editor.text());
        let hint = |text: &'static str| vec![Para::of(text.dim()).fit(Fit::Clipped).after("  ")];
        match &self.session {
            _ if !suggestions.is_empty() => suggestions,
            _ if is_under_dialog => hint("The question takes keys once you pause."),
            _ if text == "?" => columns(KEYS).into_iter().map(|para| para.after("  ")).collect(),
            _ if text.starts_with('!') => hint("Your own command: it runs with no sandbox."),
            _ if self.composer.awaits_file_name() => hint("Type a part of a file's name."),
            None => hint("Starting…"),
            Some(session) => vec![status_line(session, width)],
        }
    }
}

fn status_line(session: &Session, width: usize) -> Para {
    let sandbox = match (&session.sandbox, session.mode) {
        (_, ModeKind::Plan) => "plan mode".magenta(),
        (SandboxPolicy::DangerFullAccess, _) => session.sandbox.to_string().red(),
        _ => session.sandbox.to_string().dim(),
    };
    let faint = |text: Option<String>| text.map(Stylize::dim);
    // Each has a rank. In a narrow window the highest goes first.
    let parts = [
        (1, Some(session.model_and_effort().dim())),
        (0, Some(sandbox)),
        (5, Some(session.approval_name().dim())),
        (3, faint(session.elapsed().map(amounts::duration))),
        (2, faint(session.context_left())),
        (4, faint(session.tokens())),
        (6, faint(session.name.clone())),
    ];
    let within = |limit: usize| {
        let kept = parts.iter().filter(|(rank, _)| *rank <= limit).filter_map(|(_, part)| part.clone());
        kept.flat_map(|part| [SEPARATOR.dim(), part]).skip(1).collect::<Vec<Span>>()
    };
    let fits = |spans: &Vec<Span>| spans.iter().map(|span| width_of(&span.content)).sum::<usize>() + 2 <= width;
    Para::new((0..parts.len()).rev().map(within).find(fits).unwrap_or_else(|| within(0))).fit(Fit::Clipped).after("  ")
}

fn last_rows(paras: &[Para], width: usize, most: usize) -> Vec<Line<'static>> {
    let backwards = paras.iter().rev().flat_map(|para| para.last_rows(width, most).into_iter().rev());
    let mut rows: Vec<Line> = backwards.take(most).collect();
    rows.reverse();
    rows
}
