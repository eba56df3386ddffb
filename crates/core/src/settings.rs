//! Working out what a thread runs with, from its past, the configuration and what a client asks for.

use std::{
    io,
    path::{Path, PathBuf},
};

use latigo_config::{Config, ConfigError, Host, Keys, Overrides, Preset};
use latigo_protocol::{
    ApprovalsReviewer, CollaborationMode, EnvironmentChoice, ModeSettings, SandboxMode, SandboxPolicy, SessionSource,
    SettingsOverrides, ThreadChoices, ThreadSettings,
};
use latigo_store::Settings;
use serde_json::{Value, json};

use crate::{Error, network, providers, tools};

/// How to start, resume or fork a thread. What is left out comes from the thread's past, or else the configuration.
#[derive(Debug, Clone, Default)]
pub struct ThreadOptions {
    pub choices: ThreadChoices,
    /// Folders to make writable under `workspace-write`, beside the configured ones.
    pub extra_roots: Vec<PathBuf>,
    /// Keeps a new thread out of the store. It is gone once it is unloaded.
    pub ephemeral: bool,
    pub source: SessionSource,
    /// The name of the program that starts the thread.
    pub originator: Option<String>,
    /// A client's own label for why it did.
    pub thread_source: Option<String>,
}

/// A loaded thread's settings, with the overrides that are too secret to store.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Chosen {
    pub(crate) settings: Settings,
    overrides: Overrides,
    /// The variable whose key made the provider the choice, when nothing else did.
    pub(crate) provider_found_by: Option<&'static str>,
}

impl From<Settings> for Chosen {
    fn from(settings: Settings) -> Self {
        Self { overrides: settings.config.clone().into(), settings, provider_found_by: None }
    }
}

impl Chosen {
    pub(crate) fn resolve(host: &Host, past: Option<Self>, options: &ThreadOptions) -> Result<Self, Error> {
        let choices = options.choices.clone();
        let cwd =
            local_folder(choices.environments)?.or(choices.cwd).or(past.as_ref().map(|past| past.settings.cwd.clone()));
        let cwd = real_folder(host, &cwd.unwrap_or_default())?;
        let asked = Overrides::from(choices.config);
        let mut overrides = past.as_ref().map(|past| past.overrides.clone()).unwrap_or_default();
        overrides.extend(asked.clone());
        let (config, asked) = (Config::load(host, &cwd, &overrides)?, asked.keys()?);

        // A thread that goes on keeps its settings, whatever the files say by now, unless they are asked to change.
        let keys = if past.is_none() || asked.profile.is_some() { &config.keys } else { &asked };
        let (model, provider) =
            (choices.model.or(keys.model.clone()), choices.model_provider.or(keys.model_provider.clone()));
        let is_new = past.is_none();
        let (mut settings, provider_found_by) = match (past, &provider) {
            (Some(past), _) => (past.settings, past.provider_found_by.filter(|_| provider.is_none())),
            (None, Some(provider)) => (defaults(&config.keys, provider), None),
            (None, None) => {
                let choice = providers::choose(host, &config.keys, model.as_deref());
                (defaults(&config.keys, choice.id), choice.because_of)
            }
        };
        // The model that a thread had means nothing to another of the built-in providers.
        let moved_to = provider.as_deref().filter(|id| *id != settings.provider).and_then(Preset::named);
        set(&mut settings.model, model.or(moved_to.map(|preset| preset.model.into())));
        set(&mut settings.provider, provider);
        settings.cwd = cwd;
        settings.config = overrides.without_secrets();
        set(&mut settings.approval_policy, choices.approval_policy.or(keys.approval_policy));
        settings.effort = keys.model_reasoning_effort.clone().or(settings.effort);
        settings.summary = keys.model_reasoning_summary.or(settings.summary);
        settings.base_instructions = choices.base_instructions.or(settings.base_instructions);
        settings.developer_instructions =
            choices.developer_instructions.or(keys.developer_instructions.clone()).or(settings.developer_instructions);
        if let Some(client_tools) = choices.dynamic_tools {
            settings.client_tools = tools::flatten_client_tools(client_tools)?.into();
        }

        match profile_mode(choices.permissions)?.or(choices.sandbox).or(keys.named_sandbox_mode()?) {
            Some(mode) => settings.sandbox_policy = config.keys.sandbox_policy(mode),
            None => keys.adjust_sandbox_policy(&mut settings.sandbox_policy),
        }
        anchor_roots(&mut settings, host, &options.extra_roots);
        // A thread that goes on can still be read, and its next turn is refused.
        if is_new {
            network::expect_enforceable(&settings.sandbox_policy, &config.keys)?;
        }
        Ok(Self { settings, overrides, provider_found_by })
    }

    pub(crate) fn with(mut self, host: &Host, changes: SettingsOverrides) -> Result<Self, Error> {
        if let Some(cwd) = local_folder(changes.environments)?.or(changes.cwd) {
            self.settings.cwd = real_folder(host, &self.settings.cwd.join(cwd))?;
        }
        let of_profile = profile_mode(changes.permissions)?
            .map(|mode| self.config(host).map(|config| config.keys.sandbox_policy(mode)));
        let settings = &mut self.settings;
        set(&mut settings.sandbox_policy, of_profile.transpose()?.or(changes.sandbox_policy));
        set(&mut settings.approval_policy, changes.approval_policy);
        set(&mut settings.model, changes.model);
        set(&mut settings.effort, changes.effort.map(Some));
        set(&mut settings.summary, changes.summary.map(Some));
        if let Some(CollaborationMode { mode, settings: mode_settings }) = changes.collaboration_mode {
            settings.mode = mode;
            set(&mut settings.model, Some(mode_settings.model).filter(|model| !model.is_empty()));
            set(&mut settings.effort, mode_settings.reasoning_effort.map(Some));
            set(&mut settings.developer_instructions, mode_settings.developer_instructions.map(Some));
        }
        anchor_roots(settings, host, &[]);
        Ok(self)
    }

    /// The settings of a sub-agent of this thread: these rights or fewer, and the model that `own` has.
    pub(crate) fn for_child(&self, own: &Settings) -> Self {
        let Settings { model, provider, effort, .. } = own.clone();
        let is_read_only = own.is_read_only || self.settings.is_read_only;
        let settings =
            Settings { model, provider, effort, is_read_only, client_tools: [].into(), ..self.settings.clone() };
        Self { settings, overrides: self.overrides.clone(), provider_found_by: None }
    }

    /// Switches off the ways to the network that no sandbox policy covers: web search, the allowlist, and the MCP
    /// servers of `keys`.
    pub(crate) fn cut_off(&mut self, keys: &Keys) {
        let servers = Value::from_iter(keys.mcp_servers.keys().map(|name| (name, json!({ "enabled": false }))));
        self.overrides.set("mcp_servers", servers);
        self.overrides.set("web_search", "disabled");
        self.overrides.set("sandbox", json!({ "allowed_domains": false, "extra_domains": [] }));
    }

    /// The configuration as the files have it now.
    pub(crate) fn config(&self, host: &Host) -> Result<Config, Error> {
        Ok(Config::load(host, &self.settings.cwd, &self.overrides)?)
    }

    pub(crate) fn to_wire(&self) -> ThreadSettings {
        let Settings { cwd, model, provider, effort, summary, approval_policy, sandbox_policy, mode, .. } =
            self.settings.clone();
        let mode_settings =
            ModeSettings { model: model.clone(), reasoning_effort: effort.clone(), developer_instructions: None };
        ThreadSettings {
            cwd,
            approval_policy: approval_policy.reported(),
            approvals_reviewer: ApprovalsReviewer::User,
            sandbox_policy,
            model,
            model_provider: provider,
            effort,
            summary,
            collaboration_mode: CollaborationMode { mode, settings: mode_settings },
        }
    }
}

fn defaults(keys: &Keys, provider: &str) -> Settings {
    Settings {
        model: providers::default_model(keys, provider).into(),
        provider: provider.into(),
        ..Settings::default()
    }
}

fn set<T>(setting: &mut T, value: Option<T>) {
    if let Some(value) = value {
        *setting = value;
    }
}

/// The real path is what is stored, so that no later change to a symlink can move the workspace.
pub(crate) fn real_folder(host: &Host, folder: &Path) -> Result<PathBuf, Error> {
    let path = host.expand(folder, &host.cwd);
    let real = path.canonicalize().and_then(|real| match real.to_str() {
        _ if !real.is_dir() => Err(io::ErrorKind::NotADirectory.into()),
        None => Err(io::Error::other("its name is not UTF-8")),
        Some(_) => Ok(real),
    });
    real.map_err(|source| Error::Folder { path, source })
}

fn anchor_roots(settings: &mut Settings, host: &Host, extra: &[PathBuf]) {
    let SandboxPolicy::WorkspaceWrite(workspace) = &mut settings.sandbox_policy else { return };
    let listed = std::mem::take(&mut workspace.writable_roots);
    for root in listed.iter().chain(extra).map(|root| host.expand(root, &settings.cwd)) {
        if !workspace.writable_roots.contains(&root) {
            workspace.writable_roots.push(root);
        }
    }
}

fn profile_mode(profile: Option<String>) -> Result<Option<SandboxMode>, ConfigError> {
    profile
        .map(|name| SandboxMode::from_profile(&name).ok_or_else(|| ConfigError::unknown_permission_profile(&name)))
        .transpose()
}

/// A client that names no environment, or another machine, does not want commands to run on this one.
fn local_folder(environments: Option<Vec<EnvironmentChoice>>) -> Result<Option<PathBuf>, ConfigError> {
    match environments.as_deref() {
        None => Ok(None),
        Some([only]) if only.environment_id == "local" => Ok(Some(only.cwd.clone())),
        Some(_) => {
            Err(ConfigError::Unenforceable { setting: "this list of environments".into(), cure: "name `local` alone" })
        }
    }
}
