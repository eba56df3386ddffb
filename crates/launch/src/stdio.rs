//! JSON-RPC on stdin and stdout, for the MCP and ACP servers. Each direction has a thread, so neither waits.

use std::{
    io::{self, Write},
    pin::pin,
    process::ExitCode,
    thread,
    time::Duration,
};

use latigo_core::Harness;
use latigo_protocol::jsonrpc::{Envelope, RequestId, RpcError, write_line};
use serde::Serialize;
use serde_json::json;
use tokio::{
    sync::{mpsc, oneshot},
    time::{sleep, timeout},
};

use crate::framing::{self, Lines};

/// With this many messages unwritten, the next sender waits.
const BACKLOG: usize = 64;
/// After the end of input, a request that needs no model is still answered.
const TIME_TO_ANSWER: Duration = Duration::from_millis(300);
const TIME_TO_STOP: Duration = Duration::from_secs(1);
const TIME_TO_FLUSH: Duration = Duration::from_millis(300);

/// The way to the client. Messages go out whole, in the order they were sent.
#[derive(Clone)]
pub struct Output(mpsc::Sender<Task>);

enum Task {
    Write(Vec<u8>),
    Flush(oneshot::Sender<()>),
}

/// Runs `server` until it returns, the client goes or a signal comes. Then every turn is interrupted and saved, and
/// `server` has a moment to say so. It is given the client's messages; a line that is not one is refused on the way.
pub async fn serve<E: From<io::Error>>(
    harness: &Harness,
    server: impl AsyncFnOnce(mpsc::Receiver<Envelope>, Output) -> Result<(), E>,
) -> Result<ExitCode, E> {
    let (stop_signal, (input, output, input_ended)) = (crate::stop_signal()?, open()?);
    let (mut serving, mut served) = (pin!(server(input, output.clone())), None);
    let client_left = async {
        input_ended.await.ok();
        sleep(TIME_TO_ANSWER).await;
    };
    let code = tokio::select! {
        outcome = &mut serving => {
            served = Some(outcome);
            ExitCode::SUCCESS
        }
        () = client_left => ExitCode::SUCCESS,
        () = output.0.closed() => ExitCode::SUCCESS,
        code = stop_signal => code,
    };
    let last_words = async {
        if served.is_none() {
            served = Some(serving.await);
        }
    };
    timeout(TIME_TO_STOP, async { tokio::join!(harness.shut_down(), last_words) }).await.ok();
    timeout(TIME_TO_FLUSH, output.flush()).await.ok();
    served.transpose().map(|_| code)
}

/// The last of the three is woken when stdin ends.
fn open() -> io::Result<(mpsc::Receiver<Envelope>, Output, oneshot::Receiver<()>)> {
    let (reading, input_ended) = oneshot::channel();
    let ((received, input), (output, mut tasks)) = (mpsc::channel(1), mpsc::channel(BACKLOG));
    thread::Builder::new().name("latigo-stdout".into()).spawn(move || {
        while let Some(task) = tasks.blocking_recv() {
            match task {
                Task::Write(line) => io::stdout().write_all(&line)?,
                Task::Flush(done) => drop(done),
            }
        }
        io::Result::Ok(())
    })?;
    let (refusals, runtime) = (Output(output.clone()), tokio::runtime::Handle::current());
    thread::Builder::new().name("latigo-stdin".into()).spawn(move || {
        let mut lines = Lines::new(io::stdin().lock());
        while let Ok(Some(line)) = lines.read() {
            match framing::parse(&line) {
                Ok(Some(message)) => drop(received.blocking_send(message)),
                Ok(None) => {}
                Err((id, error)) => runtime.block_on(refusals.refuse(id.as_ref(), &error)),
            }
        }
        drop(reading);
    })?;
    Ok((input, Output(output), input_ended))
}

impl Output {
    /// A message that can no longer be written is dropped, and the server is then about to stop.
    pub fn send<T: Serialize>(&self, message: &T) -> impl Future<Output = ()> + use<T> {
        let (mut line, tasks) = (Vec::new(), self.0.clone());
        write_line(&mut line, message).ok();
        async move { drop(tasks.send(Task::Write(line)).await) }
    }

    pub async fn refuse(&self, id: Option<&RequestId>, error: &RpcError) {
        self.send(&json!({ "jsonrpc": "2.0", "id": id, "error": error })).await;
    }

    /// Waits until all that was sent is written.
    async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        self.0.send(Task::Flush(done)).await.ok();
        flushed.await.ok();
    }
}
