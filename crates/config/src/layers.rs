//! Stacking the layers into one configuration.

use std::path::{Path, PathBuf};

use latigo_protocol::ConfigLayerSource;

use crate::{
    ConfigError, Hooks, Host, Keys, Overrides, TextFile,
    layer::{Layer, Tree, read_keys},
    overrides::merge,
    project_folders,
    text::{read_rule_files, read_text},
};

/// The settings in force for work in one folder.
#[derive(Debug)]
pub struct Config {
    pub keys: Keys,
    /// The user's `.rules` files, then those of trusted project folders.
    pub rule_files: Vec<TextFile>,
    pub hooks: Hooks,
    /// Project folders that were left out, because the user has not trusted them as they are now.
    pub untrusted: Vec<PathBuf>,
    /// Lowest first. The first is the user's `config.toml`.
    pub(crate) layers: Vec<Layer>,
    /// The project files that may hold hooks and are not layers, each with whether it is trusted.
    pub(crate) project_hooks: Vec<(TextFile, bool)>,
}

impl Config {
    /// The settings for the agent to work with. It fails on any that cannot be enforced.
    pub fn load(host: &Host, cwd: &Path, overrides: &Overrides) -> Result<Self, ConfigError> {
        let mut config = Self::inspect(host, Some(cwd), overrides)?;
        config.rule_files.splice(..0, read_rule_files(&host.home)?);
        config.hooks = Hooks::load(host, &config)?;
        Ok(config)
    }

    /// The keys as they stand, enforceable or not, without the user's rules or any hook. With no `cwd`, no project
    /// has a say.
    pub fn inspect(host: &Host, cwd: Option<&Path>, overrides: &Overrides) -> Result<Self, ConfigError> {
        Self::above(user_layer(host, read_text(&host.config_file())?)?, host, cwd, overrides)
    }

    pub(crate) fn above(
        user: Layer,
        host: &Host,
        cwd: Option<&Path>,
        overrides: &Overrides,
    ) -> Result<Self, ConfigError> {
        let mut layers = vec![user];
        let (mut rule_files, mut project_hooks, mut untrusted) = (Vec::new(), Vec::new(), Vec::new());
        for folder in cwd.into_iter().flat_map(|cwd| project_folders(host, cwd)) {
            if folder.is_trusted(host) {
                layers
                    .push(Layer::of_file(ConfigLayerSource::Project { dot_codex_folder: folder.path }, folder.config)?);
                rule_files.extend(folder.rules);
                project_hooks.extend(folder.hooks.map(|file| (file, true)));
            } else {
                project_hooks.extend(folder.config.into_iter().chain(folder.hooks).map(|file| (file, false)));
                untrusted.push(folder.path);
            }
        }
        if !host.overrides.0.is_empty() {
            layers.push(Layer::of_flags(host.overrides.0.clone())?);
        }
        if !overrides.0.is_empty() {
            // A client chose these, so the user could do nothing about a warning.
            layers.push(Layer::of_tree(ConfigLayerSource::SessionFlags, overrides.0.clone()));
        }
        if let Some(name) = layers.iter().rev().find_map(|layer| layer.tree.get("profile")?.as_str()) {
            layers.insert(1, profile_layer(host, &layers, name)?);
        }
        let keys = read_keys(&merged(&layers))?.0;
        Ok(Self { keys, rule_files, hooks: Hooks::default(), untrusted, layers, project_hooks })
    }
}

pub(crate) fn user_layer(host: &Host, file: Option<TextFile>) -> Result<Layer, ConfigError> {
    Layer::of_file(ConfigLayerSource::User { file: host.config_file(), profile: None }, file)
}

/// The table `[profiles.NAME]`, or else the file `NAME.config.toml` in the home.
fn profile_layer(host: &Host, layers: &[Layer], name: &str) -> Result<Layer, ConfigError> {
    let source = |file| ConfigLayerSource::User { file, profile: Some(name.into()) };
    if let Some(table) = merged(layers).get("profiles").and_then(|profiles| profiles.get(name)?.as_object()) {
        return Ok(Layer::of_tree(source(host.config_file()), table.clone()));
    }
    let path = host.home.join(format!("{name}.config.toml"));
    let file = if name.contains('/') { None } else { read_text(&path)? };
    Layer::of_file(source(path), Some(file.ok_or_else(|| ConfigError::UnknownProfile(name.into()))?))
}

pub(crate) fn merged(layers: &[Layer]) -> Tree {
    let mut tree = Tree::new();
    layers.iter().for_each(|layer| merge(&mut tree, layer.tree.clone()));
    tree
}
