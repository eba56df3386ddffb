//! What a turn runs with. It is read afresh for each turn, so that edits to config and rules need no restart.

use std::sync::Arc;

use latigo_config::Config;
use latigo_model::is_recent_gpt;
use latigo_store::Settings;
use latigo_tools::rules::RuleSet;
use parking_lot::Mutex;

use crate::{Error, Thread, Workspace, providers::Connection, settings::Chosen};

pub(crate) struct Setup {
    pub(super) chosen: Chosen,
    pub(crate) config: Config,
    pub(super) connection: Connection,
    pub(crate) rules: Mutex<RuleSet>,
    /// Made when a tool first needs it, and again after a grant.
    pub(crate) workspace: Mutex<Option<Arc<Workspace>>>,
}

impl Setup {
    pub(super) fn load(thread: &Thread) -> Result<Self, Error> {
        let (harness, chosen) = (&thread.0.harness, thread.chosen());
        let config = chosen.config(harness.host())?;
        let mut rules = RuleSet::default();
        config.rule_files.iter().try_for_each(|file| rules.load(&file.path, &file.text))?;
        let connection = harness.0.providers.connect(harness.host(), &config.keys, &chosen.settings.provider)?;
        Ok(Self { chosen, config, connection, rules: Mutex::new(rules), workspace: Mutex::default() })
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.chosen.settings
    }

    /// The size of the model's context in tokens, if it is known.
    pub(super) fn context_window(&self) -> Option<u64> {
        self.config.keys.model_context_window.or(is_recent_gpt(&self.settings().model).then_some(272_000))
    }
}
