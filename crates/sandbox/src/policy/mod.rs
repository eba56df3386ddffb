//! What a command may touch. Every mechanism, and every tool that works inside this process, obeys these rules.

mod credentials;
mod git;
mod gitlinks;
mod tripwire;

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Component, Path, PathBuf},
    sync::OnceLock,
};

pub use self::tripwire::Tripwire;

/// What an agent could change to gain rights later, through git or through a harness. Read-only in every root.
const PROTECTED_NAMES: [&str; 4] = [".git", ".codex", ".latigo", ".agents"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Hidden,
    Read,
    Write,
}

/// What the user's policy asks for. Every path is absolute.
#[derive(Debug, Clone, Default)]
pub struct Wishes {
    /// The folder that the agent works in.
    pub workspace: PathBuf,
    /// Writable folders: the workspace, if it is one, and any others.
    pub writable: Vec<PathBuf>,
    /// Writable folders for temporary files.
    pub temporary: Vec<PathBuf>,
    /// Whose credential stores to hide.
    pub user_home: Option<PathBuf>,
    /// Further paths to hide.
    pub hidden: Vec<PathBuf>,
    /// Paths to show although they would be hidden.
    pub readable: Vec<PathBuf>,
    pub network: bool,
    /// Makes the workspace's git folders writable, apart from their config and hooks.
    pub allow_commit: bool,
}

/// [`Wishes`] whose writable roots have been resolved once, so that no later symlink can move them.
#[derive(Debug)]
pub struct Confinement {
    wishes: Wishes,
    /// Found when first needed, since that reads the index of each repository.
    nested_repositories: OnceLock<Vec<PathBuf>>,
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

impl Confinement {
    pub fn new(mut wishes: Wishes) -> Self {
        let all: Vec<PathBuf> =
            wishes.writable.iter().chain(&wishes.temporary).filter_map(|root| root.canonicalize().ok()).collect();
        let resolve = |roots: &[PathBuf]| roots.iter().filter_map(|root| trusted_root(root, &all)).collect();
        wishes.writable = resolve(&wishes.writable);
        wishes.temporary = resolve(&wishes.temporary);
        wishes.hidden.extend(credentials::stores(wishes.user_home.as_deref()));
        Self { wishes, nested_repositories: OnceLock::new() }
    }

    /// The folders that can be written, temporary ones last.
    pub fn writable_roots(&self) -> impl Iterator<Item = &Path> {
        self.wishes.writable.iter().chain(&self.wishes.temporary).map(PathBuf::as_path)
    }

    pub fn has_network(&self) -> bool {
        self.wishes.network
    }

    /// Whether a command under this confinement can do nothing that one under `other` could not.
    pub fn is_within(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.wishes, &other.wishes);
        self.writable_roots().all(|root| other.writable_roots().any(|theirs| theirs == root))
            && ours.readable.iter().all(|path| theirs.readable.contains(path))
            && theirs.hidden.iter().all(|path| ours.hidden.contains(path))
            && (theirs.network || !ours.network)
            && (theirs.allow_commit || !ours.allow_commit)
    }

    pub fn rules(&self) -> Rules {
        let wishes = &self.wishes;
        let paths = self.writable_roots().map(|root| (root.into(), Access::Write)).collect();
        let mut rules = Rules { paths, new_repositories: Vec::new(), network: wishes.network };

        let outside_repositories = wishes.writable.iter().filter(|root| git::enclosing(root).is_none());
        rules.new_repositories.extend(outside_repositories.map(|root| root.join(".git")));
        let repository = git::enclosing(&wishes.workspace);
        let nested = self.nested_repositories.get_or_init(|| {
            wishes.writable.iter().filter_map(|root| git::enclosing(root)).flat_map(gitlinks::under).collect()
        });
        let roots = self.writable_roots().chain(repository).map(|root| (root, &PROTECTED_NAMES[..]));
        for (folder, names) in roots.chain(nested.iter().map(|root| (root.as_path(), &[".git"][..]))) {
            for path in names.iter().map(|name| folder.join(name)).chain(git::folders_pointed_to(folder)) {
                // Naming a protected folder as a root is how the user grants it.
                let is_granted = |root: &PathBuf| *root == path || path.starts_with(root) && git::is_git_folder(root);
                if !wishes.writable.iter().any(is_granted) {
                    rules.protect(&path);
                }
            }
        }
        if wishes.allow_commit
            && wishes.writable.contains(&wishes.workspace)
            && let Some(repository) = repository
        {
            let folders = git::own_folders(repository);
            rules.paths.extend(folders.iter().map(|folder| (folder.clone(), Access::Write)));
            folders.iter().flat_map(|folder| git::dangerous_parts(folder)).for_each(|part| rules.protect(&part));
        }

        for path in &wishes.hidden {
            rules.hide(path);
        }
        for path in wishes.readable.iter().filter_map(|path| path.canonicalize().ok()) {
            rules.show(path);
        }
        if !rules.paths.contains_key(&wishes.workspace) {
            rules.show(wishes.workspace.clone());
        }
        rules
    }
}

/// The real path of a root, unless a symlink that the agent could have made leads out of the other roots to it.
fn trusted_root(root: &Path, roots: &[PathBuf]) -> Option<PathBuf> {
    let real = root.canonicalize().ok()?;
    let is_writable = |folder: PathBuf| roots.iter().any(|other| *other != real && folder.starts_with(other));
    let is_forgeable = |path: &Path| {
        path.is_symlink() && path.parent().and_then(|folder| folder.canonicalize().ok()).is_some_and(is_writable)
    };
    (real == root || !root.ancestors().any(is_forgeable)).then_some(real)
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
    fn protect(&mut self, path: &Path) {
        let target = path.is_symlink().then(|| real_path(path).ok()).flatten();
        for path in [path.to_owned()].into_iter().chain(target) {
            if self.access(&path) == Access::Write && !self.paths.contains_key(&path) {
                self.paths.insert(path, Access::Read);
            }
        }
    }

    fn hide(&mut self, path: &Path) {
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

    fn show(&mut self, real: PathBuf) {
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
