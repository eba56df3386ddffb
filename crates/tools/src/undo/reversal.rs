//! Playing changes backwards, where nobody has changed the same path since.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs::{File, Permissions},
    io::{self, ErrorKind, Write},
    os::{fd::OwnedFd, unix::fs::PermissionsExt},
    path::{Path, PathBuf},
};

use latigo_protocol::{UndoOutcome, UndonePath};
use latigo_store::checkpoints::{Blobs, Change, State, Vault};
use rustix::fs::{self, AtFlags, Gid, Mode, OFlags, RawMode, Uid};

use super::entry::Entry;
use crate::files::locate;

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

    /// Whether there are changes that could be put back, if nobody had touched them since.
    pub fn has_any_covered(changes: &[Change]) -> bool {
        changes.iter().any(|change| change.before.gap().or(change.after.gap()).is_none())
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
        for step in self.steps.iter().filter(|step| step.before.is_folder()) {
            attempt(step, &|folder, name| set_mode(&folder, name, 0o700));
        }
        for step in self.steps.iter().rev().filter(|step| step.before != State::Absent) {
            attempt(step, &|folder, name| clear(&folder, name, step));
        }
        for step in self.steps.iter().filter(|step| step.after != State::Absent) {
            attempt(step, &|folder, name| make(&folder, name, step, vault));
        }
        for step in self.steps.iter().rev() {
            if let State::Folder { mode } = if failures.contains_key(&step.path) { step.before } else { step.after } {
                locate(&step.path).and_then(|(folder, name)| set_mode(&folder, name, mode)).ok();
            }
        }
        self.steps.retain(|step| !failures.contains_key(&step.path));
        for (path, error) in failures {
            let verdict = match error.kind() {
                ErrorKind::DirectoryNotEmpty => (UndoOutcome::Conflict, "it holds something that stays".into()),
                _ => (UndoOutcome::Failed, error.to_string()),
            };
            self.left.insert(path, verdict);
        }
        [&self.steps[..], &self.in_place].concat()
    }

    pub fn report(self) -> Vec<UndonePath> {
        let is_file = |step: &Change| step.before.digest().or(step.after.digest()).is_some();
        let done = self.steps.into_iter().filter(is_file).map(|step| match step.after {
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
        return Ok(fs::mkdirat(folder, name, Mode::RWXU).map(|()| adopt(folder, name))?);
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

fn set_mode(parent: &OwnedFd, name: &OsStr, mode: u32) -> io::Result<()> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(fs::fchmod(fs::openat(parent, name, flags, Mode::empty())?, Mode::from_raw_mode(mode as RawMode))?)
}
