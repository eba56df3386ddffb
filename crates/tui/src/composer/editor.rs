//! A text that is being typed, with the keys of a shell's line editor.

use std::{cell::Cell, ops::Range};

use latigo_words::in_full;
use unicode_segmentation::UnicodeSegmentation;

use crate::{
    terminal::Key,
    text::{Line, Size, Span, TAB, View, width_of, wrap},
};

#[derive(Default)]
pub(crate) struct Editor {
    text: String,
    /// A byte offset.
    cursor: usize,
    /// What was last cut, for Ctrl-Y.
    cut: String,
    /// The width at which it was last drawn, by which Up and Down move.
    width: Cell<usize>,
}

impl Editor {
    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn before_cursor(&self) -> &str {
        &self.text[..self.cursor]
    }

    /// Returns what it held.
    pub(crate) fn set(&mut self, text: String) -> String {
        self.cursor = text.len();
        std::mem::replace(&mut self.text, text)
    }

    /// Puts `text` in place of all from `start` to the cursor.
    pub(crate) fn replace_from(&mut self, start: usize, text: &str) {
        self.text.replace_range(start..self.cursor, text);
        self.cursor = start + text.len();
    }

    /// Returns whether the key meant something here. Up in the first row does not, nor Down in the last.
    pub(crate) fn press(&mut self, key: &Key) -> bool {
        let at = self.cursor;
        match key {
            Key::Char(letter) => self.replace_from(at, letter.encode_utf8(&mut [0; 4])),
            Key::Paste(text) => self.replace_from(at, text),
            Key::NewLine => self.replace_from(at, "\n"),
            Key::Ctrl('y') => self.replace_from(at, &self.cut.clone()),
            Key::Backspace => self.replace_from(self.left(), ""),
            Key::Delete | Key::Ctrl('d') => self.text.replace_range(at..self.right(), ""),
            Key::BackspaceWord => self.cut(self.word_left(char::is_alphanumeric)..at),
            Key::Ctrl('w') => self.cut(self.word_left(|letter| !letter.is_whitespace())..at),
            Key::DeleteWord => self.cut(at..self.word_right()),
            Key::Ctrl('u') => self.cut(self.line().start.min(self.left())..at),
            Key::Ctrl('k') => self.cut(at..self.line().end.max(self.right())),
            Key::Left => self.cursor = self.left(),
            Key::Right => self.cursor = self.right(),
            Key::WordLeft => self.cursor = self.word_left(char::is_alphanumeric),
            Key::WordRight => self.cursor = self.word_right(),
            Key::Home => self.cursor = self.line().start,
            Key::End => self.cursor = self.line().end,
            Key::Up => return self.climb(-1),
            Key::Down => return self.climb(1),
            _ => return false,
        }
        true
    }

    /// The rows around the cursor, each behind `bar`.
    pub(crate) fn view(&self, bar: Span<'static>, size: Size) -> View {
        let indent = width_of(&bar.content);
        // The last column is kept for the cursor.
        self.width.set(size.width.saturating_sub(indent + 1).max(1));
        let (rows, at) = self.rows(size.height);
        let first = (at + 1).saturating_sub(size.height);
        let shown = |range: Range<usize>| in_full(&self.text[range]).replace('\t', TAB);
        let line = |row: &Range<usize>| Line::from(vec![bar.clone(), shown(row.clone()).into()]);
        View {
            rows: rows.iter().skip(first).take(size.height).map(line).collect(),
            focus: at - first,
            caret: Some(indent + width_of(&shown(rows[at].start..self.cursor))),
        }
    }

    /// The rows of the lines within `reach` of the cursor, so that a huge paste costs little, and the cursor's row.
    fn rows(&self, reach: usize) -> (Vec<Range<usize>>, usize) {
        let start = self.before_cursor().rmatch_indices('\n').nth(reach).map_or(0, |(at, _)| at + 1);
        let end = self.text[self.cursor..].match_indices('\n').nth(reach).map(|(at, _)| self.cursor + at);
        let rows = wrap(&self.text[start..end.unwrap_or(self.text.len())], self.width.get().max(1), true);
        let rows: Vec<_> = rows.into_iter().map(|row| start + row.start..start + row.end).collect();
        let at = rows.partition_point(|row| row.start <= self.cursor) - 1;
        (rows, at)
    }

    fn climb(&mut self, step: isize) -> bool {
        let (rows, at) = self.rows(1);
        let Some(target) = at.checked_add_signed(step).and_then(|to| rows.get(to)) else { return false };
        let column = width_of(&self.text[rows[at].start..self.cursor]);
        let text = &self.text[target.clone()];
        // The end of a row that wraps is the start of the next.
        let wraps = rows.iter().any(|row| row.start == target.end && row != target);
        let stops = text.grapheme_indices(true).map(|(offset, _)| offset).chain((!wraps).then_some(text.len()));
        self.cursor = target.start + stops.take_while(|stop| width_of(&text[..*stop]) <= column).last().unwrap_or(0);
        true
    }

    fn cut(&mut self, range: Range<usize>) {
        self.cursor = range.start;
        if !range.is_empty() {
            self.cut = self.text.drain(range).collect();
        }
    }

    fn left(&self) -> usize {
        self.cursor - self.before_cursor().graphemes(true).next_back().map_or(0, str::len)
    }

    fn right(&self) -> usize {
        self.cursor + self.text[self.cursor..].graphemes(true).next().map_or(0, str::len)
    }

    fn word_left(&self, is_of_word: fn(char) -> bool) -> usize {
        self.before_cursor().trim_end_matches(|letter| !is_of_word(letter)).trim_end_matches(is_of_word).len()
    }

    fn word_right(&self) -> usize {
        let from_word = self.text[self.cursor..].trim_start_matches(|letter: char| !letter.is_alphanumeric());
        self.text.len() - from_word.trim_start_matches(char::is_alphanumeric).len()
    }

    fn line(&self) -> Range<usize> {
        let end = self.text[self.cursor..].find('\n').map_or(self.text.len(), |length| self.cursor + length);
        self.before_cursor().rfind('\n').map_or(0, |at| at + 1)..end
    }
}
