//! A loaded thread.
//!
//! It has no task of its own. A turn runs in one, and what others may change meanwhile is behind a lock that is
//! never held across a wait. So interrupting and steering never queue behind the work that they change.

mod asking;
mod audience;
mod control;
mod goal;
mod prompt;
mod running;
mod session;
mod state;
mod team;

use std::{path::PathBuf, sync::Arc};

use latigo_config::Host;
use latigo_protocol::{
    ApprovalsReviewer, BackgroundTerminal, BackwardsCursors, Cursor, Goal, ServerNotification, SessionSource,
    SettingsOverrides, ThreadId, ThreadItem, ThreadNotification, ThreadOpenResponse, ThreadSettings,
    ThreadSettingsUpdatedNotification, ThreadStatus, ThreadStatusChangedNotification, TurnId,
};
use latigo_store::{Change, StoreError, ThreadInfo, ThreadStore};
use parking_lot::Mutex;
use tokio::sync::{MappedMutexGuard, Mutex as AsyncMutex, MutexGuard};

pub use self::{control::Course, prompt::Prompt, running::RunningTurn};
pub(crate) use self::{
    prompt::Incoming,
    session::{Background, Session},
    state::{Active, State},
};
use crate::{
    Error, Harness, blocking, context::Context, instructions::Instructions, journal::Journal, settings::Chosen,
};

/// A cheap handle. When the last is dropped and no turn runs, the thread is unloaded and its commands end.
#[derive(Clone)]
pub struct Thread(pub(crate) Arc<Loaded>);

pub(crate) struct Loaded {
    pub(crate) harness: Harness,
    pub(crate) id: ThreadId,
    pub(crate) store: Arc<dyn ThreadStore>,
    pub(crate) is_ephemeral: bool,
    source: SessionSource,
    /// Held from a commit until its events are out, so that a snapshot never falls between the two.
    pub(crate) journal: AsyncMutex<Journal>,
    /// `None` until a turn needs it, and again after a long rest.
    pub(crate) context: AsyncMutex<Option<Context>>,
    pub(crate) state: Mutex<State>,
    /// Held from reading the settings to changing them, so that of two clients neither undoes the other.
    changing_settings: AsyncMutex<()>,
    pub(crate) session: Session,
    team: Mutex<team::Team>,
}

/// Where to cut a thread's history.
#[derive(Debug, Clone)]
pub enum Cut {
    Before(TurnId),
    After(TurnId),
    /// Before the last so many turns.
    LastTurns(usize),
}

/// Whether a thread that is being loaded has records.
#[derive(PartialEq)]
pub(crate) enum Past {
    None,
    Stored,
}

pub(crate) fn spill_folder(host: &Host, thread: ThreadId) -> PathBuf {
    host.state_dir().join("output").join(thread.to_string())
}

impl Loaded {
    pub(crate) fn new(
        harness: Harness,
        id: ThreadId,
        store: Arc<dyn ThreadStore>,
        is_ephemeral: bool,
        source: SessionSource,
        chosen: Chosen,
        past: Past,
    ) -> Self {
        let journal = Journal::new(Arc::clone(&store), id);
        Self {
            journal: AsyncMutex::new(if past == Past::None { journal.of_new_thread() } else { journal }),
            context: AsyncMutex::new((past == Past::None).then(Context::default)),
            state: Mutex::new(State::new(id, chosen)),
            changing_settings: AsyncMutex::default(),
            session: Session::new(spill_folder(harness.host(), id)),
            harness,
            id,
            store,
            is_ephemeral,
            source,
            team: Mutex::default(),
        }
    }

    /// How many threads are above it. The user's own have none.
    pub(crate) fn depth(&self) -> u32 {
        self.source.parent().map_or(0, |(_, depth)| depth)
    }

    pub(crate) async fn context(&self) -> Result<MappedMutexGuard<'_, Context>, StoreError> {
        let mut context = self.context.lock().await;
        if context.is_none() {
            *context = Some(Context::load(&*self.store, self.id).await?);
        }
        Ok(MutexGuard::map(context, Option::get_or_insert_default))
    }

    fn unregister(&self) {
        let mut threads = self.harness.0.threads.lock();
        if threads.get(&self.id).is_some_and(|loaded| std::ptr::eq(loaded.as_ptr(), self)) {
            threads.remove(&self.id);
            drop(threads);
            let (thread_id, status) = (self.id, ThreadStatus::NotLoaded);
            self.harness.announce(
                thread_id,
                ServerNotification::ThreadStatusChanged(ThreadStatusChangedNotification { thread_id, status }),
            );
            self.harness.announce(thread_id, ServerNotification::ThreadClosed(ThreadNotification { thread_id }));
        }
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.unregister();
        self.state.get_mut().cancel_rest();
        if let (true, Ok(runtime)) = (self.is_ephemeral, tokio::runtime::Handle::try_current()) {
            let (store, id) = (Arc::clone(&self.store), self.id);
            runtime.spawn(async move { store.delete(id).await });
        }
    }
}

impl Thread {
    pub fn id(&self) -> ThreadId {
        self.0.id
    }

    pub fn status(&self) -> ThreadStatus {
        self.0.state.lock().status()
    }

    /// What the next step will run with.
    pub fn settings(&self) -> ThreadSettings {
        self.0.state.lock().chosen.to_wire()
    }

    /// The thread, without its turns, and what its next turn will run with.
    pub async fn describe(&self) -> Result<ThreadOpenResponse, Error> {
        let (harness, chosen) = (&self.0.harness, self.chosen());
        let instructions = Instructions::standing(harness, &chosen.settings.cwd, &chosen.config(harness.host())?.keys);
        let settings = chosen.settings;
        Ok(ThreadOpenResponse {
            thread: harness.describe(self.0.store.get(self.id()).await?),
            model: settings.model,
            model_provider: settings.provider,
            cwd: settings.cwd,
            instruction_sources: instructions.files.into_iter().map(|file| file.path).collect(),
            approval_policy: settings.approval_policy.reported(),
            approvals_reviewer: ApprovalsReviewer::User,
            sandbox: settings.sandbox_policy,
            reasoning_effort: settings.effort,
            cursor: None,
        })
    }

    /// Starts the thread's MCP servers and connects to its model's service, in the background, so that the next turn
    /// need not wait for either. A connection that fails is left for that turn to report.
    pub fn warm_up(&self) -> Result<(), Error> {
        let (harness, chosen) = (self.0.harness.clone(), self.chosen());
        let keys = chosen.config(harness.host())?.keys;
        self.sync_mcp_servers(&keys, &chosen.settings.cwd, |_| true);
        let connect = move || harness.0.providers.connect(harness.host(), &keys, &chosen.settings.provider);
        tokio::spawn(async move {
            // The first connection loads the system's certificates.
            if let Ok(connection) = blocking(connect).await {
                connection.service.provider.warm_up().await;
            }
        });
        Ok(())
    }

    /// The place after all that the thread has stored.
    pub async fn cursor(&self) -> Result<Cursor, Error> {
        let log = self.0.harness.log(self.id());
        log.settle().await?;
        log.end().await
    }

    pub async fn backwards_cursors(&self) -> Result<BackwardsCursors, Error> {
        self.0.harness.log(self.id()).backwards_cursors().await
    }

    /// A turn that is running takes the changes up at its next step.
    pub async fn update_settings(&self, changes: SettingsOverrides) -> Result<(), Error> {
        self.change_settings(|chosen| chosen.with(self.0.harness.host(), changes)).await
    }

    /// Commands that the agent left running.
    pub fn background_terminals(&self) -> Vec<BackgroundTerminal> {
        self.0.session.running_terminals()
    }

    /// Ends a background terminal, and returns whether there was one.
    pub async fn terminate(&self, process_id: &str) -> bool {
        self.0.session.terminate(process_id).await
    }

    /// The change starts from the settings as they are stored, since another process may have changed those.
    pub(crate) async fn change_settings(
        &self,
        change: impl FnOnce(Chosen) -> Result<Chosen, Error>,
    ) -> Result<(), Error> {
        let _alone = self.0.changing_settings.lock().await;
        let (ThreadInfo { settings: stored, goal, .. }, ours) = (self.0.store.get(self.id()).await?, self.chosen());
        let new = change(if stored == ours.settings { ours } else { stored.clone().into() })?;
        let new = self.root_settings().await?.map(|root| root.for_child(&new.settings)).unwrap_or(new);
        if new.settings != stored {
            self.0.store.update(self.id(), Change::Settings(Box::new(new.settings.clone()))).await?;
        }
        if self.take_on(new, goal) {
            self.hand_down_settings().await?;
        }
        Ok(())
    }

    /// Returns whether the settings have changed.
    fn take_on(&self, new: Chosen, goal: Option<Goal>) -> bool {
        let mut state = self.0.state.lock();
        // During a turn, this process's own changes to the goal may be newer than what was just read.
        if state.active.is_none() {
            state.goal = goal;
        }
        if new.to_wire() != state.chosen.to_wire() {
            let changed = ThreadSettingsUpdatedNotification { thread_id: self.id(), thread_settings: new.to_wire() };
            state.notify(ServerNotification::ThreadSettingsUpdated(changed));
        }
        std::mem::replace(&mut state.chosen, new) != state.chosen
    }

    pub(crate) fn chosen(&self) -> Chosen {
        self.0.state.lock().chosen.clone()
    }

    pub(crate) fn open_items(&self) -> Vec<ThreadItem> {
        self.0.state.lock().open_items().to_vec()
    }

    /// Unloads the thread now, whoever still has a handle.
    pub(crate) async fn close(&self) {
        let ended = {
            let _no_new_turn = self.0.journal.lock().await;
            let mut state = self.0.state.lock();
            state.is_closed = true;
            state.active.as_ref().map(Active::interrupt)
        };
        if let Some(ended) = ended {
            ended.cancelled().await;
        }
        self.0.session.end();
        self.0.session.mcp.stop().await;
        let _dropped_outside_the_lock = std::mem::take(&mut *self.0.team.lock());
        self.0.unregister();
    }
}
