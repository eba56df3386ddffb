//! One turn's account of what it has changed.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use latigo_store::{
    StoreError,
    checkpoints::{Blobs, Change, Gap, Set, SetId, State, Vault},
};

use super::{
    Limits, Tree,
    compare::{self, differs, is_passed_over},
    entry::{Entry, TICK},
    scan::Snapshot,
};

const CUT_OFF: &str = "the turn was cut off, so what its last command changed is not known";

/// Who has changed whatever differs from the last look.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Author {
    Turn,
    /// None of the turn's commands has run since.
    Other,
}

pub struct Ledger {
    vault: Arc<Vault>,
    set: Set,
    /// It is stored before the first write.
    id: Option<SetId>,
    last: Option<Arc<Snapshot>>,
    /// Paths that are followed whatever a snapshot says, such as those of patches, as they were last seen.
    named: BTreeMap<PathBuf, Entry>,
}

impl Ledger {
    pub fn new(vault: Arc<Vault>, set: Set) -> Self {
        Self { vault, set, id: None, last: None, named: BTreeMap::new() }
    }

    /// Looks over the workspace. Gives the changes since the last look if they are the turn's, and records them.
    pub fn survey(&mut self, tree: &Tree, limits: &Limits, author: Author) -> Result<Vec<Change>, StoreError> {
        let now = tree.snapshot(&self.vault, limits)?;
        let earlier = self.last.replace(Arc::clone(&now));
        let earlier = earlier.filter(|earlier| author == Author::Turn && !Arc::ptr_eq(earlier, &now));
        let since = SystemTime::UNIX_EPOCH + Duration::from_millis(self.set.at_ms.unsigned_abs()).saturating_sub(TICK);
        let compare = |earlier: &Arc<Snapshot>| compare::changes(tree.root(), earlier, &now, since);
        let mut changes = earlier.as_ref().map_or_else(Vec::new, compare);
        // A file that had a copy stays covered, although it has grown too large or git now ignores it.
        for Change { path, before, after } in &changes {
            if before.digest().is_some() && matches!(after.gap(), Some(Gap::Ignored | Gap::TooLarge | Gap::NoRoom)) {
                self.named.entry(path.clone()).or_insert(Entry { state: *before, ..Entry::ABSENT });
            }
        }
        changes.retain(|change| !self.named.contains_key(&change.path));
        changes.extend(self.look_again(Vec::from_iter(self.named.keys().cloned()), author)?);
        self.record(changes)
    }

    /// Starts to follow paths that a patch is about to write, and the folders that it will make for them. Gives those
    /// for [`Self::after_patch`], with any changes of the turn's that they had not been seen to have.
    pub fn before_patch<'a>(
        &mut self,
        paths: impl Iterator<Item = &'a Path>,
        author: Author,
    ) -> Result<(Vec<PathBuf>, Vec<Change>), StoreError> {
        let with_folders = |path: &'a Path| {
            [path].into_iter().chain(path.ancestors().skip(1).take_while(|folder| folder.symlink_metadata().is_err()))
        };
        let paths = Vec::from_iter(paths.flat_map(with_folders).map(PathBuf::from));
        for path in &paths {
            if let Some(entry) = self.as_last_surveyed(path).filter(|entry| entry.state.gap().is_none()) {
                self.named.entry(path.clone()).or_insert(entry);
            }
        }
        let unseen = self.look_again(paths.clone(), author)?;
        Ok((paths, self.record(unseen)?))
    }

    pub fn after_patch(&mut self, paths: Vec<PathBuf>) -> Result<Vec<Change>, StoreError> {
        let changes = self.look_again(paths, Author::Turn)?;
        self.record(changes)
    }

    /// From now on a crash would leave changes unrecorded, and an undo has to say so.
    pub fn expect_writes(&mut self) -> Result<SetId, StoreError> {
        let unfinished = || Set { gap: Some(CUT_OFF.into()), ..self.set.clone() };
        Ok(*self.id.insert(self.id.map_or_else(|| self.vault.begin_set(&unfinished()), Ok)?))
    }

    /// Whether the last look had no room for some folder, so that a change inside it would go unnoticed.
    pub fn has_left_out_folders(&self) -> bool {
        let is_left_out = |entry: &Entry| entry.is_folder && entry.state.gap() == Some(Gap::NoRoom);
        self.last.as_ref().is_some_and(|last| last.values().any(is_left_out))
    }

    /// Has an undo say that changes are missing, and why.
    pub fn admit_gap(&mut self, why: String) {
        self.set.gap.get_or_insert(why);
    }

    pub fn close(&self, max_vault_bytes: u64) -> Result<(), StoreError> {
        let Some(id) = self.id else { return Ok(()) };
        self.vault.end_set(id, self.set.gap.as_deref())?;
        self.vault.tidy(max_vault_bytes)
    }

    /// The bytes of a file or a link, or `None` for anything else.
    pub fn content(&self, state: State) -> Result<Option<Vec<u8>>, StoreError> {
        state.digest().map_or(Ok(None), |digest| self.vault.blob(digest))
    }

    fn as_last_surveyed(&self, path: &Path) -> Option<Entry> {
        let (last, key) = (self.last.as_ref()?, path.strip_prefix(&self.set.root).ok()?.as_os_str());
        last.get(key).copied().or((!is_passed_over(key, last)).then_some(Entry::ABSENT))
    }

    fn look_again(&mut self, paths: Vec<PathBuf>, author: Author) -> Result<Vec<Change>, StoreError> {
        let (mut changes, mut blobs) = (Vec::new(), Blobs::new());
        for path in paths {
            let (was, read_before) = (self.named.get(&path).copied(), blobs.len());
            let is = Entry::at(&path, was.as_ref(), &mut blobs);
            if was.is_some_and(|was| was.state.digest() == is.state.digest()) {
                blobs.truncate(read_before);
            }
            if let Some(was) = was.filter(|was| author == Author::Turn && differs(was, &is)) {
                changes.push(Change { path: path.clone(), before: was.state, after: is.state });
            }
            self.named.insert(path, is);
        }
        if !blobs.is_empty() {
            self.vault.keep(&blobs)?;
        }
        Ok(changes)
    }

    fn record(&mut self, changes: Vec<Change>) -> Result<Vec<Change>, StoreError> {
        if !changes.is_empty() {
            let id = self.expect_writes()?;
            self.vault.add_changes(id, &changes)?;
        }
        Ok(changes)
    }
}
