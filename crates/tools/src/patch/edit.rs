//! Applying hunks to a file's bytes. Every line that is kept is copied as it was, with its own line end.

use std::{borrow::Cow, collections::VecDeque, io};

use encoding_rs::{Encoding, UTF_8, UTF_16LE};

use super::{
    parse::{Hunk, Line},
    seek::{explain_miss, find},
};

/// Each line takes some fifty bytes to keep track of, however short it is.
const MAX_LINES: usize = 4_000_000;

pub(super) enum EditError {
    Misfit {
        hunk_index: usize,
        problem: String,
    },
    /// No hunk could be applied to such a file.
    File(io::Error),
}

pub(super) fn apply(original: &[u8], hunks: &[Hunk<'_>]) -> Result<Vec<u8>, EditError> {
    let (encoding, mark_length) = Encoding::for_bom(original).unwrap_or((UTF_8, 0));
    let (mark, body) = original.split_at(mark_length);
    if encoding == UTF_8 {
        return Ok([mark, &Editor::new(body)?.apply(hunks)?].concat());
    }
    let text = encoding.decode_without_bom_handling_and_without_replacement(body);
    let text = text.ok_or_else(|| EditError::File(io::Error::other("it starts as UTF-16, but is not valid UTF-16")))?;
    let edited = Editor::new(text.as_bytes())?.apply(hunks)?;
    let to_bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
    Ok(mark.iter().copied().chain(String::from_utf8_lossy(&edited).encode_utf16().flat_map(to_bytes)).collect())
}

struct Editor<'a> {
    body: &'a [u8],
    /// Each line with its end.
    lines: Vec<&'a [u8]>,
    /// Each line as the model saw it: without its end, and with U+FFFD for what is not UTF-8.
    texts: Vec<Cow<'a, str>>,
    /// The next line that has been neither copied nor removed.
    cursor: usize,
    output: Vec<u8>,
    /// The line end that the output's last line lacks, because it is the file's last and had none.
    owed: &'a [u8],
}

fn end_of(line: &[u8]) -> &[u8] {
    let length = match line {
        [.., b'\r', b'\n'] => 2,
        [.., b'\r' | b'\n'] => 1,
        _ => 0,
    };
    &line[line.len() - length..]
}

impl<'a> Editor<'a> {
    fn new(body: &'a [u8]) -> Result<Self, EditError> {
        let separator = if body.contains(&b'\n') { b'\n' } else { b'\r' };
        let lines: Vec<&[u8]> = body.split_inclusive(|&byte| byte == separator).take(MAX_LINES + 1).collect();
        if lines.len() > MAX_LINES {
            return Err(EditError::File(io::Error::other(format!("it has more than {MAX_LINES} lines"))));
        }
        let texts =
            lines.iter().map(|line| String::from_utf8_lossy(&line[..line.len() - end_of(line).len()])).collect();
        Ok(Self { body, lines, texts, cursor: 0, output: Vec::with_capacity(body.len()), owed: b"" })
    }

    fn apply(mut self, hunks: &[Hunk<'_>]) -> Result<Vec<u8>, EditError> {
        let mut appended = Vec::new();
        for (hunk_index, hunk) in hunks.iter().enumerate() {
            let misfit = |problem| EditError::Misfit { hunk_index, problem };
            self.check_encoding(hunk).map_err(misfit)?;
            match self.place(hunk).map_err(misfit)? {
                (Some(at), lines) => self.edit(at, lines),
                (None, lines) => appended.extend(lines),
            }
        }
        self.edit(self.lines.len(), &appended);
        Ok(self.output)
    }

    /// Where the hunk goes, with the lines that apply there. No place means the end of the file.
    fn place<'h>(&self, hunk: &'h Hunk<'h>) -> Result<(Option<usize>, &'h [Line<'h>]), String> {
        let (mut from, mut anchor) = (self.cursor, None);
        for text in &hunk.anchors {
            let found = find(&self.texts, &[text], from).ok_or_else(|| explain_miss(&self.texts, &[text], from))?;
            (from, anchor) = (found + 1, Some(found));
        }
        // Blank lines at the end of a hunk are often just the gap before the next one.
        let gap = hunk.lines.iter().rev().take_while(|line| **line == Line::Keep("")).count();
        let without_gap = &hunk.lines[..hunk.lines.len() - gap];
        if old_lines(without_gap).is_empty() {
            return Ok((anchor.filter(|_| !hunk.at_end_of_file).map(|_| from), without_gap));
        }
        // Models often repeat the anchor as the first line of context.
        for from in [from].into_iter().chain(anchor) {
            for lines in [&hunk.lines[..], without_gap].into_iter().take(1 + gap) {
                let old = old_lines(lines);
                let from =
                    if hunk.at_end_of_file { from.max(self.lines.len().saturating_sub(old.len())) } else { from };
                if let Some(at) = find(&self.texts, &old, from) {
                    return Ok((Some(at), lines));
                }
            }
        }
        Err(explain_miss(&self.texts, &old_lines(without_gap), from))
    }

    fn edit(&mut self, at: usize, lines: &[Line<'_>]) {
        while self.cursor < at {
            self.keep();
        }
        // A line that replaces another takes its line end; any other takes that of its neighbour.
        let mut replaced = VecDeque::new();
        for line in lines {
            match line {
                Line::Keep(_) => {
                    replaced.clear();
                    self.keep();
                }
                Line::Remove(_) => {
                    replaced.push_back(self.cursor);
                    self.cursor += 1;
                }
                Line::Add(text) => self.add(text, replaced.pop_front().unwrap_or(self.cursor.saturating_sub(1))),
            }
        }
    }

    fn keep(&mut self) {
        let line = self.lines[self.cursor];
        self.output.extend_from_slice(line);
        self.owed = if end_of(line).is_empty() { self.end_near(self.cursor) } else { b"" };
        self.cursor += 1;
    }

    fn add(&mut self, text: &str, like: usize) {
        // A model that copies the first line copies the byte-order mark with it.
        let text = if self.output.is_empty() { text.trim_start_matches('\u{feff}') } else { text };
        self.output.extend([std::mem::take(&mut self.owed), text.as_bytes()].concat());
        let ends_without_newline = self.lines.last().is_some_and(|last| end_of(last).is_empty());
        if ends_without_newline && self.cursor == self.lines.len() {
            self.owed = self.end_near(like);
        } else {
            self.output.extend(self.end_near(like));
        }
    }

    fn end_near(&self, index: usize) -> &'a [u8] {
        let upwards = self.lines.iter().take(index + 1).rev();
        upwards.map(|line| end_of(line)).find(|end| !end.is_empty()).unwrap_or(b"\n")
    }

    /// Text is written as UTF-8. In a file of another encoding, anything but ASCII would come out as garbage.
    fn check_encoding(&self, hunk: &Hunk<'_>) -> Result<(), String> {
        let added = hunk.lines.iter().filter_map(|line| if let Line::Add(text) = line { Some(*text) } else { None });
        let mut added = added.filter(|text| !text.is_ascii()).peekable();
        if added.peek().is_none() || str::from_utf8(self.body).is_ok() {
            return Ok(());
        }
        if is_mostly_utf8(self.body) && added.all(|text| !text.contains('\u{fffd}')) {
            return Ok(());
        }
        Err("the file is not UTF-8, so a patch can add only ASCII to it. Edit it with a tool that knows its encoding"
            .into())
    }
}

/// Whether it has more characters beyond ASCII that are UTF-8 than bytes that are not.
fn is_mostly_utf8(bytes: &[u8]) -> bool {
    let valid = bytes.utf8_chunks().flat_map(|chunk| chunk.valid().chars()).filter(|c| !c.is_ascii()).count();
    valid > bytes.utf8_chunks().map(|chunk| chunk.invalid().len()).sum()
}

fn old_lines<'h>(lines: &[Line<'h>]) -> Vec<&'h str> {
    lines
        .iter()
        .filter_map(|line| if let Line::Keep(text) | Line::Remove(text) = line { Some(*text) } else { None })
        .collect()
}
