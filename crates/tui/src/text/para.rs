//! A paragraph: styled text that does not know its width yet, so that it can be wrapped again after a resize.

use std::ops::Range;

use latigo_words::printable;

use super::{Line, Span, Style, Stylize, TAB, width_of, wrap};

const NARROWEST_TEXT: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub(crate) enum Fit {
    #[default]
    Words,
    /// For code: every character is kept, and a row ends wherever it is full.
    Exact,
    /// One row, with an ellipsis if there is more.
    Clipped,
    /// For an address: the terminal wraps it, so it can be copied in one piece.
    Unbroken,
}

/// It may hold any text. What a terminal would obey is taken out when it is made into rows.
#[derive(Debug, Clone, Default)]
pub(crate) struct Para {
    /// What stands before the first row, and before each of the others.
    lead: Vec<Span<'static>>,
    hang: Vec<Span<'static>>,
    body: Vec<Span<'static>>,
    pub(crate) fit: Fit,
}

impl Para {
    pub(crate) fn new(body: impl IntoIterator<Item = Span<'static>>) -> Self {
        Self { body: Vec::from_iter(body), ..Self::default() }
    }

    pub(crate) fn of(text: impl Into<Span<'static>>) -> Self {
        Self::new([text.into()])
    }

    pub(crate) fn fit(self, fit: Fit) -> Self {
        Self { fit, ..self }
    }

    /// Puts `mark` before the first row, and lines the others up.
    pub(crate) fn after(self, mark: impl Into<Span<'static>>) -> Self {
        let mark = mark.into();
        let blank = " ".repeat(width_of(&mark.content));
        self.behind(mark, blank.into())
    }

    /// Puts `bar` before every row.
    pub(crate) fn beside(self, bar: Span<'static>) -> Self {
        self.behind(bar.clone(), bar)
    }

    pub(crate) fn behind(mut self, lead: Span<'static>, hang: Span<'static>) -> Self {
        self.lead.insert(0, lead);
        self.hang.insert(0, hang);
        self
    }

    pub(crate) fn rows(&self, width: usize) -> Vec<Line<'static>> {
        self.last_rows(width, usize::MAX)
    }

    pub(crate) fn last_rows(&self, width: usize, most: usize) -> Vec<Line<'static>> {
        let indent: usize = self.lead.iter().map(|span| width_of(&span.content)).sum();
        // With too little room beside it, the margin runs into the text.
        let has_margin = indent + NARROWEST_TEXT <= width;
        let (mut text, mut styles) = (String::new(), Vec::new());
        for span in self.lead.iter().filter(|_| !has_margin).chain(&self.body) {
            let start = text.len();
            text += &printable(&span.content);
            styles.push((start..text.len(), span.style));
        }
        let room = if has_margin { width - indent } else { width };
        let mut ranges = wrap(&text, room, self.fit == Fit::Words);
        let is_cut = self.fit == Fit::Clipped && ranges.len() > 1;
        if is_cut {
            ranges = wrap(&text[ranges[0].clone()], room.saturating_sub(1), false);
            ranges.truncate(1);
        }
        let row = |(index, range): (usize, &Range<usize>)| {
            let margin = if index == 0 { &self.lead } else { &self.hang };
            let mut spans = if has_margin { margin.clone() } else { Vec::new() };
            spans.extend(slice(&text, &styles, range));
            if is_cut {
                spans.push(Span::styled("…", spans.last().map(|span| span.style).unwrap_or_default()));
            }
            trimmed(spans)
        };
        ranges.iter().enumerate().skip(ranges.len().saturating_sub(most)).map(row).collect()
    }
}

/// Puts `mark` before the first of `paras`, and lines the others up.
pub(crate) fn indented(mark: impl Into<Span<'static>>, paras: impl IntoIterator<Item = Para>) -> Vec<Para> {
    let mark = mark.into();
    let (blank, mut mark) = (Span::from(" ".repeat(width_of(&mark.content))), Some(mark));
    paras.into_iter().map(|para| para.after(mark.take().unwrap_or_else(|| blank.clone()))).collect()
}

/// Names, and what they stand for, lined up.
pub(crate) fn columns(rows: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Vec<Para> {
    let rows: Vec<(String, String)> =
        rows.into_iter().map(|(name, text)| (printable(&name.into()), text.into())).collect();
    let widest = rows.iter().map(|(name, _)| width_of(name)).max().unwrap_or(0);
    let row = |(name, text): (String, String)| {
        let gap = " ".repeat(widest - width_of(&name) + 2);
        Para::of(text).after((name + &gap).cyan())
    };
    rows.into_iter().map(row).collect()
}

fn slice(text: &str, styles: &[(Range<usize>, Style)], row: &Range<usize>) -> impl Iterator<Item = Span<'static>> {
    let first = styles.partition_point(|(range, _)| range.end <= row.start);
    styles[first..].iter().take_while(|(range, _)| range.start < row.end).map(|(range, style)| {
        Span::styled(text[range.start.max(row.start)..range.end.min(row.end)].replace('\t', TAB), *style)
    })
}

/// Spaces at the end of a row would be copied with it, and would wrap when the window narrows.
fn trimmed(mut spans: Vec<Span<'static>>) -> Line<'static> {
    while spans.pop_if(|span| span.content.trim_end_matches(' ').is_empty()).is_some() {}
    if let Some(last) = spans.last_mut().filter(|span| span.content.ends_with(' ')) {
        last.content = last.content.trim_end_matches(' ').to_owned().into();
    }
    spans.into()
}
