//! A message that is still arriving. What can no longer change is handed on, so the work for a frame stays small.

use latigo_words::printable;

use crate::text::{Para, indented, markdown};

/// A comment or a string that is open where a block is shortened loses its colour, so that is done seldom.
const LONG_CODE_LINES: usize = 200;

#[derive(Default)]
pub(super) struct MessageStream {
    /// The source from the start of its last block.
    tail: String,
    /// How many paragraphs of that have been handed on.
    handed_on: usize,
    /// How many bytes have arrived in all.
    received: usize,
    has_begun: bool,
    has_new_lines: bool,
}

impl MessageStream {
    pub(super) fn push(&mut self, text: &str) {
        self.tail += text;
        self.received += text.len();
        self.has_new_lines |= text.contains('\n');
    }

    /// Whether a part of it is in the scrollback.
    pub(super) fn has_begun(&self) -> bool {
        self.has_begun
    }

    pub(super) fn take_stable(&mut self, width: usize) -> Vec<Para> {
        let has_new_lines = std::mem::take(&mut self.has_new_lines);
        let Some(end) = has_new_lines.then(|| self.tail.rfind('\n')).flatten() else { return Vec::new() };
        // Half a line may yet turn out to be anything.
        let lines = printable(&self.tail[..=end]);
        let markdown::Rendered { mut paras, stable, last_block: (offset, first) } =
            markdown::render(&lines, inner(width));
        let stable = stable.max(first).max(self.handed_on);
        paras.truncate(stable);
        let paras = self.marked(paras);
        self.tail.replace_range(..=end, &lines[offset..]);
        self.handed_on = stable - first;
        self.has_begun = self.has_begun || !paras.is_empty();
        self.shorten_code();
        paras
    }

    /// All that has not been handed on.
    pub(super) fn rest(&self, width: usize) -> Vec<Para> {
        self.marked(markdown::paras(&self.tail, inner(width)))
    }

    /// Takes in the whole `text`, which need not have come as deltas.
    pub(super) fn complete(&mut self, text: &str) {
        if self.has_begun {
            self.tail += text.get(self.received..).unwrap_or_default();
        } else {
            self.tail = text.into();
        }
    }

    /// Drops the lines of a long fenced block that have been handed on, each of which was one paragraph.
    fn shorten_code(&mut self) {
        let line_end = |index| self.tail.match_indices('\n').nth(index).map(|(at, _)| at);
        if self.handed_on > LONG_CODE_LINES
            && (self.tail.starts_with("```") || self.tail.starts_with("~~~"))
            && let (Some(start), Some(end)) = (line_end(0), line_end(self.handed_on))
        {
            self.tail.drain(start..end);
            self.handed_on = 0;
        }
    }

    fn marked(&self, paras: Vec<Para>) -> Vec<Para> {
        let mut paras = indented(if self.has_begun { "  " } else { "• " }, paras.into_iter().skip(self.handed_on));
        if !self.has_begun && !paras.is_empty() {
            paras.insert(0, Para::default());
        }
        paras
    }
}

fn inner(width: usize) -> usize {
    width.saturating_sub(2)
}
