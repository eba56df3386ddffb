//! One run of a hook's command. It is the user's own, so it has no sandbox and their whole environment.

use std::{future::ready, path::Path, time::Duration};

use latigo_protocol::HookMetadata;
use latigo_sandbox::{Channel, Child, Command, SandboxError, Stdio};
use latigo_tools::terminal::follow;

use crate::turn::Recorder;

const MAX_OUTPUT_BYTES: usize = 1 << 20;

pub(super) struct Exit {
    pub(super) code: i32,
    pub(super) stdout: String,
    pub(super) stderr: String,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Crash {
    #[error("it did not start: {0}")]
    Start(#[from] SandboxError),
    #[error("it took more than {0} s")]
    Timeout(u64),
    #[error("it wrote more than 1 MiB")]
    Flood,
}

/// Dropping the future kills the command.
pub(super) async fn run(
    recorder: &Recorder,
    hook: &HookMetadata,
    shell: &str,
    cwd: &Path,
    input: &str,
) -> Result<Exit, Crash> {
    let thread = &recorder.thread;
    let command = Command {
        argv: [shell, "-c", &hook.command].map(Into::into).into(),
        cwd: cwd.into(),
        variables: thread.harness().host().variables.clone(),
        stdio: Stdio::Separate { input: true },
    };
    let Child { process, input: stdin, output, errors } = thread.session().sandbox().spawn(command, None).await?;
    let feed = async {
        // A hook need not read its input.
        if let Some(stdin) = stdin {
            stdin.write_all(input.as_bytes()).await.ok();
        }
        std::future::pending().await
    };
    let gather = async |channel: Option<&Channel>| {
        let mut bytes = Vec::new();
        let take = |more: &[u8]| {
            if bytes.len() <= MAX_OUTPUT_BYTES {
                bytes.extend(more)
            } else {
                process.kill()
            }
            ready(())
        };
        follow(&process, channel, take).await;
        (bytes.len() <= MAX_OUTPUT_BYTES).then(|| String::from_utf8_lossy(&bytes).trim().to_owned()).ok_or(Crash::Flood)
    };
    tokio::select! {
        texts = futures::future::try_join(gather(output.as_deref()), gather(errors.as_deref())) => {
            let (stdout, stderr) = texts?;
            Ok(Exit { code: process.wait().await, stdout, stderr })
        }
        () = tokio::time::sleep(Duration::from_secs(hook.timeout_sec)) => Err(Crash::Timeout(hook.timeout_sec)),
        never = feed => never,
    }
}
