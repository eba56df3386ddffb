//! Reading a command's output until the command has exited.

use std::{future::ready, time::Duration};

use latigo_sandbox::{Channel, Process};
use tokio::time::{sleep, timeout};

/// Most commands say little, and a thousand may be waiting at once.
const FIRST_READ_BYTES: usize = 4 << 10;
/// A command that has said this much is a flood. Its output is then passed on in batches of this size.
const BATCH_BYTES: usize = 64 << 10;
/// How long a batch may take to fill.
const BATCH_TIME: Duration = Duration::from_millis(5);
/// How long output may trail the exit, when something in the background still holds the pipe.
const TRAILING_OUTPUT: Duration = Duration::from_millis(50);
const MAX_PIPE_BYTES: usize = 1 << 20;

/// Passes on what `process` writes to `output`, and returns its exit code. A child that it left in the background,
/// holding the channel open, is not waited for. Reading pauses until the future that `take` returns is ready.
pub async fn follow<F: Future>(process: &Process, output: Option<&Channel>, mut take: impl FnMut(&[u8]) -> F) -> i32 {
    let Some(output) = output else { return process.wait().await };
    let exit_and_trail = async {
        process.wait().await;
        sleep(TRAILING_OUTPUT).await;
    };
    let mut untaken = Vec::new();
    tokio::select! {
        () = read_to_end(output, &mut untaken, &mut take) => {}
        () = exit_and_trail => {
            // On a busy machine the timer can beat output that is already there.
            untaken.reserve(MAX_PIPE_BYTES);
            while let Ok(1..) = output.read_now(&mut untaken) {}
            take(&untaken).await;
        }
    }
    process.wait().await
}

pub(super) async fn discard(output: &Channel) {
    read_to_end(output, &mut Vec::new(), |_| ready(())).await;
}

/// If this is dropped, what it has read and not passed on is in `untaken`.
async fn read_to_end<F: Future>(output: &Channel, untaken: &mut Vec<u8>, mut take: impl FnMut(&[u8]) -> F) {
    let mut pass_on = |untaken: &mut Vec<u8>| {
        let taken = take(untaken);
        untaken.clear();
        taken
    };
    untaken.reserve(FIRST_READ_BYTES);
    let mut bytes_read = 0;
    while bytes_read < BATCH_BYTES {
        let Ok(length @ 1..) = output.read(untaken).await else { return };
        bytes_read += length;
        pass_on(untaken).await;
    }
    output.widen();
    untaken.reserve(BATCH_BYTES);
    while let Ok(1..) = output.read(untaken).await {
        let fill = async { while untaken.len() < BATCH_BYTES && matches!(output.read(untaken).await, Ok(1..)) {} };
        timeout(BATCH_TIME, fill).await.ok();
        pass_on(untaken).await;
    }
}
