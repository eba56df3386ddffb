//! Code review: what to look at, and what was found.

use std::{fmt, path::PathBuf};

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

use crate::{ThreadId, Turn};

#[apply(wire!)]
pub struct ReviewStartParams {
    pub thread_id: ThreadId,
    pub target: ReviewTarget,
    pub delivery: Option<ReviewDelivery>,
    /// Latigo's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<crate::Budget>,
}

#[apply(tagged!)]
pub enum ReviewTarget {
    /// Staged, unstaged and untracked.
    UncommittedChanges,
    /// What the tracked files have gained since they parted from `branch`.
    BaseBranch {
        branch: String,
    },
    Commit {
        sha: String,
        title: Option<String>,
    },
    Custom {
        instructions: String,
    },
}

#[apply(wire!)]
#[derive(Copy)]
pub enum ReviewDelivery {
    /// As a turn of the thread itself.
    Inline,
}

#[apply(wire!)]
pub struct ReviewStartResponse {
    pub turn: Turn,
    pub review_thread_id: ThreadId,
}

/// A review as data.
#[apply(wire!)]
pub struct ReviewReport {
    pub verdict: ReviewVerdict,
    pub summary: String,
    /// The most urgent first.
    pub findings: Vec<Finding>,
}

#[apply(wire!)]
#[derive(Copy, Eq)]
pub enum ReviewVerdict {
    Correct,
    Incorrect,
    /// The reviewer could not do its work, so a lack of findings means nothing.
    Inconclusive,
}

#[apply(wire!)]
pub struct Finding {
    pub priority: Priority,
    pub title: String,
    pub body: String,
    pub location: Option<FindingLocation>,
}

/// The lower, the more urgent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
pub enum Priority {
    P0,
    P1,
    P2,
    P3,
}

#[apply(wire!)]
pub struct FindingLocation {
    /// From the repository's root, unless the file is outside it.
    pub path: PathBuf,
    /// Lines count from 1, and both ends are included.
    pub start_line: u32,
    pub end_line: u32,
}

impl Priority {
    pub const ALL: [Self; 4] = [Self::P0, Self::P1, Self::P2, Self::P3];

    /// Reads `P1`, `p1` or `1`.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.get(name.strip_prefix(['P', 'p']).unwrap_or(name).parse::<usize>().ok()?).copied()
    }
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// As Markdown that also reads well on a terminal.
impl fmt::Display for ReviewReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::from_iter(Some(self.summary.clone()).filter(|summary| !summary.is_empty()));
        parts.extend(self.findings.iter().map(Finding::to_string));
        match self.verdict {
            ReviewVerdict::Inconclusive => parts.push("The review is inconclusive.".into()),
            _ if self.findings.is_empty() => parts.push("No findings.".into()),
            _ => {}
        }
        f.write_str(&parts.join("\n\n"))
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "- [{}] {}", self.priority, self.title)?;
        if let Some(FindingLocation { path, start_line, end_line }) = &self.location {
            write!(f, " — {}:{start_line}-{end_line}", path.display())?;
        }
        self.body.lines().try_for_each(|line| write!(f, "\n  {line}"))
    }
}
