//! Flags that several commands take. They may stand before or after a subcommand, so two sets can be merged.

use std::path::PathBuf;

use clap::{
    ArgMatches, Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use latigo_core::{
    Host, ThreadOptions,
    config::{Overrides, PRESETS},
    proxy::{BadEntry, Entry},
};
use latigo_protocol::SandboxMode;
use serde_json::Value;

#[derive(Debug, Default, Args)]
pub struct ConfigFlags {
    /// Set a key of config.toml for this run. The value is TOML, or a bare word
    #[arg(short = 'c', long = "config", value_name = "KEY=VALUE")]
    overrides: Vec<Overrides>,
    /// Apply a profile: `[profiles.NAME]` in config.toml, or NAME.config.toml beside it
    #[arg(short, long, value_name = "NAME")]
    profile: Option<String>,
}

impl ConfigFlags {
    /// Puts these flags on top of those that `host` already has.
    pub fn apply(self, host: &mut Host) {
        for upper in self.overrides {
            host.overrides.extend(upper);
        }
        host.overrides.set("profile", self.profile);
    }

    /// Applies these flags wherever they stand in a command line, for what is set up before the command runs.
    pub(crate) fn apply_all(matches: &ArgMatches, host: &mut Host) {
        for level in std::iter::successors(Some(matches), |level| Some(level.subcommand()?.1)) {
            let overrides = level.try_get_many("overrides").ok().flatten().into_iter().flatten().cloned().collect();
            Self { overrides, profile: level.try_get_one("profile").ok().flatten().cloned() }.apply(host);
        }
    }
}

#[derive(Debug, Default, PartialEq, Args)]
pub struct ModelFlags {
    /// The model to use [default: `model` in config.toml, else the provider's usual one]
    #[arg(short, long)]
    model: Option<String>,
    /// Use a model server on this machine: Ollama, LM Studio, llama.cpp or vLLM, whichever answers
    #[arg(long)]
    oss: bool,
    /// The same as --oss, but only with this server
    #[arg(long, value_name = "NAME", value_parser = local_providers())]
    local_provider: Option<String>,
}

fn local_providers() -> PossibleValuesParser {
    PossibleValuesParser::new(PRESETS.iter().filter(|preset| preset.is_local).map(|preset| preset.id))
}

impl ModelFlags {
    /// Whether a model server on this machine has to be looked for.
    pub fn wants_local_server(&self) -> bool {
        self.oss || self.local_provider.is_some()
    }

    /// Puts these flags on top of what `options` already has.
    pub fn apply(self, options: &mut ThreadOptions) {
        let choices = &mut options.choices;
        choices.model = self.model.or(choices.model.take());
        choices.model_provider = self.local_provider.or(choices.model_provider.take());
    }
}

#[derive(Debug, Default, PartialEq, Args)]
pub struct SandboxFlags {
    /// What commands may touch [default: `sandbox_mode` in config.toml, else read-only]
    #[arg(short, long, value_name = "MODE", value_parser = sandbox_modes(), help_heading = "Sandbox")]
    sandbox: Option<SandboxMode>,
    /// The same as --sandbox workspace-write
    #[arg(long, conflicts_with = "sandbox", help_heading = "Sandbox")]
    full_auto: bool,
    /// The same as --sandbox danger-full-access: commands can do all that you can
    #[arg(long, alias = "yolo", conflicts_with_all = ["sandbox", "full_auto"], help_heading = "Sandbox")]
    dangerously_bypass_approvals_and_sandbox: bool,
    /// Work in this folder
    #[arg(short = 'C', long = "cd", value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Make another folder writable under workspace-write
    #[arg(long, value_name = "DIR", help_heading = "Sandbox")]
    add_dir: Vec<PathBuf>,
    /// Let `git commit` work under workspace-write. Git's config and hooks stay read-only
    #[arg(long, help_heading = "Sandbox")]
    allow_commit: bool,
    /// Let commands reach this host, and none that is not listed: a name, *.NAME, an address, or a preset such as @pypi
    #[arg(long, value_name = "HOST", value_delimiter = ',', value_parser = allowlist_entry, help_heading = "Sandbox")]
    allow_domain: Vec<String>,
}

fn allowlist_entry(text: &str) -> Result<String, BadEntry> {
    text.parse::<Entry>().map(|_| text.into())
}

fn sandbox_modes() -> impl TypedValueParser<Value = SandboxMode> {
    PossibleValuesParser::new(["read-only", "workspace-write", "danger-full-access"])
        .try_map(|name| name.parse::<SandboxMode>())
}

impl SandboxFlags {
    /// Puts these flags on top of what `options` already has.
    pub fn apply(self, options: &mut ThreadOptions, host: &Host) {
        let implied = match (self.dangerously_bypass_approvals_and_sandbox, self.full_auto) {
            (true, _) => Some(SandboxMode::DangerFullAccess),
            (_, true) => Some(SandboxMode::WorkspaceWrite),
            _ => None,
        };
        let choices = &mut options.choices;
        choices.sandbox = self.sandbox.or(implied).or(choices.sandbox);
        choices.cwd = self.cwd.or(choices.cwd.take());
        if self.allow_commit {
            choices.config.insert("sandbox.allow_commit".into(), true.into());
        }
        if !self.allow_domain.is_empty()
            && let Value::Array(listed) =
                choices.config.entry("sandbox.extra_domains").or_insert(Value::Array(Vec::new()))
        {
            listed.extend(self.allow_domain.into_iter().map(Value::from));
        }
        let folders = self.add_dir.iter().map(|folder| host.expand(folder, &host.cwd));
        options.extra_roots.extend(folders);
    }
}
