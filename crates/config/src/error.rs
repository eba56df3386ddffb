//! What can be wrong with configuration. Each message names the cause and, where there is one, the cure.

use std::{io, path::PathBuf};

use crate::BadValue;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {path}: {source}")]
    Read { path: PathBuf, source: io::Error },
    #[error("{path}:{line}: this line is not UTF-8 text; save the file as UTF-8")]
    NotUtf8 { path: PathBuf, line: usize },
    #[error("cannot write {path}: {source}")]
    Write { path: PathBuf, source: io::Error },
    #[error("{path}:{line}: {message}. Correct that line: {text:.200}")]
    File { path: PathBuf, line: usize, text: String, message: String },
    #[error("{path}: {problem}")]
    BadHook { path: PathBuf, problem: String },
    #[error("bad config override: {0}")]
    Override(#[from] BadValue),
    #[error("cannot set {0}. Nothing was written")]
    BadEdit(BadValue),
    #[error("only {0} can be written")]
    NotWritable(PathBuf),
    #[error("{0} has changed since it was read; read it again, then repeat the write")]
    VersionConflict(PathBuf),
    #[error("`{0}` is not KEY=VALUE")]
    NotAnAssignment(String),
    #[error("there is no profile `{0}`; add [profiles.{0}] to config.toml")]
    UnknownProfile(String),
    #[error("there is no model provider `{0}`; add [model_providers.{0}] with a base_url to config.toml")]
    UnknownProvider(String),
    #[error("this thread's provider `{0}` was given with credentials, which are not stored; give its settings again")]
    WithheldProvider(String),
    #[error("the model provider `{provider}` needs an API key; set {variable}, {cure}")]
    MissingKey { provider: String, variable: String, cure: &'static str },
    #[error("{setting} would limit the agent in a way that Latigo cannot enforce; {cure}")]
    Unenforceable { setting: String, cure: &'static str },
    #[error("cannot tell where to keep Latigo's files; set LATIGO_HOME or HOME")]
    NoHome,
    #[error("cannot use the working directory: {0}")]
    NoWorkingDirectory(#[source] io::Error),
}

impl ConfigError {
    pub fn unknown_permission_profile(name: &str) -> Self {
        Self::Unenforceable {
            setting: format!("the permission profile `{name}`"),
            cure: "use :read-only, :workspace or :danger-full-access",
        }
    }
}
