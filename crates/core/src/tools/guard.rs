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
    /// Set before a turn's first confined command. It is kept after the turn, whose commands may live on.
    armed: Mutex<Option<Armed>>,
    is_excused: AtomicBool,
}

struct Armed {
    confinement: Arc<Confinement>,
    tripwire: Arc<Tripwire>,
    /// Whether it is from this turn. The user may have worked in the repository since an earlier one, so then only
    /// what they would never do counts.
    is_current: bool,
}

impl Guard {
    pub(super) async fn arm(&self, confinement: &Arc<Confinement>) -> Result<(), SandboxError> {
        let mut armed = self.armed.lock().await;
        if !armed.as_ref().is_some_and(|armed| Arc::ptr_eq(&armed.confinement, confinement)) {
            *armed = Some(Armed::new(confinement, armed.take()).await?);
        }
        Ok(())
    }

    /// The user has let something act outside the sandbox, so the next check starts afresh instead.
    pub(crate) fn excuse(&self) {
        self.is_excused.store(true, Relaxed);
    }

    pub(crate) async fn begin_turn(&self) -> Result<(), Error> {
        if let Some(armed) = &mut *self.armed.lock().await {
            armed.is_current = false;
        }
        self.check().await
    }

    /// As [`Self::check`], while calls may still be running: an excuse is left for the check that follows them.
    pub(crate) async fn check_meanwhile(&self) -> Result<(), Error> {
        if self.is_excused.load(Relaxed) { Ok(()) } else { self.check().await }
    }

    pub(super) async fn check(&self) -> Result<(), Error> {
        let (is_excused, mut slot) = (self.is_excused.swap(false, Relaxed), self.armed.lock().await);
        let Some(armed) = &*slot else { return Ok(()) };
        let (tripwire, confinement) = (Arc::clone(&armed.tripwire), Arc::clone(&armed.confinement));
        let changed = if armed.is_current && !is_excused {
            blocking(move || tripwire.tripped()).await
        } else {
            tripwire.defuse()
        };
        if armed.is_current && is_excused {
            *slot = Armed::new(&confinement, None).await.ok();
        }
        changed.map_or(Ok(()), |path| Err(Error::ProtectedPathChanged(path)))
    }
}

impl Armed {
    async fn new(confinement: &Arc<Confinement>, replaced: Option<Self>) -> Result<Self, SandboxError> {
        let watched = Arc::clone(confinement);
        let tripwire = blocking(move || {
            drop(replaced);
            Level::detect().map(|level| Tripwire::set(&watched.rules(), level))
        });
        Ok(Self { confinement: Arc::clone(confinement), tripwire: Arc::new(tripwire.await?), is_current: true })
    }
}

impl Drop for Armed {
    fn drop(&mut self) {
        self.tripwire.defuse();
    }
}
