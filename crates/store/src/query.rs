//! What can be asked of a store.

use std::{ops::Range, path::PathBuf};

use latigo_protocol::{SortDirection, ThreadId};

use crate::{Kind, Seq, ThreadInfo};

/// Part of a thread's log.
#[derive(Debug, Clone)]
pub struct ReadQuery {
    /// When empty, every kind.
    pub kinds: &'static [Kind],
    pub range: Range<Seq>,
    pub direction: SortDirection,
    pub limit: usize,
}

impl ReadQuery {
    /// The position after any record.
    pub const END: Seq = i64::MAX as Seq;

    /// All records of these kinds, oldest first.
    pub fn of(kinds: &'static [Kind]) -> Self {
        Self { kinds, range: 0..Self::END, direction: SortDirection::Asc, limit: usize::MAX }
    }

    pub fn within(self, range: Range<Seq>) -> Self {
        Self { range, ..self }
    }

    pub fn page(self, direction: SortDirection, limit: usize) -> Self {
        Self { direction, limit, ..self }
    }

    pub fn newest(self) -> Self {
        self.page(SortDirection::Desc, 1)
    }
}

/// A page of threads. An empty filter lets every thread through, apart from `sources`.
#[derive(Debug, Clone, Default)]
pub struct ListQuery {
    pub archived: bool,
    /// Each a [`latigo_protocol::SessionSource::name`].
    pub sources: Vec<&'static str>,
    /// Only the sub-agents of these threads.
    pub parents: Vec<ThreadId>,
    pub folders: Vec<PathBuf>,
    pub providers: Vec<String>,
    pub originators: Vec<String>,
    /// Part of the name or preview, in any case.
    pub title: Option<String>,
    pub only: Option<Vec<ThreadId>>,
    pub except: Vec<ThreadId>,
    /// Sorts by last activity, not by creation.
    pub by_update: bool,
    pub direction: SortDirection,
    /// Where the page starts. A thread at exactly this position is on it.
    pub from: Option<ListPosition>,
    pub limit: usize,
}

/// A thread's place in a sorted list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ListPosition {
    pub at_ms: i64,
    pub id: ThreadId,
}

impl ListQuery {
    pub fn position(&self, info: &ThreadInfo) -> ListPosition {
        ListPosition { at_ms: if self.by_update { info.updated_at_ms } else { info.created_at_ms }, id: info.id }
    }
}

#[derive(Debug, Clone)]
pub struct SearchHit {
    pub thread: ThreadInfo,
    /// A line that matched.
    pub line: String,
}
