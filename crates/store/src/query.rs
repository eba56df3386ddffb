//! What can be asked of a store.

use std::{ops::Range, path::PathBuf};

use latigo_protocol::{SortDirection, ThreadId};

use crate::{Kind, Record, Seq, ThreadInfo};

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

    /// A bit for each kind that is asked for, at the place of its number.
    pub fn kind_bits(&self) -> i64 {
        self.kinds.iter().map(|&kind| 1 << kind as u8).reduce(|a, b| a | b).unwrap_or(-1)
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

impl SearchHit {
    /// A hit if the thread's name and messages hold every one of `words`, in any case.
    pub(crate) fn find(words: &[String], thread: ThreadInfo, messages: &[(Seq, Record)]) -> Option<Self> {
        let words: Vec<String> = words.iter().map(|word| word.to_lowercase()).collect();
        let texts = messages.iter().filter_map(|(_, record)| match record {
            Record::Item { item, .. } => item.message_text(),
            _ => None,
        });
        let text = texts.chain(thread.name.clone()).collect::<Vec<_>>().join("\n");
        let lowercase = text.to_lowercase();
        words.iter().all(|word| lowercase.contains(word)).then(|| {
            let matches = |(_, lower): &(&str, &str)| words.iter().any(|word| lower.contains(word));
            let line = text.lines().zip(lowercase.lines()).find(matches).unwrap_or_default().0.trim().into();
            Self { thread, line }
        })
    }
}
