//! The rows of the live part of the screen.

use super::{Line, Para};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Size {
    pub(crate) width: usize,
    pub(crate) height: usize,
}

#[derive(Default)]
pub(crate) struct View {
    pub(crate) rows: Vec<Line<'static>>,
    /// The row that must stay in sight.
    pub(crate) focus: usize,
    /// The column in that row at which the user types, if they do.
    pub(crate) caret: Option<usize>,
}

impl View {
    pub(crate) fn add(&mut self, para: &Para, width: usize) {
        self.rows.extend(para.rows(width));
    }

    /// Adds `lower` below, and gives it the focus.
    pub(crate) fn add_focused(&mut self, lower: Self) {
        self.focus = self.rows.len() + lower.focus;
        self.caret = lower.caret;
        self.rows.extend(lower.rows);
    }

    /// Keeps the lowest rows that include the focus.
    pub(crate) fn cut_to(mut self, height: usize) -> Self {
        let start = self.rows.len().saturating_sub(height).min(self.focus);
        self.rows.drain(..start);
        self.rows.truncate(height);
        Self { focus: self.focus - start, ..self }
    }
}
