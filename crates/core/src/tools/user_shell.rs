//! A command that the user runs in a thread. It is theirs, so it has no sandbox and needs no approval.

use std::time::Duration;

use latigo_protocol::{
    CommandSource, ItemId, Stream, ThreadItem,
    context::{ContextItem, Topic},
};
use latigo_sandbox::Stdio;
use latigo_tools::shell::Script;

use super::{
    command::{new_item, start},
    terminal::{DEFAULT_OUTPUT_TOKENS, closed_item},
};
use crate::{Error, Workspace, status::cut_short, thread::Incoming, turn::Recorder};

pub(crate) async fn run(recorder: Recorder, script: String, timeout: Duration) {
    if let Err(error) = try_run(&recorder, script, timeout).await {
        recorder.warn(format!("the command failed: {error}"));
    }
}

async fn try_run(recorder: &Recorder, script: String, timeout: Duration) -> Result<(), Error> {
    let (harness, chosen) = (recorder.thread.harness(), recorder.thread.chosen());
    let workspace = Workspace::new(harness, &chosen.settings, &chosen.config(harness.host())?.keys, &[]);
    let argv = [workspace.shell(), "-c".into(), script.clone()];
    let item =
        new_item(ItemId::generate(), &argv, &Script::parse(&script), workspace.cwd.clone(), CommandSource::UserShell);
    recorder.start_durably(ThreadItem::CommandExecution(item.clone())).await?;

    let ended = match start(recorder, &item, workspace.unattended(&argv, &workspace.cwd, Stdio::Merged), None).await {
        Ok(command) => {
            recorder.unless_interrupted(tokio::time::timeout(timeout, command.terminal.exited())).await.ok();
            if command.terminal.exit_code().is_none() {
                command.kill().await;
            }
            recorder.thread.excuse_changes();
            let reading = command.terminal.read(DEFAULT_OUTPUT_TOKENS);
            let report = format!(
                "<user_shell_command>\nThe user ran: {script}\nExit code: {}\nOutput:\n{}\n</user_shell_command>",
                reading.exit_code.unwrap_or(-1),
                reading.text
            );
            recorder.post(Incoming::aside(vec![ContextItem::about(Topic::Notice, report)]));
            closed_item(recorder, &command)
        }
        Err(error) => {
            recorder.stream(&item.id, Stream::Output, error.to_string());
            recorder.open_item(&item.id).map(cut_short)
        }
    };
    recorder.save(Vec::from_iter(ended.map(|item| recorder.completion(item)))).await?;
    Ok(())
}
