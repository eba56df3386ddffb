//! A server that is a program on this machine.

use std::{future::pending, sync::Arc, time::Duration};

use latigo_config::McpServerKeys;
use latigo_sandbox::{Channel, Child, Command, Process, Sandbox, Stdio};
use parking_lot::Mutex;
use rmcp::{
    RoleClient,
    transport::{Transport, async_rw::AsyncRwTransport},
};
use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt, DuplexStream},
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{Fault, MAX_MESSAGE_BYTES, Spec};

const CHUNK_BYTES: usize = 64 << 10;
const KEPT_LOG_BYTES: usize = 1500;
/// How long output may trail the exit, and the exit the end of output.
const TRAIL: Duration = Duration::from_millis(100);

/// Dropping this ends the program and all that it started. So does the death of this process.
pub(crate) struct Program {
    process: Arc<Process>,
    /// The end of what it has written to stderr.
    log: Arc<Mutex<Vec<u8>>>,
    _pump: AbortOnDropHandle<()>,
    _sandbox: Sandbox,
}

pub(crate) async fn spawn(spec: &Spec, program: &str) -> Result<(impl Transport<RoleClient> + use<>, Program), Fault> {
    if !spec.cwd.is_dir() {
        return Err(Fault::Spawn(format!("there is no folder {}", spec.cwd.display())));
    }
    let program =
        if program.starts_with("~/") { spec.host.expand(program.as_ref(), &spec.cwd) } else { program.into() };
    let argv = [program.into()].into_iter().chain(spec.keys.args.iter().map(|word| (&word.0).into())).collect();
    let mut variables = McpServerKeys::default_variables(&spec.host);
    variables.extend(spec.keys.own_variables(&spec.host));
    let command = Command { argv, cwd: spec.cwd.clone(), variables, stdio: Stdio::Separate { input: true } };

    let sandbox = Sandbox::default();
    let child = sandbox.spawn(command, None).await.map_err(|error| Fault::Spawn(error.to_string()))?;
    let Child { process, input: Some(input), output: Some(output), errors: Some(errors) } = child else {
        unreachable!("all three pipes were asked for")
    };
    let (process, log) = (Arc::new(process), Arc::default());
    let (ours, theirs) = io::duplex(CHUNK_BYTES);
    let pump = tokio::spawn(pump(theirs, Arc::clone(&process), [input, output, errors], Arc::clone(&log)));
    let (reader, writer) = io::split(ours);
    let transport = AsyncRwTransport::new_client(reader, writer).with_max_line_length(MAX_MESSAGE_BYTES);
    Ok((transport, Program { process, log, _pump: AbortOnDropHandle::new(pump), _sandbox: sandbox }))
}

/// Moves bytes both ways until the program has exited or closed its output.
async fn pump(stream: DuplexStream, process: Arc<Process>, pipes: [Arc<Channel>; 3], log: Arc<Mutex<Vec<u8>>>) {
    let ([input, output, errors], (mut requests, mut replies)) = (pipes, io::split(stream));
    let feed = async move {
        let mut chunk = vec![0; CHUNK_BYTES];
        while let Ok(length @ 1..) = requests.read(&mut chunk).await
            && input.write_all(&chunk[..length]).await.is_ok()
        {}
        // The end of its input asks the program to leave.
        drop(input);
        pending().await
    };
    let drain = async {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        while let Ok(1..) = output.read(&mut chunk).await
            && replies.write_all(&chunk).await.is_ok()
        {
            chunk.clear();
        }
    };
    let keep_log = async {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        while let Ok(1..) = errors.read(&mut chunk).await {
            let mut log = log.lock();
            log.append(&mut chunk);
            let excess = log.len().saturating_sub(KEPT_LOG_BYTES);
            log.drain(..excess);
        }
    };
    // What the program started may hold its pipes open.
    let exit = async {
        process.wait().await;
        sleep(TRAIL).await;
    };
    let output_ends = async {
        let mut keep_log = std::pin::pin!(keep_log);
        let mut drain = std::pin::pin!(drain);
        tokio::select! {
            () = &mut drain => drop(timeout(TRAIL, keep_log).await),
            () = &mut keep_log => drain.await,
        }
    };
    tokio::select! {
        () = feed => {}
        () = output_ends => {}
        () = exit => {}
    }
}

impl Program {
    pub(crate) async fn exit_code(&self, patience: Duration) -> Option<i32> {
        timeout(patience, self.process.wait()).await.ok()
    }

    /// How it ended and what it said last, to follow the words "has stopped".
    pub(crate) async fn epitaph(&self) -> String {
        let code = self.exit_code(TRAIL * 10).await.map(|code| format!(" with exit code {code}")).unwrap_or_default();
        let log = self.log.lock();
        let text = String::from_utf8_lossy(&log);
        // A line that has lost its start could show the rest of a secret that no longer matches.
        let whole_lines = if log.len() < KEPT_LOG_BYTES { &text } else { text.split_once('\n').unwrap_or_default().1 };
        match whole_lines.trim() {
            "" => code,
            words => format!("{code}: {words}"),
        }
    }
}
