//! `command/exec`: a client's own command, in the sandbox that it names and outside any thread.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use latigo_core::{
    Listener, ThreadOptions,
    sandbox::{Channel, Process, Sandbox, Stdio},
};
use latigo_protocol::*;
use latigo_tools::terminal::follow;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::{Call, Failure, Serve, Served, invalid};
use crate::outbox::Outbox;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_OUTPUT_CAP: usize = 1 << 20;
/// Output that is not streamed has to fit in memory and in one message, whatever cap is asked for.
const MAX_BUFFERED_OUTPUT: usize = 64 << 20;
const MAX_PENDING_WRITES: usize = 64;
/// What `timeout` exits with.
const TIMED_OUT: i32 = 124;

/// The commands that this client has running.
#[derive(Default)]
pub(crate) struct Commands {
    running: Mutex<HashMap<String, Running>>,
    is_ending: AtomicBool,
}

struct Running {
    process: Arc<Process>,
    terminal: Option<Arc<Channel>>,
    /// Writes wait here for the command to read them, so that no request has to. Dropping it closes stdin.
    input: Option<mpsc::Sender<Vec<u8>>>,
}

impl Commands {
    /// That includes those that are still to start.
    pub(crate) fn kill_all(&self) {
        self.is_ending.store(true, Relaxed);
        self.running.lock().values().for_each(|running| running.process.kill());
    }

    fn add(&self, id: String, command: Running) {
        let mut running = self.running.lock();
        if self.is_ending.load(Relaxed) {
            command.process.kill();
        }
        running.insert(id, command);
    }

    fn with<T>(&self, id: &str, work: impl FnOnce(&mut Running) -> Result<T, Failure>) -> Result<T, Failure> {
        match self.running.lock().get_mut(id) {
            Some(running) => work(running),
            None => Err(invalid(format_args!("no active command/exec for process id {id:?}"))),
        }
    }
}

fn check(params: &CommandExecParams) -> Result<(), &'static str> {
    let needs_id = params.tty || params.stream_stdin || params.stream_stdout_stderr;
    if params.command.is_empty() {
        Err("command must not be empty")
    } else if needs_id && params.process_id.is_none() {
        Err("tty and streaming need a processId")
    } else if params.size.is_some() && !params.tty {
        Err("size needs tty")
    } else if params.disable_timeout && params.timeout_ms.is_some() {
        Err("give timeoutMs or disableTimeout, not both")
    } else if params.disable_output_cap && params.output_bytes_cap.is_some() {
        Err("give outputBytesCap or disableOutputCap, not both")
    } else if params.sandbox_policy.is_some() && params.permission_profile.is_some() {
        Err("give sandboxPolicy or permissionProfile, not both")
    } else {
        Ok(())
    }
}

impl Serve for CommandExecParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        check(&self).map_err(invalid)?;
        let connection = Arc::clone(&call.connection);
        let id = self.process_id.clone().unwrap_or_else(|| ItemId::generate().to_string());
        if connection.commands.running.lock().contains_key(&id) {
            return Err(invalid(format_args!("the process id {id:?} is in use")));
        }
        let choices = ThreadChoices { cwd: self.cwd, permissions: self.permission_profile, ..ThreadChoices::default() };
        let workspace =
            call.harness().workspace(&ThreadOptions { choices, ..ThreadOptions::default() }, self.sandbox_policy)?;
        let stdio = if self.tty {
            Stdio::Terminal(self.size.unwrap_or_default())
        } else {
            Stdio::Separate { input: self.stream_stdin }
        };
        let mut command = workspace.command(self.command, stdio);
        for (name, value) in self.env {
            match value {
                Some(value) => command.variables.insert(name.into(), value.into()),
                None => command.variables.remove(std::ffi::OsStr::new(&name)),
            };
        }
        let sandbox = Sandbox::default();
        let child = workspace.spawn(&sandbox, command).await?;
        let (process, terminal) = (Arc::new(child.process), child.input.clone().filter(|_| self.tty));
        let running =
            Running { process: Arc::clone(&process), terminal, input: child.input.map(|input| feed(input, self.tty)) };
        connection.commands.add(id.clone(), running);
        call.leave_lane();

        let is_streamed = self.tty || self.stream_stdout_stderr;
        let cap =
            if self.disable_output_cap { usize::MAX } else { self.output_bytes_cap.unwrap_or(DEFAULT_OUTPUT_CAP) };
        let capture = |stream| Capture {
            outbox: &connection.outbox,
            stream: is_streamed.then_some((&*id, stream)),
            room: if is_streamed { cap } else { cap.min(MAX_BUFFERED_OUTPUT) },
        };
        let stdout = capture(OutputStream::Stdout).run(&process, child.output.as_deref());
        let stderr = capture(OutputStream::Stderr).run(&process, child.errors.as_deref());
        let time = if self.disable_timeout {
            Duration::MAX
        } else {
            self.timeout_ms.map_or(DEFAULT_TIMEOUT, Duration::from_millis)
        };
        let exit_code = async {
            tokio::time::timeout(time, process.wait()).await.unwrap_or_else(|_| {
                process.kill();
                TIMED_OUT
            })
        };
        let (exit_code, stdout, stderr) = tokio::join!(exit_code, stdout, stderr);
        connection.commands.running.lock().remove(&id);
        Ok(CommandExecResponse { exit_code, stdout, stderr })
    }
}

fn feed(input: Arc<Channel>, is_terminal: bool) -> mpsc::Sender<Vec<u8>> {
    const END_OF_INPUT: &[u8] = b"\x04";
    let (sender, mut writes) = mpsc::channel::<Vec<u8>>(MAX_PENDING_WRITES);
    tokio::spawn(async move {
        while let Some(bytes) = writes.recv().await {
            input.write_all(&bytes).await?;
        }
        input.write_all(if is_terminal { END_OF_INPUT } else { b"" }).await
    });
    sender
}

/// One of a command's two outputs.
struct Capture<'a> {
    outbox: &'a Outbox,
    /// What to call it when it is streamed. Otherwise it is kept for the response.
    stream: Option<(&'a str, OutputStream)>,
    room: usize,
}

impl Capture<'_> {
    async fn run(self, process: &Process, output: Option<&Channel>) -> String {
        let Self { outbox, stream, mut room } = self;
        let (mut kept, mut is_cut) = (Vec::new(), false);
        let take = |bytes: &[u8]| {
            let (within, was_cut) = (&bytes[..bytes.len().min(room)], is_cut);
            (room, is_cut) = (room - within.len(), is_cut || within.len() < bytes.len());
            match stream {
                Some((id, stream)) if !was_cut && !bytes.is_empty() => {
                    let delta = CommandExecOutputDeltaNotification {
                        process_id: id.into(),
                        stream,
                        delta_base64: Base64(within.into()),
                        cap_reached: is_cut,
                    };
                    outbox.notify(ServerNotification::CommandExecOutputDelta(delta));
                }
                _ => kept.extend(within),
            }
            outbox.caught_up()
        };
        follow(process, output, take).await;
        kept.truncate(if is_cut { latigo_tools::terminal::finished_length(&kept) } else { kept.len() });
        String::from_utf8_lossy(&kept).into()
    }
}

impl Serve for CommandExecWriteParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        let input = call.connection.commands.with(&self.process_id, |running| {
            let input = if self.close_stdin { running.input.take() } else { running.input.clone() };
            input.ok_or_else(|| invalid("this command's stdin is not open"))
        })?;
        // A command that never reads must not keep `terminate` waiting behind this request.
        let sent = input.send_timeout(self.delta_base64.0, Duration::from_secs(5)).await;
        sent.map(|()| Empty {}).map_err(|_| invalid("the command is not reading its stdin"))
    }
}

impl Serve for CommandExecResizeParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        call.connection.commands.with(&self.process_id, |running| {
            running.terminal.as_ref().ok_or_else(|| invalid("this command has no terminal"))?.resize(self.size)?;
            Ok(Empty {})
        })
    }
}

impl Serve for CommandExecTerminateParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        call.connection.commands.with(&self.process_id, |running| {
            running.process.kill();
            Ok(Empty {})
        })
    }
}
