//! The model providers that threads use. They are shared, so that their connections stay warm.

mod listing;
mod service;
mod signed_in;

use std::{sync::Arc, time::Duration};

use latigo_account::{Accounts, Proxy};
use latigo_config::{Host, Keys, Preset, ProviderChoice, ProviderKeys, WireApi};
use latigo_model::{Endpoint, HttpProvider, ModelProvider, Wire};
use parking_lot::Mutex;

pub use self::listing::{LocalServer, ProviderCheck};
pub(crate) use self::service::Service;
use self::signed_in::SignedIn;
use crate::Error;

const MAX_CACHED: usize = 16;

#[derive(Default)]
pub(crate) struct Providers {
    /// The embedder's own, which then serves every thread.
    supplied: Option<Arc<Service>>,
    /// Each with whether it uses the stored login.
    cached: Mutex<Vec<(Endpoint, bool, Arc<Service>)>>,
}

/// A provider as one configuration has it.
pub(crate) struct Connection {
    pub(crate) service: Arc<Service>,
    /// `None` for the embedder's own.
    pub(crate) wire: Option<Wire>,
    /// Whether it is a server that the user runs, and not a hosted service.
    pub(crate) is_local: bool,
    pub(crate) request_retries: usize,
    pub(crate) stream_retries: usize,
}

impl Providers {
    pub(crate) fn supply(&mut self, provider: Arc<dyn ModelProvider>) {
        self.supplied = Some(Service::new(provider));
    }

    pub(crate) fn connect(&self, host: &Host, keys: &Keys, id: &str) -> Result<Connection, Error> {
        let (service, wire, configured) = match &self.supplied {
            Some(service) => (Arc::clone(service), None, keys.provider(id, host).unwrap_or_default()),
            None => {
                let configured = keys.provider(id, host)?;
                let mut endpoint = endpoint(host, id, &configured);
                let uses_login = match configured.api_key(id, host) {
                    Err(_) if configured.takes_openai_key() && is_signed_in(host) => true,
                    key => key.map(|key| endpoint.api_key = key).map(|()| false)?,
                };
                let wire = Some(endpoint.wire);
                (self.get(host, endpoint, uses_login)?, wire, configured)
            }
        };
        let bounded = |retries: Option<usize>, default| retries.unwrap_or(default).min(100);
        Ok(Connection {
            service,
            wire,
            is_local: Preset::named(id).is_some_and(|preset| preset.is_local)
                || configured.base_url.starts_with("http:"),
            request_retries: bounded(configured.request_max_retries, 4),
            stream_retries: bounded(configured.stream_max_retries, 5),
        })
    }

    fn get(&self, host: &Host, endpoint: Endpoint, uses_login: bool) -> Result<Arc<Service>, Error> {
        let mut cached = self.cached.lock();
        if let Some((.., service)) = cached.iter().find(|(known, login, _)| *known == endpoint && *login == uses_login)
        {
            return Ok(Arc::clone(service));
        }
        let service = Service::new(match uses_login {
            true => Arc::new(SignedIn::new(accounts(host), endpoint.clone())),
            false => Arc::new(HttpProvider::new(endpoint.clone())?),
        });
        cached.insert(0, (endpoint, uses_login, Arc::clone(&service)));
        cached.truncate(MAX_CACHED);
        Ok(service)
    }
}

/// The provider of a new thread that names none.
pub(crate) fn choose<'a>(host: &Host, keys: &'a Keys, model: Option<&str>) -> ProviderChoice<'a> {
    keys.choose_provider(host, model, keys.model_provider.is_none() && is_signed_in(host))
}

/// The model of a thread that names none.
pub(crate) fn default_model(keys: &Keys, provider: &str) -> &'static str {
    let speaks_anthropic =
        keys.model_providers.get(provider).is_some_and(|own| own.wire_api == Some(WireApi::Anthropic));
    let maker = if speaks_anthropic { "anthropic" } else { latigo_config::OPENAI };
    Preset::named(provider).or(Preset::named(maker)).map_or("", |preset| preset.model)
}

/// A damaged login counts, so that the request says what is wrong with it.
fn is_signed_in(host: &Host) -> bool {
    !matches!(accounts(host).account(), Ok(None))
}

pub(crate) fn accounts(host: &Host) -> Accounts {
    let (url, except) = host.proxy(true);
    Accounts::at(host.state_dir()).with_proxy(url.map(|url| Proxy { url: url.into(), except }))
}

/// All but the key.
fn endpoint(host: &Host, id: &str, configured: &ProviderKeys) -> Endpoint {
    let wire = match configured.wire_api.unwrap_or_default() {
        WireApi::Responses => Wire::Responses,
        WireApi::Chat => Wire::Chat,
        WireApi::Anthropic => Wire::Anthropic,
    };
    let (proxy, no_proxy) = host.proxy(configured.base_url.starts_with("https"));
    let plain = Endpoint::new(id, &configured.base_url, wire);
    Endpoint {
        key_header: configured.key_header().map(Into::into),
        headers: configured.headers(host),
        query: configured.query_params.clone().into_iter().collect(),
        idle_timeout: configured.stream_idle_timeout_ms.map_or(plain.idle_timeout, Duration::from_millis),
        proxy: proxy.map(Into::into),
        no_proxy,
        supports_websockets: configured.supports_websockets,
        ..plain
    }
}
