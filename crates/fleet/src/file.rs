//! `fleet.toml`: who may submit tasks, for which repositories, and how workers run them.

use std::{collections::BTreeMap, path::Path};

use latigo_core::config::read_text;
use latigo_net::gate::TokenDigest;
use serde::Deserialize;
use url::Url;

use crate::Error;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct FleetFile {
    /// The SHA-256 of each user's token.
    users: BTreeMap<String, String>,
    pub(crate) repositories: BTreeMap<String, Repository>,
    /// The command that ends by running Latigo. When it is empty, the worker runs its own binary.
    pub(crate) launcher: Vec<String>,
    /// The variables that the launcher gets, beside a few plain ones.
    pub(crate) pass_env: Vec<String>,
    /// Whether a user may approve what leaves Latigo's sandbox.
    pub(crate) allow_escalation: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Repository {
    pub(crate) url: String,
    #[serde(rename = "ref")]
    pub(crate) default_ref: Option<String>,
    pub(crate) setup: Option<String>,
    #[serde(default)]
    pub(crate) allow_push: bool,
}

impl FleetFile {
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        let file = read_text(path).map_err(latigo_core::Error::from)?;
        let text = file.ok_or_else(|| Error::in_file(path, "there is no such file"))?.text;
        let tree: toml::Table = text.parse().map_err(|error| Error::in_file(path, error))?;
        let file: Self = serde_json::from_str(&serde_json::to_string(&tree)?).map_err(|error| {
            // The position is one in the JSON, which nobody has seen.
            Error::in_file(path, error.to_string().split(" at line ").next().unwrap_or_default())
        })?;
        file.check().map_err(|problem| Error::in_file(path, problem))?;
        Ok(file)
    }

    pub(crate) fn users(&self) -> Vec<(String, TokenDigest)> {
        self.users.iter().filter_map(|(name, digest)| Some((name.clone(), digest.parse().ok()?))).collect()
    }

    fn check(&self) -> Result<(), String> {
        if self.repositories.is_empty() {
            return Err("it names no repository; add [repositories.NAME] with a url".into());
        }
        let mut digests = Vec::new();
        for (name, digest) in &self.users {
            let digest = digest.parse::<TokenDigest>().map_err(|error| format!("users.{name}: {error}"))?;
            if digests.contains(&digest) {
                return Err(format!("users.{name} has the token of another user"));
            }
            digests.push(digest);
        }
        for (name, repository) in &self.repositories {
            if name.contains('/') || !is_plain_ref(name) {
                return Err(format!("a repository's name is letters, digits and ._-, which {name:?} is not"));
            }
            if repository.url.is_empty() || repository.url.starts_with('-') {
                return Err(format!("repositories.{name}.url is not the address of a repository"));
            }
            // Git puts the address on command lines, which a task's commands can read at the `landlock` level.
            if Url::parse(&repository.url).is_ok_and(|url| url.password().is_some()) {
                return Err(format!("keep the password out of repositories.{name}.url; give git a credential helper"));
            }
            if !repository.default_ref.as_deref().is_none_or(is_plain_ref) {
                return Err(format!("repositories.{name}.ref is not a branch, a tag or a commit"));
            }
        }
        match self.pass_env.iter().find(|name| name.starts_with("PG")) {
            Some(name) => Err(format!("pass_env would hand {name}, a setting of the database, to the agent")),
            None => Ok(()),
        }
    }
}

/// Whether git can take it for nothing but a name: not an option, a pattern, a range or a pair of refs.
pub(crate) fn is_plain_ref(name: &str) -> bool {
    name.len() <= 255
        && name.starts_with(char::is_alphanumeric)
        && name.chars().all(|letter| letter.is_alphanumeric() || "._-/+".contains(letter))
        && !name.contains("..")
}

/// Only this branch is ever pushed, so a task cannot overwrite another.
pub(crate) fn branch_of(task: &str) -> String {
    format!("latigo/{task}")
}
