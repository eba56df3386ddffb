//! Markdown's tables.

use pulldown_cmark::Alignment;

use super::{Fit, Para, Span, Stylize, width_of};

const GAP: &str = "  ";
/// With less for each column, a row is easier to read as a list.
const NARROWEST_COLUMN: usize = 12;

type Cell = Vec<Span<'static>>;

pub(super) struct Table {
    pub(super) alignments: Vec<Alignment>,
    /// The first is the head.
    pub(super) rows: Vec<Vec<Cell>>,
}

impl Table {
    pub(super) fn paras(self, width: usize) -> Vec<Para> {
        let Some(widths) = self.column_widths(width) else { return self.as_lists() };
        let mut paras = Vec::new();
        for (index, row) in self.rows.iter().enumerate() {
            paras.extend(self.side_by_side(row, &widths));
            if index == 0 {
                let rules: Vec<String> = widths.iter().map(|width| "─".repeat(*width)).collect();
                paras.push(Para::of(rules.join(GAP).dim()).fit(Fit::Clipped));
            }
        }
        paras
    }

    /// The widest columns give way until all fit.
    fn column_widths(&self, width: usize) -> Option<Vec<usize>> {
        let natural =
            |column: usize| self.rows.iter().filter_map(|row| row.get(column)).map(|cell| measure(cell)).max();
        let mut widths: Vec<_> = (0..self.alignments.len()).map(|at| natural(at).unwrap_or(0).min(width)).collect();
        while widths.iter().map(|width| width + GAP.len()).sum::<usize>() > width + GAP.len() {
            *widths.iter_mut().max().filter(|widest| **widest > NARROWEST_COLUMN)? -= 1;
        }
        Some(widths)
    }

    fn side_by_side(&self, row: &[Cell], widths: &[usize]) -> Vec<Para> {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| Para::new(cell.clone()).rows(*width)).collect();
        let line = |index: usize| {
            let mut spans = Vec::new();
            for ((cell, width), alignment) in cells.iter().zip(widths).zip(&self.alignments) {
                let text = cell.get(index).map(|line| line.spans.clone()).unwrap_or_default();
                let spare = width.saturating_sub(measure(&text));
                let left = match alignment {
                    Alignment::Right => spare,
                    Alignment::Center => spare / 2,
                    Alignment::Left | Alignment::None => 0,
                };
                spans.push(" ".repeat(left).into());
                spans.extend(text);
                spans.push(" ".repeat(spare - left + GAP.len()).into());
            }
            spans.pop();
            Para::new(spans)
        };
        (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(line).collect()
    }

    fn as_lists(&self) -> Vec<Para> {
        let Some((head, rows)) = self.rows.split_first() else { return Vec::new() };
        let entry = |(name, cell): (&Cell, &Cell)| Para::new([name.clone(), vec![": ".dim()], cell.clone()].concat());
        rows.iter().flat_map(|row| super::indented("- ", head.iter().zip(row).map(entry))).collect()
    }
}

fn measure(spans: &[Span]) -> usize {
    spans.iter().map(|span| width_of(&span.content)).sum()
}
