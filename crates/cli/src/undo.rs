//! `latigo undo`.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use latigo_core::{Harness, Host};
use latigo_launch::on_one_line;
use latigo_protocol::{ThreadId, Undo, UndoOutcome, UndoResponse, UndonePath};

use crate::{Outcome, threads::time};

const SOME_LEFT: u8 = 3;

/// Put back the files that the agent's last turn changed
///
/// A file that has been changed since is left alone, and the exit code is then 3.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Undo this turn, as --list names it, and all that came after it in its thread
    #[arg(long, value_name = "TURN")]
    to: Option<String>,
    /// Only say what would happen
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Also erase the conversation from there on, for good
    #[arg(long)]
    conversation: bool,
    /// Undo the last undo
    #[arg(long, conflicts_with_all = ["to", "conversation"])]
    redo: bool,
    /// List the turns that can be undone, the last one first
    #[arg(long, conflicts_with_all = ["to", "dry_run", "conversation", "redo", "json"])]
    list: bool,
    /// The thread [default: the last to change files in this folder]
    #[arg(long, value_name = "ID")]
    thread: Option<ThreadId>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(crate) async fn run(self, host: Host) -> Outcome {
        let (harness, mut out) = (Harness::new(host), io::stdout());
        let (here, to_turn_id) = (&harness.host().cwd, self.to.as_deref().map(Into::into));
        let standing = match self.thread {
            Some(thread) => harness.undoable(thread).await?,
            None => harness.undoable_in(here).await?,
        };
        if self.list {
            for (turn, at_ms) in standing.iter().rev().filter_map(|set| Some((set.turn.as_ref()?, set.at_ms))) {
                writeln!(out, "{turn}  {}", time(at_ms / 1000))?;
            }
            return Ok(ExitCode::SUCCESS);
        }
        let named = standing.iter().find(|set| set.turn.is_some() && set.turn == to_turn_id);
        let meant = named.or(standing.iter().rfind(|set| set.turn.is_none() == self.redo)).map(|set| set.thread);
        let nothing = if self.redo { "there is nothing to redo here" } else { "there is nothing to undo here" };
        let thread = harness.load_thread(self.thread.or(meant).ok_or(nothing)?).await?;
        // An undo is soon over, and one that is cut short leaves a workspace that is neither old nor new.
        let _signals_wait = latigo_launch::stop_signal()?;
        let done = match self.redo {
            true => thread.redo(self.dry_run).await?,
            false => thread.undo(Undo { to_turn_id, dry_run: self.dry_run, conversation: self.conversation }).await?,
        };
        if self.json {
            writeln!(out, "{}", serde_json::to_string(&done)?)?;
        } else {
            for path in &done.paths {
                writeln!(out, "{:12}{}", path.outcome, on_one_line(&path.describe(here)))?;
            }
            if self.conversation {
                eprintln!("Turns that go from the conversation: {}.", done.turns_to_erase);
            }
            eprintln!("{}", self.summary(&done));
        }
        let is_left = |path: &UndonePath| matches!(path.outcome, UndoOutcome::Conflict | UndoOutcome::Failed);
        Ok(if done.paths.iter().any(is_left) { SOME_LEFT.into() } else { ExitCode::SUCCESS })
    }

    fn summary(&self, done: &UndoResponse) -> &'static str {
        if self.dry_run {
            "This is what would happen. Nothing has been changed."
        } else if !done.paths.iter().any(|path| path.outcome.is_done()) {
            "No file has been changed."
        } else if self.redo {
            "The agent's changes are back."
        } else {
            "`latigo undo --redo` brings the agent's changes back."
        }
    }
}
