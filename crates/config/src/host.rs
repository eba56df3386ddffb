//! What the harness knows about the process that it runs in.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

use crate::{ConfigError, Overrides};

pub type Variables = BTreeMap<OsString, OsString>;

/// The surroundings of a harness. They are passed in, so that one program can hold several.
#[derive(Clone)]
pub struct Host {
    /// Holds `config.toml`, and Latigo's own state under `latigo/`.
    pub home: PathBuf,
    /// Where threads work unless they are told otherwise.
    pub cwd: PathBuf,
    /// The environment that keys are taken from and that commands inherit.
    pub variables: Variables,
    /// Settings that win over the config files in every thread.
    pub overrides: Overrides,
    /// A program that applies a patch when it is run under the name `apply_patch`. With one, that command works
    /// inside any script. The Latigo binaries name themselves here.
    pub patch_program: Option<PathBuf>,
    /// Files outside the home that no sandboxed command may read, such as the token that a server is guarded by.
    pub secrets: Vec<PathBuf>,
}

impl Host {
    /// A host with no environment variables.
    pub fn new(home: impl Into<PathBuf>, cwd: impl Into<PathBuf>) -> Self {
        let (home, cwd) = (home.into(), cwd.into());
        Self {
            home,
            cwd,
            variables: Variables::new(),
            overrides: Overrides::default(),
            patch_program: None,
            secrets: Vec::new(),
        }
    }

    /// This process's environment and working directory. The home is `$LATIGO_HOME`, else `$CODEX_HOME`, else
    /// `~/.latigo`.
    pub fn from_process() -> Result<Self, ConfigError> {
        Self::from_process_with_default_home(".latigo")
    }

    /// As [`Self::from_process`], with another folder name in place of `.latigo`.
    pub fn from_process_with_default_home(folder: &str) -> Result<Self, ConfigError> {
        let cwd = env::current_dir().map_err(ConfigError::NoWorkingDirectory)?;
        let named = ["LATIGO_HOME", "CODEX_HOME"].into_iter().filter_map(env::var_os).find(|home| !home.is_empty());
        let home = named.map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(folder)));
        let home = cwd.join(home.ok_or(ConfigError::NoHome)?);
        Ok(Self { variables: env::vars_os().collect(), ..Self::new(home, cwd) })
    }

    /// A variable's value, unless it is unset or blank.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(OsStr::new(name))?.to_str().filter(|value| !value.trim().is_empty())
    }

    /// The proxy that the environment names, and the hosts that are reached without it.
    pub fn proxy(&self, is_https: bool) -> (Option<&str>, Option<String>) {
        let either_case = |name: &str| self.variable(name).or_else(|| self.variable(&name.to_uppercase()));
        let url = either_case(if is_https { "https_proxy" } else { "http_proxy" }).or_else(|| either_case("all_proxy"));
        (url, either_case("no_proxy").map(Into::into))
    }

    pub fn user_home(&self) -> Option<&Path> {
        self.variable("HOME").map(Path::new)
    }

    pub fn config_file(&self) -> PathBuf {
        self.home.join("config.toml")
    }

    /// The only part of the home that Latigo writes to unasked.
    pub fn state_dir(&self) -> PathBuf {
        self.home.join("latigo")
    }

    /// The token of a listener that is given no other.
    pub fn token_file(&self) -> PathBuf {
        self.state_dir().join("token")
    }

    /// What a bare `unix://` stands for.
    pub fn socket_file(&self) -> PathBuf {
        self.state_dir().join("app-server.sock")
    }

    /// A path as a person writes it: `~` is their home, and a relative path starts at `base`.
    pub fn expand(&self, path: &Path, base: &Path) -> PathBuf {
        match (path.strip_prefix("~"), self.user_home()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => base.join(path),
        }
    }
}
