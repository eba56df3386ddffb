//! A workspace's latest snapshot, which every thread that works there shares.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use latigo_config::{Host, UndoKeys};
use latigo_store::{
    StoreError,
    checkpoints::{Digest, Stamp, State, Vault},
};
use parking_lot::Mutex;

use super::{
    entry::Entry,
    scan::{Listings, Scan, Snapshot},
};

/// How often the vault is told that the workspace is in use.
const VISIT_EVERY: Duration = Duration::from_secs(60);

#[derive(Debug, Clone)]
pub struct Limits {
    pub file_bytes: u64,
    pub workspace_bytes: u64,
    /// The vault is in here, so it is passed over.
    pub own_home: PathBuf,
    /// The real path of the user's own list of what git is to ignore in every repository.
    pub user_ignores: Option<PathBuf>,
}

impl Limits {
    pub fn new(keys: UndoKeys, host: &Host) -> Self {
        let at_home = |path: &str| host.expand(Path::new(path), &host.cwd);
        let folder = host.variable("XDG_CONFIG_HOME").map_or_else(|| at_home("~/.config"), PathBuf::from).join("git");
        let named_in = |config: PathBuf| {
            let text = fs::read_to_string(config).ok()?;
            let mut settings = text.lines().filter_map(|line| line.split_once('='));
            let (_, path) = settings.rfind(|(key, _)| key.trim().eq_ignore_ascii_case("excludesfile"))?;
            Some(at_home(path.trim().trim_matches('"')))
        };
        let named = [at_home("~/.gitconfig"), folder.join("config")].into_iter().find_map(named_in);
        Self {
            file_bytes: u64::from(keys.max_file_mib) << 20,
            workspace_bytes: (u64::from(keys.max_total_mib) << 20) / 2,
            own_home: host.home.canonicalize().unwrap_or_default(),
            user_ignores: named.unwrap_or(folder.join("ignore")).canonicalize().ok(),
        }
    }
}

pub struct Tree {
    root: PathBuf,
    last: Mutex<Option<Last>>,
}

struct Last {
    snapshot: Arc<Snapshot>,
    listings: Listings,
    began: Instant,
    workspace: i64,
    /// By the wall clock, which also counts the time that a laptop sleeps.
    visited: SystemTime,
}

impl Tree {
    /// `root` is a real path, and not `/`.
    pub fn new(root: PathBuf) -> Self {
        Self { root, last: Mutex::default() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The workspace as it is now. The vault has the bytes of every file in it.
    pub(super) fn snapshot(&self, vault: &Vault, limits: &Limits) -> Result<Arc<Snapshot>, StoreError> {
        let asked = Instant::now();
        let mut slot = self.last.lock();
        // Those who wait together share one walk.
        if let Some(last) = slot.as_ref().filter(|last| last.began > asked) {
            return Ok(Arc::clone(&last.snapshot));
        }
        let (began, last) = (Instant::now(), slot.take());
        let (workspace, visited) = match &last {
            Some(last) if last.visited.elapsed().is_ok_and(|since| since < VISIT_EVERY) => {
                (last.workspace, last.visited)
            }
            _ => (vault.visit(&self.root)?, SystemTime::now()),
        };
        let (mut snapshot, earlier_listings) = match last.filter(|last| last.workspace == workspace) {
            Some(last) => (last.snapshot, last.listings),
            None => (Arc::new(vault.files(workspace)?.into_iter().map(as_stored).collect()), Listings::new()),
        };
        let (news, listings) =
            Scan { vault, workspace, root: &self.root, limits, earlier: &snapshot, earlier_listings }.run()?;
        let has_copy = |entry: &Entry| entry.state.digest().is_some();
        let gone = news.iter().filter(|(path, is)| !has_copy(is) && snapshot.get(path).is_some_and(has_copy));
        let gone = Vec::from_iter(gone.map(|(path, _)| (&**path, None)));
        if !gone.is_empty() {
            vault.note_files(workspace, gone, &Vec::new())?;
        }
        // It is copied only if a turn still holds it, to compare with.
        for (path, entry) in news {
            match entry.state {
                State::Absent => Arc::make_mut(&mut snapshot).remove(&path),
                _ => Arc::make_mut(&mut snapshot).insert(path, entry),
            };
        }
        Ok(Arc::clone(&slot.insert(Last { snapshot, listings, began, workspace, visited }).snapshot))
    }
}

/// The vault keeps no modes, so this is like no entry that a walk finds, and serves only to save reading the file.
fn as_stored((path, stamp, digest): (OsString, Stamp, Digest)) -> (OsString, Entry) {
    (path, Entry { state: State::File { mode: u32::MAX, digest }, is_folder: false, stamp, is_settled: true })
}
