//! A provider, and what has been learnt about its models.

use std::{collections::HashMap, sync::Arc};

use latigo_model::{Fault, ModelError, ModelInfo, ModelProvider};
use parking_lot::Mutex;

pub(crate) struct Service {
    pub(crate) provider: Arc<dyn ModelProvider>,
    /// By model. `None` once the service has been asked, until it tells.
    windows: Mutex<HashMap<String, Option<u64>>>,
}

impl Service {
    pub(super) fn new(provider: Arc<dyn ModelProvider>) -> Arc<Self> {
        Arc::new(Self { provider, windows: Mutex::default() })
    }

    /// What the service has told, or else what the model's name does.
    pub(crate) fn context_window(&self, model: &str) -> Option<u64> {
        self.windows.lock().get(model).copied().flatten().or_else(|| ModelInfo::named(model).context_window)
    }

    pub(crate) fn learn_window(&self, model: &str, tokens: u64) {
        self.windows.lock().insert(model.into(), Some(tokens));
    }

    /// Asks once for each model, in the background: no turn waits for the answer.
    pub(crate) fn ask_for_window(self: &Arc<Self>, model: &str) {
        let mut windows = self.windows.lock();
        if windows.contains_key(model) {
            return;
        }
        windows.insert(model.into(), None);
        let (service, model) = (Arc::clone(self), model.to_owned());
        tokio::spawn(async move {
            let told = service.provider.context_window(&model).await;
            // What an overflow has said in the meantime is surer.
            service.windows.lock().entry(model).and_modify(|known| *known = known.or(told));
        });
    }

    pub(crate) async fn first_model(&self) -> Result<String, ModelError> {
        let usable = self.provider.models().await?.into_iter().find(|model| !model.hidden);
        usable.map(|model| model.id).ok_or_else(|| ModelError::new(Fault::Refused, "the server has no model; load one"))
    }
}
