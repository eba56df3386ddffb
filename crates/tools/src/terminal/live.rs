//! Output on its way to a client: the start of it as it comes, and the end of it once the command is over.

use super::clip::{Clip, finished_length};

const STREAMED_BYTES: usize = 512 << 10;
const TAIL_BYTES: usize = 128 << 10;

/// Takes each piece of text. Together the pieces are the output as a client is to keep it.
pub type Sink = Box<dyn FnMut(String) + Send>;

pub(super) struct Live {
    sink: Sink,
    streamed: usize,
    /// The start of a character that the next read will finish.
    unfinished: Vec<u8>,
    rest: Clip,
}

impl Live {
    pub(super) fn new(sink: Sink) -> Self {
        Self { sink, streamed: 0, unfinished: Vec::new(), rest: Clip::new(0, TAIL_BYTES) }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        if self.streamed >= STREAMED_BYTES {
            self.rest.push(&std::mem::take(&mut self.unfinished));
            return self.rest.push(bytes);
        }
        self.streamed += bytes.len();
        self.unfinished.extend(bytes);
        let unfinished = self.unfinished.split_off(finished_length(&self.unfinished));
        let finished = std::mem::replace(&mut self.unfinished, unfinished);
        self.send(String::from_utf8_lossy(&finished).into());
    }

    pub(super) fn finish(mut self) {
        self.rest.push(&self.unfinished);
        let excerpt = self.rest.excerpt(0, TAIL_BYTES);
        self.send(match excerpt.omitted_bytes {
            0 => excerpt.head,
            omitted => format!("\n…{omitted} bytes omitted…\n{}", excerpt.tail),
        });
    }

    fn send(&mut self, text: String) {
        if !text.is_empty() {
            (self.sink)(text);
        }
    }
}
