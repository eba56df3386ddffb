//! Which environment variables commands get.

use std::{collections::BTreeMap, sync::LazyLock};

use regex_lite::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use wildmatch::WildMatch;

use crate::{Host, Keys, Variables};

pub(crate) const CORE: [&str; 10] =
    ["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"];

/// A variable is taken for a secret when a word of its name ends in one of these.
pub(crate) const SECRET_WORDS: [&str; 10] =
    ["KEY", "KEYS", "SECRET", "SECRETS", "TOKEN", "TOKENS", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIALS"];

/// A URL's password. Over HTTP the user's name counts too, since it is often a token.
static URL_CREDENTIAL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)(https?://)[^/\s]*@|(://[^/:@\s]*):[^/\s]*(@)").expect("it is valid"));

/// The `[shell_environment_policy]` table. Patterns take `*` and `?`, in any case.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ShellEnvironmentPolicy {
    /// Which of Latigo's own variables to start from.
    inherit: Inherit,
    /// Passes on variables whose names look like secrets, and the passwords in URLs. Model keys stay out even so.
    ignore_default_excludes: bool,
    /// Patterns of names to leave out.
    exclude: Vec<String>,
    /// If any are given, only names that match one are kept.
    include_only: Vec<String>,
    /// Variables to add, after all filters.
    set: BTreeMap<String, String>,
    /// Another way to write `exclude` and `include_only`.
    filters: BTreeMap<String, Filter>,
}

#[derive(Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Inherit {
    #[default]
    All,
    Core,
    None,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Filter {
    Include,
    Exclude,
}

impl Keys {
    /// The environment of the agent's commands.
    pub fn command_variables(&self, host: &Host) -> Variables {
        let policy = &self.shell_environment_policy;
        let excluded = policy.patterns(&policy.exclude, Filter::Exclude);
        let included = policy.patterns(&policy.include_only, Filter::Include);
        let key_names: Vec<&str> = self.key_variables().collect();
        // Local servers take placeholder keys such as "none", which other variables may well contain.
        let keys: Vec<&str> =
            key_names.iter().filter_map(|name| host.variable(name)).filter(|key| key.len() >= 16).collect();

        let mut variables = host.variables.clone();
        variables.retain(|name, value| {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            let inherited = policy.inherit == Inherit::All || policy.inherit == Inherit::Core && CORE.contains(&&*name);
            let is_model_key = key_names.contains(&&*name) || keys.iter().any(|key| value.contains(key.trim()));
            inherited
                && !is_model_key
                && (policy.ignore_default_excludes || !looks_secret(&name, &value))
                && !excluded.iter().any(|pattern| pattern.matches(&name))
                && (included.is_empty() || included.iter().any(|pattern| pattern.matches(&name)))
        });
        // Such a variable is not left out, because pip, for one, would then quietly turn to the public index.
        for value in variables.values_mut().filter(|_| !policy.ignore_default_excludes) {
            if let Some(text) = value.to_str().filter(|text| text.contains("://") && text.contains('@')) {
                *value = URL_CREDENTIAL.replace_all(text, "$1$2$3").into_owned().into();
            }
        }
        variables.extend(policy.set.iter().map(|(name, value)| (name.into(), value.into())));
        variables
    }
}

impl ShellEnvironmentPolicy {
    fn patterns(&self, listed: &[String], kind: Filter) -> Vec<WildMatch> {
        let filters = self.filters.iter().filter(|(_, filter)| **filter == kind).map(|(pattern, _)| pattern);
        listed.iter().chain(filters).map(|pattern| WildMatch::new_case_insensitive(pattern)).collect()
    }
}

fn looks_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    if name.starts_with("OTEL_") && (name.ends_with("_HEADERS") || name.ends_with("_ENDPOINT") && value.contains('@')) {
        return true;
    }
    // These name settings, and git refuses to run when one of them is missing.
    !name.starts_with("GIT_CONFIG_KEY_")
        && name.split(['_', '-']).any(|word| SECRET_WORDS.iter().any(|secret| word.ends_with(secret)))
}
