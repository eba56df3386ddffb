//! A provider, and what has been learnt about its models.

use std::{collections::HashMap, sync::Arc};

use latigo_model::{Fault, ModelError, ModelInfo, ModelProvider};
use latigo_protocol::Price;
use parking_lot::Mutex;

pub(crate) struct Service {
    pub(crate) provider: Arc<dyn ModelProvider>,
    /// By model. `None` once the service has been asked, until it tells.
    windows: Mutex<HashMap<String, Option<u64>>>,
    prices: Mutex<HashMap<String, Price>>,
}

impl Service {
    pub(super) fn new(provider: Arc<dyn ModelProvider>) -> Arc<Self> {
        Arc::new(Self { provider, windows: Mutex::default(), prices: Mutex::default() })
    }

    /// What the service has told, or else what the model's name does.
    pub(crate) fn context_window(&self, model: &str) -> Option<u64> {
        self.windows.lock().get(model).copied().flatten().or_else(|| ModelInfo::named(model).context_window)
    }

    pub(crate) fn learn_window(&self, model: &str, tokens: u64) {
        self.windows.lock().insert(model.into(), Some(tokens));
    }

    /// Asks once for each model, in the background: no turn waits for the answer.
    pub(crate) fn ask_for_window(self: &Arc<Self>, model: &str, is_local: bool) {
        let mut windows = self.windows.lock();
        if windows.contains_key(model) {
            return;
        }
        windows.insert(model.into(), None);
        let (service, model) = (Arc::clone(self), model.to_owned());
        tokio::spawn(async move {
            let told = service.provider.context_window(&model).await;
            // What an overflow has said in the meantime is surer.
            service.windows.lock().entry(model.clone()).and_modify(|known| *known = known.or(told));
            // The window came from the list of models, which is still at hand.
            if !is_local && told.is_some() {
                service.ask_for_price(&model).await;
            }
        });
    }

    pub(crate) fn price(&self, model: &str) -> Option<Price> {
        self.prices.lock().get(model).copied()
    }

    pub(crate) async fn ask_for_price(&self, model: &str) {
        let listed = self.provider.models().await.unwrap_or_default().into_iter().find(|listed| listed.id == model);
        self.prices.lock().extend(listed.and_then(|listed| Some((listed.id, listed.price?))));
    }

    pub(crate) async fn first_model(&self) -> Result<String, ModelError> {
        let usable = self.provider.models().await?.into_iter().find(|model| !model.hidden);
        usable.map(|model| model.id).ok_or_else(|| ModelError::new(Fault::Refused, "the server has no model; load one"))
    }
}
