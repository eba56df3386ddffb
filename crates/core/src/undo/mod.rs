//! Undoing what turns changed in the workspace, and undoing that.

mod tracker;

use std::{
    path::Path,
    sync::{Arc, Weak},
};

use latigo_protocol::{
    ThreadId, TurnId, Undo, UndoOutcome, UndoResponse, UndonePath,
    context::{ContextItem, Topic},
};
use latigo_store::{Record, StoreError, Then};
use latigo_tools::undo::{Reversal, Set, SetId, Tree, Vault};

pub(crate) use self::tracker::{Tracker, Writing};
use crate::{Cut, Error, Harness, Thread, blocking, now_ms};

/// How many paths the model is told by name.
const MAX_NAMED: usize = 30;

/// The changes of a turn, or of an undo, that have not been reversed.
#[derive(Debug, Clone)]
pub struct Undoable {
    pub thread: ThreadId,
    /// `None` for an undo.
    pub turn: Option<TurnId>,
    /// Unix milliseconds.
    pub at_ms: i64,
}

impl From<(SetId, Set)> for Undoable {
    fn from((_, Set { thread, turn, at_ms, .. }): (SetId, Set)) -> Self {
        Self { thread, turn, at_ms }
    }
}

impl Harness {
    /// What can be reversed in `folder`, or else in the nearest one above it that has anything. Oldest first.
    pub async fn undoable_in(&self, folder: &Path) -> Result<Vec<Undoable>, Error> {
        let folder = crate::settings::real_folder(self.host(), folder)?;
        self.in_vault(move |vault| {
            let mut sets = folder.ancestors().map(|root| vault.standing_sets_in(root));
            let nearest = sets.find(|sets| !sets.as_ref().is_ok_and(Vec::is_empty)).transpose()?;
            Ok(nearest.into_iter().flatten().map(Into::into).collect())
        })
        .await
    }

    /// What can be reversed of one thread's work. Oldest first.
    pub async fn undoable(&self, thread: ThreadId) -> Result<Vec<Undoable>, Error> {
        self.in_vault(move |vault| Ok(vault.standing_sets(thread)?.into_iter().map(Into::into).collect())).await
    }

    /// A vault that does not exist is not made for this.
    pub(crate) async fn in_vault<T: Default + Send + 'static>(
        &self,
        work: impl FnOnce(&Vault) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let vault = Arc::clone(&self.0.vault);
        if vault.exists() { blocking(move || work(&vault)).await } else { Ok(T::default()) }
    }

    fn tree(&self, root: &Path) -> Arc<Tree> {
        let mut trees = self.0.trees.lock();
        trees.retain(|tree| tree.strong_count() > 0);
        trees.iter().filter_map(Weak::upgrade).find(|tree| tree.root() == root).unwrap_or_else(|| {
            let tree = Arc::new(Tree::new(root.into()));
            trees.push(Arc::downgrade(&tree));
            tree
        })
    }
}

impl Thread {
    /// Puts back what the last turn to change any file changed, or the turns from [`Undo::to_turn_id`] on. A path that
    /// is no longer as they left it is not touched.
    pub async fn undo(&self, Undo { to_turn_id, dry_run, conversation }: Undo) -> Result<UndoResponse, Error> {
        let (id, log) = (self.id(), self.harness().log(self.id()));
        let since_ms = match &to_turn_id {
            Some(turn) => {
                Some(match self.harness().undoable(id).await?.into_iter().find(|set| set.turn.as_ref() == Some(turn)) {
                    Some(set) => set.at_ms,
                    None => log.start_of(turn).await?,
                })
            }
            None => None,
        };
        let mut undone = self.change_files(dry_run, "undone", move |vault| undo(vault, id, since_ms, dry_run)).await?;
        let first = to_turn_id.or(undone.turn_ids.first().cloned());
        let first =
            first.ok_or(Error::Invalid("there is nothing to undo: no turn's changes to files are on record"))?;
        undone.turns_to_erase = log.count_turns_from(&first).await?;
        if conversation && !dry_run && undone.turns_to_erase > 0 {
            self.revert(Cut::Before(first)).await?;
        }
        Ok(undone)
    }

    /// Undoes the last undo, with the same care. Turns that were erased from the conversation stay so.
    pub async fn redo(&self, dry_run: bool) -> Result<UndoResponse, Error> {
        let id = self.id();
        let redone = self.change_files(dry_run, "brought back", move |vault| redo(vault, id, dry_run)).await?;
        Some(redone)
            .filter(|redone| *redone != UndoResponse::default())
            .ok_or(Error::Invalid("there is nothing to redo"))
    }

    /// No turn of the thread can start meanwhile, in any process. The model is told afterwards.
    async fn change_files(
        &self,
        dry_run: bool,
        deed: &'static str,
        work: impl FnOnce(&Vault) -> Result<UndoResponse, StoreError> + Send + 'static,
    ) -> Result<UndoResponse, Error> {
        self.uncancellable(async move |thread| {
            let mut journal = thread.claim_while_idle().await?;
            let done = match thread.harness().in_vault(move |vault| Ok(work(vault)?)).await {
                Ok(done) if !dry_run && done.paths.iter().any(|path| path.outcome.is_done()) => done,
                nothing_done => return journal.give_up(nothing_done).await,
            };
            thread.excuse_changes();
            thread.forget_context().await;
            journal.append(&[Record::Context(notice(&done, deed))], Then::Release).await?;
            Ok(done)
        })
        .await
    }
}

fn undo(vault: &Vault, thread: ThreadId, since_ms: Option<i64>, dry_run: bool) -> Result<UndoResponse, StoreError> {
    let (mut sets, mut changes) = (Vec::new(), Vec::new());
    for (id, set) in vault.standing_sets(thread)?.into_iter().rev().filter(|(_, set)| set.turn.is_some()) {
        if since_ms.is_some_and(|since| set.at_ms < since) {
            break;
        }
        let own = vault.changes(id)?;
        // A turn that only built something, in folders that git ignores, is not what the user means by the last.
        let is_meant = since_ms.is_none() && (set.gap.is_some() || Reversal::has_any_covered(&own));
        sets.insert(0, (id, set));
        changes.splice(..0, own);
        if is_meant {
            break;
        }
    }
    let mut reversal = Reversal::of(changes);
    if let Some((_, last)) = sets.last().filter(|_| !dry_run) {
        let undo = Set { turn: None, at_ms: now_ms(), gap: None, ..last.clone() };
        let changes = reversal.carry_out(vault);
        // Otherwise a second try would undo the turn before.
        let undone = sets.iter().map(|(id, _)| *id).filter(|_| !reversal.is_worth_retrying());
        vault.record_undo(&undo, &changes, &Vec::from_iter(undone))?;
    }
    let gap = |(_, set): &(_, Set)| {
        Some(UndonePath { path: set.root.clone(), outcome: UndoOutcome::NotCovered, reason: Some(set.gap.clone()?) })
    };
    let paths = sets.iter().filter_map(gap).chain(reversal.report()).collect();
    Ok(UndoResponse { turn_ids: turn_ids(sets), turns_to_erase: 0, paths })
}

fn redo(vault: &Vault, thread: ThreadId, dry_run: bool) -> Result<UndoResponse, StoreError> {
    let last = vault.standing_sets(thread)?.into_iter().rfind(|(_, set)| set.turn.is_none());
    let Some((undo, _)) = last else { return Ok(UndoResponse::default()) };
    let (mut reversal, turn_ids) = (Reversal::of(vault.changes(undo)?), turn_ids(vault.sets_undone_by(undo)?));
    if !dry_run {
        reversal.carry_out(vault);
        if !reversal.is_worth_retrying() {
            vault.record_redo(undo)?;
        }
    }
    Ok(UndoResponse { turn_ids, turns_to_erase: 0, paths: reversal.report() })
}

fn turn_ids(sets: Vec<(SetId, Set)>) -> Vec<TurnId> {
    sets.into_iter().filter_map(|(_, set)| set.turn).collect()
}

fn notice(done: &UndoResponse, deed: &str) -> ContextItem {
    let paths = done.paths.iter().filter(|path| path.outcome.is_done()).map(|done| format!("{:?}", done.path));
    let mut paths = Vec::from_iter(paths);
    if paths.len() > MAX_NAMED {
        let more = paths.drain(MAX_NAMED..).len();
        paths.push(format!("and {more} more"));
    }
    let text = format!("<notice>The user has {deed} your changes to these files: {}.</notice>", paths.join(", "));
    ContextItem::about(Topic::Notice, text)
}
