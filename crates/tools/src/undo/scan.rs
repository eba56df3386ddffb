//! One walk over a workspace. It is our own because undo must know what was passed over, and must follow no link.

use std::{
    collections::{HashMap, HashSet},
    ffi::{OsStr, OsString},
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::{Path, PathBuf},
    time::SystemTime,
};

use latigo_config::project_path;
use latigo_store::{
    StoreError,
    checkpoints::{Blobs, Gap, Stamp, State, Vault},
};
use rustix::fs::{Dir, Mode, OFlags};

use super::{
    Limits,
    entry::{Entry, Found},
    ignores::Ignores,
};
use crate::files;

/// By path below the root.
pub(super) type Snapshot = HashMap<OsString, Entry>;
pub(super) type Listings = HashMap<OsString, Listing>;

const MAX_ENTRIES: usize = 250_000;
const MAX_DEPTH: usize = 100;
/// New bytes go to the vault in batches of this size.
const BATCH_BYTES: usize = 4 << 20;

/// What is in a folder. It holds for as long as the folder's entry does, so most are read only once.
#[derive(Default)]
pub(super) struct Listing {
    /// Sorted, each with whether git ignores it, once that is known.
    names: Vec<(OsString, Option<bool>)>,
    /// The fingerprint of the rules that said so.
    rules: [u8; 32],
}

pub(super) struct Scan<'a> {
    pub(super) vault: &'a Vault,
    pub(super) workspace: i64,
    pub(super) root: &'a Path,
    pub(super) limits: &'a Limits,
    pub(super) earlier: &'a Snapshot,
    pub(super) earlier_listings: Listings,
}

struct Walk<'a> {
    scan: Scan<'a>,
    began: SystemTime,
    /// The path that is being looked at.
    path: PathBuf,
    depth: usize,
    /// What differs from the earlier snapshot.
    news: Vec<(OsString, Entry)>,
    /// The paths of the earlier snapshot that are still as they were.
    same: Vec<&'a OsString>,
    listings: Listings,
    covered_bytes: u64,
    unsaved: Batch,
}

/// Files that have been read.
#[derive(Default)]
struct Batch {
    files: Vec<(OsString, Entry)>,
    blobs: Blobs,
    bytes: usize,
}

impl Scan<'_> {
    /// Gives how the workspace differs from the earlier snapshot. What has gone is [`Entry::ABSENT`].
    pub(super) fn run(self) -> Result<(Vec<(OsString, Entry)>, Listings), StoreError> {
        let (root, earlier, users) = (self.root, self.earlier, self.limits.user_ignores.as_deref());
        let outer = project_path(root).into_iter().filter(|folder| *folder != root);
        let ignores = outer
            .fold(Ignores::default(), |rules, folder| rules.within(folder, |name| folder.join(name).exists(), users));
        let (news, same, listings, unsaved) = Default::default();
        let (began, path) = (SystemTime::now(), root.into());
        let mut walk = Walk { scan: self, began, path, depth: 0, news, same, listings, covered_bytes: 0, unsaved };
        let (parent, name) = files::locate(root)?;
        let (folder, listing) = open(parent, name, None)?;
        walk.folder(&folder, listing, &ignores)?;
        walk.save()?;
        let Walk { mut news, same, listings, .. } = walk;
        let changed = news.iter().filter_map(|(path, _)| earlier.get_key_value(path)).map(|(path, _)| path);
        let seen = Vec::from_iter(changed.chain(same));
        if seen.len() < earlier.len() {
            let seen = HashSet::<_>::from_iter(seen);
            news.extend(earlier.keys().filter(|path| !seen.contains(path)).map(|path| (path.clone(), Entry::ABSENT)));
        }
        Ok((news, listings))
    }
}

impl Walk<'_> {
    fn folder(&mut self, folder: &OwnedFd, mut listing: Listing, outer: &Ignores) -> Result<(), StoreError> {
        let has =
            |name: &str| listing.names.binary_search_by(|(other, _)| other.as_os_str().cmp(name.as_ref())).is_ok();
        let ignores = outer.within(&self.path, has, self.scan.limits.user_ignores.as_deref());
        let are_rules_new = std::mem::replace(&mut listing.rules, ignores.fingerprint) != ignores.fingerprint;
        self.depth += 1;
        for (name, is_ignored) in &mut listing.names {
            self.path.push(&*name);
            match Found::new(folder, name) {
                Ok(found) => {
                    let known = is_ignored.filter(|_| !are_rules_new);
                    let is_ignored =
                        is_ignored.insert(known.unwrap_or_else(|| ignores.name(&self.path, found.is_folder())));
                    match self.gap(&found, name, *is_ignored) {
                        Some(why) => self.note(found.uncovered(why)),
                        None => self.covered(&found, (folder, name), &ignores)?,
                    }
                }
                Err(error) => {
                    *is_ignored = None;
                    self.note(Entry::not_found(&error));
                }
            }
            self.path.pop();
        }
        self.depth -= 1;
        self.listings.insert(self.key().into(), listing);
        Ok(())
    }

    fn covered(
        &mut self,
        found: &Found<'_, &OwnedFd>,
        (parent, name): (&OwnedFd, &OsStr),
        ignores: &Ignores,
    ) -> Result<(), StoreError> {
        let (earlier, read_before) = (self.scan.earlier.get_key_value(self.key()), self.unsaved.blobs.len());
        let entry = found.read(earlier.and_then(|(_, was)| was.trusted()), self.began, &mut self.unsaved.blobs);
        let same = earlier.filter(|(_, was)| **was == entry);
        let key = || self.key().to_owned();
        let inside = entry.state.is_folder().then(key).map(|key| {
            open(parent, name, self.scan.earlier_listings.remove(&key).filter(|_| same.is_some() && entry.is_settled))
        });
        match (&inside, same) {
            (Some(Err(error)), _) => self.note(found.failed(error)),
            (_, Some((path, _))) => self.same.push(path),
            _ => self.note(entry),
        }
        self.covered_bytes += found.size();
        if let Some((_, bytes)) = self.unsaved.blobs.get(read_before) {
            self.unsaved.bytes += bytes.len() + 256;
            self.unsaved.files.push((self.key().into(), entry));
        }
        match inside {
            Some(Ok((folder, listing))) => self.folder(&folder, listing, ignores),
            _ if self.unsaved.bytes > BATCH_BYTES => self.save(),
            _ => Ok(()),
        }
    }

    fn gap(&self, found: &Found<'_, &OwnedFd>, name: &OsStr, is_ignored: bool) -> Option<Gap> {
        let (limits, count) = (self.scan.limits, self.same.len() + self.news.len());
        let is_full = count >= MAX_ENTRIES || self.covered_bytes + found.size() > limits.workspace_bytes;
        Some(match () {
            () if name == ".git" => Gap::Git,
            () if found.is_folder() && self.path == limits.own_home => Gap::Special,
            () if is_ignored => Gap::Ignored,
            () if found.size() > limits.file_bytes => Gap::TooLarge,
            () if is_full || self.depth > MAX_DEPTH => Gap::NoRoom,
            () => return None,
        })
    }

    /// The path below the root.
    fn key(&self) -> &OsStr {
        let below = self.path.as_os_str().as_bytes().get(self.scan.root.as_os_str().len() + 1..);
        OsStr::from_bytes(below.unwrap_or_default())
    }

    fn note(&mut self, entry: Entry) {
        match self.scan.earlier.get_key_value(self.key()) {
            Some((path, was)) if *was == entry => self.same.push(path),
            _ if entry.state == State::Absent => {}
            _ => self.news.push((self.key().into(), entry)),
        }
    }

    fn save(&mut self) -> Result<(), StoreError> {
        let Batch { files, blobs, .. } = std::mem::take(&mut self.unsaved);
        if files.is_empty() {
            return Ok(());
        }
        // A file that has not settled is stored with a stamp that nothing has.
        let stored = |entry: &Entry| entry.trusted().or(entry.state.digest().map(|digest| (Stamp::default(), digest)));
        let files = files.iter().map(|(path, entry)| (&**path, stored(entry)));
        self.scan.vault.note_files(self.scan.workspace, files, &blobs)
    }
}

/// Opens a folder, and lists it unless that is `known`.
fn open(parent: impl AsFd, name: &OsStr, known: Option<Listing>) -> io::Result<(OwnedFd, Listing)> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let folder = rustix::fs::openat(parent, name, flags, Mode::empty())?;
    if let Some(listing) = known {
        return Ok((folder, listing));
    }
    let names =
        Dir::read_from(&folder)?.map(|entry| Ok((OsStr::from_bytes(entry?.file_name().to_bytes()).into(), None)));
    let mut names = names.collect::<io::Result<Vec<(OsString, _)>>>()?;
    names.retain(|(name, _)| name != "." && name != "..");
    names.sort_unstable();
    Ok((folder, Listing { names, ..Listing::default() }))
}
