//! The one thread that writes. It commits together whatever has queued up meanwhile, and never waits for more.

use std::{
    io,
    path::PathBuf,
    sync::mpsc,
    thread::{self, JoinHandle},
};

use rusqlite::Connection;
use tokio::sync::oneshot;

use super::open::open;
use crate::StoreError;

const MAX_BATCH: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Durability {
    /// Survives the process.
    Committed,
    /// Survives the machine.
    Synced,
    /// Synced, and what the write deleted is gone from the files too.
    Erased,
}

/// A write whose caller is waiting. Its outcome is held back until the commit is known.
trait Job: Send {
    fn durability(&self) -> Durability;
    /// Returns whether it succeeded.
    fn run(&mut self, db: &Connection) -> bool;
    fn finish(self: Box<Self>, commit: Result<(), StoreError>);
}

struct Write<F, T> {
    durability: Durability,
    work: Option<F>,
    outcome: Option<Result<T, StoreError>>,
    caller: oneshot::Sender<Result<T, StoreError>>,
}

impl<F: FnOnce(&Connection) -> Result<T, StoreError> + Send, T: Send> Job for Write<F, T> {
    fn durability(&self) -> Durability {
        self.durability
    }

    fn run(&mut self, db: &Connection) -> bool {
        self.outcome = self.work.take().map(|work| work(db));
        matches!(self.outcome, Some(Ok(_)))
    }

    fn finish(self: Box<Self>, commit: Result<(), StoreError>) {
        let outcome = match (self.outcome, commit) {
            (Some(Err(error)), _) | (_, Err(error)) => Err(error),
            (Some(outcome), Ok(())) => outcome,
            (None, Ok(())) => return,
        };
        self.caller.send(outcome).ok();
    }
}

pub(super) struct Writer {
    queue: Option<mpsc::Sender<Box<dyn Job>>>,
    thread: Option<JoinHandle<()>>,
}

impl Writer {
    pub(super) fn start(folder: Option<PathBuf>) -> Self {
        let (queue, jobs) = mpsc::channel();
        // Without the thread every write fails, which is how a failure to start it gets reported.
        let thread = thread::Builder::new().name("latigo-store".into()).spawn(move || serve(folder, &jobs)).ok();
        Self { queue: Some(queue), thread }
    }

    /// Runs `work` in a transaction. If it fails, nothing of it is kept.
    pub(super) async fn write<T: Send + 'static>(
        &self,
        durability: Durability,
        work: impl FnOnce(&Connection) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (caller, outcome) = oneshot::channel();
        if let Some(queue) = &self.queue {
            queue.send(Box::new(Write { durability, work: Some(work), outcome: None, caller })).ok();
        }
        outcome.await.map_err(|_| io::Error::other("its writer has stopped"))?
    }
}

impl Drop for Writer {
    /// Waits for the database to close, which folds the WAL into the main file.
    fn drop(&mut self) {
        self.queue = None;
        self.thread.take().map(JoinHandle::join);
    }
}

fn serve(folder: Option<PathBuf>, jobs: &mpsc::Receiver<Box<dyn Job>>) {
    let mut connection = None;
    while let Ok(first) = jobs.recv() {
        let mut batch: Vec<_> = [first].into_iter().chain(jobs.try_iter().take(MAX_BATCH)).collect();
        let committed = connection
            .take()
            .map_or_else(|| open(folder.as_deref()), Ok)
            .and_then(|db| commit(connection.insert(db), &mut batch));
        batch.into_iter().for_each(|job| job.finish(committed.clone()));
    }
}

fn commit(db: &Connection, batch: &mut [Box<dyn Job>]) -> Result<(), StoreError> {
    let synced = batch.iter().any(|job| job.durability() != Durability::Committed);
    if synced {
        db.execute_batch("PRAGMA synchronous = FULL")?;
    }
    let committed = transact(db, batch);
    if !db.is_autocommit() {
        db.execute_batch("ROLLBACK")?;
    }
    if synced {
        db.execute_batch("PRAGMA synchronous = NORMAL")?;
    }
    if committed.is_ok()
        && batch.iter().any(|job| job.durability() == Durability::Erased)
        && let Err(error) = shrink(db)
    {
        tracing::warn!(%error, "deleted data stays in the WAL until the next checkpoint");
    }
    committed
}

fn transact(db: &Connection, batch: &mut [Box<dyn Job>]) -> Result<(), StoreError> {
    let execute = |sql| db.prepare_cached(sql)?.execute([]);
    execute("BEGIN IMMEDIATE")?;
    for job in batch {
        execute("SAVEPOINT job")?;
        if !job.run(db) {
            execute("ROLLBACK TO job")?;
        }
        execute("RELEASE job")?;
    }
    execute("COMMIT")?;
    Ok(())
}

/// Gives freed pages back, and empties the WAL, which still holds their old contents.
fn shrink(db: &Connection) -> rusqlite::Result<()> {
    db.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
    db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))
}
