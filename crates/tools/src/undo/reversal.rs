//! Playing changes backwards, where nobody has changed the same path since.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    ffi::OsStr,
    fs::{File, Permissions},
    io::{self, ErrorKind, Write},
    os::{fd::OwnedFd, unix::fs::PermissionsExt},
    path::{Path, PathBuf},
};

use latigo_protocol::{UndoOutcome, UndonePath};
use latigo_store::checkpoints::{Blobs, Change, State, Vault};
use rustix::fs::{self, AtFlags, Gid, Mode, OFlags, Uid};

use super::entry::Entry;
use crate::files::locate;

/// All the rights of a folder's owner.
const OWNER: u32 = 0o700;
const EDITED: &str = "it has been changed since";
const EDITED_BETWEEN: &str = "someone else changed it between two of the agent's changes; only the later are undone";

/// What it would take to undo some changes, as the files are now.
#[derive(Default)]
pub struct Reversal {
    /// In order of path, so each folder comes before what is in it.
    steps: Vec<Change>,
    /// Paths that are already as they were, as after an undo that was cut short.
    in_place: Vec<Change>,
    left: BTreeMap<PathBuf, (UndoOutcome, String)>,
}

impl Reversal {
    /// `changes` are in the order that they were made.
    pub fn of(changes: Vec<Change>) -> Self {
        let mut histories = BTreeMap::<_, Vec<_>>::new();
        for Change { path, before, after } in changes {
            histories.entry(path).or_default().push((before, after));
        }
        let mut reversal = Self::default();
        histories.into_iter().for_each(|(path, history)| reversal.consider(path, &history));
        reversal
    }

    /// Whether these changes are more than what a build or a test run leaves: ignored things, and folders for them.
    pub fn has_any_covered(changes: &[Change]) -> bool {
        let is_uncovered = |change: &&Change| change.before.gap().or(change.after.gap()).is_some();
        let uncovered = changes.iter().filter(is_uncovered);
        let theirs: HashSet<_> = uncovered.flat_map(|change| change.path.ancestors()).collect();
        changes.iter().any(|change| !theirs.contains(&*change.path))
    }

    /// Whether something went wrong that the user may be able to put right.
    pub fn is_worth_retrying(&self) -> bool {
        self.left.values().any(|(outcome, _)| *outcome == UndoOutcome::Failed)
    }

    fn consider(&mut self, path: PathBuf, history: &[(State, State)]) {
        // The last run of changes with nobody else's in between.
        let run = history.chunk_by(|earlier, later| earlier.1 == later.0).next_back().unwrap_or_default();
        let (Some(&(wanted, _)), Some(&(_, left))) = (run.first(), run.last()) else { return };
        if let Some(why) = wanted.gap().or(left.gap()) {
            return drop(self.left.insert(path, (UndoOutcome::NotCovered, why.to_string())));
        }
        if run.len() < history.len() {
            self.left.insert(path.clone(), (UndoOutcome::Conflict, EDITED_BETWEEN.into()));
        }
        let step = Change { path, before: left, after: wanted };
        match state_of(&step.path) {
            _ if wanted == left => {}
            now if now == wanted => self.in_place.push(step),
            now if now == left => self.steps.push(step),
            _ => drop(self.left.insert(step.path, (UndoOutcome::Conflict, EDITED.into()))),
        }
    }

    /// Does it, as far as it can be done. Gives the changes that this amounts to.
    pub fn carry_out(&mut self, vault: &Vault) -> Vec<Change> {
        let mut failures = BTreeMap::new();
        let mut attempt = |step: &Change, work: &dyn Fn(OwnedFd, &OsStr) -> io::Result<()>| {
            if !failures.contains_key(&step.path) {
                let outcome = locate(&step.path).and_then(|(folder, name)| work(folder, name));
                failures.extend(outcome.err().map(|error| (step.path.clone(), error)));
            }
        };
        // A folder has to be writable while what is in it changes, so its own mode comes last.
        let parents = BTreeSet::from_iter(self.steps.iter().filter_map(|step| step.path.parent()));
        let is_shut = |(_, state): &(&Path, State)| matches!(state, State::Folder { mode } if mode & OWNER != OWNER);
        let shut = Vec::from_iter(parents.into_iter().map(|path| (path, state_of(path))).filter(is_shut));
        shut.iter().for_each(|(path, state)| give_mode(path, *state, OWNER));
        for step in self.steps.iter().rev().filter(|step| step.before != State::Absent) {
            attempt(step, &|folder, name| clear(&folder, name, step));
        }
        for step in self.steps.iter().filter(|step| step.after != State::Absent) {
            attempt(step, &|folder, name| make(&folder, name, step, vault));
        }
        let reached = |step: &Change| if failures.contains_key(&step.path) { step.before } else { step.after };
        let ends =
            BTreeMap::from_iter(shut.into_iter().chain(self.steps.iter().map(|step| (&*step.path, reached(step)))));
        ends.into_iter().rev().for_each(|(path, state)| give_mode(path, state, 0));

        // A new folder that holds something else simply stays.
        let removals = BTreeSet::from_iter(
            self.steps.iter().filter(|step| step.after == State::Absent).map(|step| step.path.clone()),
        );
        self.steps.retain(|step| !failures.contains_key(&step.path));
        for (path, error) in failures {
            let verdict = match error.kind() {
                ErrorKind::DirectoryNotEmpty if removals.contains(&path) => continue,
                ErrorKind::DirectoryNotEmpty => (UndoOutcome::Conflict, "it holds something that stays".into()),
                ErrorKind::NotFound | ErrorKind::NotADirectory => (UndoOutcome::Conflict, "its folder has gone".into()),
                _ => (UndoOutcome::Failed, error.to_string()),
            };
            self.left.insert(path, verdict);
        }
        [&self.steps[..], &self.in_place].concat()
    }

    pub fn report(self) -> Vec<UndonePath> {
        // A folder that comes or goes with what is in it needs no line of its own.
        let paths = self.steps.iter().map(|step| &step.path).chain(self.left.keys());
        let parents: HashSet<PathBuf> = paths.filter_map(|path| path.parent().map(Into::into)).collect();
        let is_told = |Change { path, before, after }: &Change| {
            !parents.contains(path) || ![before, after].contains(&&State::Absent)
        };
        let done = self.steps.into_iter().filter(is_told).map(|step| match step.after {
            State::Absent => (step.path, (UndoOutcome::Removed, None)),
            _ => (step.path, (UndoOutcome::Restored, None)),
        });
        let left = self.left.into_iter().map(|(path, (outcome, reason))| (path, (outcome, Some(reason))));
        let describe = |(path, (outcome, reason)): (PathBuf, _)| UndonePath {
            path: path.to_string_lossy().into_owned().into(),
            outcome,
            reason,
        };
        BTreeMap::from_iter(done.chain(left)).into_iter().map(describe).collect()
    }
}

fn state_of(path: &Path) -> State {
    Entry::at(path, None, &mut Blobs::new()).state
}

/// A long undo leaves time for an edit after the first look.
fn expect(path: &Path, state: State) -> io::Result<()> {
    if state_of(path) == state { Ok(()) } else { Err(io::Error::other(EDITED)) }
}

/// Removes what is to go, or is in the way. A file that becomes another file is replaced in one step instead.
fn clear(folder: &OwnedFd, name: &OsStr, Change { path, before, after }: &Change) -> io::Result<()> {
    match (before, after) {
        (State::Folder { .. }, State::Folder { .. }) => Ok(()),
        (State::Folder { .. }, _) => Ok(fs::unlinkat(folder, name, AtFlags::REMOVEDIR)?),
        (_, State::File { .. } | State::Link { .. }) => Ok(()),
        _ => expect(path, *before).and_then(|()| Ok(fs::unlinkat(folder, name, AtFlags::empty())?)),
    }
}

fn make(folder: &OwnedFd, name: &OsStr, Change { path, before, after }: &Change, vault: &Vault) -> io::Result<()> {
    if after.is_folder() && !before.is_folder() {
        fs::mkdirat(folder, name, Mode::RWXU)?;
        adopt(folder, name);
        give_mode(path, *after, OWNER);
    }
    let Some(digest) = after.digest() else { return Ok(()) };
    let bytes = vault.blob(digest).map_err(io::Error::other)?.filter(|bytes| blake3::hash(bytes) == digest);
    let bytes = bytes.ok_or_else(|| io::Error::other("its copy is no longer kept"))?;
    let draft = format!(".latigo-undo-{}", uuid::Uuid::now_v7().simple());
    let put_in_place = || {
        if let State::File { mode, .. } = after {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let mut file = File::from(fs::openat(folder, &draft, flags, Mode::RUSR | Mode::WUSR)?);
            file.write_all(&bytes)?;
            adopt(folder, draft.as_ref());
            file.set_permissions(Permissions::from_mode(*mode))?;
        } else {
            fs::symlinkat(&bytes[..], folder, &draft)?;
            adopt(folder, draft.as_ref());
        }
        expect(path, if before.is_folder() { State::Absent } else { *before })?;
        Ok(fs::renameat(folder, &draft, folder, name)?)
    };
    put_in_place().inspect_err(|_: &io::Error| fs::unlinkat(folder, &draft, AtFlags::empty()).unwrap_or_default())
}

/// Root, as in a container, must not take the user's files from them. What it makes goes to the owner of the folder.
fn adopt(folder: &OwnedFd, name: &OsStr) {
    if rustix::process::geteuid().is_root()
        && let Ok(stat) = fs::fstat(folder)
    {
        let (owner, group) = (Uid::from_raw(stat.st_uid), Gid::from_raw(stat.st_gid));
        fs::chownat(folder, name, Some(owner), Some(group), AtFlags::SYMLINK_NOFOLLOW).ok();
    }
}

/// If `state` is that of a folder, gives the folder at `path` its mode, with `more`.
fn give_mode(path: &Path, state: State, more: u32) {
    let State::Folder { mode } = state else { return };
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let folder = locate(path).and_then(|(parent, name)| Ok(fs::openat(parent, name, flags, Mode::empty())?));
    folder.and_then(|folder| File::from(folder).set_permissions(Permissions::from_mode(mode | more))).ok();
}
