//! How messages reach a server and come back.

use std::{
    ffi::OsStr,
    io,
    pin::Pin,
    process::{Command, Stdio},
    sync::Arc,
    time::Duration,
};

use futures::{Sink, SinkExt, Stream, StreamExt, future, sink, stream};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    process::{Child, ChildStderr},
    task::JoinHandle,
    time::timeout,
};

use crate::Error;

/// How much of the end of a server's stderr goes into the error when it exits.
const STDERR_TAIL_BYTES: usize = 2048;
/// How long a server that has closed its stdout gets to exit, before the error does without its exit status.
const WAIT_FOR_EXIT: Duration = Duration::from_secs(2);

/// Two streams of messages, each message one JSON text.
pub struct Transport {
    pub outgoing: Pin<Box<dyn Sink<String, Error = io::Error> + Send>>,
    pub incoming: Pin<Box<dyn Stream<Item = io::Result<String>> + Send>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Sent,
    Received,
}

impl Transport {
    /// For anything that carries whole messages, such as a WebSocket. The connection is over when `incoming` ends or
    /// fails. To hang up, the client closes and drops `outgoing`.
    pub fn new(
        outgoing: impl Sink<String, Error = io::Error> + Send + 'static,
        incoming: impl Stream<Item = io::Result<String>> + Send + 'static,
    ) -> Self {
        Self { outgoing: Box::pin(outgoing), incoming: Box::pin(incoming) }
    }

    /// For a pipe or a socket, with one message a line.
    pub fn lines(writer: impl AsyncWrite + Send + 'static, reader: impl AsyncRead + Send + 'static) -> Self {
        let outgoing = sink::unfold(Box::pin(writer), |mut writer, message: String| async move {
            writer.write_all((message + "\n").as_bytes()).await?;
            writer.flush().await.map(|()| writer)
        });
        let incoming = stream::try_unfold(BufReader::new(Box::pin(reader)), |mut reader| async move {
            let mut line = Vec::new();
            reader.read_until(b'\n', &mut line).await?;
            // A server that is killed may leave half a line.
            let is_whole = line.pop() == Some(b'\n');
            is_whole.then(|| Ok((String::from_utf8(line).map_err(io::Error::other)?, reader))).transpose()
        });
        Self::new(outgoing, incoming)
    }

    /// Starts `program app-server`.
    pub fn app_server(program: impl AsRef<OsStr>) -> Result<Self, Error> {
        let mut command = Command::new(program);
        command.arg("app-server").stderr(Stdio::piped());
        Self::spawn(command)
    }

    /// Starts any command that serves the protocol on its stdin and stdout, and exits when its stdin closes. If its
    /// stderr is piped, the end of that is part of the error when it exits.
    pub fn spawn(command: Command) -> Result<Self, Error> {
        let program = command.get_program().into();
        let mut command = tokio::process::Command::from(command);
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|source| Error::Spawn { program, source })?;
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both were piped");
        let stderr = tokio::spawn(last_words(child.stderr.take()));
        let Self { outgoing, incoming } = Self::lines(stdin, stdout);
        Ok(Self::new(outgoing, incoming.chain(stream::once(async { Err(exit(child, stderr).await) }))))
    }

    /// Shows `observer` every message, in both directions.
    pub fn observed(self, observer: impl Fn(Direction, &str) + Send + Sync + 'static) -> Self {
        let of_sent = Arc::new(observer);
        let of_received = Arc::clone(&of_sent);
        let outgoing = self.outgoing.with(move |message: String| {
            of_sent(Direction::Sent, &message);
            future::ok(message)
        });
        let incoming = self.incoming.inspect(move |message| {
            message.iter().for_each(|message| of_received(Direction::Received, message));
        });
        Self::new(outgoing, incoming)
    }
}

/// Reads a process's stderr to its end, and gives the last of it.
pub async fn last_words(stderr: Option<ChildStderr>) -> String {
    let (Some(mut stderr), mut kept) = (stderr, Vec::new()) else { return String::new() };
    while stderr.read_buf(&mut kept).await.is_ok_and(|count| count > 0) {
        kept.drain(..kept.len().saturating_sub(STDERR_TAIL_BYTES));
        kept.reserve(STDERR_TAIL_BYTES);
    }
    String::from_utf8_lossy(&kept).trim().into()
}

async fn exit(mut child: Child, stderr: JoinHandle<String>) -> io::Error {
    let Ok(Ok(status)) = timeout(WAIT_FOR_EXIT, child.wait()).await else {
        return io::Error::other("the server closed its output");
    };
    let last_words = timeout(WAIT_FOR_EXIT, stderr).await.ok().and_then(Result::ok).filter(|text| !text.is_empty());
    let last_words = last_words.map(|text| format!(": {text}")).unwrap_or_default();
    io::Error::other(format!("the server exited ({status}){last_words}"))
}
