//! Where a model service is, and what kind it is.

use std::time::Duration;

use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};

use crate::Wire;

#[derive(Debug, Clone)]
pub struct Endpoint {
    /// The provider's name in the configuration. It marks the reasoning that this service sealed.
    pub name: String,
    pub base_url: String,
    pub wire: Wire,
    pub api_key: Option<SecretString>,
    /// The header that carries the key, if it is not sent as a bearer token.
    pub key_header: Option<String>,
    /// Whether the key is a token of a ChatGPT plan, whose route takes a narrower kind of request.
    pub is_chatgpt_plan: bool,
    pub headers: Vec<(String, SecretString)>,
    pub query: Vec<(String, String)>,
    /// How long the service may stay silent.
    pub idle_timeout: Duration,
    pub proxy: Option<SecretString>,
    /// Hosts that are reached without the proxy, as in `NO_PROXY`.
    pub no_proxy: Option<String>,
    /// Whether it has the WebSocket mode of the Responses API.
    pub supports_websockets: bool,
}

/// The services that need something that others with the same wire format do not.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Common,
    Anthropic,
    DeepSeek,
    Gemini,
    LmStudio,
    Ollama,
    OpenRouter,
}

impl Endpoint {
    /// An endpoint with no key and no proxy.
    pub fn new(name: impl Into<String>, base_url: impl Into<String>, wire: Wire) -> Self {
        Self {
            name: name.into(),
            base_url: base_url.into(),
            wire,
            api_key: None,
            key_header: None,
            is_chatgpt_plan: false,
            headers: Vec::new(),
            query: Vec::new(),
            idle_timeout: Duration::from_secs(300),
            proxy: None,
            no_proxy: None,
            supports_websockets: false,
        }
    }

    pub fn host(&self) -> Option<String> {
        self.url()?.host_str().map(Into::into)
    }

    pub fn is_loopback(&self) -> bool {
        self.url().is_some_and(|url| latigo_net::is_loopback(&url))
    }

    /// The base URL without a password or a query, either of which may be a key.
    pub fn public_url(&self) -> Option<String> {
        let url = self.url().filter(Url::has_host)?;
        Some(url.origin().ascii_serialization() + url.path())
    }

    fn url(&self) -> Option<Url> {
        Url::parse(self.base_url.trim()).ok()
    }

    pub(crate) fn dialect(&self) -> Dialect {
        match (self.name.as_str(), self.host().as_deref().unwrap_or_default()) {
            (_, "api.anthropic.com") => Dialect::Anthropic,
            ("deepseek", _) | (_, "api.deepseek.com") => Dialect::DeepSeek,
            ("gemini", _) | (_, "generativelanguage.googleapis.com") => Dialect::Gemini,
            ("openrouter", _) | (_, "openrouter.ai") => Dialect::OpenRouter,
            ("lmstudio", _) => Dialect::LmStudio,
            ("ollama", _) => Dialect::Ollama,
            _ => Dialect::Common,
        }
    }
}

impl PartialEq for Endpoint {
    fn eq(&self, other: &Self) -> bool {
        fn secrets(endpoint: &Endpoint) -> impl Iterator<Item = (&str, &str)> {
            let headers = endpoint.headers.iter().map(|(name, value)| (name.as_str(), value));
            let rest =
                endpoint.api_key.iter().map(|key| ("key", key)).chain(endpoint.proxy.iter().map(|url| ("proxy", url)));
            headers.chain(rest).map(|(name, secret)| (name, secret.expose_secret()))
        }
        (&self.name, &self.base_url, &self.query) == (&other.name, &other.base_url, &other.query)
            && (self.idle_timeout, &self.no_proxy) == (other.idle_timeout, &other.no_proxy)
            && (self.wire, &self.key_header) == (other.wire, &other.key_header)
            && (self.is_chatgpt_plan, self.supports_websockets) == (other.is_chatgpt_plan, other.supports_websockets)
            && secrets(self).eq(secrets(other))
    }
}
