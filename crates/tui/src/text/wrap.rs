//! Where the rows of a text begin and end.

use std::ops::Range;

use ratatui_core::buffer::CellWidth;
use unicode_segmentation::UnicodeSegmentation;

pub(crate) const TAB: &str = "    ";

pub(crate) fn width_of(text: &str) -> usize {
    let mut sum = 0;
    each_cell(text, |_, _, width| sum += width);
    sum
}

/// The byte range of each row. With `at_words`, rows end after a space or a wide character where they can, and a space
/// at a break is in no row.
pub(crate) fn wrap(text: &str, width: usize, at_words: bool) -> Vec<Range<usize>> {
    let (mut rows, mut start, mut used) = (Vec::new(), 0, 0);
    // The last place where the row could end, and how wide it would be.
    let mut last_break = None;
    each_cell(text, |at, cell, cell_width| {
        if cell == "\n" || (at_words && cell == " " && used >= width) {
            rows.push(start..at);
            start = at + 1;
            used = 0;
            last_break = None;
            return;
        }
        while used > 0 && used + cell_width > width {
            let (end, taken) = last_break.take().unwrap_or((at, used));
            rows.push(start..end);
            start = end;
            used -= taken;
        }
        used += cell_width;
        if at_words && (cell == " " || cell_width > 1) {
            last_break = Some((at + cell.len(), used));
        }
    });
    rows.push(start..text.len());
    rows
}

/// Visits what a terminal draws as one character, with its offset and width.
fn each_cell(text: &str, mut visit: impl FnMut(usize, &str, usize)) {
    let measured = |cell: &str| match cell {
        "\t" => TAB.len(),
        _ if cell.len() == 1 => 1,
        _ => cell.cell_width().into(),
    };
    if text.is_ascii() {
        (0..text.len()).for_each(|at| visit(at, &text[at..=at], measured(&text[at..=at])));
    } else {
        text.grapheme_indices(true).for_each(|(at, cell)| visit(at, cell, measured(cell)));
    }
}
