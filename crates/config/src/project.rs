//! A repository's own settings. They do nothing until the user trusts them, and again after any change.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use crate::{
    ConfigError, Host, TextFile,
    text::{read_rule_files, read_text, replace_file},
};

/// A `.codex` or `.latigo` folder as it was read. What was hashed is what gets used, so it cannot change in between.
#[derive(Debug)]
pub struct ProjectFolder {
    pub path: PathBuf,
    pub(crate) config: Option<TextFile>,
    pub(crate) hooks: Option<TextFile>,
    pub(crate) rules: Vec<TextFile>,
    unreadable: Option<ConfigError>,
}

/// The nearest folder at or above `cwd` whose `.git` is a git folder, or the file that names one in a linked worktree.
pub fn repository_root(cwd: &Path) -> Option<&Path> {
    cwd.ancestors().find(|folder| folder.join(".git/HEAD").symlink_metadata().is_ok() || folder.join(".git").is_file())
}

/// The folders from the repository's root down to `cwd`; outside a repository, `cwd` alone.
pub fn project_path(cwd: &Path) -> Vec<&Path> {
    let root = repository_root(cwd).unwrap_or(cwd);
    let mut folders: Vec<&Path> = cwd.ancestors().take_while(|folder| folder.starts_with(root)).collect();
    folders.reverse();
    folders
}

/// The project's settings folders that hold something, outermost first.
pub fn project_folders(host: &Host, cwd: &Path) -> Vec<ProjectFolder> {
    project_path(cwd)
        .into_iter()
        .filter(|&folder| Some(folder) != host.user_home())
        .flat_map(|folder| [folder.join(".codex"), folder.join(".latigo")])
        .filter(|path| path.is_dir() && *path != host.home)
        .map(ProjectFolder::read)
        .filter(|folder| folder.unreadable.is_some() || folder.files().next().is_some())
        .collect()
}

impl ProjectFolder {
    fn read(path: PathBuf) -> Self {
        let read_all = || {
            Ok((read_text(&path.join("config.toml"))?, read_text(&path.join("hooks.json"))?, read_rule_files(&path)?))
        };
        match read_all() {
            Ok((config, hooks, rules)) => Self { path, config, hooks, rules, unreadable: None },
            // An untrusted repository must not be able to stop work by holding a bad file.
            Err(error) => Self { path, config: None, hooks: None, rules: Vec::new(), unreadable: Some(error) },
        }
    }

    /// The files that trust covers.
    pub fn files(&self) -> impl Iterator<Item = &TextFile> {
        self.config.iter().chain(&self.hooks).chain(&self.rules)
    }

    pub fn is_trusted(&self, host: &Host) -> bool {
        fs::read(self.trust_record(host)).is_ok_and(|recorded| recorded == self.digest().as_bytes())
    }

    /// Trusts exactly these contents.
    pub fn trust(self, host: &Host) -> Result<(), ConfigError> {
        let (path, digest) = (self.trust_record(host), self.digest());
        if let Some(error) = self.unreadable {
            return Err(error);
        }
        replace_file(&path, &digest)
    }

    pub fn revoke_trust(&self, host: &Host) -> Result<(), ConfigError> {
        let path = self.trust_record(host);
        match fs::remove_file(&path) {
            Err(source) if source.kind() != io::ErrorKind::NotFound => Err(ConfigError::Write { path, source }),
            _ => Ok(()),
        }
    }

    fn trust_record(&self, host: &Host) -> PathBuf {
        let name = blake3::hash(self.path.as_os_str().as_encoded_bytes()).to_hex();
        host.state_dir().join("trusted").join(name.as_str())
    }

    /// Changes whenever a file does.
    pub fn digest(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        for file in self.files() {
            hasher.update(blake3::hash(file.path.as_os_str().as_encoded_bytes()).as_bytes());
            hasher.update(blake3::hash(file.text.as_bytes()).as_bytes());
        }
        hasher.finalize().to_string()
    }
}
