//! The store on SQLite. Any number of processes can share one.

mod body;
mod listing;
mod log;
pub(crate) mod open;
mod owner;
mod row;
mod writer;

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use latigo_protocol::ThreadId;
use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::Semaphore;

use self::{
    body::Encoded,
    owner::Owner,
    row::{Activity, ThreadRow},
    writer::{Durability, Writer},
};
use crate::{
    Change, Kind, Lease, ListQuery, Origin, ReadQuery, Record, SearchHit, Seq, StoreError, Then, ThreadInfo,
    ThreadStore,
};

const MAX_READERS: usize = 4;

/// Nothing is opened or created until the store is first used.
pub struct SqliteStore(Arc<Shared>);

struct Shared {
    folder: Option<PathBuf>,
    // Readers come before the writer so that they close first: the last to close folds in the WAL.
    idle_readers: Mutex<Vec<Connection>>,
    reader_permits: Semaphore,
    writer: OnceLock<Writer>,
    owner: Arc<Owner>,
}

impl SqliteStore {
    /// A store whose files are in `folder`.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self::new(Some(folder.into()))
    }

    pub fn in_memory() -> Self {
        Self::new(None)
    }

    fn new(folder: Option<PathBuf>) -> Self {
        Self(Arc::new(Shared {
            owner: Arc::new(Owner::new(folder.as_deref())),
            folder,
            idle_readers: Mutex::default(),
            reader_permits: Semaphore::new(MAX_READERS),
            writer: OnceLock::new(),
        }))
    }

    fn writer(&self) -> &Writer {
        self.0.writer.get_or_init(|| Writer::start(self.0.folder.clone()))
    }

    /// Runs `work` on one snapshot of the database, without holding up any write.
    async fn reading<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let Some(folder) = self.0.folder.clone() else {
            // A database in memory has one connection.
            return self.writer().write(Durability::Committed, work).await;
        };
        let _permit = self.0.reader_permits.acquire().await;
        let idle = self.0.idle_readers.lock().pop();
        let read = tokio::task::spawn_blocking(move || {
            let mut db = idle.map_or_else(|| open::open(Some(&folder)), Ok)?;
            let outcome = work(&*db.transaction()?);
            Ok::<_, StoreError>((db, outcome))
        });
        let (db, outcome) = read.await.map_err(io::Error::from)??;
        self.0.idle_readers.lock().push(db);
        outcome
    }

    /// Gives up a lease whose release could not be written, and keeps trying, since other processes wait for it.
    fn abandon(&self, lease: Lease) {
        self.0.owner.abandoned.lock().insert((lease.thread, lease.epoch));
        let shared = Arc::downgrade(&self.0);
        tokio::spawn(async move {
            while let Some(store) = shared.upgrade().map(Self) {
                let release = move |db: &Connection| ThreadRow::leased(db, lease)?.release();
                if let Ok(()) | Err(StoreError::LeaseLost(_) | StoreError::NotFound(_)) =
                    store.writer().write(Durability::Committed, release).await
                {
                    store.0.owner.abandoned.lock().remove(&(lease.thread, lease.epoch));
                    return;
                }
                drop(store);
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
        });
    }

    async fn try_append(&self, lease: Lease, records: &[Record], then: Then) -> Result<(), StoreError> {
        let (encoded, activity) = (Encoded::all(records)?, Activity::of(records));
        let durability = if then == Then::Release { Durability::Synced } else { Durability::Committed };
        let append = move |db: &Connection| {
            let row = ThreadRow::leased(db, lease)?;
            if !encoded.is_empty() && !row.log().append(lease.next_seq, &encoded)? {
                return Err(StoreError::LeaseLost(lease.thread));
            }
            row.note(activity)?;
            if then == Then::Release { row.release() } else { Ok(()) }
        };
        self.writer().write(durability, append).await
    }
}

/// The preview follows from the log, so it is worked out again when a log is cut short.
fn refresh_preview(row: &ThreadRow<'_>) -> Result<(), StoreError> {
    let first = row.log().read(&ReadQuery::of(&[Kind::Message]).page(latigo_protocol::SortDirection::Asc, 1))?;
    row.set_preview(&first.first().and_then(|(_, record)| record.preview()).unwrap_or_default())
}

#[async_trait]
impl ThreadStore for SqliteStore {
    fn location(&self) -> Option<&Path> {
        self.0.folder.as_deref()
    }

    async fn warm_up(&self) {
        if self.0.folder.as_ref().is_some_and(|folder| folder.join(open::FILE).exists()) {
            let (writer, reader) = (self.writer().write(Durability::Committed, |_| Ok(())), self.reading(|_| Ok(())));
            // Whatever is wrong will be found again, and reported, by the first real use.
            let _ = tokio::join!(writer, reader);
        }
    }

    async fn create(&self, info: ThreadInfo, origin: Origin) -> Result<(), StoreError> {
        let create = move |db: &Connection| {
            if ThreadRow::find(db, info.id).is_ok() {
                return Err(StoreError::AlreadyExists(info.id));
            }
            ThreadRow::save(db, &info)?;
            let row = ThreadRow::find(db, info.id)?;
            match origin {
                Origin::Fork { parent, before } => row.log().inherit(&ThreadRow::find(db, parent)?.log(), before)?,
                Origin::Records(records) if records.is_empty() => return row.log().open_segment(0),
                Origin::Records(records) => {
                    row.log().open_segment(0)?;
                    row.log().append(0, &Encoded::all(&records)?)?;
                }
            }
            refresh_preview(&row)
        };
        self.writer().write(Durability::Committed, create).await
    }

    async fn get(&self, thread: ThreadId) -> Result<ThreadInfo, StoreError> {
        self.reading(move |db| ThreadRow::find(db, thread)?.info()).await
    }

    async fn list(&self, query: ListQuery) -> Result<Vec<ThreadInfo>, StoreError> {
        self.reading(move |db| listing::list(db, &query)).await
    }

    async fn search(&self, words: Vec<String>, limit: usize) -> Result<Vec<SearchHit>, StoreError> {
        self.reading(move |db| listing::search(db, &words, limit)).await
    }

    async fn update(&self, thread: ThreadId, change: Change) -> Result<ThreadInfo, StoreError> {
        let update = move |db: &Connection| {
            let mut info = ThreadRow::find(db, thread)?.info()?;
            info.apply(change);
            ThreadRow::save(db, &info).map(|()| info)
        };
        self.writer().write(Durability::Synced, update).await
    }

    async fn read(&self, thread: ThreadId, query: ReadQuery) -> Result<Vec<(Seq, Record)>, StoreError> {
        self.reading(move |db| ThreadRow::find(db, thread)?.log().read(&query)).await
    }

    async fn claim(&self, thread: ThreadId) -> Result<Lease, StoreError> {
        let owner = Arc::clone(&self.0.owner);
        self.writer()
            .write(Durability::Committed, move |db| ThreadRow::unleased(db, thread, &owner)?.claim(&owner))
            .await
    }

    async fn append(&self, lease: Lease, records: &[Record], then: Then) -> Result<(), StoreError> {
        let appended = self.try_append(lease, records, then).await;
        if appended.is_err() && then == Then::Release {
            self.abandon(lease);
        }
        appended
    }

    async fn truncate(&self, lease: Lease, first_dropped: Seq) -> Result<(), StoreError> {
        let truncate = move |db: &Connection| {
            let row = ThreadRow::leased(db, lease)?;
            let first_dropped = first_dropped.min(row.log().next_seq()?);
            row.log().cut(first_dropped)?;
            row.log().open_segment(first_dropped)?;
            refresh_preview(&row)
        };
        self.writer().write(Durability::Erased, truncate).await
    }

    async fn delete(&self, thread: ThreadId) -> Result<(), StoreError> {
        let owner = Arc::clone(&self.0.owner);
        self.writer().write(Durability::Erased, move |db| ThreadRow::unleased(db, thread, &owner)?.delete()).await
    }
}
