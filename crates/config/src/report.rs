//! The configuration as clients are shown it: where each value comes from, and no credentials.

use std::collections::BTreeMap;

use latigo_protocol::{ConfigLayer, ConfigLayerMetadata, ConfigLayerSource, ConfigReadResponse};
use serde_json::Value;

use crate::{
    Config,
    layer::{KeyPath, Layer, Tree, lookup},
    layers::merged,
    shell_env::SECRET_WORDS,
};

pub(crate) const REDACTED: &str = "[redacted]";

/// Any text under these keys may be a credential.
const SECRET_HOLDERS: [&str; 6] = ["args", "env", "headers", "http_headers", "query_params", "set"];
/// These hold the names of variables, never their values.
const VARIABLE_NAMES: [&str; 2] = ["env_http_headers", "env_key"];

impl Config {
    pub fn report(&self, with_layers: bool) -> ConfigReadResponse {
        let mut config = merged(&self.layers);
        let mut origins = BTreeMap::new();
        for layer in &self.layers {
            let metadata = layer.metadata();
            let in_force = leaves(&layer.tree).into_iter().filter(|key| lookup(&config, key).is_some());
            origins.extend(in_force.map(|key| (key.join("."), metadata.clone())));
        }
        // Clients decode these two strictly, and no longer know their older forms.
        if let Some(policy) = self.keys.approval_policy {
            config["approval_policy"] = serde_json::to_value(policy.reported()).unwrap_or_default();
        }
        if let Some(Value::Object(tools)) = config.get_mut("tools") {
            tools.retain(|name, value| name != "web_search" || value.is_object());
        }
        ConfigReadResponse { config: redacted(config), origins, layers: with_layers.then(|| self.shown_layers()) }
    }

    fn shown_layers(&self) -> Vec<ConfigLayer> {
        let shown = |layer: &Layer| ConfigLayer {
            metadata: layer.metadata(),
            config: redacted(layer.tree.clone()),
            disabled_reason: None,
        };
        let untrusted = self.untrusted.iter().map(|folder| ConfigLayer {
            disabled_reason: Some(
                "You have not trusted this folder as it is now. Read it, then run `latigo trust`.".into(),
            ),
            ..shown(&Layer::of_tree(ConfigLayerSource::Project { dot_codex_folder: folder.clone() }, Tree::new()))
        });
        let mut layers: Vec<_> = self.layers.iter().map(shown).collect();
        let is_user_layer = |metadata: &ConfigLayerMetadata| matches!(metadata.name, ConfigLayerSource::User { .. });
        let above_user = layers.partition_point(|layer| is_user_layer(&layer.metadata));
        layers.splice(above_user..above_user, untrusted);
        layers.reverse();
        layers
    }
}

/// The key of every value that is not a table.
pub(crate) fn leaves(tree: &Tree) -> Vec<KeyPath> {
    let under = |(name, value): (&String, &Value)| {
        let rests = value.as_object().map_or_else(|| vec![KeyPath::new()], leaves);
        rests.into_iter().map(|rest| [vec![name.clone()], rest].concat()).collect::<Vec<_>>()
    };
    tree.iter().flat_map(under).collect()
}

pub(crate) fn redacted(mut tree: Tree) -> Tree {
    tree.iter_mut().for_each(|(name, value)| redact(name, value, false));
    tree
}

fn redact(name: &str, value: &mut Value, in_secret_holder: bool) {
    if !in_secret_holder && VARIABLE_NAMES.contains(&name) {
        return;
    }
    let is_secret = in_secret_holder || SECRET_HOLDERS.contains(&name);
    match value {
        Value::Object(table) => table.iter_mut().for_each(|(name, value)| redact(name, value, is_secret)),
        Value::Array(items) => items.iter_mut().for_each(|item| redact(name, item, is_secret)),
        Value::String(text) if is_secret || names_a_secret(name) => *text = REDACTED.into(),
        Value::String(text) if name.ends_with("url") || name.ends_with("endpoint") => *text = redacted_url(text),
        _ => {}
    }
}

fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    SECRET_WORDS.iter().any(|word| name.ends_with(word))
}

/// A URL can hold a password before its host, and a key in its query.
fn redacted_url(url: &str) -> String {
    let (place, query) = url.split_once('?').map_or((url, String::new()), |(place, _)| (place, format!("?{REDACTED}")));
    match (place.split_once("://"), place.rsplit_once('@')) {
        (Some((scheme, _)), Some((_, host))) => format!("{scheme}://{REDACTED}@{host}{query}"),
        _ => format!("{place}{query}"),
    }
}
