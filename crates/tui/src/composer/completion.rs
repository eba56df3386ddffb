//! The list that opens under a word that starts with `/`, `@` or `$`.

use crate::text::{Fit, Para, Stylize, width_of};

const ROWS: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Subject {
    Command,
    File,
    Skill,
}

/// The word before the cursor.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Query {
    pub(crate) subject: Subject,
    /// Where its sign is.
    pub(super) start: usize,
    /// What follows the sign.
    pub(crate) text: String,
}

pub(crate) struct Suggestion {
    /// What the word becomes.
    pub(crate) text: String,
    pub(crate) detail: String,
}

#[derive(Default)]
pub(super) struct Completion {
    pub(super) query: Option<Query>,
    pub(super) suggestions: Vec<Suggestion>,
    pub(super) selected: usize,
    /// The suggestions for the last query stay in sight until the server has answered, but cannot be taken.
    pub(super) is_stale: bool,
}

impl Query {
    pub(super) fn at_end_of(typed: &str) -> Option<Self> {
        let start = typed.trim_end_matches(|letter: char| !letter.is_whitespace()).len();
        let subject = match typed[start..].chars().next()? {
            '/' if start == 0 => Subject::Command,
            '@' => Subject::File,
            '$' if !typed.starts_with('!') => Subject::Skill,
            _ => return None,
        };
        Some(Self { subject, start, text: typed[start + 1..].into() })
    }
}

impl Completion {
    pub(super) fn choice(&self) -> Option<(&Query, &Suggestion)> {
        self.query.as_ref().zip(self.suggestions.get(self.selected)).filter(|_| !self.is_stale)
    }

    pub(super) fn paras(&self) -> Vec<Para> {
        let column = self.suggestions.iter().map(|suggestion| width_of(&suggestion.text)).max().unwrap_or(0);
        let row = |(index, Suggestion { text, detail }): (usize, &Suggestion)| {
            let gap = if detail.is_empty() { 0 } else { column - width_of(text) + 2 };
            let (mark, text) = match index == self.selected {
                true => ("› ".cyan().bold(), text.clone().cyan().bold()),
                false => ("  ".into(), text.clone().into()),
            };
            Para::new([text, " ".repeat(gap).into(), detail.clone().dim()]).fit(Fit::Clipped).after(mark)
        };
        let (first, all) = ((self.selected + 1).saturating_sub(ROWS), self.suggestions.len());
        let place = (all > ROWS).then(|| Para::of(format!("  {} of {all}", self.selected + 1).dim()));
        self.suggestions.iter().enumerate().skip(first).take(ROWS).map(row).chain(place).collect()
    }
}
