//! One walk over a workspace. It is our own because undo must know what was passed over, and must follow no link.

use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::{Path, PathBuf},
    time::SystemTime,
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use latigo_config::project_path;
use latigo_store::{
    StoreError,
    checkpoints::{Blobs, Digest, Gap, Stamp, State, Vault},
};
use rustix::fs::{Dir, Mode, OFlags};

use super::{
    Limits,
    entry::{Entry, Found},
};
use crate::files;

/// By path below the root.
pub(super) type Snapshot = HashMap<OsString, Entry>;

const MAX_ENTRIES: usize = 250_000;
const MAX_DEPTH: usize = 100;
const MAX_IGNORE_FILE_BYTES: u64 = 1 << 20;
/// New bytes go to the vault in batches of this size.
const BATCH_BYTES: usize = 4 << 20;

pub(super) struct Scan<'a> {
    pub(super) vault: &'a Vault,
    pub(super) workspace: i64,
    pub(super) root: &'a Path,
    pub(super) limits: &'a Limits,
    /// What a file held when it last had a stamp.
    pub(super) known: &'a dyn Fn(&OsStr) -> Option<(Stamp, Digest)>,
}

struct Walk<'a> {
    scan: Scan<'a>,
    began: SystemTime,
    found: Snapshot,
    covered_bytes: u64,
    /// Outermost first. A repository starts afresh, which `None` marks.
    ignores: Vec<Option<Gitignore>>,
    unsaved: Batch,
}

/// Files that have been read.
#[derive(Default)]
struct Batch {
    paths: Vec<OsString>,
    blobs: Blobs,
    bytes: usize,
}

impl Scan<'_> {
    pub(super) fn run(self, expected_entries: usize) -> Result<Snapshot, StoreError> {
        let (root, found) = (self.root, Snapshot::with_capacity(expected_entries));
        let (ignores, unsaved) = Default::default();
        let mut walk = Walk { scan: self, began: SystemTime::now(), found, covered_bytes: 0, ignores, unsaved };
        for outer in project_path(root).into_iter().filter(|folder| *folder != root) {
            walk.take_up_ignores(outer, outer.join(".git").exists(), true);
        }
        let (parent, name) = files::locate(root)?;
        walk.folder(list(parent, name)?, &mut root.into(), 0)?;
        walk.save().map(|()| walk.found)
    }
}

impl Walk<'_> {
    fn folder(&mut self, (folder, names): Listing, path: &mut PathBuf, depth: usize) -> Result<(), StoreError> {
        let (outer_ignores, has) = (self.ignores.len(), |name: &str| names.binary_search(&name.into()).is_ok());
        self.take_up_ignores(path, has(".git"), has(".gitignore"));
        for name in &names {
            path.push(name);
            match Found::new(&folder, name) {
                Ok(found) => self.entry(&found, (&folder, name), path, depth)?,
                Err(error) => self.note(path, Entry::not_found(&error)),
            }
            path.pop();
        }
        self.ignores.truncate(outer_ignores);
        Ok(())
    }

    fn entry(
        &mut self,
        found: &Found<'_, &OwnedFd>,
        (folder, name): (&OwnedFd, &OsStr),
        path: &mut PathBuf,
        depth: usize,
    ) -> Result<(), StoreError> {
        if let Some(why) = self.gap(found, name, path, depth) {
            self.note(path, found.uncovered(why));
            return Ok(());
        }
        let listing = found.is_folder().then(|| list(folder, name));
        if let Some(Err(error)) = &listing {
            self.note(path, found.failed(error));
            return Ok(());
        }
        let (key, blobs_before) = (self.key(path), self.unsaved.blobs.len());
        let entry = found.read((self.scan.known)(key), self.began, &mut self.unsaved.blobs);
        self.covered_bytes += found.size();
        self.note(path, entry);
        if let Some((_, bytes)) = self.unsaved.blobs.get(blobs_before) {
            self.unsaved.bytes += bytes.len() + 256;
            self.unsaved.paths.push(key.into());
        }
        match listing {
            Some(Ok(listing)) => self.folder(listing, path, depth + 1),
            _ if self.unsaved.bytes > BATCH_BYTES => self.save(),
            _ => Ok(()),
        }
    }

    fn gap(&self, found: &Found<'_, &OwnedFd>, name: &OsStr, path: &Path, depth: usize) -> Option<Gap> {
        let limits = self.scan.limits;
        let rules = self.ignores.iter().rev().map_while(Option::as_ref);
        let verdict = rules.map(|rules| rules.matched(path, found.is_folder())).find(|verdict| !verdict.is_none());
        let is_full = self.found.len() >= MAX_ENTRIES || self.covered_bytes + found.size() > limits.workspace_bytes;
        Some(match () {
            () if name == ".git" => Gap::Git,
            () if found.is_folder() && path == limits.own_home => Gap::Special,
            () if verdict.is_some_and(|verdict| verdict.is_ignore()) => Gap::Ignored,
            () if found.size() > limits.file_bytes => Gap::TooLarge,
            () if is_full || depth >= MAX_DEPTH => Gap::NoRoom,
            () => return None,
        })
    }

    fn take_up_ignores(&mut self, folder: &Path, is_repository: bool, has_gitignore: bool) {
        self.ignores.extend(is_repository.then_some(None));
        let mut rules = GitignoreBuilder::new(folder);
        let of_repository = is_repository.then(|| [self.scan.limits.user_ignores.clone(), exclude_file(folder)]);
        let sources = of_repository.into_iter().flatten().flatten();
        for source in sources.chain(has_gitignore.then(|| folder.join(".gitignore"))) {
            // As in git, a line that makes no sense matches nothing.
            text_of(&source).lines().for_each(|line| drop(rules.add_line(None, line)));
        }
        self.ignores.extend(rules.build().ok().filter(|rules| !rules.is_empty()).map(Some));
    }

    fn key<'p>(&self, path: &'p Path) -> &'p OsStr {
        OsStr::from_bytes(&path.as_os_str().as_bytes()[self.scan.root.as_os_str().len() + 1..])
    }

    fn note(&mut self, path: &Path, entry: Entry) {
        if entry.state != State::Absent {
            self.found.insert(self.key(path).into(), entry);
        }
    }

    fn save(&mut self) -> Result<(), StoreError> {
        let Batch { paths, blobs, .. } = std::mem::take(&mut self.unsaved);
        if paths.is_empty() {
            return Ok(());
        }
        // A file that has not settled is stored with a stamp that nothing has.
        let stored = |entry: &Entry| entry.trusted().or(entry.state.digest().map(|digest| (Stamp::default(), digest)));
        let files = paths.iter().map(|path| (&**path, stored(&self.found[path])));
        self.scan.vault.note_files(self.scan.workspace, files, &blobs)
    }
}

/// A worktree's or a submodule's `.git` is a file that leads to it.
fn exclude_file(repository: &Path) -> Option<PathBuf> {
    let git = repository.join(".git");
    let own = text_of(&git).strip_prefix("gitdir:").map_or(git, |folder| repository.join(folder.trim()));
    let own = own.canonicalize().ok()?;
    own.join(text_of(&own.join("commondir")).trim()).join("info/exclude").canonicalize().ok()
}

/// Empty if there is no such file.
fn text_of(path: &Path) -> String {
    encoding_rs::UTF_8.decode(&files::read(path, MAX_IGNORE_FILE_BYTES).unwrap_or_default()).0.into()
}

/// An open folder, and the names in it, sorted.
type Listing = (OwnedFd, Vec<OsString>);

fn list(parent: impl AsFd, name: &OsStr) -> io::Result<Listing> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let folder = rustix::fs::openat(parent, name, flags, Mode::empty())?;
    let names = Dir::read_from(&folder)?.map(|entry| Ok(OsStr::from_bytes(entry?.file_name().to_bytes()).into()));
    let mut names = names.collect::<io::Result<Vec<OsString>>>()?;
    names.retain(|name| name != "." && name != "..");
    names.sort_unstable();
    Ok((folder, names))
}
