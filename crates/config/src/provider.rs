//! Model providers, and the keys that belong to them.

use std::collections::BTreeMap;

use secrecy::SecretString;
use serde::Deserialize;

use crate::{ConfigError, Host, Keys};

const OPENAI: &str = "openai";
const OPENAI_KEY_VARIABLES: [&str; 2] = ["CODEX_API_KEY", "OPENAI_API_KEY"];

/// One `[model_providers.NAME]` table.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct ProviderKeys {
    pub base_url: String,
    pub wire_api: WireApi,
    /// The variable that holds the API key.
    pub env_key: Option<String>,
    pub experimental_bearer_token: Option<SecretString>,
    /// Whether the provider takes the OpenAI key.
    pub requires_openai_auth: bool,
    pub http_headers: BTreeMap<String, SecretString>,
    /// Headers whose values come from the named variables.
    pub env_http_headers: BTreeMap<String, String>,
    pub query_params: BTreeMap<String, String>,
    pub request_max_retries: Option<usize>,
    pub stream_max_retries: Option<usize>,
    pub stream_idle_timeout_ms: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WireApi {
    #[default]
    Responses,
}

impl Keys {
    pub fn provider_id(&self) -> &str {
        self.model_provider.as_deref().unwrap_or(OPENAI)
    }

    pub fn provider(&self, id: &str, host: &Host) -> Result<ProviderKeys, ConfigError> {
        let mut provider = self.model_providers.get(id).cloned().unwrap_or_default();
        if id == OPENAI && provider.base_url.is_empty() {
            let configured = self.openai_base_url.as_deref().or(host.variable("OPENAI_BASE_URL"));
            provider.base_url = configured.unwrap_or("https://api.openai.com/v1").into();
            provider.requires_openai_auth = true;
            for (header, variable) in
                [("OpenAI-Organization", "OPENAI_ORGANIZATION"), ("OpenAI-Project", "OPENAI_PROJECT")]
            {
                provider.env_http_headers.insert(header.into(), variable.into());
            }
        }
        if provider.base_url.is_empty() { Err(ConfigError::UnknownProvider(id.into())) } else { Ok(provider) }
    }

    /// Every variable that holds a credential for some provider.
    pub(crate) fn key_variables(&self) -> impl Iterator<Item = &str> {
        let providers = self.model_providers.values();
        let custom = providers.flat_map(|provider| provider.env_key.iter().chain(provider.env_http_headers.values()));
        custom.map(String::as_str).chain(OPENAI_KEY_VARIABLES)
    }
}

impl ProviderKeys {
    /// The provider's API key, or `None` if it needs none.
    pub fn api_key(&self, id: &str, host: &Host) -> Result<Option<SecretString>, ConfigError> {
        let variables = match &self.env_key {
            Some(variable) => &[variable.as_str()][..],
            None if self.experimental_bearer_token.is_none() && self.requires_openai_auth => &OPENAI_KEY_VARIABLES,
            None => return Ok(self.experimental_bearer_token.clone()),
        };
        match variables.iter().find_map(|name| host.variable(name)) {
            Some(key) => Ok(Some(key.trim().into())),
            None => {
                Err(ConfigError::MissingKey { provider: id.into(), variable: variables[variables.len() - 1].into() })
            }
        }
    }

    /// The extra headers, with those from the environment filled in.
    pub fn headers(&self, host: &Host) -> Vec<(String, SecretString)> {
        let from_variables = self
            .env_http_headers
            .iter()
            .filter_map(|(header, variable)| Some((header.clone(), host.variable(variable)?.into())));
        self.http_headers.clone().into_iter().chain(from_variables).collect()
    }
}
