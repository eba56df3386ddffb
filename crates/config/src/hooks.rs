//! Gathering the hooks of every layer, and judging which of them may run.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use latigo_protocol::{ConfigLayerSource, HookEvent, HookHandlerType, HookMetadata, HookSource, HookTrust};
use regex_lite::Regex;
use serde::Deserialize;

use crate::{
    Config, ConfigError, Host, TextFile,
    fault::{error_at, in_plain_words},
    hook_keys::{HookHandler, HookKeys, HookState, OnFailure},
    layer::names,
    read_text,
};

const DEFAULT_TIMEOUT_SECONDS: u64 = 600;

#[derive(Debug, Default)]
pub struct Hooks {
    /// In the order that they run: the user's, the project's, a client's.
    pub all: Vec<Hook>,
    /// For the user: hooks that are set up and will not run.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Hook {
    pub metadata: HookMetadata,
    pub blocks_on_failure: bool,
    matcher: Option<Regex>,
}

/// Where hooks are written.
struct Origin {
    path: PathBuf,
    source: HookSource,
    is_trusted: bool,
}

#[derive(Default, Deserialize)]
struct HooksFile {
    #[serde(default)]
    hooks: HookKeys,
}

impl Hooks {
    /// The hooks that run at `event`.
    pub fn at(&self, event: HookEvent) -> impl Iterator<Item = &Hook> {
        let runs = move |hook: &HookMetadata| {
            hook.event_name == event && hook.enabled && hook.trust_status == HookTrust::Trusted
        };
        self.all.iter().filter(move |hook| runs(&hook.metadata))
    }

    /// A fault in a trusted file is an error, since a guard could be lost with it.
    pub(crate) fn load(host: &Host, config: &Config) -> Result<Self, ConfigError> {
        let (mut hooks, states) = (Self::default(), &config.keys.hooks.state);
        if config.keys.features.hooks == Some(false) {
            return Ok(hooks);
        }
        if let Some(file) = read_text(&host.home.join("hooks.json"))? {
            hooks.add_file(&file, HookSource::User, true, states)?;
        }
        for layer in &config.layers {
            let Some(keys) = layer.tree.get("hooks") else { continue };
            let (path, source) = match &layer.source {
                ConfigLayerSource::User { file, .. } => (file.clone(), HookSource::User),
                ConfigLayerSource::Project { dot_codex_folder } => {
                    (dot_codex_folder.join("config.toml"), HookSource::Project)
                }
                ConfigLayerSource::SessionFlags => ("/<session-flags>".into(), HookSource::SessionFlags),
            };
            let keys = HookKeys::deserialize(keys).map_err(|error| bad_hook(&path, error))?;
            hooks.add(&keys, &Origin { path, source, is_trusted: true }, states)?;
        }
        for (file, is_trusted) in &config.project_hooks {
            // An untrusted repository must not be able to stop work by holding a bad file.
            hooks
                .add_file(file, HookSource::Project, *is_trusted, states)
                .or_else(|error| if *is_trusted { Err(error) } else { Ok(()) })?;
        }
        Ok(hooks)
    }

    fn add_file(
        &mut self,
        file: &TextFile,
        source: HookSource,
        is_trusted: bool,
        states: &BTreeMap<String, HookState>,
    ) -> Result<(), ConfigError> {
        let parsed: HooksFile = match file.path.extension() {
            _ if file.text.trim().is_empty() => HooksFile::default(),
            Some(extension) if extension == "toml" => {
                toml::from_str(&file.text).map_err(|error| bad_hook(&file.path, error))?
            }
            _ => self.parse_json(file)?,
        };
        self.add(&parsed.hooks, &Origin { path: file.path.clone(), source, is_trusted }, states)
    }

    fn parse_json(&mut self, file: &TextFile) -> Result<HooksFile, ConfigError> {
        let mut json = serde_json::Deserializer::from_str(&file.text);
        let parsed = serde_ignored::deserialize(&mut json, |key| {
            let key = names(&key).join(".");
            if !key.ends_with("description") && key != "$schema" {
                self.warnings.push(format!("{}: the key `{key}` is unknown and has no effect", file.path.display()));
            }
        });
        parsed.and_then(|parsed| json.end().map(|()| parsed)).map_err(|error| {
            let offset = file.text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
            error_at(file, offset, &in_plain_words(error.to_string().split(" at line ").next().unwrap_or_default()))
        })
    }

    fn add(
        &mut self,
        keys: &HookKeys,
        origin: &Origin,
        states: &BTreeMap<String, HookState>,
    ) -> Result<(), ConfigError> {
        let unenforceable = |what: &str| ConfigError::Unenforceable {
            setting: format!("{what} in {}", origin.path.display()),
            cure: "remove it, or set features.hooks = false to run without hooks",
        };
        if keys.guards_model_requests() && origin.is_trusted {
            return Err(unenforceable("a hook on model requests"));
        }
        for (event, event_key, groups) in keys.events() {
            let handlers = groups.iter().enumerate().flat_map(|(outer, group)| {
                group.hooks.iter().enumerate().map(move |(inner, handler)| (outer, inner, &group.matcher, handler))
            });
            for (outer, inner, matcher, handler) in handlers {
                let key = format!("{}:{event_key}:{outer}:{inner}", origin.path.display());
                let state = states.get(&key);
                let hook = Hook::new(key, event, matcher, handler, origin, state, self.all.len())?;
                let HookMetadata { enabled, trust_status, command, .. } = &hook.metadata;
                let place = origin.path.display();
                if handler.kind.as_deref().is_some_and(|kind| kind != "command") || command.trim().is_empty() {
                    let what = format!("a {event:?} hook that is not a command");
                    if hook.blocks_on_failure && *enabled && origin.is_trusted {
                        return Err(unenforceable(&what));
                    }
                    self.warnings.extend(enabled.then(|| format!("{what}, in {place}, is not run")));
                    continue;
                }
                if *enabled && *trust_status != HookTrust::Trusted {
                    self.warnings.push(format!(
                        "the {event:?} hook `{command:.100}` in {place} is not run, because you have not trusted it"
                    ));
                }
                self.all.push(hook);
            }
        }
        Ok(())
    }
}

impl Hook {
    fn new(
        key: String,
        event: HookEvent,
        matcher: &Option<String>,
        handler: &HookHandler,
        origin: &Origin,
        state: Option<&HookState>,
        display_order: usize,
    ) -> Result<Self, ConfigError> {
        let command = handler.command.clone().unwrap_or_default();
        let identity = serde_json::json!([event, matcher, command, handler.is_async]);
        let current_hash = format!("blake3:{}", blake3::hash(identity.to_string().as_bytes()));
        let trust_status = match state.and_then(|state| state.trusted_hash.as_ref()) {
            _ if origin.is_trusted => HookTrust::Trusted,
            Some(hash) if *hash == current_hash => HookTrust::Trusted,
            Some(_) => HookTrust::Modified,
            None => HookTrust::Untrusted,
        };
        Ok(Self {
            blocks_on_failure: handler.on_failure.map_or(event.is_guard(), |choice| choice == OnFailure::Block),
            matcher: compile(matcher.as_deref().unwrap_or_default(), &origin.path)?,
            metadata: HookMetadata {
                key,
                event_name: event,
                matcher: matcher.clone(),
                handler_type: HookHandlerType::Command,
                command,
                is_async: handler.is_async,
                timeout_sec: handler.timeout.map_or(DEFAULT_TIMEOUT_SECONDS, |seconds| seconds.ceil().max(1.0) as u64),
                status_message: handler.status_message.clone(),
                source: origin.source,
                source_path: origin.path.clone(),
                display_order,
                enabled: state.and_then(|state| state.enabled) != Some(false),
                is_managed: false,
                current_hash,
                trust_status,
            },
        })
    }

    /// Whether it is for something that goes by any of `names`. An event that has no names matches every hook.
    pub fn matches(&self, names: &[&str]) -> bool {
        self.matcher.as_ref().is_none_or(|matcher| names.is_empty() || names.iter().any(|name| matcher.is_match(name)))
    }
}

/// `None` for a matcher that takes everything.
fn compile(matcher: &str, path: &Path) -> Result<Option<Regex>, ConfigError> {
    if matches!(matcher.trim(), "" | "*") {
        return Ok(None);
    }
    let regex = Regex::new(&pattern_of(matcher));
    regex
        .map(Some)
        .map_err(|error| bad_hook(path, format!("the matcher `{matcher}` is no regular expression: {error}")))
}

/// A list of names means just those. Case and spacing never count: a guard that quietly never matches is worse than
/// one that matches too much.
fn pattern_of(matcher: &str) -> String {
    let names: Vec<&str> = matcher.split(['|', ',']).map(str::trim).collect();
    let is_name = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    match names.iter().all(is_name) {
        true => format!("(?i)^({})$", names.join("|")),
        false => format!("(?i){}", matcher.split('|').map(str::trim).collect::<Vec<_>>().join("|")),
    }
}

fn bad_hook(path: &Path, problem: impl ToString) -> ConfigError {
    ConfigError::BadHook { path: path.into(), problem: problem.to_string() }
}
