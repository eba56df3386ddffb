//! Finding a repository's git folders without running git.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// The root of the repository that `folder` is in.
pub(super) fn enclosing(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|root| root.join(".git").symlink_metadata().is_ok())
}

pub(super) fn is_git_folder(folder: &Path) -> bool {
    folder.join("HEAD").is_file() && (folder.join("objects").is_dir() || folder.join("commondir").is_file())
}

/// In a linked worktree or a submodule `.git` is a file. These are the folder that it names, and the folder that
/// this one shares with other worktrees.
pub(super) fn folders_pointed_to(root: &Path) -> Vec<PathBuf> {
    let Some(own) = follow(root, ".git", "gitdir:") else { return Vec::new() };
    follow(&own, "commondir", "").into_iter().chain([own]).collect()
}

/// The folders that a commit in `root` writes to. An agent can make a `.git` file that names any folder, so one
/// counts only if the other side agrees: a worktree is named back, and a submodule lies within its parent.
pub(super) fn own_folders(root: &Path) -> Vec<PathBuf> {
    let dot_git = root.join(".git");
    if dot_git.symlink_metadata().is_ok_and(|entry| entry.is_dir()) {
        return vec![dot_git];
    }
    let folders = folders_pointed_to(root);
    let is_genuine = match folders.as_slice() {
        [common, own] => own.starts_with(common) && follow(own, "gitdir", "") == Some(dot_git),
        [own] => root.ancestors().skip(1).any(|parent| own.starts_with(parent.join(".git/modules"))),
        _ => false,
    };
    if is_genuine { folders } else { Vec::new() }
}

/// The parts of a git folder that can make git run a program.
pub(super) fn dangerous_parts(folder: &Path) -> impl Iterator<Item = PathBuf> {
    ["config", "config.worktree", "commondir", "hooks", "modules", "worktrees"]
        .map(|name| folder.join(name))
        .into_iter()
}

/// The real path that a small file in `folder` names after `prefix`.
fn follow(folder: &Path, file: &str, prefix: &str) -> Option<PathBuf> {
    let file = folder.join(file);
    file.metadata().ok().filter(|entry| entry.is_file() && entry.len() < 8192)?;
    folder.join(fs::read_to_string(file).ok()?.strip_prefix(prefix)?.trim()).canonicalize().ok()
}
