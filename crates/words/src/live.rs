//! A running command's output, or an agent's thoughts, of which only the end is ever in sight.

/// Latigo streams this much of a command's output, less at most one character that the limit cuts in two.
const STREAMED_BYTES: usize = (512 << 10) - 3;
const HELD_BACK: &str = "… the output is too long to follow; its end is shown when the command ends";

pub struct LiveText {
    end: String,
    kept_bytes: usize,
    seen_bytes: usize,
}

impl LiveText {
    pub fn keeping(bytes: usize) -> Self {
        Self { end: String::new(), kept_bytes: bytes, seen_bytes: 0 }
    }

    pub fn push(&mut self, text: &str) {
        self.seen_bytes += text.len();
        self.end += text;
        self.end.drain(..self.end.ceil_char_boundary(self.end.len().saturating_sub(self.kept_bytes)));
    }

    pub fn end(&self) -> &str {
        &self.end
    }

    /// The end, and a note if no more will come for now, so that the command does not seem to hang.
    pub fn as_output(&self) -> String {
        if self.seen_bytes < STREAMED_BYTES {
            return self.end.clone();
        }
        format!("{}\n{HELD_BACK}", self.end.trim_end())
    }
}
