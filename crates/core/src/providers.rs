//! The model providers that threads use. They are shared, so that their connections stay warm.

use std::{sync::Arc, time::Duration};

use latigo_config::{Host, Keys, ProviderKeys, WireApi};
use latigo_model::{Endpoint, ModelProvider, ResponsesProvider};
use parking_lot::Mutex;

use crate::{Error, Harness, ThreadOptions, settings::Chosen};

const MAX_CACHED: usize = 16;
const DEFAULT_IDLE_TIMEOUT_MS: u64 = 300_000;

#[derive(Default)]
pub(crate) struct Providers {
    /// The embedder's own, which then serves every thread.
    pub(crate) supplied: Option<Arc<dyn ModelProvider>>,
    cached: Mutex<Vec<(Endpoint, Arc<dyn ModelProvider>)>>,
}

/// A provider, and how often to try it again.
pub(crate) struct Connection {
    pub(crate) provider: Arc<dyn ModelProvider>,
    pub(crate) request_retries: usize,
    pub(crate) stream_retries: usize,
}

/// What a new thread would talk to.
#[derive(Debug)]
pub struct ProviderCheck {
    pub provider: String,
    pub model: String,
    pub base_url: String,
}

impl Providers {
    pub(crate) fn connect(&self, host: &Host, keys: &Keys, id: &str) -> Result<Connection, Error> {
        let (provider, configured) = match &self.supplied {
            Some(provider) => (Arc::clone(provider), keys.provider(id, host).unwrap_or_default()),
            None => {
                let configured = keys.provider(id, host)?;
                (self.get(endpoint(host, id, &configured)?, configured.wire_api)?, configured)
            }
        };
        let bounded = |retries: Option<usize>, default| retries.unwrap_or(default).min(100);
        Ok(Connection {
            provider,
            request_retries: bounded(configured.request_max_retries, 4),
            stream_retries: bounded(configured.stream_max_retries, 5),
        })
    }

    fn get(&self, endpoint: Endpoint, wire_api: WireApi) -> Result<Arc<dyn ModelProvider>, Error> {
        let mut cached = self.cached.lock();
        if let Some((_, provider)) = cached.iter().find(|(known, _)| *known == endpoint) {
            return Ok(Arc::clone(provider));
        }
        let provider: Arc<dyn ModelProvider> = match wire_api {
            WireApi::Responses => Arc::new(ResponsesProvider::new(endpoint.clone())?),
        };
        cached.insert(0, (endpoint, Arc::clone(&provider)));
        cached.truncate(MAX_CACHED);
        Ok(provider)
    }
}

fn endpoint(host: &Host, id: &str, configured: &ProviderKeys) -> Result<Endpoint, Error> {
    let either_case = |name: &str| host.variable(name).or_else(|| host.variable(&name.to_uppercase()));
    let proxy = either_case(if configured.base_url.starts_with("https") { "https_proxy" } else { "http_proxy" });
    Ok(Endpoint {
        name: id.into(),
        base_url: configured.base_url.clone(),
        api_key: configured.api_key(id, host)?,
        headers: configured.headers(host),
        query: configured.query_params.clone().into_iter().collect(),
        idle_timeout: Duration::from_millis(configured.stream_idle_timeout_ms.unwrap_or(DEFAULT_IDLE_TIMEOUT_MS)),
        proxy: proxy.or_else(|| either_case("all_proxy")).map(Into::into),
        no_proxy: either_case("no_proxy").map(Into::into),
    })
}

impl Harness {
    /// Checks that a thread started with `options` would have a provider and its key. Nothing is sent.
    pub fn check_provider(&self, options: &ThreadOptions) -> Result<ProviderCheck, Error> {
        let chosen = Chosen::resolve(self.host(), None, options)?;
        let (keys, settings) = (chosen.config(self.host())?.keys, chosen.settings);
        self.0.providers.connect(self.host(), &keys, &settings.provider)?;
        let base_url = keys.provider(&settings.provider, self.host()).unwrap_or_default().base_url;
        Ok(ProviderCheck { provider: settings.provider, model: settings.model, base_url })
    }
}
