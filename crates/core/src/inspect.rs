//! The configuration, for showing rather than for working with.

use std::path::{Path, PathBuf};

use latigo_config::{Config, ConfigError, Hooks, Keys, Overrides};
use latigo_protocol::{FileProblem, HooksListEntry, ThreadId};

use crate::{Error, Harness, settings::real_folder};

impl Harness {
    /// The keys in force for a thread, loaded or not. With no thread, those that apply outside any project.
    pub async fn keys_for(&self, thread: Option<ThreadId>) -> Result<Keys, Error> {
        let (cwd, overrides) = self.place_of(thread).await?;
        Ok(Config::inspect(self.host(), cwd.as_deref(), &overrides)?.keys)
    }

    /// The hooks that are set up for work in `cwd`, trusted or not. With none, those of `thread` or else of the host.
    pub async fn list_hooks(&self, cwd: Option<&Path>, thread: Option<ThreadId>) -> Result<HooksListEntry, Error> {
        let (own_cwd, overrides) = self.place_of(thread).await?;
        let cwd = real_folder(self.host(), cwd.or(own_cwd.as_deref()).unwrap_or(Path::new("")))?;
        let (Hooks { all, warnings }, errors) = match Config::load(self.host(), &cwd, &overrides) {
            Ok(config) => (config.hooks, Vec::new()),
            Err(error) => {
                let path = match &error {
                    ConfigError::File { path, .. }
                    | ConfigError::BadHook { path, .. }
                    | ConfigError::Read { path, .. } => path,
                    _ => &cwd,
                };
                (Hooks::default(), vec![FileProblem { path: path.clone(), message: error.to_string() }])
            }
        };
        Ok(HooksListEntry { cwd, hooks: all.into_iter().map(|hook| hook.metadata).collect(), warnings, errors })
    }

    /// A thread's folder and its own settings.
    async fn place_of(&self, thread: Option<ThreadId>) -> Result<(Option<PathBuf>, Overrides), Error> {
        let Some(id) = thread else { return Ok(Default::default()) };
        let settings = self.log(id).store.get(id).await?.settings;
        Ok((Some(settings.cwd), settings.config.into()))
    }
}
