//! Reading a command's output until the command has exited.

use std::{future::ready, thread, time::Duration};

use latigo_sandbox::{Channel, Process};
use tokio::{task::spawn_blocking, time::sleep};

/// Most commands say little, and a thousand may be waiting at once.
const FIRST_READ_BYTES: usize = 4 << 10;
const MAX_READ_BYTES: usize = 64 << 10;
/// A command that has said this much is a flood. Waking for each of its writes would cost more than the writes do, so
/// it gets a wide pipe, which is left to fill for a moment whenever it has been emptied.
const FLOOD_BYTES: usize = 1 << 20;
const FLOOD_PIPE_BYTES: usize = 512 << 10;
const FLOOD_PAUSE: Duration = Duration::from_micros(100);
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
    tokio::select! {
        () = read_to_end(output, &mut take) => {}
        () = exit_and_trail => {
            // On a busy machine the timer can beat output that is already there.
            let mut rest = Vec::with_capacity(MAX_PIPE_BYTES);
            while let Ok(1..) = output.read_now(&mut rest) {}
            take(&rest).await;
        }
    }
    process.wait().await
}

pub(super) async fn discard(output: &Channel) {
    read_to_end(output, |_| ready(())).await;
}

async fn read_to_end<F: Future>(output: &Channel, mut take: impl FnMut(&[u8]) -> F) {
    let mut buffer = Vec::with_capacity(FIRST_READ_BYTES);
    let (mut bytes_read, mut is_wide) = (0, None);
    while let Ok(length @ 1..) = output.read(&mut buffer).await {
        take(&buffer).await;
        bytes_read += length;
        let is_empty = length < buffer.capacity();
        if bytes_read > FLOOD_BYTES && *is_wide.get_or_insert_with(|| output.widen(FLOOD_PIPE_BYTES)) && is_empty {
            // The runtime's timers count in milliseconds, by when the writer would have had to wait.
            spawn_blocking(|| thread::sleep(FLOOD_PAUSE)).await.ok();
        }
        buffer.clear();
        buffer.reserve((length * 4).min(MAX_READ_BYTES));
    }
}
