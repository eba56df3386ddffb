//! Changing a thread's history without a turn.

use latigo_model::parse_input_item;
use latigo_protocol::{ServerNotification, ThreadRevertedNotification, TurnId};
use latigo_store::{Record, Then};
use serde_json::Value;

use super::{Incoming, Thread};
use crate::Error;

/// Where to cut a thread's history.
#[derive(Debug, Clone)]
pub enum Cut {
    Before(TurnId),
    After(TurnId),
    /// Before the last so many turns.
    LastTurns(usize),
}

impl Thread {
    /// Adds items in the Responses format to what the model sees, without starting a turn.
    pub async fn inject(&self, items: &[Value]) -> Result<(), Error> {
        let origin = self.chosen().settings.provider;
        let context = items.iter().map(|item| parse_input_item(item, &origin)).collect::<Result<Vec<_>, _>>()?;
        self.uncancellable(async move |thread| {
            let mut journal = thread.journal_between_endings().await?;
            if let Some(active) = thread.state().active.as_mut() {
                active.post(Incoming::aside(context));
                return Ok(());
            }
            journal.claim().await?;
            thread.forget_context().await;
            journal.append(&context.into_iter().map(Record::Context).collect::<Vec<_>>(), Then::Release).await?;
            Ok(())
        })
        .await
    }

    /// Erases the history from `cut` on. Files are left as they are.
    pub async fn revert(&self, cut: Cut) -> Result<(), Error> {
        self.uncancellable(async move |thread| {
            let mut journal = thread.claim_while_idle().await?;
            match thread.harness().log(thread.id()).position_of(&cut).await {
                Ok(position) => journal.truncate(position).await?,
                Err(error) => return Err(journal.give_up(error).await),
            }
            let (thread_id, cursor) = (thread.id(), Some(thread.cursor().await?));
            let reverted = ServerNotification::ThreadReverted(ThreadRevertedNotification { thread_id, cursor });
            thread.state().notify(reverted);
            Ok(())
        })
        .await
    }
}
