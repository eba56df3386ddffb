//! A running command and its output. Output is capped as it is read, so no amount of it costs much memory.

mod clip;
mod denial;
mod follow;
mod live;
mod spill;

use std::{
    future::ready,
    io, mem,
    sync::{Arc, Weak},
};

use latigo_sandbox::{Channel, Child, Process};
use parking_lot::Mutex;
use tokio::sync::watch;

use self::{clip::Clip, live::Live, spill::Spill};
pub use self::{
    clip::{clipped, finished_length},
    denial::Denial,
    follow::follow,
    live::Sink,
    spill::SpillFolder,
};

pub const BYTES_PER_TOKEN: usize = 4;
/// The most that the model gets from one reading.
const MAX_READING_TOKENS: usize = 32_000;

/// Dropping a terminal kills its command. Once that has exited, it holds no descriptor, however long it is kept.
pub struct Terminal {
    process: Weak<Process>,
    input: Option<Weak<Channel>>,
    output: Arc<Mutex<Output>>,
    exit_code: watch::Receiver<Option<i32>>,
}

struct Output {
    unread: Clip,
    unread_newlines: usize,
    spill: Spill,
    live: Option<Live>,
}

/// The output since the reading before.
pub struct Reading {
    /// Long output is cut in the middle, and says so.
    pub text: String,
    pub original_tokens: u64,
    /// `None` while the command runs.
    pub exit_code: Option<i32>,
}

fn unread_clip() -> Clip {
    let half = MAX_READING_TOKENS * BYTES_PER_TOKEN / 2;
    Clip::new(half, half)
}

impl Terminal {
    /// Starts reading `child`'s output, and passing it to `sink`.
    pub fn new(child: Child, spill: Arc<SpillFolder>, sink: Sink) -> Self {
        let output =
            Output { unread: unread_clip(), unread_newlines: 0, spill: Spill::new(spill), live: Some(Live::new(sink)) };
        let (process, output) = (Arc::new(child.process), Arc::new(Mutex::new(output)));
        let (exited, exit_code) = watch::channel(None);
        let input = child.input.as_ref().map(Arc::downgrade);
        let terminal = Self { process: Arc::downgrade(&process), input, output: Arc::clone(&output), exit_code };
        tokio::spawn(async move {
            let code = follow(&process, child.output.as_deref(), |bytes| {
                output.lock().push(bytes);
                ready(())
            })
            .await;
            output.lock().finish();
            exited.send_replace(Some(code));
            drop((process, child.input, output));
            // A server left in the background would die of SIGPIPE if nobody read its log.
            if let Some(channel) = child.output {
                follow::discard(&channel).await;
            }
        });
        terminal
    }

    /// Waits until the command has exited and its output is in.
    pub async fn exited(&self) {
        self.exit_code.clone().wait_for(Option::is_some).await.ok();
    }

    pub fn exit_code(&self) -> Option<i32> {
        *self.exit_code.borrow()
    }

    pub fn takes_input(&self) -> bool {
        self.input.is_some()
    }

    pub async fn write(&self, bytes: &[u8]) -> io::Result<()> {
        self.input.as_ref().and_then(Weak::upgrade).ok_or(io::ErrorKind::BrokenPipe)?.write_all(bytes).await
    }

    pub fn kill(&self) {
        if let Some(process) = self.process.upgrade() {
            process.kill();
        }
    }

    /// Gives the sink what it is still owed, and nothing after that.
    pub fn stop_streaming(&self) {
        self.output.lock().stop_streaming();
    }

    pub fn read(&self, max_tokens: usize) -> Reading {
        let exit_code = self.exit_code();
        let mut output = self.output.lock();
        let mut unread = mem::replace(&mut output.unread, unread_clip());
        let newlines = mem::take(&mut output.unread_newlines);
        if exit_code.is_none() {
            output.unread.push(&unread.pop_unfinished());
        }
        let half = max_tokens.min(MAX_READING_TOKENS) * BYTES_PER_TOKEN / 2;
        let (excerpt, tokens) = (unread.excerpt(half, half), |bytes: u64| bytes.div_ceil(BYTES_PER_TOKEN as u64));
        let original_tokens = tokens(unread.bytes);
        if excerpt.omitted_bytes == 0 {
            return Reading { text: excerpt.head, original_tokens, exit_code };
        }
        let lines = newlines + usize::from(!excerpt.tail.ends_with('\n'));
        let file = match output.spill.file() {
            Some((path, true)) => format!("The whole output is in {}\n", path.display()),
            Some((path, false)) => {
                format!("The first {} MiB of the output are in {}\n", spill::MAX_FILE_BYTES >> 20, path.display())
            }
            None => String::new(),
        };
        let text = format!(
            "Warning: truncated output (original token count: {original_tokens})\nTotal output lines: {lines}\n{file}\n{}…{} tokens truncated…{}",
            excerpt.head,
            tokens(excerpt.omitted_bytes),
            excerpt.tail,
        );
        Reading { text, original_tokens, exit_code }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if self.exit_code().is_none() {
            self.kill();
        }
    }
}

impl Output {
    fn push(&mut self, bytes: &[u8]) {
        self.unread.push(bytes);
        self.unread_newlines += memchr::memchr_iter(b'\n', bytes).count();
        self.spill.push(bytes);
        if let Some(live) = &mut self.live {
            live.push(bytes);
        }
    }

    fn finish(&mut self) {
        self.stop_streaming();
        self.spill.close();
    }

    fn stop_streaming(&mut self) {
        if let Some(live) = self.live.take() {
            live.finish();
        }
    }
}
