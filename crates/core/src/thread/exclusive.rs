//! Having a thread's log to oneself.

use latigo_store::StoreError;
use tokio::sync::MutexGuard;
use tracing::Instrument;

use super::Thread;
use crate::{Error, joined, journal::Journal};

impl Thread {
    /// Nothing else is committed for as long as this is held.
    pub(crate) async fn journal(&self) -> MutexGuard<'_, Journal> {
        self.0.journal.lock().await
    }

    /// Takes the lease, which must be released, unless a turn is running.
    pub(crate) async fn claim_while_idle(&self) -> Result<MutexGuard<'_, Journal>, Error> {
        let mut journal = self.journal_while_idle().await?;
        journal.claim().await?;
        Ok(journal)
    }

    pub(super) async fn journal_while_idle(&self) -> Result<MutexGuard<'_, Journal>, Error> {
        let journal = self.journal_between_endings().await?;
        if let Some(active) = &self.state().active {
            return Err(Error::TurnRunning(active.turn.id.clone()));
        }
        Ok(journal)
    }

    /// The journal, at a moment when no turn is running or the one that is still takes input. A turn needs the
    /// journal to end, so that holds for as long as the guard does.
    pub(super) async fn journal_between_endings(&self) -> Result<MutexGuard<'_, Journal>, Error> {
        loop {
            let journal = self.journal().await;
            let ending = {
                let state = self.state();
                if state.is_closed {
                    return Err(StoreError::NotFound(self.id()).into());
                }
                state.active.as_ref().filter(|active| !active.takes_input()).map(|active| active.ended.clone())
            };
            let Some(ended) = ending else { return Ok(journal) };
            drop(journal);
            ended.cancelled().await;
        }
    }

    /// Runs `work` to its end even if the caller stops waiting, so that no lease is left half taken.
    pub(crate) async fn uncancellable<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> F,
    ) -> T {
        joined(tokio::spawn(work(self.clone()).in_current_span())).await
    }
}
