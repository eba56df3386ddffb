//! What lasts from turn to turn while a thread is loaded, and no longer: its commands, and what the user has allowed.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use latigo_protocol::{BackgroundTerminal, CommandExecution, Permissions};
use latigo_sandbox::{Confinement, Sandbox};
use latigo_tools::{
    terminal::{SpillFolder, Terminal},
    undo::Tree,
};
use parking_lot::Mutex;

use crate::{
    mcp,
    network::Sentry,
    now_ms,
    tools::{Approved, Guard},
};

const MAX_TERMINALS: usize = 64;
/// Only a process that is stuck in the kernel takes this long to die.
const DYING_TIME: Duration = Duration::from_millis(1500);

pub(crate) struct Session {
    sandbox: Mutex<Arc<Sandbox>>,
    pub(crate) spill: Arc<SpillFolder>,
    terminals: Mutex<BTreeMap<u32, Background>>,
    next_terminal: AtomicU32,
    pub(crate) approved: Mutex<HashSet<Approved>>,
    pub(crate) grants: Mutex<Vec<Permissions>>,
    pub(crate) guard: Guard,
    /// Keeps the last snapshot of the workspace in memory, for the next turn.
    pub(crate) tree: Mutex<Option<Arc<Tree>>>,
    /// Made by the first turn that has a network allowlist.
    pub(crate) sentry: OnceLock<Arc<Sentry>>,
    pub(crate) mcp: mcp::Servers,
    /// Whether the hooks for a session's start have run.
    pub(crate) has_started: AtomicBool,
}

/// A command that the agent has started.
#[derive(Clone)]
pub(crate) struct Background {
    pub(crate) terminal: Arc<Terminal>,
    /// Its item, as it started.
    pub(crate) item: CommandExecution,
    pub(crate) started: Instant,
    pub(crate) confinement: Option<Arc<Confinement>>,
    /// Whether an item has told the client how it ended.
    pub(crate) exit_is_shown: Arc<AtomicBool>,
}

impl Background {
    pub(crate) async fn kill(&self) {
        self.terminal.kill();
        tokio::time::timeout(DYING_TIME, self.terminal.exited()).await.ok();
    }
}

impl Session {
    pub(super) fn new(spill_folder: PathBuf) -> Self {
        Self {
            sandbox: Mutex::default(),
            spill: Arc::new(SpillFolder::new(spill_folder)),
            terminals: Mutex::default(),
            // The history may name sessions from before a restart, and those numbers should not mean something new.
            next_terminal: AtomicU32::new(1000 + (now_ms() % 80_000) as u32),
            approved: Mutex::default(),
            grants: Mutex::default(),
            guard: Guard::default(),
            tree: Mutex::default(),
            sentry: OnceLock::new(),
            mcp: mcp::Servers::default(),
            has_started: AtomicBool::new(false),
        }
    }

    pub(crate) fn sandbox(&self) -> Arc<Sandbox> {
        Arc::clone(&self.sandbox.lock())
    }

    pub(crate) fn next_terminal_id(&self) -> u32 {
        self.next_terminal.fetch_add(1, Relaxed)
    }

    /// When there are too many, one has to go: one that has exited, or else the oldest, which is returned.
    pub(crate) fn keep(&self, id: u32, command: Background) -> Option<(u32, Background)> {
        let mut terminals = self.terminals.lock();
        terminals.insert(id, command);
        let by_need = terminals.iter().map(|(id, command)| (command.terminal.exit_code().is_none(), *id));
        let (_, evicted) = by_need.min().filter(|_| terminals.len() > MAX_TERMINALS)?;
        terminals.remove_entry(&evicted)
    }

    pub(crate) fn terminal(&self, id: u32) -> Option<Background> {
        self.terminals.lock().get(&id).cloned()
    }

    pub(crate) fn forget(&self, id: u32) {
        self.terminals.lock().remove(&id);
    }

    pub(crate) fn terminals(&self) -> Vec<Background> {
        self.terminals.lock().values().cloned().collect()
    }

    pub(super) fn running_terminals(&self) -> Vec<BackgroundTerminal> {
        let running = self.terminals().into_iter().filter(|command| command.terminal.exit_code().is_none());
        let describe = |Background { item, .. }| BackgroundTerminal {
            item_id: item.id,
            process_id: item.process_id.unwrap_or_default(),
            command: item.command,
            cwd: item.cwd,
        };
        running.map(describe).collect()
    }

    pub(super) async fn terminate(&self, process_id: &str) -> bool {
        let running = process_id.parse().ok().and_then(|id| self.terminal(id));
        let Some(command) = running.filter(|command| command.terminal.exit_code().is_none()) else { return false };
        command.kill().await;
        true
    }

    /// Ends every command, and all that they left behind.
    pub(super) fn end(&self) {
        self.terminals.lock().clear();
        *self.sandbox.lock() = Arc::default();
    }
}
