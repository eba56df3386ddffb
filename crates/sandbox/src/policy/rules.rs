//! The access that each path has, which is what every mechanism is built from.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Component, Path, PathBuf},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Hidden,
    Read,
    Write,
}

/// A confinement as it applies to the files that exist now. A path gets the access of the deepest rule above it,
/// and is readable if there is none.
#[derive(Debug, Clone)]
pub struct Rules {
    /// Real paths. Their order puts each folder before what is in it.
    pub(crate) paths: BTreeMap<PathBuf, Access>,
    /// Where `git init` may make a repository.
    pub(crate) new_repositories: Vec<PathBuf>,
    pub(crate) network: bool,
}

impl Rules {
    /// What may be done with a path that has no symlink in it, as [`real_path`] gives them.
    pub fn access(&self, real: &Path) -> Access {
        real.ancestors().find_map(|folder| self.paths.get(folder).copied()).unwrap_or(Access::Read)
    }

    /// Whether a rule narrows or widens what the folder around `path` allows.
    pub(crate) fn is_in_writable_folder(&self, path: &Path) -> bool {
        path.parent().is_some_and(|folder| self.access(folder) == Access::Write)
    }

    /// The writable folders on the way to a rule. Renaming one would carry the ruled path out from under its rule.
    pub(crate) fn folders_to_pin(&self) -> impl Iterator<Item = &Path> {
        let on_the_way =
            self.paths.keys().filter(|path| path.symlink_metadata().is_ok()).flat_map(|path| path.ancestors().skip(1));
        on_the_way.filter(|folder| self.is_in_writable_folder(folder) && !self.paths.contains_key(*folder))
    }

    /// Makes `path` read-only where it would be writable, and likewise what it links to.
    pub(super) fn protect(&mut self, path: &Path) {
        let target = path.is_symlink().then(|| real_path(path).ok()).flatten();
        for path in [path.to_owned()].into_iter().chain(target) {
            if self.access(&path) == Access::Write && !self.paths.contains_key(&path) {
                self.paths.insert(path, Access::Read);
            }
        }
    }

    pub(super) fn hide(&mut self, path: &Path) {
        if let Ok(real) = path.canonicalize() {
            if path.is_symlink() {
                // Otherwise the link could be removed, and the next command would see what it pointed to.
                self.protect(path);
            }
            self.paths.insert(real, Access::Hidden);
        } else if self.access(path) == Access::Write {
            // It does not exist, but must not be made either: think of `~/.ssh/authorized_keys`.
            self.paths.insert(path.into(), Access::Hidden);
        }
    }

    pub(super) fn show(&mut self, real: PathBuf) {
        if self.access(&real) == Access::Hidden {
            self.paths.insert(real, Access::Read);
        }
    }
}

/// Where an absolute path leads once every symlink is followed, even if its last parts do not exist yet.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    let missing = match path.canonicalize() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => error,
        resolved => return resolved,
    };
    let (Some(parent), Some(last)) = (path.parent(), path.components().next_back()) else { return Err(missing) };
    let mut real = real_path(parent)?;
    match last {
        Component::Normal(name) => match fs::read_link(real.join(name)) {
            // A chain of dangling links ends: `canonicalize` reports a loop as another error.
            Ok(target) if !target.components().any(|part| part == Component::ParentDir) => {
                real_path(&real.join(target))
            }
            Ok(_) => Err(missing),
            Err(_) => Ok(real.join(name)),
        },
        _ => Ok(if real.pop() { real } else { "/".into() }),
    }
}
