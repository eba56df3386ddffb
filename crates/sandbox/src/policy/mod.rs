//! What a command may touch. Every mechanism, and every tool that works inside this process, obeys these rules.

mod credentials;
mod git;
mod gitlinks;
mod rules;
mod tripwire;

use std::{
    path::{Path, PathBuf},
    sync::OnceLock,
};

pub use self::{
    rules::{Access, Rules, real_path},
    tripwire::Tripwire,
};

/// What an agent could change to gain rights later, through git or through a harness. Read-only in every root.
const PROTECTED_NAMES: [&str; 4] = [".git", ".codex", ".latigo", ".agents"];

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
