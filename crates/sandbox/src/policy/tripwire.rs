//! Noticing changes to protected paths that the kernel cannot prevent.
//!
//! No level can stop the creation of a protected path that does not exist yet, short of littering the workspace
//! with placeholders. The Landlock level cannot protect anything inside a writable folder.

use std::{
    collections::BTreeMap,
    fs,
    hash::{BuildHasher, RandomState},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::{Access, Rules, git};
use crate::Level;

/// What reading a repository, or an editor's background fetch, rewrites. None of it can make git run anything.
const GIT_CHURN: [&str; 8] = ["objects", "logs", "lfs", "index", "FETCH_HEAD", "remotes", "rr-cache", "gc.log"];

pub struct Tripwire {
    watched: Vec<PathBuf>,
    /// Folders inside the watched ones that the user made writable.
    granted: Vec<PathBuf>,
    baseline: BTreeMap<PathBuf, Stamp>,
}

/// The change time cannot be set back, so a rewrite shows whatever is done to hide it.
#[derive(PartialEq)]
struct Stamp {
    inode: u64,
    mode: u32,
    changed: Option<(i64, i64)>,
}

impl Tripwire {
    pub fn set(rules: &Rules, level: Level) -> Self {
        let (mut watched, mut granted) = (Vec::new(), Vec::new());
        for (path, access) in &rules.paths {
            if *access == Access::Write {
                granted.push(path.clone());
            } else if rules.is_in_writable_folder(path) {
                let is_unguarded = match path.symlink_metadata() {
                    Ok(_) => *access == Access::Read && !level.protects_nested_paths(),
                    Err(_) => !rules.new_repositories.contains(path),
                };
                if is_unguarded {
                    watched.push(path.clone());
                }
            }
        }
        let mut tripwire = Self { watched, granted, baseline: BTreeMap::new() };
        tripwire.baseline = tripwire.stamps();
        tripwire
    }

    /// A protected path that has been made, changed or removed since the tripwire was set.
    pub fn tripped(&self) -> Option<PathBuf> {
        let now = self.stamps();
        self.defuse();
        now.keys().chain(self.baseline.keys()).find(|path| now.get(*path) != self.baseline.get(*path)).cloned()
    }

    /// Renames a `commondir` file that has appeared in a git folder, and returns where it was. Git never adds one to
    /// an existing folder, and would take its config and hooks from wherever the file points.
    pub fn defuse(&self) -> Option<PathBuf> {
        let candidates = self.watched.iter().flat_map(|path| [path.clone(), path.join("commondir")]);
        let is_planted = |path: &PathBuf| {
            path.ends_with("commondir")
                && !self.baseline.contains_key(path)
                && path.parent().is_some_and(|folder| {
                    self.baseline.contains_key(folder) || self.granted.iter().any(|granted| granted == folder)
                })
                && path.symlink_metadata().is_ok()
        };
        // A name that cannot be guessed cannot be taken beforehand.
        let suffix = format!("refused-{:x}", RandomState::new().hash_one(0));
        let planted: Vec<PathBuf> = candidates.filter(is_planted).collect();
        planted.iter().for_each(|path| drop(fs::rename(path, path.with_extension(&suffix))));
        planted.into_iter().next()
    }

    fn stamps(&self) -> BTreeMap<PathBuf, Stamp> {
        let mut stamps = BTreeMap::new();
        let mut pending: Vec<_> = self.watched.iter().map(|path| (path.clone(), false)).collect();
        while let Some((path, in_git_folder)) = pending.pop() {
            let Ok(entry) = path.symlink_metadata() else { continue };
            if entry.is_dir() {
                let in_git_folder = in_git_folder || git::is_git_folder(&path);
                let children = fs::read_dir(&path).into_iter().flatten().flatten().map(|child| child.path());
                let watched =
                    children.filter(|child| !(in_git_folder && is_churn(child) || self.granted.contains(child)));
                pending.extend(watched.map(|child| (child, in_git_folder)));
            }
            let changed = (!entry.is_dir()).then(|| (entry.ctime(), entry.ctime_nsec()));
            stamps.insert(path, Stamp { inode: entry.ino(), mode: entry.mode(), changed });
        }
        stamps
    }
}

fn is_churn(path: &Path) -> bool {
    GIT_CHURN.iter().any(|name| path.ends_with(name)) || path.extension().is_some_and(|extension| extension == "lock")
}
