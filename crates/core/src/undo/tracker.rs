//! Following what a turn changes, for its diff and for an undo. Its sub-agents' changes are its own.
//!
//! The workspace is looked over after each command that might write, while the model is being asked again. It is also
//! looked over before one, so that what the user has edited meanwhile is not put down to the turn.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use latigo_config::UndoKeys;
use latigo_store::StoreError;
use latigo_tools::{
    patch::{PatchError, Plan, TurnDiff},
    terminal::Terminal,
    undo::{Author, Change, Ledger, Limits, Set, Tree},
};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use crate::{
    Thread, blocking,
    folders::holds_home,
    turn::{Agent, Recorder},
};

/// A look that began this recently will do for the next command.
const FRESH: Duration = Duration::from_secs(1);

/// A cheap handle.
#[derive(Clone)]
pub(crate) struct Tracker(Arc<Shared>);

struct Shared {
    /// That of the user's own turn.
    recorder: Recorder,
    /// Held through a look or a patch, so only where blocking is allowed.
    books: Mutex<Books>,
    commands: Mutex<Commands>,
    unshown_diff: Mutex<Option<String>>,
}

struct Books {
    root: PathBuf,
    diff: TurnDiff,
    /// `None` if undo is off, and once the turn has ended.
    ledger: Option<Ledger>,
    /// `None` for a folder that is not to be swept up.
    tree: Option<Arc<Tree>>,
    limits: Limits,
    surveyed: Option<Instant>,
}

#[derive(Default)]
struct Commands {
    /// How many the turn is waiting for.
    awaited: usize,
    /// Those that it started. Some run on after the wait.
    started: Vec<Weak<Terminal>>,
    /// Whether any has run since the last look began.
    have_run: bool,
    /// Whether calls have ended since then, so that their changes are waiting to be found.
    is_look_due: bool,
    /// Whether anything may have been written in this turn.
    is_engaged: bool,
}

/// For as long as this lives, whatever changes in the workspace is the turn's doing.
pub(crate) struct Writing(Tracker);

impl Agent {
    pub(crate) fn tracker(&self) -> Tracker {
        let recorder = self.topmost_turn();
        recorder.own_tracker().unwrap_or_else(|| {
            let new = Tracker::new(recorder.clone(), &self.setup.settings().cwd, self.setup.config.keys.undo);
            let mut state = recorder.thread.state();
            state.active.as_mut().map_or(new.clone(), |active| active.tracker.get_or_insert(new).clone())
        })
    }

    /// The tracker, if any call has needed one.
    pub(crate) fn running_tracker(&self) -> Option<Tracker> {
        self.topmost_turn().own_tracker()
    }

    fn topmost_turn(&self) -> Recorder {
        let turn = |thread: Thread| thread.state().active.as_ref().map(|active| Recorder::new(&thread, active));
        self.thread().lineage().filter_map(turn).last().unwrap_or_else(|| self.recorder.clone())
    }
}

impl Tracker {
    fn new(recorder: Recorder, root: &Path, keys: UndoKeys) -> Self {
        let (thread, harness) = (&recorder.thread, recorder.thread.harness());
        let (turn, at_ms) = (Some(recorder.turn_id.clone()), crate::now_ms());
        let set = Set { thread: thread.id(), turn, root: root.into(), at_ms, gap: None };
        let ledger = (keys.enabled && !thread.is_ephemeral()).then(|| Ledger::new(Arc::clone(&harness.0.vault), set));
        let tree = (ledger.is_some() && !holds_home(root, harness.host())).then(|| harness.tree(root));
        thread.session().tree.lock().clone_from(&tree);
        let limits = Limits::new(keys, harness.host());
        let books =
            Mutex::new(Books { root: root.into(), diff: TurnDiff::default(), ledger, tree, limits, surveyed: None });
        Self(Arc::new(Shared { recorder, books, commands: Mutex::default(), unshown_diff: Mutex::default() }))
    }

    /// Starts any look that must come before the next command, so that it overlaps the wait for the model.
    pub(crate) fn prepare(self) {
        tokio::task::spawn_blocking(move || self.survey_if_stale(&mut self.0.books.lock()));
    }

    pub(crate) async fn before_command(self) -> Writing {
        blocking(move || {
            let mut books = self.0.books.lock();
            self.survey_if_stale(&mut books);
            if books.ledger.is_some() && books.tree.is_none() {
                self.lack(&mut books, "a home or root folder is not copied");
            }
            self.in_ledger(&mut books, Ledger::expect_writes);
            let mut commands = self.0.commands.lock();
            (commands.awaited, commands.have_run, commands.is_engaged) = (commands.awaited + 1, true, true);
            Writing(self.clone())
        })
        .await
    }

    pub(crate) async fn commit(self, plan: Arc<Plan>) -> Result<(), PatchError> {
        self.0.commands.lock().is_engaged = true;
        blocking(move || {
            let mut books = self.0.books.lock();
            let author = if self.0.commands.lock().have_run { Author::Turn } else { Author::Other };
            let before = self.in_ledger(&mut books, |ledger| ledger.before_patch(plan.paths(), author));
            let (paths, unseen) = before.unwrap_or_default();
            self.add_to_diff(&mut books, &unseen);
            let committed = plan.commit();
            self.in_ledger(&mut books, |ledger| ledger.after_patch(paths));
            if committed.is_ok() {
                let Books { diff, root, .. } = &mut *books;
                diff.add_patch(&plan, root);
                *self.0.unshown_diff.lock() = Some(diff.text());
            }
            committed
        })
        .await
    }

    /// Calls have ended. What they changed is shown, and so is the work of any command that runs on.
    pub(crate) fn after_calls(self) {
        self.show_diff();
        let mut commands = self.0.commands.lock();
        if !commands.started.is_empty() {
            commands.is_look_due = true;
            self.clone().prepare();
        }
    }

    /// After this, all that the turn has changed is recorded and shown.
    pub(crate) async fn close(self) {
        if !self.0.commands.lock().is_engaged {
            return;
        }
        blocking(move || {
            let mut books = self.0.books.lock();
            if self.0.commands.lock().have_run {
                self.survey(&mut books);
            }
            self.show_diff();
            if self.0.commands.lock().run_on() {
                let why = "a command was still running when the turn ended, so what it changed later is not known";
                if let Some(ledger) = &mut books.ledger {
                    ledger.admit_gap(why.into());
                }
            }
            let max_bytes = 2 * books.limits.workspace_bytes;
            self.in_ledger(&mut books, |ledger| ledger.close(max_bytes));
            books.ledger = None;
        })
        .await
    }

    fn survey_if_stale(&self, books: &mut Books) {
        let Commands { have_run, is_look_due, .. } = *self.0.commands.lock();
        if is_look_due || books.surveyed.is_none_or(|began| !have_run && began.elapsed() > FRESH) {
            self.survey(books);
            self.show_diff();
        }
    }

    fn survey(&self, books: &mut Books) {
        let (author, limits) = (self.0.commands.lock().begin_look(), books.limits.clone());
        let Some(tree) = books.tree.clone() else { return };
        books.surveyed = Some(Instant::now());
        let changes = self.in_ledger(books, |ledger| ledger.survey(&tree, &limits, author));
        self.add_to_diff(books, &changes.unwrap_or_default());
        if author == Author::Turn && books.ledger.as_ref().is_some_and(Ledger::has_left_out_folders) {
            self.lack(books, "the workspace is too large or too deep for all its folders to be copied");
        }
    }

    fn add_to_diff(&self, Books { ledger, diff, root, .. }: &mut Books, changes: &[Change]) {
        let (Some(ledger), mut is_changed) = (ledger, false) else { return };
        for Change { path, before, after } in changes {
            if before.gap().or(after.gap()).is_none()
                && before.digest() != after.digest()
                && diff.has_room_for(path)
                && let (Ok(before), Ok(after)) = (ledger.content(*before), ledger.content(*after))
            {
                diff.add_change(path, before, after, root);
                is_changed = true;
            }
        }
        if is_changed {
            *self.0.unshown_diff.lock() = Some(diff.text());
        }
    }

    fn show_diff(&self) {
        let mut unshown = self.0.unshown_diff.lock();
        if let Some(diff) = unshown.take() {
            self.0.recorder.show_diff(diff);
        }
    }

    /// That no copy can be kept does not stop the work.
    fn in_ledger<T>(&self, books: &mut Books, work: impl FnOnce(&mut Ledger) -> Result<T, StoreError>) -> Option<T> {
        work(books.ledger.as_mut()?).inspect_err(|error| self.lack(books, &error.to_string())).ok()
    }

    fn lack(&self, books: &mut Books, why: &str) {
        self.0.recorder.warn(format!("an undo may not cover what the agent changes here: {why}"));
        if let Some(ledger) = &mut books.ledger {
            ledger.admit_gap(why.into());
        }
    }
}

impl Commands {
    fn run_on(&mut self) -> bool {
        self.started.retain(|command| command.upgrade().is_some_and(|command| command.exit_code().is_none()));
        !self.started.is_empty()
    }

    fn begin_look(&mut self) -> Author {
        self.is_look_due = false;
        let are_running = self.run_on() || self.awaited > 0;
        if std::mem::replace(&mut self.have_run, are_running) { Author::Turn } else { Author::Other }
    }
}

impl Writing {
    /// The turn has started this command, and answers for it even when it no longer waits.
    pub(crate) fn own(&self, command: &Arc<Terminal>) {
        self.0.0.commands.lock().started.push(Arc::downgrade(command));
    }
}

impl Drop for Writing {
    fn drop(&mut self) {
        let mut commands = self.0.0.commands.lock();
        commands.awaited -= 1;
        // Another call of the same reply may wait for the user, whose edits meanwhile are their own.
        if commands.awaited == 0 && Handle::try_current().is_ok() {
            commands.is_look_due = true;
            self.0.clone().prepare();
        }
    }
}
