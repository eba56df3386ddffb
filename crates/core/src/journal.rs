//! Writing a thread's log under a lease, and closing a turn that a dead process left open.

use std::{collections::HashMap, sync::Arc, time::Duration};

use latigo_protocol::{ThreadId, ThreadItem, TurnId, TurnStatus};
use latigo_store::{Kind, Lease, ReadQuery, Record, Seq, StoreError, Then, ThreadStore};

use crate::status::cut_short;

/// Readers hold a lease for a moment to close a dead turn. A writer waits that long before it gives up.
const CLAIM_ATTEMPTS: usize = 10;
const CLAIM_PAUSE: Duration = Duration::from_millis(10);

pub(crate) struct Journal {
    store: Arc<dyn ThreadStore>,
    thread: ThreadId,
    lease: Option<Lease>,
    /// The epoch of our last lease, if all went well under it.
    last_epoch: Option<u64>,
    /// The turn of each message that a client has named. They are read when first asked for.
    receipts: Option<HashMap<String, TurnId>>,
}

#[derive(PartialEq)]
pub(crate) enum Found {
    /// The log is as this journal left it.
    Unchanged,
    Changed,
}

/// A turn that has begun in the log, and that nobody runs.
pub(crate) struct OpenTurn {
    pub(crate) id: TurnId,
    pub(crate) at_ms: i64,
    /// The position after the log's last record.
    pub(crate) end: Seq,
    /// Whether anyone has worked on it.
    pub(crate) has_records: bool,
}

impl Journal {
    pub(crate) fn new(store: Arc<dyn ThreadStore>, thread: ThreadId) -> Self {
        Self { store, thread, lease: None, last_epoch: None, receipts: None }
    }

    /// A journal for a thread that was just made, with no records.
    pub(crate) fn of_new_thread(self) -> Self {
        Self { last_epoch: Some(0), ..self }
    }

    /// Takes the lease. On success the log holds no open turn, and the lease must be released.
    pub(crate) async fn claim(&mut self) -> Result<Found, StoreError> {
        for _ in 1..CLAIM_ATTEMPTS {
            match self.claim_once().await {
                Err(StoreError::Busy(_)) => tokio::time::sleep(CLAIM_PAUSE).await,
                outcome => return outcome,
            }
        }
        self.claim_once().await
    }

    async fn claim_once(&mut self) -> Result<Found, StoreError> {
        let lease = *self.lease.insert(self.store.claim(self.thread).await?);
        if self.last_epoch.take().is_some_and(|last| last + 1 == lease.epoch) {
            return Ok(Found::Unchanged);
        }
        self.receipts = None;
        match self.close_open_turn().await {
            Ok(()) => Ok(Found::Changed),
            Err(error) => Err(self.give_up(error).await),
        }
    }

    /// Takes the lease in order to go on with the turn that the log holds open. Only its open items are closed. The lease
    /// must be released, unless there is no such turn.
    pub(crate) async fn claim_open_turn(&mut self) -> Result<Option<OpenTurn>, StoreError> {
        let lease = *self.lease.insert(self.store.claim(self.thread).await?);
        self.receipts = None;
        let found = async {
            let Some((start, Record::TurnStarted { id, at_ms })) = self.open_turn().await? else { return Ok(None) };
            let closed = self.open_items_cut_short(start, &id).await?;
            if !closed.is_empty() {
                self.append(&closed, Then::Hold).await?;
            }
            let end = lease.next_seq + closed.len() as Seq;
            Ok(Some(OpenTurn { id, at_ms, end, has_records: end > start + 1 }))
        };
        match found.await {
            Ok(Some(turn)) => Ok(Some(turn)),
            nothing => self.give_up(nothing).await,
        }
    }

    /// Returns the position of the first record.
    pub(crate) async fn append(&mut self, records: &[Record], then: Then) -> Result<Seq, StoreError> {
        let lease = self.lease.ok_or(StoreError::LeaseLost(self.thread))?;
        let appended = self.store.append(lease, records, then).await;
        let next_seq = lease.next_seq + if appended.is_ok() { records.len() as Seq } else { 0 };
        self.lease = (then == Then::Hold).then_some(Lease { next_seq, ..lease });
        self.last_epoch = (then == Then::Release && appended.is_ok()).then_some(lease.epoch);
        if let (Ok(()), Some(receipts)) = (&appended, &mut self.receipts) {
            receipts.extend(records.iter().filter_map(receipt));
        }
        appended.map(|()| lease.next_seq)
    }

    /// The turn that holds the message of this name, if the log has it.
    pub(crate) async fn turn_of_message(&mut self, client_id: &str) -> Result<Option<TurnId>, StoreError> {
        if self.receipts.is_none() {
            let records = self.store.read(self.thread, ReadQuery::of(&[Kind::Receipt])).await?;
            self.receipts = Some(records.iter().filter_map(|(_, record)| receipt(record)).collect());
        }
        Ok(self.receipts.as_ref().and_then(|receipts| receipts.get(client_id)).cloned())
    }

    /// Releases the lease when the work is not to be done, and passes on why.
    pub(crate) async fn give_up<E>(&mut self, failure: E) -> E {
        self.append(&[], Then::Release).await.ok();
        self.last_epoch = None;
        failure
    }

    /// Drops the records from `first_dropped` on, and releases the lease.
    pub(crate) async fn truncate(&mut self, first_dropped: Seq) -> Result<(), StoreError> {
        let lease = self.lease.ok_or(StoreError::LeaseLost(self.thread))?;
        self.receipts = None;
        let truncated = self.store.truncate(lease, first_dropped).await;
        self.give_up(truncated).await
    }

    /// Closes a turn that has no living owner, for a reader. Returns whether a turn is still really running.
    pub(crate) async fn settle(mut self) -> Result<bool, StoreError> {
        if self.open_turn().await?.is_none() {
            return Ok(false);
        }
        match self.claim_once().await {
            Ok(_) => self.append(&[], Then::Release).await.map(|_| false),
            Err(StoreError::Busy(_)) => Ok(true),
            // Reading must work even when nothing can be written.
            Err(StoreError::DiskFull) => Ok(false),
            Err(error) => Err(error),
        }
    }

    async fn open_turn(&self) -> Result<Option<(Seq, Record)>, StoreError> {
        let last =
            self.store.read(self.thread, ReadQuery::of(&[Kind::TurnStarted, Kind::TurnEnded]).newest()).await?.pop();
        Ok(last.filter(|(_, record)| record.kind() == Kind::TurnStarted))
    }

    async fn close_open_turn(&mut self) -> Result<(), StoreError> {
        let Some((start, Record::TurnStarted { id, at_ms })) = self.open_turn().await? else { return Ok(()) };
        let mut records = self.open_items_cut_short(start, &id).await?;
        // When the process died is not known.
        records.push(Record::TurnEnded { status: TurnStatus::Interrupted, error: None, at_ms });
        self.append(&records, Then::Hold).await.map(drop)
    }

    /// Whatever had started is closed as failed, and is never run again.
    async fn open_items_cut_short(&self, start: Seq, turn: &TurnId) -> Result<Vec<Record>, StoreError> {
        let mut open: Vec<ThreadItem> = Vec::new();
        let activity = ReadQuery::of(&[Kind::ItemStarted, Kind::Activity]).within(start..ReadQuery::END);
        for (_, record) in self.store.read(self.thread, activity).await? {
            match record {
                Record::ItemStarted(item) => open.push(item),
                Record::Item { item, .. } => open.retain(|started| started.id() != item.id()),
                _ => {}
            }
        }
        Ok(open.into_iter().map(|item| Record::Item { turn_id: turn.clone(), item: cut_short(item) }).collect())
    }
}

fn receipt(record: &Record) -> Option<(String, TurnId)> {
    if let Record::Receipt { client_id, turn_id } = record { Some((client_id.clone(), turn_id.clone())) } else { None }
}
