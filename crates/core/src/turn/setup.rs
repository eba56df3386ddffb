//! What a turn runs with. It is read afresh for each turn, so that edits to config and rules need no restart.

use std::sync::{Arc, OnceLock};

use latigo_config::Config;
use latigo_protocol::{GoalStatus, WebSearchMode};
use latigo_store::Settings;
use latigo_tools::rules::RuleSet;
use parking_lot::Mutex;

use crate::{
    Error, Thread, Workspace, providers::Connection, settings::Chosen, skills::Skills, thread::State, tools::Toolbox,
};

pub(crate) struct Setup {
    chosen: Chosen,
    /// The objective and status of the thread's goal.
    pub(super) goal: Option<(String, GoalStatus)>,
    pub(crate) config: Config,
    pub(super) skills: Skills,
    pub(super) connection: Connection,
    /// The model that a local server listed first, for a thread that names none.
    pub(super) listed_model: OnceLock<String>,
    pub(crate) tools: Toolbox,
    pub(crate) rules: Mutex<RuleSet>,
    /// Made when a tool first needs it, and again after a grant.
    pub(crate) workspace: Mutex<Option<Arc<Workspace>>>,
}

impl Setup {
    pub(super) fn load(thread: &Thread) -> Result<Self, Error> {
        let (harness, chosen) = (thread.harness(), thread.chosen());
        let config = chosen.config(harness.host())?;
        thread.follow_allowlist(&chosen.settings, &config.keys)?;
        let mut rules = RuleSet::default();
        config.rule_files.iter().try_for_each(|file| rules.load(&file.path, &file.text))?;
        let connection = harness.providers().connect(harness.host(), &config.keys, &chosen.settings.provider)?;
        let mut tools = Toolbox::new(thread, &chosen.settings, &config.keys);
        thread.sync_mcp_servers(&config.keys, &chosen.settings.cwd, |server| server.required);
        tools.set_mcp_tools(thread.session().mcp.specs());
        Ok(Self {
            tools,
            skills: Skills::find(harness, &chosen.settings.cwd, &config.keys),
            goal: goal_of(&thread.state()),
            chosen,
            config,
            connection,
            listed_model: OnceLock::new(),
            rules: Mutex::new(rules),
            workspace: Mutex::default(),
        })
    }

    /// Whether a client has changed nothing since this was loaded.
    pub(super) fn is_current(&self, state: &State) -> bool {
        state.chosen == self.chosen && goal_of(state) == self.goal
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.chosen.settings
    }

    /// The name that requests give.
    pub(super) fn model(&self) -> &str {
        self.listed_model.get().unwrap_or(&self.settings().model)
    }

    /// The size of the model's context in tokens, if it is known.
    pub(super) fn context_window(&self) -> Option<u64> {
        self.config.keys.model_context_window.or_else(|| self.connection.service.context_window(self.model()))
    }

    /// What the user should know about the provider.
    pub(super) fn notices(&self) -> impl Iterator<Item = String> {
        let (Settings { provider, model, .. }, search) = (self.settings(), self.config.keys.web_search);
        let chosen = self.chosen.provider_found_by.map(|variable| {
            format!(
                "using {model} from {provider}, because {variable} is set; set model_provider to choose for yourself"
            )
        });
        let lacks_search = self.connection.wire.is_some_and(|wire| !wire.can_search(search));
        let no_search = (search != WebSearchMode::Disabled && lacks_search)
            .then(|| format!("web search is off: {provider} has none that keeps to the web_search setting"));
        chosen.into_iter().chain(no_search)
    }
}

fn goal_of(state: &State) -> Option<(String, GoalStatus)> {
    state.goal.as_ref().map(|goal| (goal.objective.clone(), goal.status))
}
