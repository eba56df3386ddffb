//! The commands that start with a slash.

use futures::future::LocalBoxFuture;
use latigo_protocol::ThreadCompactStartParams;

use super::{Outcome, Ui, git, reports, settings, sign_in, threads};
use crate::{Ending, composer::Draft};

const INIT_PROMPT: &str = "Write an AGENTS.md in this project's root, for a coding agent that is new here. Look through \
    the project first. Say what it is, how it is laid out, how to build, test and lint it, and which conventions its \
    code and commits follow. Keep it short, and state only what you have checked. If there is one already, improve it \
    and keep what its authors wrote.";

pub(crate) struct Command {
    pub(super) name: &'static str,
    /// What may follow the name.
    pub(super) argument: &'static str,
    pub(super) summary: &'static str,
    pub(crate) needs: Needs,
    pub(crate) run: for<'a> fn(&'a Ui, String) -> LocalBoxFuture<'a, Outcome>,
}

/// What a command is queued for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Needs {
    Nothing,
    Thread,
    Idle,
}

macro_rules! commands {
    ($($name:literal $argument:literal, $needs:ident, $run:path, $summary:literal;)*) => {
        pub(super) static COMMANDS: &[Command] = &[$(Command {
            name: $name,
            argument: $argument,
            summary: $summary,
            needs: Needs::$needs,
            run: |ui, argument| Box::pin($run(ui, argument)),
        }),*];
    };
}

commands! {
    "model" "[NAME]", Thread, settings::model, "Choose the model, and how long it thinks";
    "permissions" "", Thread, settings::permissions, "Choose what the agent may do without asking";
    "plan" "[TASK]", Thread, settings::plan, "Plan mode on or off: the agent proposes, and writes nothing";
    "diff" "", Thread, git::diff, "Show what has changed since the last commit";
    "review" "[WHAT]", Idle, git::review, "Have changes reviewed";
    "new" "", Idle, threads::new, "Start a new thread";
    "resume" "", Idle, threads::resume, "Open an earlier thread";
    "fork" "", Idle, threads::fork, "Go on in a copy of this thread";
    "back" "", Idle, threads::back, "Go back to an earlier message, in a copy of this thread";
    "rename" "[NAME]", Thread, threads::rename, "Name this thread";
    "compact" "", Idle, compact, "Summarise the conversation to make room";
    "status" "", Thread, reports::status, "Show this thread's settings and usage";
    "mcp" "", Thread, reports::mcp_servers, "List the MCP servers and their tools";
    "skills" "", Thread, reports::skills, "Pick a skill to use";
    "ps" "", Thread, reports::terminals, "List or end the commands that the agent left running";
    "init" "", Idle, init, "Have the agent write an AGENTS.md";
    "login" "", Thread, sign_in::log_in, "Sign in to OpenAI";
    "help" "", Nothing, reports::help, "List the commands and keys";
    "quit" "", Nothing, quit, "Leave";
}

pub(crate) fn named(name: &str) -> Option<&'static Command> {
    let name = match name {
        "exit" => "quit",
        "clear" => "new",
        name => name,
    };
    COMMANDS.iter().find(|command| command.name == name)
}

async fn compact(ui: &Ui, _: String) -> Outcome {
    ui.start_turn(ThreadCompactStartParams { thread_id: ui.thread()? }).await
}

async fn init(ui: &Ui, wishes: String) -> Outcome {
    ui.app().submit(Draft::message(format!("{INIT_PROMPT}\n\n{wishes}")));
    Ok(())
}

async fn quit(ui: &Ui, _: String) -> Outcome {
    ui.app().end(Ok(Ending::Quit));
    Ok(())
}
