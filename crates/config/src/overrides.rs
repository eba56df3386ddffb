//! Settings given on a command line or by a client.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{ConfigError, Keys, layer::read_keys, mcp, provider};

/// No real key is this deep, and a much deeper tree could not be read back from the store.
const MAX_KEY_PARTS: usize = 16;

/// A tree of `config.toml` keys that wins over the files.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Overrides(pub(crate) Map<String, Value>);

impl Overrides {
    /// Sets a key, which may be dotted. A null value sets nothing.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        let nested =
            key_path(key).into_iter().rev().fold(value.into(), |inner, name| Value::from_iter([(name, inner)]));
        if let Value::Object(tree) = nested {
            merge(&mut self.0, tree);
        }
    }

    /// Puts `upper` on top of these.
    pub fn extend(&mut self, upper: Self) {
        merge(&mut self.0, upper.0);
    }

    pub fn into_map(self) -> Map<String, Value> {
        self.0
    }

    /// The `KEY=VALUE` texts that make these overrides in another process.
    pub fn assignments(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter_map(|(key, value)| Some(format!("\"{key}\"={}", toml::Value::try_from(value).ok()?)))
    }

    /// The keys that these overrides set.
    pub fn keys(&self) -> Result<Keys, ConfigError> {
        Ok(read_keys(&self.0)?.0)
    }

    /// These overrides without what may hold credentials, fit to be stored with a thread.
    pub fn without_secrets(&self) -> Map<String, Value> {
        let mut tree = self.0.clone();
        remove_secrets(&mut tree);
        tree
    }
}

fn remove_secrets(tree: &mut Map<String, Value>) {
    tables_under(tree, "model_providers").for_each(provider::keep_no_secrets);
    tables_under(tree, "mcp_servers").for_each(mcp::keep_only_limits);
    tables_under(tree, "profiles").for_each(remove_secrets);
    if let Some(Value::Object(policy)) = tree.get_mut("shell_environment_policy") {
        policy.remove("set");
    }
    // Traces are the process's affair and not a thread's, and their headers are credentials.
    tree.remove("otel");
}

fn tables_under<'a>(tree: &'a mut Map<String, Value>, key: &str) -> impl Iterator<Item = &'a mut Map<String, Value>> {
    let named = tree.get_mut(key).and_then(Value::as_object_mut);
    named.into_iter().flat_map(Map::values_mut).filter_map(Value::as_object_mut)
}

impl From<Map<String, Value>> for Overrides {
    fn from(keys: Map<String, Value>) -> Self {
        let mut overrides = Self::default();
        keys.into_iter().for_each(|(key, value)| overrides.set(&key, value));
        overrides
    }
}

/// Reads `KEY=VALUE`. The value is TOML, or else a bare word.
impl FromStr for Overrides {
    type Err = ConfigError;

    fn from_str(assignment: &str) -> Result<Self, ConfigError> {
        let (key, value) = assignment
            .split_once('=')
            .filter(|(key, _)| key_path(key).first().is_some_and(|name| is_bare_name(name)))
            .ok_or_else(|| ConfigError::NotAnAssignment(assignment.into()))?;
        let parsed = toml::de::ValueDeserializer::parse(value.trim()).and_then(Value::deserialize);
        let mut overrides = Self::default();
        overrides.set(key.trim(), parsed.unwrap_or_else(|_| value.trim().into()));
        Ok(overrides)
    }
}

/// Every top-level key is one. Any other would be split anew, into another key, when it is stored or passed on.
fn is_bare_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
}

/// Splits a dotted key. A dot between double quotes is part of a name.
pub(crate) fn key_path(key: &str) -> Vec<String> {
    let mut quoted = false;
    let names = key.splitn(MAX_KEY_PARTS, |c| {
        quoted ^= c == '"';
        c == '.' && !quoted
    });
    names.map(|name| name.trim().trim_matches('"').to_owned()).collect()
}

/// Tables merge key by key; anything else is replaced.
pub(crate) fn merge(lower: &mut Map<String, Value>, upper: Map<String, Value>) {
    for (key, value) in upper {
        match value {
            Value::Null => {}
            // This table is one value, whose keys say which policy it is.
            Value::Object(table) if key != "approval_policy" => {
                let slot = lower.entry(key).or_insert(Value::Null);
                let mut merged = if let Value::Object(below) = slot.take() { below } else { Map::new() };
                merge(&mut merged, table);
                *slot = merged.into();
            }
            value => drop(lower.insert(key, value)),
        }
    }
}
