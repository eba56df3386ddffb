//! Durable threads. A thread is a row of facts and an append-only log of [`Record`]s.
//!
//! The store knows nothing of turns in progress or of models. Timelines and model context are views of the log,
//! and the core builds them.

pub mod checkpoints;
mod error;
mod goal;
#[cfg(feature = "postgres")]
pub mod postgres;
mod query;
mod record;
mod sqlite;
mod thread;

use std::path::Path;

use async_trait::async_trait;
use latigo_protocol::ThreadId;
use serde::{Deserialize, Serialize};

pub use error::StoreError;
pub use goal::GoalChange;
pub use query::{ListPosition, ListQuery, ReadQuery, SearchHit};
pub use record::{Kind, Record, Scrub, Seq};
pub use sqlite::SqliteStore;
pub use thread::{Change, Settings, ThreadInfo};

/// The version of the stored format, and of exported threads.
pub const FORMAT_VERSION: u32 = 1;

/// The right to append to one thread. Only one is held at a time, across all processes.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub thread: ThreadId,
    /// Grows by one with each claim, so a holder can tell whether anyone came between.
    pub epoch: u64,
    /// Where the next record goes. The holder moves it on after each append.
    pub next_seq: Seq,
}

/// What becomes of a lease after an append.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Then {
    /// The records survive the death of the process.
    Hold,
    /// The records, and all before them, survive a power cut. The lease ends even if the append fails.
    Release,
}

/// What a new thread starts with.
#[derive(Debug)]
pub enum Origin {
    Records(Vec<Record>),
    /// The records of another thread that come before a position. SQLite shares them, and copies nothing.
    Fork {
        parent: ThreadId,
        before: Seq,
    },
}

impl Origin {
    /// For a store whose forks are copies.
    pub async fn into_records(self, store: &dyn ThreadStore) -> Result<Vec<Record>, StoreError> {
        match self {
            Self::Records(records) => Ok(records),
            Self::Fork { parent, before } => {
                let inherited = store.read(parent, ReadQuery::of(&[]).within(0..before)).await?;
                Ok(inherited.into_iter().map(|(_, record)| record).collect())
            }
        }
    }
}

#[async_trait]
pub trait ThreadStore: Send + Sync {
    /// Where the threads are kept. `None` if they die with the process.
    fn location(&self) -> Option<&Path>;

    /// The store is about to be used. This is the time to open it, if that is slow. It must create nothing.
    async fn warm_up(&self) {}

    async fn create(&self, info: ThreadInfo, origin: Origin) -> Result<(), StoreError>;

    async fn get(&self, thread: ThreadId) -> Result<ThreadInfo, StoreError>;

    async fn list(&self, query: ListQuery) -> Result<Vec<ThreadInfo>, StoreError>;

    /// The most recently active threads whose name and messages hold every one of `words`, in any case.
    async fn search(&self, words: Vec<String>, limit: usize) -> Result<Vec<SearchHit>, StoreError>;

    async fn update(&self, thread: ThreadId, change: Change) -> Result<ThreadInfo, StoreError>;

    async fn read(&self, thread: ThreadId, query: ReadQuery) -> Result<Vec<(Seq, Record)>, StoreError>;

    /// Fails with [`StoreError::Busy`] while a living process holds the thread's lease.
    async fn claim(&self, thread: ThreadId) -> Result<Lease, StoreError>;

    /// Appends all of `records` or none.
    async fn append(&self, lease: Lease, records: &[Record], then: Then) -> Result<(), StoreError>;

    /// Drops the records from `first_dropped` on.
    async fn truncate(&self, lease: Lease, first_dropped: Seq) -> Result<(), StoreError>;

    /// Erases the thread, and every record that no fork shares. Fails while the thread's lease is held.
    async fn delete(&self, thread: ThreadId) -> Result<(), StoreError>;
}
