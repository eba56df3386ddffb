//! The transport on stdin and stdout. Each direction has a thread of its own, so neither can hold up the other.

use std::{
    fs::File,
    io::{self, BufReader, Write},
    os::fd::AsFd,
    process::ExitCode,
    sync::Arc,
    thread,
    time::Duration,
};

use latigo_core::Harness;
use latigo_launch::framing::Lines;
use tokio::{
    runtime::Handle,
    sync::oneshot,
    time::{Instant, timeout_at},
};
use tokio_util::sync::CancellationToken;

use crate::{connection::Connection, outbox::Outbox};

// Deadlines from the end of input. They keep the promise to be gone within two seconds.
const ANSWERED_BY: Duration = Duration::from_millis(900);
const STOPPED_BY: Duration = Duration::from_millis(1400);
const FLUSHED_BY: Duration = Duration::from_millis(1700);

pub async fn serve(harness: Harness) -> io::Result<ExitCode> {
    let stop_signal = latigo_launch::stop_signal()?;
    let early = harness.clone();
    tokio::spawn(async move { early.store().warm_up().await });
    let outbox = Arc::new(Outbox::default());
    let connection = Connection::new(harness.clone(), Arc::clone(&outbox), CancellationToken::new());

    let (stdout, unsent) = (File::from(io::stdout().as_fd().try_clone_to_owned()?), Arc::clone(&outbox));
    let runtime = Handle::current();
    let mut output_ended = in_thread("latigo-stdout", move || runtime.block_on(write_all(&unsent, stdout)))?;
    let (runtime, receiver) = (Handle::current(), Arc::downgrade(&connection));
    let input_ended = in_thread("latigo-stdin", move || {
        let mut lines = Lines::new(BufReader::with_capacity(64 << 10, io::stdin()));
        while let (Ok(Some(line)), Some(connection)) = (lines.read(), receiver.upgrade()) {
            runtime.block_on(connection.receive(line));
        }
    })?;

    let (code, time_to_answer) = tokio::select! {
        _ = input_ended => (ExitCode::SUCCESS, ANSWERED_BY),
        _ = &mut output_ended => (ExitCode::SUCCESS, Duration::ZERO),
        code = stop_signal => (code, Duration::ZERO),
    };
    let ended = Instant::now();
    timeout_at(ended + time_to_answer, connection.answered()).await.ok();
    connection.end_commands();
    timeout_at(ended + STOPPED_BY, futures::future::join(harness.shut_down(), connection.answered())).await.ok();
    outbox.close();
    if !output_ended.is_terminated() && timeout_at(ended + FLUSHED_BY, output_ended).await.is_err() {
        return Err(io::Error::other("the client did not read all of the output before the server had to stop"));
    }
    Ok(code)
}

async fn write_all(outbox: &Outbox, mut stdout: File) {
    while let Some(lines) = outbox.take().await {
        if stdout.write_all(&lines).is_err() {
            return outbox.close();
        }
    }
}

/// The receiver is woken when `work` is done.
fn in_thread(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<oneshot::Receiver<()>> {
    let (running, done) = oneshot::channel();
    thread::Builder::new().name(name.into()).spawn(move || {
        work();
        drop(running);
    })?;
    Ok(done)
}
