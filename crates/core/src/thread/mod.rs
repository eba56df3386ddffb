//! A loaded thread.
//!
//! It has no task of its own. A turn runs in one, and what others may change meanwhile is behind a lock that is
//! never held across a wait. So interrupting and steering never queue behind the work that they change.

mod asking;
mod audience;
mod configure;
mod control;
mod exclusive;
mod goal;
mod prompt;
mod rewrite;
mod running;
mod session;
mod start;
mod state;
mod team;

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use latigo_protocol::{
    BackgroundTerminal, BackwardsCursors, Cursor, ServerNotification, SessionSource, ThreadId, ThreadItem,
    ThreadNotification, ThreadStatus, ThreadStatusChangedNotification,
};
use latigo_store::{StoreError, ThreadStore};
use parking_lot::{Mutex, MutexGuard};
use tokio::{
    sync::{MappedMutexGuard, Mutex as AsyncMutex, MutexGuard as AsyncGuard},
    task::AbortHandle,
    time::sleep,
};

pub(crate) use self::{
    prompt::Incoming,
    session::{Background, Session},
    state::{Active, State},
};
pub use self::{prompt::Prompt, rewrite::Cut, running::RunningTurn, start::Course};
use crate::{Error, Harness, blocking, context::Context, folders, journal::Journal, settings::Chosen};

/// How long an idle thread keeps an empty sandbox, which costs the kernel about half a megabyte.
const KEEP_SANDBOX: Duration = Duration::from_secs(10);
/// How much longer it keeps its context and its snapshot of the workspace in memory.
const KEEP_CONTEXT: Duration = Duration::from_secs(10 * 60);

/// A cheap handle. When the last is dropped and no turn runs, the thread is unloaded and its commands end.
#[derive(Clone)]
pub struct Thread(Arc<Loaded>);

/// A handle that does not keep the thread loaded.
#[derive(Clone)]
pub(crate) struct WeakThread(Weak<Loaded>);

struct Loaded {
    harness: Harness,
    id: ThreadId,
    store: Arc<dyn ThreadStore>,
    is_ephemeral: bool,
    source: SessionSource,
    /// Held from a commit until its events are out, so that a snapshot never falls between the two.
    journal: AsyncMutex<Journal>,
    /// `None` until a turn needs it, and again after a long rest.
    context: AsyncMutex<Option<Context>>,
    state: Mutex<State>,
    /// Held from reading the settings to changing them, so that of two clients neither undoes the other.
    changing_settings: AsyncMutex<()>,
    session: Session,
    team: Mutex<team::Team>,
}

/// Whether a thread that is being loaded has records.
#[derive(PartialEq)]
pub(crate) enum Past {
    None,
    Stored,
}

impl WeakThread {
    pub(crate) fn upgrade(&self) -> Option<Thread> {
        self.0.upgrade().map(Thread)
    }
}

impl Loaded {
    fn unregister(&self) {
        let mut threads = self.harness.0.threads.lock();
        if threads.get(&self.id).is_some_and(|loaded| std::ptr::eq(loaded.0.as_ptr(), self)) {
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
        Self(Arc::new(Loaded {
            journal: AsyncMutex::new(if past == Past::None { journal.of_new_thread() } else { journal }),
            context: AsyncMutex::new((past == Past::None).then(Context::default)),
            state: Mutex::new(State::new(id, chosen)),
            changing_settings: AsyncMutex::default(),
            session: Session::new(folders::long_outputs(harness.host(), id)),
            harness,
            id,
            store,
            is_ephemeral,
            source,
            team: Mutex::default(),
        }))
    }

    pub fn id(&self) -> ThreadId {
        self.0.id
    }

    pub fn status(&self) -> ThreadStatus {
        self.state().status()
    }

    /// Starts the thread's MCP servers and connects to its model's service, in the background, so that the next turn
    /// need not wait for either. A connection that fails is left for that turn to report.
    pub fn warm_up(&self) -> Result<(), Error> {
        let (harness, chosen) = (self.harness().clone(), self.chosen());
        let keys = chosen.config(harness.host())?.keys;
        self.sync_mcp_servers(&keys, &chosen.settings.cwd, |_| true);
        let connect = move || harness.providers().connect(harness.host(), &keys, &chosen.settings.provider);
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
        let log = self.harness().log(self.id());
        log.settle().await?;
        log.end().await
    }

    pub async fn backwards_cursors(&self) -> Result<BackwardsCursors, Error> {
        self.harness().log(self.id()).backwards_cursors().await
    }

    /// Commands that the agent left running.
    pub fn background_terminals(&self) -> Vec<BackgroundTerminal> {
        self.session().running_terminals()
    }

    /// Ends a background terminal, and returns whether there was one.
    pub async fn terminate(&self, process_id: &str) -> bool {
        self.session().terminate(process_id).await
    }

    pub(crate) fn downgrade(&self) -> WeakThread {
        WeakThread(Arc::downgrade(&self.0))
    }

    pub(crate) fn harness(&self) -> &Harness {
        &self.0.harness
    }

    pub(crate) fn store(&self) -> &Arc<dyn ThreadStore> {
        &self.0.store
    }

    pub(crate) fn session(&self) -> &Session {
        &self.0.session
    }

    /// Never to be held across a wait.
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock()
    }

    pub(crate) fn is_ephemeral(&self) -> bool {
        self.0.is_ephemeral
    }

    /// How many threads are above it. The user's own have none.
    pub(crate) fn depth(&self) -> u32 {
        self.0.source.parent().map_or(0, |(_, depth)| depth)
    }

    /// The model's view of the thread, which is read from the store if it is not in memory.
    pub(crate) async fn context(&self) -> Result<MappedMutexGuard<'_, Context>, StoreError> {
        let mut context = self.context_in_memory().await;
        if context.is_none() {
            *context = Some(Context::load(&**self.store(), self.id()).await?);
        }
        Ok(AsyncGuard::map(context, Option::get_or_insert_default))
    }

    pub(crate) async fn context_in_memory(&self) -> AsyncGuard<'_, Option<Context>> {
        self.0.context.lock().await
    }

    pub(crate) async fn forget_context(&self) {
        *self.context_in_memory().await = None;
    }

    /// Gives back, as time passes, what an idle thread does not need.
    pub(crate) fn start_resting(&self) -> AbortHandle {
        let thread = self.downgrade();
        let rest = async move {
            sleep(KEEP_SANDBOX).await;
            thread.upgrade()?.session().sandbox().rest();
            sleep(KEEP_CONTEXT).await;
            let thread = thread.upgrade()?;
            thread.forget_context().await;
            thread.session().tree.lock().take().map(drop)
        };
        tokio::spawn(rest).abort_handle()
    }

    pub(crate) fn open_items(&self) -> Vec<ThreadItem> {
        self.state().open_items().to_vec()
    }

    /// Unloads the thread now, whoever still has a handle.
    pub(crate) async fn close(&self) {
        let ended = {
            let _no_new_turn = self.journal().await;
            let mut state = self.state();
            state.is_closed = true;
            state.active.as_ref().map(Active::interrupt)
        };
        if let Some(ended) = ended {
            ended.cancelled().await;
        }
        self.session().end();
        self.session().mcp.stop().await;
        let _dropped_outside_the_lock = std::mem::take(&mut *self.0.team.lock());
        self.0.unregister();
    }
}
