//! The head and tail of a stream of bytes, in bounded memory.

use std::collections::VecDeque;

/// The longest run of bytes that can belong to the character before them.
const MAX_CONTINUATION: usize = 3;

pub(super) struct Clip {
    head_limit: usize,
    tail_limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    pub(super) bytes: u64,
}

/// A clip as text. No character is split where it was cut.
pub(super) struct Excerpt {
    pub(super) head: String,
    pub(super) omitted_bytes: u64,
    pub(super) tail: String,
}

impl Clip {
    pub(super) fn new(head_limit: usize, tail_limit: usize) -> Self {
        Self { head_limit, tail_limit, head: Vec::new(), tail: VecDeque::new(), bytes: 0 }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.bytes += bytes.len() as u64;
        let (head, rest) = bytes.split_at(bytes.len().min(self.head_limit - self.head.len()));
        self.head.extend(head);
        let rest = &rest[rest.len().saturating_sub(self.tail_limit)..];
        self.tail.drain(..(self.tail.len() + rest.len()).saturating_sub(self.tail_limit));
        self.tail.extend(rest);
    }

    /// Takes off a last character whose bytes have not all come yet.
    pub(super) fn pop_unfinished(&mut self) -> Vec<u8> {
        let unfinished: Vec<u8> = if self.tail.is_empty() {
            self.head.split_off(finished_length(&self.head))
        } else {
            let finished = finished_length(self.tail.make_contiguous());
            self.tail.split_off(finished).into()
        };
        self.bytes -= unfinished.len() as u64;
        unfinished
    }

    /// At most `head` bytes from the start and `tail` bytes from the end.
    pub(super) fn excerpt(&self, head: usize, tail: usize) -> Excerpt {
        let (older, newer) = self.tail.as_slices();
        let kept = [&self.head[..], older, newer].concat();
        let is_whole = kept.len() as u64 == self.bytes;
        if is_whole && kept.len() <= head + tail {
            return Excerpt { head: String::from_utf8_lossy(&kept).into(), omitted_bytes: 0, tail: String::new() };
        }
        let head = &self.head[..head.min(self.head.len())];
        let head = &head[..finished_length(head)];
        let tail = &kept[kept.len() - tail.min(if is_whole { kept.len() } else { self.tail.len() })..];
        let tail = &tail[tail.iter().take(MAX_CONTINUATION).take_while(|&&byte| byte & 0xc0 == 0x80).count()..];
        Excerpt {
            head: String::from_utf8_lossy(head).into(),
            omitted_bytes: self.bytes - (head.len() + tail.len()) as u64,
            tail: String::from_utf8_lossy(tail).into(),
        }
    }
}

/// `text`, without its middle if it is longer than `max_tokens`.
pub fn clipped(mut text: String, max_tokens: usize) -> String {
    let each_end = max_tokens * super::BYTES_PER_TOKEN / 2;
    let middle = text.floor_char_boundary(each_end)..text.ceil_char_boundary(text.len().saturating_sub(each_end));
    if text.len() > 2 * each_end {
        let note = format!("\n[{} bytes were left out here]\n", middle.len());
        text.replace_range(middle, &note);
    }
    text
}

/// The length of `bytes` without a last character that is only begun.
pub fn finished_length(bytes: &[u8]) -> usize {
    let is_begun = |start: &usize| {
        str::from_utf8(&bytes[*start..]).is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (bytes.len().saturating_sub(MAX_CONTINUATION)..bytes.len()).find(is_begun).unwrap_or(bytes.len())
}
