//! The harness: what all threads share, and the ways to open one.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, OnceLock, Weak, atomic::AtomicU64},
};

use latigo_config::Host;
use latigo_model::ModelProvider;
use latigo_protocol::{ServerNotification, SessionSource, ThreadId};
use latigo_proxy::{Resolver, SystemResolver};
use latigo_store::{Origin, ReadQuery, Settings, SqliteStore, StoreError, ThreadInfo, ThreadStore};
use latigo_tools::{
    skills::Finder,
    undo::{Tree, Vault},
};
use parking_lot::Mutex;

use crate::{
    Approver, Cut, Error, Event, Listener, Thread, ThreadOptions, Tool,
    providers::Providers,
    settings::Chosen,
    thread::{Past, WeakThread},
};

const UNDO_FOLDER: &str = "undo";

/// A cheap handle. Nothing is opened, read or connected until it is needed.
#[derive(Clone)]
pub struct Harness(pub(crate) Arc<Services>);

pub(crate) struct Services {
    host: Host,
    pub(crate) store: Arc<dyn ThreadStore>,
    ephemeral_store: Arc<dyn ThreadStore>,
    pub(crate) vault: Arc<Vault>,
    /// The workspaces that threads have looked over.
    pub(crate) trees: Mutex<Vec<Weak<Tree>>>,
    providers: Providers,
    pub(crate) tools: Vec<Arc<dyn Tool>>,
    pub(crate) approver: Option<Box<dyn Approver>>,
    pub(crate) resolver: Arc<dyn Resolver>,
    /// A thread is loaded for as long as a handle to it or a turn of it exists.
    pub(crate) threads: Mutex<BTreeMap<ThreadId, WeakThread>>,
    watchers: Mutex<Vec<Weak<dyn Listener>>>,
    pub(crate) questions_asked: AtomicU64,
    pub(crate) helper_folder: OnceLock<Option<PathBuf>>,
    pub(crate) skill_finder: Finder,
    pub(crate) skill_roots: Mutex<Vec<PathBuf>>,
}

pub struct HarnessBuilder {
    host: Host,
    store: Option<Arc<dyn ThreadStore>>,
    providers: Providers,
    tools: Vec<Arc<dyn Tool>>,
    approver: Option<Box<dyn Approver>>,
    resolver: Option<Arc<dyn Resolver>>,
}

impl HarnessBuilder {
    /// Keeps threads here instead of in the SQLite store in the home.
    pub fn store(self, store: impl ThreadStore + 'static) -> Self {
        Self { store: Some(Arc::new(store)), ..self }
    }

    /// Sends every model request here instead of to the configured providers.
    pub fn provider(mut self, provider: impl ModelProvider + 'static) -> Self {
        self.providers.supply(Arc::new(provider));
        self
    }

    /// Offers the model one more tool, in every thread.
    pub fn tool(mut self, tool: impl Tool + 'static) -> Self {
        self.tools.push(Arc::new(tool));
        self
    }

    /// Puts every approval to `approver` first.
    pub fn approver(self, approver: impl Approver + 'static) -> Self {
        Self { approver: Some(Box::new(approver)), ..self }
    }

    /// Looks up the hosts of a network allowlist with `resolver` instead of the system's.
    pub fn resolver(self, resolver: impl Resolver + 'static) -> Self {
        Self { resolver: Some(Arc::new(resolver)), ..self }
    }

    pub fn build(self) -> Harness {
        Harness(Arc::new(Services {
            store: self.store.unwrap_or_else(|| Arc::new(SqliteStore::at(self.host.state_dir().join("store")))),
            ephemeral_store: Arc::new(SqliteStore::in_memory()),
            vault: Arc::new(Vault::at(self.host.state_dir().join(UNDO_FOLDER))),
            trees: Mutex::default(),
            host: self.host,
            providers: self.providers,
            tools: self.tools,
            approver: self.approver,
            resolver: self.resolver.unwrap_or_else(|| Arc::new(SystemResolver::default())),
            threads: Mutex::default(),
            watchers: Mutex::default(),
            questions_asked: AtomicU64::new(0),
            helper_folder: OnceLock::new(),
            skill_finder: Finder::default(),
            skill_roots: Mutex::default(),
        }))
    }
}

impl Harness {
    pub fn new(host: Host) -> Self {
        Self::builder(host).build()
    }

    pub fn builder(host: Host) -> HarnessBuilder {
        HarnessBuilder {
            host,
            store: None,
            providers: Providers::default(),
            tools: Vec::new(),
            approver: None,
            resolver: None,
        }
    }

    pub fn host(&self) -> &Host {
        &self.0.host
    }

    pub fn store(&self) -> &dyn ThreadStore {
        &*self.0.store
    }

    /// Where threads and undo's copies are kept. If this process closed a file in there, SQLite would lose its locks.
    pub fn database_folders(&self) -> impl Iterator<Item = PathBuf> {
        self.store().location().map(Into::into).into_iter().chain([self.host().state_dir().join(UNDO_FOLDER)])
    }

    pub async fn start_thread(&self, options: ThreadOptions) -> Result<Thread, Error> {
        let chosen = Chosen::resolve(self.host(), None, &options)?;
        self.create(chosen, options, None, Origin::Records(Vec::new())).await
    }

    /// What a thread started with `options` would run with.
    pub fn settings_for(&self, options: &ThreadOptions) -> Result<Settings, Error> {
        Ok(Chosen::resolve(self.host(), None, options)?.settings)
    }

    /// Loads a stored thread, or returns the loaded one, and applies whatever `options` change.
    pub async fn resume_thread(&self, id: ThreadId, options: ThreadOptions) -> Result<Thread, Error> {
        let thread = self.load_thread(id).await.map_err(not_resumable)?;
        thread.change_settings(|chosen| Chosen::resolve(self.host(), Some(chosen), &options)).await?;
        Ok(thread)
    }

    /// A thread with the settings that it had.
    pub async fn load_thread(&self, id: ThreadId) -> Result<Thread, Error> {
        if let Some(thread) = self.loaded_thread(id) {
            return Ok(thread);
        }
        let info = self.0.store.get(id).await?;
        if info.archived {
            return Err(Error::Archived(id));
        }
        Ok(self.register(id, Arc::clone(&self.0.store), info.source, info.settings.into(), Past::Stored))
    }

    /// A new thread with the history of `parent` up to `cut`. The two go their own ways from there.
    pub async fn fork_thread(
        &self,
        parent: ThreadId,
        cut: Option<Cut>,
        options: ThreadOptions,
    ) -> Result<Thread, Error> {
        let log = self.log(parent);
        let info = log.store.get(parent).await.map_err(|error| not_resumable(error.into()))?;
        let past = self.loaded_thread(parent).map_or_else(|| info.settings.clone().into(), |thread| thread.chosen());
        let chosen = Chosen::resolve(self.host(), Some(past), &options)?;
        let before = match cut {
            Some(cut) => log.position_of(&cut).await?,
            None => ReadQuery::END,
        };
        let origin = if Arc::ptr_eq(&log.store, self.store_for(&options)) {
            Origin::Fork { parent, before }
        } else {
            let records = log.store.read(parent, ReadQuery::of(&[]).within(0..before)).await?;
            Origin::Records(records.into_iter().map(|(_, record)| record).collect())
        };
        self.create(chosen, options, Some(info), origin).await
    }

    pub fn loaded_thread(&self, id: ThreadId) -> Option<Thread> {
        self.0.threads.lock().get(&id)?.upgrade()
    }

    /// In order of creation.
    pub fn loaded_threads(&self) -> Vec<Thread> {
        self.0.threads.lock().values().filter_map(WeakThread::upgrade).collect()
    }

    /// Tells `listener`, for as long as it lives, when any thread is named, archived, deleted or unloaded.
    pub fn watch(&self, listener: &Arc<dyn Listener>) {
        let mut watchers = self.0.watchers.lock();
        watchers.retain(|watcher| watcher.strong_count() > 0);
        watchers.push(Arc::downgrade(listener));
    }

    /// Interrupts every turn, waits until each is saved, and ends every command.
    pub async fn shut_down(&self) {
        futures::future::join_all(self.loaded_threads().iter().map(Thread::close)).await;
    }

    pub(crate) fn providers(&self) -> &Providers {
        &self.0.providers
    }

    pub(crate) fn announce(&self, thread: ThreadId, notification: ServerNotification) {
        let event = Event::Notification(notification);
        let watchers: Vec<_> = self.0.watchers.lock().iter().filter_map(Weak::upgrade).collect();
        watchers.iter().for_each(|watcher| watcher.hear(thread, &event));
    }

    fn store_for(&self, options: &ThreadOptions) -> &Arc<dyn ThreadStore> {
        if options.ephemeral { &self.0.ephemeral_store } else { &self.0.store }
    }

    pub(crate) async fn create(
        &self,
        chosen: Chosen,
        options: ThreadOptions,
        parent: Option<ThreadInfo>,
        origin: Origin,
    ) -> Result<Thread, Error> {
        let (id, store) = (ThreadId::generate(), Arc::clone(self.store_for(&options)));
        let past = if parent.is_some() { Past::Stored } else { Past::None };
        let info = ThreadInfo {
            source: options.source,
            originator: options.originator,
            thread_source: options.thread_source,
            forked_from: parent.as_ref().map(|parent| parent.id),
            git: parent.and_then(|parent| parent.git),
            ..ThreadInfo::new(id, chosen.settings.clone())
        };
        store.create(info, origin).await?;
        Ok(self.register(id, store, options.source, chosen, past))
    }

    /// Of two callers that load a thread at once, both get the first one's.
    fn register(
        &self,
        id: ThreadId,
        store: Arc<dyn ThreadStore>,
        source: SessionSource,
        chosen: Chosen,
        past: Past,
    ) -> Thread {
        let mut threads = self.0.threads.lock();
        threads.get(&id).and_then(WeakThread::upgrade).unwrap_or_else(|| {
            let is_ephemeral = Arc::ptr_eq(&store, &self.0.ephemeral_store);
            let thread = Thread::new(self.clone(), id, store, is_ephemeral, source, chosen, past);
            threads.insert(id, thread.downgrade());
            thread
        })
    }
}

fn not_resumable(error: Error) -> Error {
    if let Error::Store(StoreError::NotFound(id)) = error { Error::NothingToResume(id) } else { error }
}
