//! Writing to the user's `config.toml`, when a client asks for it.

use std::{
    fs::{DirBuilder, File},
    os::unix::fs::DirBuilderExt,
    path::Path,
};

use latigo_protocol::{
    ConfigBatchWriteParams, ConfigEdit, ConfigWriteResponse, MergeStrategy, OverriddenMetadata, WriteStatus,
};

use crate::{
    Config, ConfigError, Host, Overrides, SkillSwitch, TextFile,
    edit::edited,
    layer::{Tree, lookup, read_keys},
    layers::{merged, user_layer},
    overrides::key_path,
    report::{leaves, redacted},
    text::{read_for_editing, read_text, replace_file},
};

/// Makes all of the edits or none. It blocks while another process is writing.
pub fn write_user_config(host: &Host, params: &ConfigBatchWriteParams) -> Result<ConfigWriteResponse, ConfigError> {
    let path = host.config_file();
    if params.file_path.as_ref().is_some_and(|named| !is_same_file(named, &path)) {
        return Err(ConfigError::NotWritable(path));
    }
    let _lock = lock(host)?;
    write_locked(host, params)
}

/// Adds an entry to `skills.config`, in place of any for the same skill.
pub fn switch_skill(host: &Host, switch: &SkillSwitch) -> Result<(), ConfigError> {
    let _lock = lock(host)?;
    let mut switches = read_keys(&user_layer(host, read_text(&host.config_file())?)?.tree)?.0.skills.config;
    switches.retain(|old| (&old.path, &old.name) != (&switch.path, &switch.name));
    let value = switches.iter().chain([switch]).map(|switch| serde_json::json!(switch)).collect();
    let edits = vec![ConfigEdit { key_path: "skills.config".into(), value, merge_strategy: MergeStrategy::Replace }];
    write_locked(host, &ConfigBatchWriteParams { edits, file_path: None, expected_version: None }).map(drop)
}

fn write_locked(host: &Host, params: &ConfigBatchWriteParams) -> Result<ConfigWriteResponse, ConfigError> {
    let path = host.config_file();
    let (old, style) = read_for_editing(&path)?;
    if let Some(expected) = &params.expected_version
        && *expected != user_layer(host, Some(old.clone()))?.version()
    {
        return Err(ConfigError::VersionConflict(path));
    }

    let text = edited(&old, &params.edits)?;
    // A fault in the new text has no line in any file yet, so it is reported by its key.
    if let Ok(tree) = toml::from_str::<Tree>(&text) {
        read_keys(&tree).map_err(ConfigError::BadEdit)?.0.named_sandbox_mode()?;
    }
    let user = user_layer(host, Some(TextFile { path: path.clone(), text: text.clone() }))?;
    let version = user.version();
    let config = Config::above(user, host, None, &Overrides::default())?;
    if text != old.text {
        replace_file(&path, &style.apply(&text))?;
    }
    let overridden_metadata = params.edits.iter().find_map(|edit| overriding(&config, edit));
    let status = if overridden_metadata.is_some() { WriteStatus::OkOverridden } else { WriteStatus::Ok };
    Ok(ConfigWriteResponse { status, version, file_path: path, overridden_metadata })
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    one == other || one.canonicalize().is_ok_and(|real| other.canonicalize().is_ok_and(|other| other == real))
}

/// Without it, one of two edits made at the same time would be lost.
fn lock(host: &Host) -> Result<File, ConfigError> {
    let path = host.state_dir().join("config.lock");
    let locked = DirBuilder::new().recursive(true).mode(0o700).create(host.state_dir()).and_then(|()| {
        let file = File::create(&path)?;
        file.lock().map(|()| file)
    });
    locked.map_err(|source| ConfigError::Write { path, source })
}

/// The layer that keeps `edit` from taking effect, if there is one.
fn overriding(config: &Config, edit: &ConfigEdit) -> Option<OverriddenMetadata> {
    let (key, effective) = (key_path(&edit.key_path), merged(&config.layers));
    let written = edit.value.as_object().map_or_else(|| vec![Vec::new()], leaves);
    let mut written = written.into_iter().map(|rest| [key.clone(), rest].concat());
    let lost = written.find(|key| lookup(&effective, key) != lookup(&config.layers[0].tree, key))?;
    let layer = config.layers[1..].iter().rfind(|layer| lookup(&layer.tree, &lost).is_some())?;
    Some(OverriddenMetadata {
        message: format!("`{}` is overridden by {layer}", lost.join(".")),
        overriding_layer: layer.metadata(),
        effective_value: lookup(&redacted(effective), &key).cloned().unwrap_or_default(),
    })
}
