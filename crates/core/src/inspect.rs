//! The configuration, for showing rather than for working with.

use latigo_config::{Config, Keys, Overrides};
use latigo_protocol::ThreadId;

use crate::{Error, Harness};

impl Harness {
    /// The keys in force for a thread, loaded or not. With no thread, those that apply outside any project.
    pub async fn keys_for(&self, thread: Option<ThreadId>) -> Result<Keys, Error> {
        let (cwd, overrides) = match thread {
            Some(id) => {
                let settings = self.log(id).store.get(id).await?.settings;
                (Some(settings.cwd), settings.config.into())
            }
            None => (None, Overrides::default()),
        };
        Ok(Config::inspect(self.host(), cwd.as_deref(), &overrides)?.keys)
    }
}
