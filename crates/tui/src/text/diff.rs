//! Changes to files, with line numbers.

use std::path::Path;

use latigo_protocol::{ChangeKind, FileUpdateChange};
use latigo_words::{change_title, in_full};

use super::{Fit, Para, Span, Style, Stylize};

pub(crate) struct FileDiff {
    title: String,
    added: usize,
    removed: usize,
    pub(crate) lines: Vec<Para>,
    /// The numbers of the next line in the old file and in the new.
    next: (usize, usize),
}

impl FileDiff {
    pub(crate) fn of(change: &FileUpdateChange, cwd: &Path) -> Self {
        let mut file = Self::titled(change_title(change, cwd));
        for line in change.diff.lines() {
            match change.kind {
                ChangeKind::Add => file.add('+', line),
                ChangeKind::Delete => file.add('-', line),
                ChangeKind::Update { .. } => file.read(line),
            }
        }
        file
    }

    /// Reads what `git diff` prints.
    pub(crate) fn all_in(diff: &str) -> Vec<Self> {
        let (mut files, mut is_in_header) = (Vec::new(), false);
        for line in diff.lines() {
            if let Some(names) = line.strip_prefix("diff --git ") {
                files.push(Self::titled(names.rsplit_once(" b/").map_or(names, |(_, name)| name).into()));
                is_in_header = true;
            } else if let Some(file) = files.last_mut() {
                is_in_header &= !line.starts_with("@@");
                if !is_in_header {
                    file.read(line);
                } else if !["index ", "--- ", "+++ "].iter().any(|noise| line.starts_with(noise)) {
                    file.remark(line);
                }
            }
        }
        files
    }

    pub(crate) fn heading(&self) -> Vec<Span<'static>> {
        vec![in_full(&self.title).bold(), format!(" +{}", self.added).green(), format!(" -{}", self.removed).red()]
    }

    pub(crate) fn whole(self) -> impl Iterator<Item = Para> {
        [Para::new(self.heading())].into_iter().chain(self.lines)
    }

    fn titled(title: String) -> Self {
        Self { title, added: 0, removed: 0, lines: Vec::new(), next: (1, 1) }
    }

    /// Takes one line of unified hunks.
    fn read(&mut self, line: &str) {
        match line.chars().next() {
            Some(sign @ ('+' | '-' | ' ')) => self.add(sign, &line[1..]),
            Some('@') => {
                let start = |sign| line.split_once(sign)?.1.split([',', ' ']).next()?.parse().ok();
                self.next = (start('-').unwrap_or(1), start('+').unwrap_or(1));
                if self.added + self.removed > 0 {
                    self.remark("⋮");
                }
            }
            _ => self.remark(line),
        }
    }

    fn add(&mut self, sign: char, text: &str) {
        let ((old, new), style) = (self.next, style_of(&sign.to_string()));
        self.next = (old + usize::from(sign != '+'), new + usize::from(sign != '-'));
        self.added += usize::from(sign == '+');
        self.removed += usize::from(sign == '-');
        let number = format!("{:>4} ", if sign == '-' { old } else { new });
        let line = Para::of(Span::styled(in_full(text), style)).fit(Fit::Exact);
        self.lines.push(line.after(Span::styled(format!("{sign} "), style)).after(number.dim()));
    }

    fn remark(&mut self, text: &str) {
        self.lines.push(Para::of(in_full(text).dim()).after("   "));
    }
}

pub(super) fn style_of(line: &str) -> Style {
    match line.chars().next() {
        Some('+') => Style::new().green(),
        Some('-') => Style::new().red(),
        Some('@') => Style::new().cyan(),
        _ => Style::new(),
    }
}
