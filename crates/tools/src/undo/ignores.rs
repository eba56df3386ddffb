//! The rules by which git ignores what is in one folder.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::files;

const MAX_IGNORE_FILE_BYTES: u64 = 1 << 20;

#[derive(Clone, Default)]
pub(super) struct Ignores {
    /// Outermost first.
    files: Vec<Arc<Gitignore>>,
    /// While this stays the same for a folder, so do the rules.
    pub(super) fingerprint: [u8; 32],
}

impl Ignores {
    /// These rules, with those that `folder` adds. A repository starts afresh, from the user's own list.
    pub(super) fn within(&self, folder: &Path, has: impl Fn(&str) -> bool, users: Option<&Path>) -> Self {
        let (mut inner, mut sources) = (self.clone(), Vec::new());
        if has(".git") {
            (inner, sources) = (Self::default(), Vec::from_iter(users.map(PathBuf::from)));
            sources.extend(exclude_file(folder));
        }
        sources.extend(has(".gitignore").then(|| folder.join(".gitignore")));
        for text in sources.iter().map(|source| text_of(source)) {
            let mut rules = GitignoreBuilder::new(folder);
            // As in git, a line that makes no sense matches nothing.
            text.lines().for_each(|line| drop(rules.add_line(None, line)));
            inner.files.extend(rules.build().ok().filter(|rules| !rules.is_empty()).map(Arc::new));
            let named = [folder.as_os_str().as_encoded_bytes(), text.as_bytes()].join(&0);
            inner.fingerprint = blake3::keyed_hash(&inner.fingerprint, &named).into();
        }
        inner
    }

    pub(super) fn name(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.files.iter().rev().map(|rules| rules.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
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
