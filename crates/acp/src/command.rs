//! The slash commands. An editor sends one as an ordinary prompt.

use agent_client_protocol_schema::v1::{
    AvailableCommand, AvailableCommandInput, AvailableCommandsUpdate, SessionUpdate, UnstructuredCommandInput,
};
use latigo_core::{Error, Prompt, Thread};
use latigo_protocol::{ReviewTarget, Turn, UserInput};

/// Each with what it does, and a hint for what may follow it.
const COMMANDS: [(&str, &str, Option<&str>); 4] = [
    ("review", "Review the uncommitted changes", Some("or say what to review")),
    ("review-branch", "Review the changes against a branch", Some("branch")),
    ("review-commit", "Review one commit", Some("commit")),
    ("compact", "Summarise the conversation to make room", None),
];

pub(crate) fn offer() -> SessionUpdate {
    let input = |hint| AvailableCommandInput::Unstructured(UnstructuredCommandInput::new(hint));
    let commands = COMMANDS.map(|(name, purpose, hint)| AvailableCommand::new(name, purpose).input(hint.map(input)));
    SessionUpdate::AvailableCommandsUpdate(AvailableCommandsUpdate::new(commands.into()))
}

/// Runs the command that `input` is. Anything else goes to the model.
pub(crate) async fn submit(thread: &Thread, input: Vec<UserInput>) -> Result<Turn, Error> {
    let text = if let [only] = &input[..] { only.as_text().unwrap_or_default().trim() } else { "" };
    let (name, rest) = text.split_once(char::is_whitespace).map_or((text, ""), |(name, rest)| (name, rest.trim()));
    let target = match (name, rest) {
        ("/review", "") => ReviewTarget::UncommittedChanges,
        ("/review", instructions) => ReviewTarget::Custom { instructions: instructions.into() },
        ("/review-branch", branch) => ReviewTarget::BaseBranch { branch: branch.into() },
        ("/review-commit", sha) => ReviewTarget::Commit { sha: sha.into(), title: None },
        ("/compact", "") => return thread.compact().await,
        _ => return thread.submit(Prompt { input, ..Prompt::default() }).await,
    };
    thread.review(target, Default::default()).await
}
