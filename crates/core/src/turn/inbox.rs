//! What is handed to a turn while it runs: messages for the model, and the user's own commands.

use std::pin::pin;

use futures::future::select;
use latigo_store::Record;

use super::Recorder;
use crate::{
    error::Stop,
    thread::{Active, Incoming},
};

impl Recorder {
    /// As [`Self::unless_interrupted`], but the wait also ends when a message comes that the model is to answer.
    pub(crate) async fn unless_spoken_to(&self, wait: impl Future) -> Result<(), Stop> {
        let doorbell = self.with_active(|active| active.doorbell.clone()).unwrap_or_default();
        let spoken_to = async {
            // It is made first, so that a message just after the check still wakes it.
            while let (rung, false) = (doorbell.notified(), self.reply_is_due()) {
                rung.await;
            }
        };
        self.unless_interrupted(select(pin!(wait), pin!(spoken_to))).await.map(drop)
    }

    pub(crate) fn post(&self, incoming: Incoming) {
        self.with_active(|active| active.post(incoming));
    }

    pub(super) fn reply_is_due(&self) -> bool {
        self.with_active(|active| reply_is_due(active)).unwrap_or_default()
    }

    pub(super) fn take_inbox(&self) -> Vec<Incoming> {
        self.with_active(|active| std::mem::take(&mut active.inbox)).unwrap_or_default()
    }

    pub(super) fn put_back(&self, inbox: Vec<Incoming>) {
        self.with_active(|active| drop(active.inbox.splice(..0, inbox)));
    }

    /// Starts the items of `inbox`, and returns the records that take it in.
    pub(super) fn records_of(&self, inbox: Vec<Incoming>) -> Vec<Record> {
        let mut records = Vec::new();
        for Incoming { item, context, .. } in inbox {
            records.extend(context.into_iter().map(Record::Context));
            let Some(item) = item else { continue };
            if let Some(client_id) = item.client_id() {
                records.push(Record::Receipt { client_id: client_id.into(), turn_id: self.turn_id.clone() });
            }
            self.start(item.clone());
            records.push(self.completion(item));
        }
        records
    }

    /// Stops taking input, unless some has just come. Returns whether it did.
    pub(super) async fn close_inbox(&self) -> bool {
        let _no_handover = self.thread.journal().await;
        let close = |active: &mut Active| {
            active.is_ending = !reply_is_due(active) && active.side_jobs.is_empty();
            active.is_ending
        };
        self.with_active(close).unwrap_or(true)
    }

    pub(super) async fn side_jobs_done(&self) -> Result<(), Stop> {
        if self.side_jobs.is_empty() { Ok(()) } else { self.unless_interrupted(self.side_jobs.wait()).await }
    }

    /// After this nothing more is handed to the turn, and nothing runs beside it.
    pub(super) async fn stop_side_jobs(&self) {
        self.interruption.cancel();
        // Whoever was just handing something over has done so by the time the journal is free.
        drop(self.thread.journal().await);
        self.side_jobs.wait().await;
    }
}

fn reply_is_due(active: &Active) -> bool {
    active.inbox.iter().any(|incoming| incoming.wants_reply)
}
