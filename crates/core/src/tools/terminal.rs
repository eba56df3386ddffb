//! Waiting on a running command, typing into it (`write_stdin`), and telling the model what came of it.

use std::{
    fmt::Write,
    ops::RangeInclusive,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use latigo_protocol::{
    ApprovalPolicy, CommandExecution, CommandSource, ItemId, ItemStatus, ServerNotification, Stream,
    TerminalInteractionNotification, ThreadItem, context::ToolCall,
};
use latigo_sandbox::Confinement;
use latigo_tools::{
    rules::RuleDecision,
    shell::Script,
    terminal::{Denial, Reading, Terminal},
};
use serde::Deserialize;
use tokio::time::timeout;

use super::{
    Approved, Outcome, ToolResult, arguments,
    gate::{Ground, Petition, Refusal},
    rejected,
};
use crate::{
    thread::Background,
    turn::{Agent, Recorder},
};

pub(crate) const DEFAULT_OUTPUT_TOKENS: usize = 10_000;
const CTRL_C: &str = "\u{3}";
const CTRL_D: &str = "\u{4}";

pub(super) struct Wait<'a> {
    pub(super) agent: &'a Agent,
    pub(super) session: u32,
    pub(super) command: Background,
    pub(super) time: Duration,
    pub(super) max_tokens: Option<f64>,
}

pub(super) struct Waited {
    pub(super) outcome: Outcome,
    /// Whether the command failed in a way that points to the sandbox.
    pub(super) was_denied: bool,
    reading: Reading,
}

impl Wait<'_> {
    pub(super) fn time(asked_ms: Option<f64>, default: Duration, allowed: RangeInclusive<Duration>) -> Duration {
        asked_ms.map_or(default, |ms| Duration::from_millis(ms as u64)).clamp(*allowed.start(), *allowed.end())
    }

    /// Waits until the command exits, the time is up, or the turn is interrupted, which ends the command.
    pub(super) async fn run(self) -> Waited {
        let Self { agent, session, command, time, max_tokens } = self;
        let (began, recorder, terminals) = (Instant::now(), &agent.recorder, agent.session());
        // It is listed from the start, so that it is found and closed however this turn ends.
        let evicted = terminals.keep(session, command.clone());
        let was_interrupted = agent.wait_for(&command, time).await.is_err();
        if was_interrupted {
            command.kill().await;
        }
        if command.confinement.is_none() {
            // Another thread of the team may have used up the excuse that it got at the start.
            recorder.thread.excuse_changes();
        }
        let reading = command.terminal.read(max_tokens.map_or(DEFAULT_OUTPUT_TOKENS, |tokens| tokens as usize));
        let mut text = result_text(&reading, session, began.elapsed()) + &agent.refused_hosts();
        let looks_denied = !was_interrupted
            && command.confinement.as_ref().is_some_and(|confinement| {
                Denial::shown_by(&reading.text, reading.exit_code, confinement.has_network()).is_some()
            });
        if looks_denied {
            text += &agent.denial_advice();
        }
        let was_denied = looks_denied && reading.exit_code.is_some_and(|code| code != 0);
        if was_interrupted {
            text += "\nThis command was interrupted.";
        }
        if let Some((id, oldest)) = evicted.filter(|(_, oldest)| oldest.terminal.exit_code().is_none()) {
            oldest.kill().await;
            write!(text, "\nToo many sessions were running, so session {id} was ended.").ok();
        }
        let item = reading.exit_code.and_then(|_| {
            terminals.forget(session);
            closed_item(recorder, &command)
        });
        Waited { outcome: Outcome::text(text).completing(item), was_denied, reading }
    }
}

fn result_text(reading: &Reading, session: u32, waited: Duration) -> String {
    let state = match reading.exit_code {
        Some(code) => format!("Process exited with code {code}"),
        None => format!("Process running with session ID {session}"),
    };
    let (id, seconds) = (ItemId::generate(), waited.as_secs_f64());
    let chunk = &id.as_str()[id.as_str().len() - 6..];
    format!(
        "Chunk ID: {chunk}\nWall time: {seconds:.4} seconds\n{state}\nOriginal token count: {}\nOutput:\n{}",
        reading.original_tokens, reading.text
    )
}

/// The command's item as it ends, if it is still open.
pub(super) fn closed_item(recorder: &Recorder, command: &Background) -> Option<ThreadItem> {
    command.terminal.stop_streaming();
    let exit_code = command.terminal.exit_code();
    ended(recorder, &command.item.id, exit_code, command.started)
        .inspect(|_| command.exit_is_shown.store(exit_code.is_some(), Relaxed))
}

/// A command that is still running has not failed, so with no exit code its item counts as completed.
fn ended(recorder: &Recorder, id: &ItemId, exit_code: Option<i32>, started: Instant) -> Option<ThreadItem> {
    let ThreadItem::CommandExecution(item) = recorder.open_item(id)? else { return None };
    Some(ThreadItem::CommandExecution(CommandExecution {
        status: if exit_code.unwrap_or(0) == 0 { ItemStatus::Completed } else { ItemStatus::Failed },
        exit_code,
        duration_ms: Some(started.elapsed().as_millis() as i64),
        aggregated_output: Some(item.aggregated_output.unwrap_or_default()),
        ..item
    }))
}

/// The items of background commands that are to end now. A command may outlive its turn, but its item does not.
pub(crate) fn background_items(recorder: &Recorder, is_due: impl Fn(&Terminal) -> bool) -> Vec<ThreadItem> {
    let due = recorder.thread.session().terminals().into_iter().filter(|command| is_due(&command.terminal));
    due.filter_map(|command| closed_item(recorder, &command)).collect()
}

impl Agent {
    fn denial_advice(&self) -> String {
        let cure = match self.may_petition(Ground::Sandbox, false) {
            Ok(()) => "If the task needs it, run it again with sandbox_permissions set to require_escalated.",
            Err(Refusal::OnlyReads) => "You may only read for now.",
            Err(_) => "Approval cannot be asked for, so find another way or tell the user what is needed.",
        };
        format!("\nThe {} sandbox probably caused this failure. {cure}", self.workspace().policy)
    }
}

#[derive(Deserialize)]
struct Arguments {
    session_id: u32,
    chars: Option<String>,
    yield_time_ms: Option<f64>,
    max_output_tokens: Option<f64>,
}

pub(super) async fn write_stdin(agent: &Agent, call: &ToolCall) -> ToolResult {
    let Arguments { session_id: session, chars, yield_time_ms, max_output_tokens: max_tokens } = arguments(call)?;
    let (recorder, chars, began) = (&agent.recorder, chars.unwrap_or_default(), Instant::now());
    let command = recorder
        .thread
        .session()
        .terminal(session)
        .ok_or_else(|| rejected(format_args!("There is no session {session}. It has ended.")))?;
    let is_running = command.terminal.exit_code().is_none();
    if is_running && !command.terminal.takes_input() && !["", CTRL_C].contains(&chars.as_str()) {
        return Err(rejected(
            "This session's stdin is closed. Start the command with tty set to true to type into it.",
        ));
    }
    // The command's own item ended with the turn that started it, so coming back to it later is an item by itself.
    let needs_item = !command.exit_is_shown.load(Relaxed) && recorder.open_item(&command.item.id).is_none();
    let mut item = command.item.clone();
    if needs_item {
        (item.id, item.source) = (call.id.clone(), CommandSource::UnifiedExecInteraction);
        recorder.start_durably(ThreadItem::CommandExecution(item.clone())).await?;
    }
    if is_running && command.confinement.is_none() {
        agent.thread().excuse_changes();
    }
    let (shortest, longest) = if chars.is_empty() { (5_000, 300_000) } else { (250, 30_000) };
    let time =
        Wait::time(yield_time_ms, Duration::ZERO, Duration::from_millis(shortest)..=Duration::from_millis(longest));
    if is_running && let Err(why) = may_type(agent, &call.id, session, &command, &item, &chars).await {
        return Ok(declined(why, item, needs_item));
    }
    let _writing = if is_running { agent.writing(command.confinement.is_some()).await } else { None };
    if is_running && let Err(why) = type_into(agent, session, &command, &item, chars).await {
        return Ok(declined(why, item, needs_item));
    }
    let Waited { outcome, reading, .. } = Wait { agent, session, command, time, max_tokens }.run().await;
    if !needs_item {
        return Ok(outcome);
    }
    recorder.stream(&item.id, Stream::Output, reading.text);
    Ok(outcome.completing(ended(recorder, &item.id, reading.exit_code, began)))
}

fn declined(why: String, item: CommandExecution, needs_item: bool) -> Outcome {
    let item = ThreadItem::CommandExecution(CommandExecution { status: ItemStatus::Declined, ..item });
    Outcome::text(format!("The input was not sent: {why}.")).completing(needs_item.then_some(item))
}

async fn may_type(
    agent: &Agent,
    call: &ItemId,
    session: u32,
    command: &Background,
    item: &CommandExecution,
    chars: &str,
) -> Result<(), String> {
    // Approval to start a shell or an interpreter is not approval of whatever is then typed into it.
    let is_within = |now: &Arc<Confinement>| command.confinement.as_ref().is_some_and(|then| then.is_within(now));
    let has_escaped = !agent.workspace().confinement.as_ref().is_none_or(is_within);
    let ruling = agent.setup.rules.lock().judge(&Script::parse(chars));
    if ruling.is_some_and(|ruling| ruling.decision == RuleDecision::Forbidden) {
        return Err("a rule forbids it".into());
    }
    if (has_escaped || agent.policy() == ApprovalPolicy::Untrusted) && !["", CTRL_C, CTRL_D].contains(&chars) {
        let reason = Some(format!("Type this into the running command {}?", item.command));
        let (subjects, leaves_sandbox) =
            (vec![Approved::Typing { session }], has_escaped || command.confinement.is_none());
        let petition = Petition { ground: Ground::Sandbox, call, item: &item.id, reason, subjects, leaves_sandbox };
        agent.ask_about_text(petition, chars.into(), item.cwd.clone()).await.map_err(|refusal| refusal.to_string())?;
    }
    Ok(())
}

async fn type_into(
    agent: &Agent,
    session: u32,
    command: &Background,
    item: &CommandExecution,
    chars: String,
) -> Result<(), String> {
    agent.recorder.notify(|thread_id, turn_id| {
        let (item_id, process_id, stdin) = (item.id.clone(), session.to_string(), chars.clone());
        ServerNotification::TerminalInteraction(TerminalInteractionNotification {
            thread_id,
            turn_id,
            item_id,
            process_id,
            stdin,
        })
    });
    if command.terminal.takes_input() {
        let typed = agent
            .recorder
            .unless_interrupted(timeout(Duration::from_secs(10), command.terminal.write(chars.as_bytes())))
            .await;
        // A command that has just exited cannot be written to, and the wait that follows says so better.
        if let Ok(Err(_)) = typed {
            return Err("the command stopped reading part of the way through".into());
        }
    } else if chars == CTRL_C {
        command.terminal.kill();
    }
    Ok(())
}
