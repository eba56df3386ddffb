//! Turning frames into bytes.
//!
//! What is settled is printed once, and scrolls into the terminal's own history. Below it is the live part, whose rows
//! are rewritten as they change. Its height changes with every frame, which ratatui's inline viewport cannot do, and
//! all moves are relative, so nothing has to be asked of the terminal before the first frame.

use std::{collections::VecDeque, fmt::Write, mem};

use ratatui_core::{
    buffer::{Buffer, CellWidth},
    layout::Rect,
    style::{Color, Style},
    text::Line,
};

use crate::text::{Fit, Para, Size, View};

/// A frame appears at once. A row never wraps, even if the terminal thinks a character wider than we do.
const BEGIN: &str = "\x1b[?2026h\x1b[?25l\x1b[?7l";
const END: &str = "\x1b[?7h\x1b[?2026l";
/// From the second column, since tmux copies the screen to its history when it is erased from the top left corner.
const ERASE_DOWN: &str = "\x1b[2K\x1b[C\x1b[J\r";

pub(super) struct Screen {
    pub(super) size: Size,
    has_colour: bool,
    live: Vec<Row>,
    /// Column and row in the live part.
    cursor: (usize, usize),
    shows_cursor: bool,
    /// The settled paragraphs that may still be in sight, each with the widths of its rows.
    recent: VecDeque<(Para, Vec<usize>)>,
    /// Those that a resize has taken back, to be wrapped anew.
    taken_back: Vec<Para>,
}

#[derive(PartialEq)]
struct Row {
    bytes: String,
    width: usize,
}

impl Screen {
    pub(super) fn new(size: Size, has_colour: bool) -> Self {
        let (live, recent, taken_back) = Default::default();
        Self { size, has_colour, live, cursor: (0, 0), shows_cursor: true, recent, taken_back }
    }

    /// Empty if nothing has changed.
    pub(super) fn frame(&mut self, settled: Vec<Para>, view: View) -> String {
        let view = view.cut_to(self.size.height);
        let mut rows: Vec<Row> = view.rows.iter().map(|line| self.row(line, self.size.width)).collect();
        rows.resize_with(rows.len().max(1), || Row { bytes: String::new(), width: 0 });
        let cursor = (view.caret.unwrap_or(0).min(self.size.width - 1), view.focus);
        let mut paras = mem::take(&mut self.taken_back);
        paras.extend(settled);
        if paras.is_empty() && rows == self.live && (cursor, view.caret.is_some()) == (self.cursor, self.shows_cursor) {
            return String::new();
        }

        let mut out = format!("{BEGIN}\r{}", moved(self.cursor.1, 'A'));
        if !paras.is_empty() || rows.len() < self.live.len() || self.live.is_empty() {
            out += ERASE_DOWN;
            self.live.clear();
        }
        for para in paras {
            self.print(para, &mut out);
        }
        for (index, row) in rows.iter().enumerate() {
            out += if index > 0 { "\r\n" } else { "" };
            if self.live.get(index) != Some(row) {
                write!(out, "\x1b[2K{}", row.bytes).ok();
            }
        }
        write!(out, "\r{}{}", moved(rows.len() - 1 - cursor.1, 'A'), moved(cursor.0, 'C')).ok();
        self.live = rows;
        self.cursor = cursor;
        self.shows_cursor = view.caret.is_some();
        out + if self.shows_cursor { "\x1b[?25h" } else { "" } + END
    }

    /// The terminal has wrapped our rows to `size`, and has its cursor on `cursor_row`. The next frame starts as far up
    /// as whole paragraphs are in sight. What is above that is the terminal's, and is never erased.
    pub(super) fn resize(&mut self, size: Size, cursor_row: usize) {
        let rows_of = |width: usize| width.div_ceil(size.width).max(1);
        let (column, row) = self.cursor;
        let mut above = self.live.iter().take(row).map(|row| rows_of(row.width)).sum::<usize>() + column / size.width;
        above += row.saturating_sub(self.live.len());
        while let Some((para, widths)) = self.recent.pop_back() {
            let rows: usize = widths.iter().copied().map(rows_of).sum();
            if above + rows > cursor_row {
                break;
            }
            above += rows;
            self.taken_back.insert(0, para);
        }
        self.forget();
        self.size = size;
        self.cursor = (0, above.min(cursor_row));
    }

    /// Something else has written to the terminal, so the next frame starts wherever the cursor is.
    pub(super) fn forget(&mut self) {
        self.recent.clear();
        self.live.clear();
        self.cursor = (0, 0);
    }

    /// For a pager.
    pub(super) fn document(&self, paras: &[Para]) -> String {
        paras.iter().flat_map(|para| self.rows(para)).map(|row| row.bytes + "\n").collect()
    }

    fn print(&mut self, para: Para, out: &mut String) {
        let rows = self.rows(&para);
        let (before, after) = if para.fit == Fit::Unbroken { ("\x1b[?7h", "\x1b[?7l") } else { ("", "") };
        for row in &rows {
            write!(out, "{before}{}{after}\r\n", row.bytes).ok();
        }
        self.recent.push_back((para, rows.iter().map(|row| row.width).collect()));
        self.recent.drain(..self.recent.len().saturating_sub(self.size.height * 2));
    }

    fn rows(&self, para: &Para) -> Vec<Row> {
        let width = if para.fit == Fit::Unbroken { u16::MAX.into() } else { self.size.width };
        para.rows(width).iter().map(|line| self.row(line, width)).collect()
    }

    /// All text reaches the terminal by way of a ratatui buffer, whose cells take no control characters.
    fn row(&self, line: &Line, width: usize) -> Row {
        let most = line.iter().map(|span| span.content.len()).sum::<usize>().min(width) as u16;
        let mut buffer = Buffer::empty(Rect::new(0, 0, most, 1));
        let (end, _) = buffer.set_line(0, 0, line, most);
        let (mut bytes, mut pen, mut column) = (String::new(), anstyle::Style::new(), 0);
        while column < end {
            let cell = &buffer[(column, 0)];
            let fg = Some(cell.fg).filter(|colour| self.has_colour && *colour != Color::Reset);
            let style = Style { fg, add_modifier: cell.modifier, ..Style::new() }.into();
            if style != pen {
                write!(bytes, "{pen:#}{style}").ok();
                pen = style;
            }
            bytes += cell.symbol();
            column += cell.symbol().cell_width().max(1);
        }
        Row { bytes: format!("{bytes}{pen:#}"), width: end.into() }
    }
}

/// To a terminal, a move by zero is a move by one.
fn moved(count: usize, direction: char) -> String {
    if count == 0 { String::new() } else { format!("\x1b[{count}{direction}") }
}
