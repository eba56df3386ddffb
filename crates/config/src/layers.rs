//! Stacking the layers into one configuration.

use std::path::{Path, PathBuf};

use latigo_protocol::{SandboxMode, SandboxPolicy, WorkspaceWrite};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{
    ConfigError, Host, Keys, Overrides, TextFile,
    overrides::merge,
    project_folders,
    text::{read_rule_files, read_text},
};

/// The hook events that can stop the agent.
const GUARD_HOOKS: [&str; 3] = ["PreToolUse", "PermissionRequest", "UserPromptSubmit"];

/// The settings in force for work in one folder.
#[derive(Debug)]
pub struct Config {
    pub keys: Keys,
    /// The user's `.rules` files, then those of trusted project folders.
    pub rule_files: Vec<TextFile>,
    /// Project folders that were left out, because the user has not trusted them as they are now.
    pub untrusted: Vec<PathBuf>,
}

impl Config {
    pub fn load(host: &Host, cwd: &Path, overrides: &Overrides) -> Result<Self, ConfigError> {
        let mut rule_files = read_rule_files(&host.home)?;
        let mut hook_files = Vec::from_iter(read_text(&host.home.join("hooks.json"))?);
        let mut untrusted = Vec::new();
        let mut upper = Overrides::default();
        for folder in project_folders(host, cwd) {
            if folder.is_trusted(host) {
                merge(&mut upper.0, parse_layer(folder.config)?);
                rule_files.extend(folder.rules);
                hook_files.extend(folder.hooks);
            } else {
                untrusted.push(folder.path);
            }
        }
        upper.extend(host.overrides.clone());
        upper.extend(overrides.clone());

        let user = Overrides(parse_layer(read_text(&host.home.join("config.toml"))?)?);
        let mut keys = stack([&user, &upper])?;
        if let Some(name) = keys.profile {
            let profile =
                [&upper, &user].into_iter().find_map(|layer| layer.0.get("profiles")?.get(&name)?.as_object());
            let profile = Overrides(profile.ok_or(ConfigError::UnknownProfile(name))?.clone());
            keys = stack([&user, &profile, &upper])?;
        }
        refuse_guard_hooks(&keys, &hook_files)?;
        Ok(Self { keys, rule_files, untrusted })
    }
}

impl Keys {
    /// The sandbox mode that these keys name, if they name one.
    pub fn named_sandbox_mode(&self) -> Result<Option<SandboxMode>, ConfigError> {
        let profile = self.default_permissions.as_deref();
        let of_profile =
            |name| SandboxMode::from_profile(name).ok_or_else(|| ConfigError::unknown_permission_profile(name));
        Ok(self.sandbox_mode.or(profile.map(of_profile).transpose()?))
    }

    /// The policy that `mode` stands for.
    pub fn sandbox_policy(&self, mode: SandboxMode) -> SandboxPolicy {
        let mut policy = match mode {
            SandboxMode::ReadOnly => SandboxPolicy::READ_ONLY,
            SandboxMode::WorkspaceWrite => SandboxPolicy::WorkspaceWrite(WorkspaceWrite::default()),
            SandboxMode::DangerFullAccess => SandboxPolicy::DangerFullAccess,
        };
        self.adjust_sandbox_policy(&mut policy);
        policy
    }

    /// Applies whichever keys of `[sandbox_workspace_write]` are set.
    pub fn adjust_sandbox_policy(&self, policy: &mut SandboxPolicy) {
        let SandboxPolicy::WorkspaceWrite(workspace) = policy else { return };
        let keys = &self.sandbox_workspace_write;
        if let Some(roots) = &keys.writable_roots {
            workspace.writable_roots.clone_from(roots);
        }
        workspace.network_access = keys.network_access.unwrap_or(workspace.network_access);
        workspace.exclude_slash_tmp = keys.exclude_slash_tmp.unwrap_or(workspace.exclude_slash_tmp);
        workspace.exclude_tmpdir_env_var = keys.exclude_tmpdir_env_var.unwrap_or(workspace.exclude_tmpdir_env_var);
    }
}

fn stack<const N: usize>(layers: [&Overrides; N]) -> Result<Keys, ConfigError> {
    let mut all = Overrides::default();
    layers.into_iter().for_each(|layer| all.extend(layer.clone()));
    all.keys()
}

fn parse_layer(file: Option<TextFile>) -> Result<Map<String, Value>, ConfigError> {
    let Some(file) = file else { return Ok(Map::new()) };
    // Values are checked file by file, while their lines are still known.
    parse::<Keys>(&file)?;
    parse(&file)
}

fn parse<T: DeserializeOwned>(file: &TextFile) -> Result<T, ConfigError> {
    toml::from_str(&file.text).map_err(|error| {
        let before = &file.text.as_bytes()[..error.span().map_or(0, |span| span.start)];
        let index = before.iter().filter(|&&byte| byte == b'\n').count();
        let line = file.text.lines().nth(index).unwrap_or_default();
        // The value may be a key, so only what stands before it is repeated.
        let text = line.split_once('=').map_or(line.trim().to_owned(), |(key, _)| format!("{} = …", key.trim()));
        ConfigError::File { path: file.path.clone(), line: index + 1, text, message: error.message().trim().into() }
    })
}

/// Hooks are not run, and a user who has set up a guard must not be left believing that it holds.
fn refuse_guard_hooks(keys: &Keys, hook_files: &[TextFile]) -> Result<(), ConfigError> {
    let is_set =
        |event: &&str| keys.hooks.contains_key(*event) || hook_files.iter().any(|file| file.text.contains(event));
    match GUARD_HOOKS.into_iter().find(is_set) {
        Some(event) if keys.features.hooks != Some(false) => Err(ConfigError::Unenforceable {
            setting: format!("a {event} hook"),
            cure: "set features.hooks = false to run without hooks",
        }),
        _ => Ok(()),
    }
}
