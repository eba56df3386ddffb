//! Working out, without writing anything, what a patch will do.

use std::{
    collections::BTreeMap,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::Arc,
};

use latigo_protocol::{ChangeKind, FileUpdateChange};
use latigo_sandbox::Rules;

use super::{
    PatchError,
    diff::describe,
    edit::{self, EditError},
    parse::{Hunk, Operation, parse},
};
use crate::files;

pub(crate) const MAX_FILE_BYTES: u64 = 64 << 20;
/// A plan keeps each version of each file in memory.
const MAX_TOTAL_BYTES: usize = 256 << 20;

/// What a file holds. `None` if there is no file.
pub(super) type Content = Option<Arc<Vec<u8>>>;

/// One change to the file system. Every path is a real one.
pub(super) enum Step {
    Write { path: PathBuf, old: Content, new: Arc<Vec<u8>> },
    Rename { from: PathBuf, to: PathBuf },
    Remove { path: PathBuf, old: Content },
}

/// A patch that fits the files as they were when it was made.
#[derive(Default)]
pub struct Plan {
    pub(super) steps: Vec<Step>,
    /// Every path that is touched, with its content before and after.
    pub(super) files: BTreeMap<PathBuf, (Content, Content)>,
    changes: Vec<FileUpdateChange>,
    summary: String,
}

impl Plan {
    /// Paths in the patch start at `base`. Files that `rules` hide are not even read.
    pub fn new(patch: &str, base: &Path, rules: Option<&Rules>) -> Result<Self, PatchError> {
        let mut planner = Planner { plan: Self::default(), base, rules, bytes_read: 0 };
        let mut operations = parse(patch)?.into_iter().peekable();
        while let Some(operation) = operations.next() {
            let added_next = match operations.peek() {
                Some(Operation::Add { path, .. }) => Some(*path),
                _ => None,
            };
            match operation {
                // Deleting a file to add it again is how models rewrite one. It keeps its mode and its links.
                Operation::Delete { path } if added_next == Some(path) => {}
                Operation::Delete { path } => planner.delete(path)?,
                Operation::Add { path, content } => planner.add(path, content)?,
                Operation::Update { path, move_to, hunks } => planner.update(path, move_to, &hunks)?,
            }
        }
        Ok(planner.plan)
    }

    /// The changes, as a client shows them.
    pub fn changes(&self) -> &[FileUpdateChange] {
        &self.changes
    }

    /// The real paths that committing will write, create or remove.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(PathBuf::as_path)
    }

    /// What the model is told once the patch is in.
    pub fn success_message(&self) -> String {
        format!("Success. Updated the following files:\n{}", self.summary)
    }
}

struct Planner<'a> {
    plan: Plan,
    base: &'a Path,
    rules: Option<&'a Rules>,
    bytes_read: usize,
}

impl Planner<'_> {
    fn add(&mut self, path: &Path, content: String) -> Result<(), PatchError> {
        let target = self.target(path)?;
        let (old, new) = (self.content(&target, path)?, Arc::new(content.into_bytes()));
        let kind = if old.is_some() { ChangeKind::Update { move_path: None } } else { ChangeKind::Add };
        self.note(if old.is_some() { 'M' } else { 'A' }, path, describe(&target, kind, &old, &Some(Arc::clone(&new))));
        self.write(target, old, new);
        Ok(())
    }

    fn delete(&mut self, path: &Path) -> Result<(), PatchError> {
        let entry = self.entry(path)?;
        let old = Some(self.existing(&entry, path)?);
        self.note('D', path, describe(&entry, ChangeKind::Delete, &old, &None));
        self.remove(entry, old);
        Ok(())
    }

    fn update(&mut self, path: &Path, move_to: Option<&Path>, hunks: &[Hunk<'_>]) -> Result<(), PatchError> {
        let (entry, target) = (self.entry(path)?, self.target(path)?);
        let old = self.existing(&target, path)?;
        let new = if hunks.is_empty() { Arc::clone(&old) } else { Arc::new(edited(&old, hunks, path)?) };
        let old = Some(old);
        let destination = move_to.map(|to| self.entry(to)).transpose()?.filter(|to| *to != entry && *to != target);

        let kind = ChangeKind::Update { move_path: destination.clone() };
        self.note('M', move_to.unwrap_or(path), describe(&target, kind, &old, &Some(Arc::clone(&new))));
        self.write(target, old, new);
        if let Some((to, named)) = destination.zip(move_to) {
            let (moved, overwritten) = (self.content(&entry, path)?, self.content(&to, named)?);
            if overwritten.is_some() {
                self.plan.changes.push(describe(&to, ChangeKind::Delete, &overwritten, &None));
                self.remove(to.clone(), overwritten);
            }
            self.record(entry.clone(), moved.clone(), None);
            self.record(to.clone(), None, moved);
            self.plan.steps.push(Step::Rename { from: entry, to });
        }
        Ok(())
    }

    /// The real path of the directory entry that `path` names. If that is a symlink, it is the link itself.
    fn entry(&self, path: &Path) -> Result<PathBuf, PatchError> {
        let full = self.base.join(path);
        let entry = match (full.parent(), full.file_name()) {
            (Some(folder), Some(name)) => latigo_sandbox::real_path(folder).map(|folder| folder.join(name)),
            _ => Err(ErrorKind::IsADirectory.into()),
        };
        entry.and_then(|entry| files::check_visible(entry, self.rules)).map_err(unusable(path))
    }

    /// The real path of the file that `path` leads to.
    fn target(&self, path: &Path) -> Result<PathBuf, PatchError> {
        let entry = self.entry(path)?;
        if self.plan.files.contains_key(&entry) {
            Ok(entry)
        } else {
            files::resolve(&entry, self.rules).map_err(unusable(path))
        }
    }

    /// What is at a real path once the steps so far are done.
    fn content(&mut self, real: &Path, named: &Path) -> Result<Content, PatchError> {
        let content = match self.plan.files.get(real) {
            Some((_, now)) => now.clone(),
            None => on_disk(real).map_err(unusable(named))?,
        };
        self.bytes_read += content.as_ref().map_or(0, |bytes| bytes.len());
        if self.bytes_read > MAX_TOTAL_BYTES {
            let problem =
                format!("with it, the patch's files come to over {} MiB; split the patch", MAX_TOTAL_BYTES >> 20);
            return Err(unusable(named)(io::Error::other(problem)));
        }
        Ok(content)
    }

    fn existing(&mut self, real: &Path, named: &Path) -> Result<Arc<Vec<u8>>, PatchError> {
        self.content(real, named)?
            .ok_or_else(|| unusable(named)(io::Error::new(ErrorKind::NotFound, "there is no such file")))
    }

    fn write(&mut self, path: PathBuf, old: Content, new: Arc<Vec<u8>>) {
        if old.as_ref() != Some(&new) {
            self.record(path.clone(), old.clone(), Some(Arc::clone(&new)));
            self.plan.steps.push(Step::Write { path, old, new });
        }
    }

    fn remove(&mut self, path: PathBuf, old: Content) {
        self.record(path.clone(), old.clone(), None);
        self.plan.steps.push(Step::Remove { path, old });
    }

    fn record(&mut self, path: PathBuf, old: Content, new: Content) {
        self.plan.files.entry(path).or_insert((old, None)).1 = new;
    }

    fn note(&mut self, letter: char, path: &Path, change: FileUpdateChange) {
        self.plan.summary += &format!("{letter} {}\n", path.display());
        self.plan.changes.push(change);
    }
}

fn edited(old: &[u8], hunks: &[Hunk<'_>], path: &Path) -> Result<Vec<u8>, PatchError> {
    edit::apply(old, hunks).map_err(|error| match error {
        EditError::Misfit { hunk_index, problem } => {
            PatchError::Hunk { path: path.into(), number: hunk_index + 1, problem }
        }
        EditError::File(source) => unusable(path)(source),
    })
}

/// A symlink holds the name that it points to.
pub(super) fn on_disk(real: &Path) -> io::Result<Content> {
    let link = real.read_link().map(|target| target.into_os_string().into_encoded_bytes());
    match link.or_else(|_| files::read(real, MAX_FILE_BYTES)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        bytes => Ok(Some(Arc::new(bytes?))),
    }
}

fn unusable(path: &Path) -> impl Fn(io::Error) -> PatchError {
    |source| PatchError::Unusable { path: path.into(), source }
}
