//! Starting a task's server through the operator's launcher, and the channel to it.

use std::{env, fs, io, path::Path, process::Stdio, time::Duration};

use futures::{SinkExt, StreamExt, stream::BoxStream};
use latigo_client::{Transport, last_words};
use serde_json::{Value, json};
use tokio::{
    process::{Child, Command},
    sync::{mpsc, watch},
    time::{Instant, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::{fault::Fault, yard::Folder};
use crate::{flags::Fleet, task_server::layout};

/// Beside these, the launcher gets only the variables that the operator lists.
const PLAIN_VARIABLES: [&str; 5] = ["PATH", "HOME", "LANG", "TZ", "USER"];
/// What a task's home gets of the worker's. Credentials, threads and `fleet.toml` are not among it.
const OF_THE_HOME: [&str; 5] = ["config.toml", "AGENTS.md", "hooks.json", "rules", "skills"];

/// Dropping this kills the launcher and closes the server's input, at which the server and its commands end.
pub(super) struct TaskServer {
    _launcher: Child,
    outgoing: mpsc::UnboundedSender<String>,
    incoming: BoxStream<'static, io::Result<String>>,
    _writer: AbortOnDropHandle<()>,
    last_words: AbortOnDropHandle<String>,
    _folder: Folder,
}

impl TaskServer {
    /// The server is told of each new `deadline`, and ends by itself at the last. That covers a worker that freezes.
    pub(super) fn launch(
        fleet: &Fleet,
        folder: Folder,
        patch: &[u8],
        mut deadline: watch::Receiver<Instant>,
    ) -> Result<Self, Fault> {
        let home = folder.0.join(layout::HOME);
        for name in [layout::HOME, layout::TEMPORARY, layout::CHECKPOINTS] {
            fs::create_dir(folder.0.join(name))?;
        }
        if !patch.is_empty() {
            fs::write(folder.0.join(layout::CHECKPOINTS).join(layout::PATCH), patch)?;
        }
        OF_THE_HOME.iter().try_for_each(|name| copy(&fleet.host.home.join(name), &home.join(name)))?;

        // The path that it had at the start. By now an upgrade may have replaced the file.
        let (own, plain) =
            (fleet.host.patch_program.clone().map_or_else(env::current_exe, Ok)?, ["{latigo}".to_owned()]);
        let words = if fleet.file.launcher.is_empty() { &plain[..] } else { &fleet.file.launcher };
        let fill_in = |word: &String| {
            word.replace("{latigo}", &own.to_string_lossy()).replace("{folder}", &folder.0.to_string_lossy())
        };
        let program = fill_in(&words[0]);
        let names = PLAIN_VARIABLES.into_iter().chain(fleet.file.pass_env.iter().map(String::as_str));
        let mut command = Command::new(&program);
        command.args(words[1..].iter().map(fill_in)).arg("task-server").current_dir(&folder.0);
        command.env_clear().envs(names.filter_map(|name| Some((name, fleet.host.variable(name)?))));
        command.env("LATIGO_HOME", &home).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // In a group of its own, it does not get the Ctrl-C that tells the worker to drain.
        command.process_group(0).kill_on_drop(true);
        let mut launcher = command.spawn().map_err(|source| Fault::Launcher { program, source })?;

        let (stdin, stdout) = launcher.stdin.take().zip(launcher.stdout.take()).expect("both were piped");
        let (Transport { outgoing: mut sink, incoming }, (outgoing, mut lines)) =
            (Transport::lines(stdin, stdout), mpsc::unbounded_channel());
        deadline.mark_changed();
        let writer = tokio::spawn(async move {
            loop {
                let line = tokio::select! {
                    biased;
                    Ok(()) = deadline.changed() => {
                        let left = deadline.borrow().saturating_duration_since(Instant::now());
                        json!({ "method": "fleet/lease", "params": { "ms": left.as_millis() as u64 } }).to_string()
                    }
                    Some(line) = lines.recv() => line,
                    else => return,
                };
                if sink.send(line).await.is_err() {
                    return;
                }
            }
        });
        Ok(Self {
            last_words: AbortOnDropHandle::new(tokio::spawn(last_words(launcher.stderr.take()))),
            _launcher: launcher,
            outgoing,
            incoming,
            _writer: AbortOnDropHandle::new(writer),
            _folder: folder,
        })
    }

    pub(super) fn send(&self, message: &Value) {
        self.send_line(message.to_string());
    }

    pub(super) fn send_line(&self, line: String) {
        self.outgoing.send(line).ok();
    }

    /// `None` once the server has ended. The wait can be abandoned.
    pub(super) async fn receive(&mut self) -> Option<String> {
        self.incoming.next().await?.ok()
    }

    pub(super) async fn cause_of_end(&mut self) -> Fault {
        let said = timeout(Duration::from_secs(1), &mut self.last_words).await.ok().and_then(Result::ok);
        Fault::ServerEnded(said.filter(|said| !said.is_empty()).unwrap_or_else(|| "it gave no reason".into()))
    }
}

/// Links are followed, since a mounted config is made of them.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_dir() {
        fs::create_dir(to)?;
        fs::read_dir(from)?
            .try_for_each(|entry| entry.and_then(|entry| copy(&entry.path(), &to.join(entry.file_name()))))
    } else if from.is_file() {
        fs::copy(from, to).map(drop)
    } else {
        Ok(())
    }
}
