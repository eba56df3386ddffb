//! Stopping the turn when a protected path has changed although nothing was allowed to change it.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use latigo_sandbox::{Confinement, Level, SandboxError, Tripwire};
use tokio::sync::Mutex;

use crate::{Error, blocking};

#[derive(Default)]
pub(crate) struct Guard {
    /// Set before the turn's first confined command.
    armed: Mutex<Option<(Arc<Confinement>, Arc<Tripwire>)>>,
    is_excused: AtomicBool,
}

impl Guard {
    pub(super) async fn arm(&self, confinement: &Arc<Confinement>) -> Result<(), SandboxError> {
        let mut armed = self.armed.lock().await;
        if !armed.as_ref().is_some_and(|(guarded, _)| Arc::ptr_eq(guarded, confinement)) {
            let watched = Arc::clone(confinement);
            let tripwire =
                blocking(move || Level::detect().map(|level| Tripwire::set(&watched.rules(), level))).await?;
            *armed = Some((Arc::clone(confinement), Arc::new(tripwire)));
        }
        Ok(())
    }

    /// The user has let something act outside the sandbox, so the next check starts afresh instead.
    pub(super) fn excuse(&self) {
        self.is_excused.store(true, Relaxed);
    }

    pub(super) async fn check(&self) -> Result<(), Error> {
        let is_excused = self.is_excused.swap(false, Relaxed);
        let Some((confinement, tripwire)) = self.armed.lock().await.clone() else { return Ok(()) };
        if is_excused {
            *self.armed.lock().await = None;
            // The level is known by now, and it is all that arming can fail on.
            self.arm(&confinement).await.ok();
            return Ok(());
        }
        blocking(move || tripwire.tripped()).await.map_or(Ok(()), |path| Err(Error::ProtectedPathChanged(path)))
    }
}
