//! Reading and changing the configuration. Keys inside it are spelt as in `config.toml`.

use std::{collections::BTreeMap, path::PathBuf};

use macro_rules_attribute::apply;
use serde_json::{Map, Value};

use crate::{ThreadId, scalar::or_default};

#[apply(wire!)]
#[derive(Default)]
pub struct ConfigReadParams {
    /// Adds the project layers that apply in this folder.
    pub cwd: Option<PathBuf>,
    #[serde(default, deserialize_with = "or_default")]
    pub include_layers: bool,
}

#[apply(wire!)]
pub struct ConfigReadResponse {
    pub config: Map<String, Value>,
    /// For each dotted key, the layer that set it.
    pub origins: BTreeMap<String, ConfigLayerMetadata>,
    /// The one that wins comes first.
    pub layers: Option<Vec<ConfigLayer>>,
}

#[apply(tagged!)]
pub enum ConfigLayerSource {
    User {
        file: PathBuf,
        profile: Option<String>,
    },
    Project {
        dot_codex_folder: PathBuf,
    },
    /// The server's command line.
    SessionFlags,
}

#[apply(wire!)]
pub struct ConfigLayerMetadata {
    pub name: ConfigLayerSource,
    /// Changes whenever the layer's settings do.
    pub version: String,
}

#[apply(wire!)]
pub struct ConfigLayer {
    #[serde(flatten)]
    pub metadata: ConfigLayerMetadata,
    pub config: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disabled_reason: Option<String>,
}

#[apply(wire!)]
pub struct ConfigEdit {
    pub key_path: String,
    /// Null removes the key.
    pub value: Value,
    pub merge_strategy: MergeStrategy,
}

/// What becomes of the other keys of a table that is written to.
#[apply(wire!)]
#[derive(Copy)]
pub enum MergeStrategy {
    Replace,
    Upsert,
}

#[apply(wire!)]
pub struct ConfigValueWriteParams {
    #[serde(flatten)]
    pub edit: ConfigEdit,
    pub file_path: Option<PathBuf>,
    pub expected_version: Option<String>,
}

#[apply(wire!)]
pub struct ConfigBatchWriteParams {
    pub edits: Vec<ConfigEdit>,
    /// If given, it must be the user's `config.toml`.
    pub file_path: Option<PathBuf>,
    /// Refuses the write if the file's settings have changed since this version was read.
    pub expected_version: Option<String>,
}

#[apply(wire!)]
pub struct ConfigWriteResponse {
    pub status: WriteStatus,
    pub version: String,
    pub file_path: PathBuf,
    pub overridden_metadata: Option<OverriddenMetadata>,
}

#[apply(wire!)]
#[derive(Copy)]
pub enum WriteStatus {
    Ok,
    /// The value was written, but a higher layer wins over it.
    OkOverridden,
}

#[apply(wire!)]
pub struct OverriddenMetadata {
    pub message: String,
    pub overriding_layer: ConfigLayerMetadata,
    pub effective_value: Value,
}

#[apply(wire!)]
pub struct ConfigRequirementsReadParams {}

#[apply(wire!)]
pub struct ConfigRequirementsReadResponse {
    /// Always null: no administrator's file limits the settings.
    pub requirements: (),
}

#[apply(wire!)]
#[derive(Default)]
pub struct PermissionProfileListParams {
    pub cursor: Option<String>,
    pub limit: Option<u32>,
}

#[apply(wire!)]
pub struct PermissionProfileSummary {
    pub id: String,
    pub description: Option<String>,
    pub allowed: bool,
}

#[apply(wire!)]
#[derive(Default)]
pub struct ExperimentalFeatureListParams {
    pub cursor: Option<String>,
    pub limit: Option<u32>,
    /// Reports the features as this thread has them.
    pub thread_id: Option<ThreadId>,
}

#[apply(wire!)]
pub struct ExperimentalFeature {
    /// Its key in `[features]`.
    pub name: String,
    pub description: Option<String>,
    pub stage: FeatureStage,
    pub enabled: bool,
    pub default_enabled: bool,
}

#[apply(wire!)]
#[derive(Copy)]
pub enum FeatureStage {
    Stable,
}

/// A warning about the user's set-up that belongs to no thread.
#[apply(wire!)]
pub struct ConfigWarningNotification {
    pub summary: String,
}
