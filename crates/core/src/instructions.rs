//! AGENTS.md files: the user's own, those above the working directory, and those that the agent meets below it.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use latigo_config::{Keys, TextFile, project_path, read_text, repository_root};

use crate::{Harness, workspace::check_readable};

const NAMES: [&str; 2] = ["AGENTS.override.md", "AGENTS.md"];
const DEFAULT_PROJECT_DOC_BYTES: usize = 32 << 10;

pub(crate) struct Instructions {
    /// The farthest first.
    pub(crate) files: Vec<TextFile>,
    /// For the user.
    pub(crate) warnings: Vec<String>,
}

impl Instructions {
    /// The user's own file, then one for each folder from the project's root down to `cwd`.
    pub(crate) fn standing(harness: &Harness, cwd: &Path, keys: &Keys) -> Self {
        let mut found = Self::of_project(harness, cwd, keys, project_path(cwd));
        let global = NAMES.iter().filter_map(|name| found.read(&harness.host().home.join(name))).find(has_text);
        found.files.splice(..0, global);
        found
    }

    /// The project's files that govern `paths`, apart from the standing ones.
    pub(crate) fn nested(harness: &Harness, cwd: &Path, keys: &Keys, paths: &[PathBuf]) -> Self {
        let root = repository_root(cwd).unwrap_or(cwd);
        let folders = paths.iter().flat_map(|path| path.ancestors().skip(1));
        let folders: BTreeSet<_> =
            folders.filter(|folder| folder.starts_with(root) && !cwd.starts_with(folder)).collect();
        Self::of_project(harness, cwd, keys, folders)
    }

    fn of_project<'a>(harness: &Harness, cwd: &Path, keys: &Keys, folders: impl IntoIterator<Item = &'a Path>) -> Self {
        let mut found = Self { files: Vec::new(), warnings: Vec::new() };
        let mut budget = keys.project_doc_max_bytes.unwrap_or(DEFAULT_PROJECT_DOC_BYTES);
        let names = || NAMES.into_iter().chain(keys.project_doc_fallback_filenames.iter().map(String::as_str));
        let folders = folders.into_iter().filter(|folder| budget > 0 && *folder != harness.host().home);
        let files: Vec<_> =
            folders.filter_map(|folder| names().find_map(|name| found.read(&folder.join(name)))).collect();
        // The nearest file says most about the work at hand, so it is the last to be cut.
        for mut file in files.into_iter().rev().filter(has_text) {
            if let Some(Err(refusal)) = file.path.is_symlink().then(|| check_readable(harness, cwd, keys, &file.path)) {
                found.warnings.push(refusal);
                continue;
            }
            if file.text.len() > budget {
                file.text.truncate(file.text.floor_char_boundary(budget));
                found
                    .warnings
                    .push(format!("only {budget} bytes of {} fit; raise project_doc_max_bytes", file.path.display()));
            }
            budget -= file.text.len();
            found.files.splice(..0, Some(file).filter(has_text));
        }
        found
    }

    fn read(&mut self, path: &Path) -> Option<TextFile> {
        read_text(path).inspect_err(|error| self.warnings.push(error.to_string())).ok()?
    }
}

/// `files` as the model is given them.
pub(crate) fn message(files: &[TextFile]) -> Option<String> {
    let sections =
        files.iter().map(|TextFile { path, text }| format!("\n\n<file path={path:?}>\n{}\n</file>", text.trim()));
    (!files.is_empty()).then(|| format!("# AGENTS.md instructions{}", sections.collect::<String>()))
}

fn has_text(file: &TextFile) -> bool {
    !file.text.trim().is_empty()
}
