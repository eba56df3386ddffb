//! Model providers, and the keys that belong to them.

use std::collections::BTreeMap;

use secrecy::SecretString;
use serde::Deserialize;
use serde_json::Value;

use crate::{ConfigError, Host, Keys, OPENAI, PRESETS, Preset, layer::Tree};

static OPENAI_PRESET: &Preset = &PRESETS[0];
/// Stored in place of an address that was given with credentials.
const WITHHELD: &str = "withheld";
const MAY_BE_SECRET: [&str; 3] = ["experimental_bearer_token", "http_headers", "query_params"];

/// One `[model_providers.NAME]` table. Under the name of a built-in provider, it changes only what it sets.
#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct ProviderKeys {
    /// A name to show.
    pub name: Option<String>,
    /// The address that `/responses`, `/chat/completions` or `/messages` is added to.
    pub base_url: String,
    /// The wire format. The default is `responses`.
    pub wire_api: Option<WireApi>,
    /// The variable that holds the API key.
    pub env_key: Option<String>,
    /// The header that carries that key. The default is `x-api-key` for `anthropic`, and else `Authorization`.
    pub key_header: Option<String>,
    #[schemars(with = "Option<String>")]
    pub experimental_bearer_token: Option<SecretString>,
    /// Whether the provider takes the OpenAI key.
    pub requires_openai_auth: bool,
    #[schemars(with = "BTreeMap<String, String>")]
    pub http_headers: BTreeMap<String, SecretString>,
    /// Headers whose values come from the named variables.
    pub env_http_headers: BTreeMap<String, String>,
    pub query_params: BTreeMap<String, String>,
    /// Whether the service has the WebSocket mode of the Responses API.
    pub supports_websockets: bool,
    pub request_max_retries: Option<usize>,
    pub stream_max_retries: Option<usize>,
    pub stream_idle_timeout_ms: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Default, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WireApi {
    #[default]
    Responses,
    Chat,
    Anthropic,
}

/// The provider of a new thread.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ProviderChoice<'a> {
    pub id: &'a str,
    /// The variable whose key decided it, if nothing was configured and it is not the usual one.
    pub because_of: Option<&'static str>,
}

impl Keys {
    /// The configured provider, or else one whose key is at hand: the maker of `model` if that is known.
    pub fn choose_provider(&self, host: &Host, model: Option<&str>, is_signed_in: bool) -> ProviderChoice<'_> {
        let plainly = |id| ProviderChoice { id, because_of: None };
        if let Some(id) = &self.model_provider {
            return plainly(id);
        }
        let makes_model =
            |preset: &&Preset| model.is_some_and(|model| preset.families.iter().any(|start| model.starts_with(start)));
        let makers: Vec<&Preset> = PRESETS.iter().filter(makes_model).collect();
        let openai_is_set_up =
            is_signed_in || self.openai_base_url.is_some() || self.model_providers.contains_key(OPENAI);
        let usable = |preset: &Preset| match preset.set_key_variable(host) {
            variable if preset.id == OPENAI => (variable.is_some() || openai_is_set_up).then(|| plainly(OPENAI)),
            variable @ Some(_) if !preset.is_local && self.provider(preset.id, host).is_ok() => {
                Some(ProviderChoice { id: preset.id, because_of: variable })
            }
            _ => None,
        };
        let choice = match makers.first() {
            // An `openai` that is set up may be a gateway that serves any model, so it comes before a maker with no key.
            Some(maker) => makers.iter().copied().chain([OPENAI_PRESET]).find_map(usable).or(Some(plainly(maker.id))),
            None => PRESETS.iter().find_map(usable),
        };
        choice.unwrap_or(plainly(OPENAI))
    }

    /// The built-in providers, and then the user's own.
    pub fn provider_ids(&self) -> impl Iterator<Item = &str> {
        let own = self.model_providers.keys().map(String::as_str).filter(|id| Preset::named(id).is_none());
        PRESETS.iter().map(|preset| preset.id).chain(own)
    }

    /// A provider's table, with what its preset adds.
    pub fn provider(&self, id: &str, host: &Host) -> Result<ProviderKeys, ConfigError> {
        let mut provider = self.model_providers.get(id).cloned().unwrap_or_default();
        if provider.base_url == WITHHELD {
            return Err(ConfigError::WithheldProvider(id.into()));
        }
        if let Some(preset) = Preset::named(id) {
            provider.name.get_or_insert(preset.name.into());
            provider.wire_api.get_or_insert(preset.wire_api);
            provider.key_header = provider.key_header.or(preset.key_header.map(Into::into));
            // A table that points a preset's name at another host gets none of the preset's credentials.
            if provider.base_url.is_empty() || preset.is_at_home(&provider.base_url) {
                provider.take_credentials_of(preset, host);
            }
            if provider.base_url.is_empty() {
                let configured = self.openai_base_url.clone().filter(|_| id == OPENAI);
                provider.base_url = configured.unwrap_or_else(|| preset.address(host));
            }
        }
        if provider.base_url.is_empty() { Err(ConfigError::UnknownProvider(id.into())) } else { Ok(provider) }
    }

    /// Every variable that holds a credential for some provider.
    pub(crate) fn key_variables(&self) -> impl Iterator<Item = &str> {
        let providers = self.model_providers.values();
        let custom = providers.flat_map(|provider| provider.env_key.iter().chain(provider.env_http_headers.values()));
        custom.map(String::as_str).chain(PRESETS.iter().flat_map(|preset| preset.key_variables.iter().copied()))
    }
}

/// Makes a provider's table fit to store. If its address cannot be used without what is taken out, it is marked: the
/// thread must not go on at whatever address the files give.
pub(crate) fn keep_no_secrets(table: &mut Tree) {
    let count = table.len();
    table.retain(|key, _| !MAY_BE_SECRET.contains(&key.as_str()));
    let has_lost_some = table.len() < count;
    if let Some(Value::String(url)) = table.get_mut("base_url")
        && (has_lost_some || url.contains(['@', '?']))
    {
        *url = WITHHELD.into();
    }
}

impl ProviderKeys {
    fn take_credentials_of(&mut self, preset: &Preset, host: &Host) {
        if preset.id == OPENAI {
            self.requires_openai_auth = true;
            for (header, variable) in
                [("OpenAI-Organization", "OPENAI_ORGANIZATION"), ("OpenAI-Project", "OPENAI_PROJECT")]
            {
                self.env_http_headers.entry(header.into()).or_insert(variable.into());
            }
        } else if self.env_key.is_none() && self.experimental_bearer_token.is_none() && !self.requires_openai_auth {
            let required = preset.key_variables.last().copied().filter(|_| !preset.is_local);
            self.env_key = preset.set_key_variable(host).or(required).map(Into::into);
        }
    }

    /// Whether its key is the OpenAI one, from the environment or from `latigo login`.
    pub fn takes_openai_key(&self) -> bool {
        self.requires_openai_auth && self.env_key.is_none() && self.experimental_bearer_token.is_none()
    }

    /// The provider's API key from the environment or the configuration, or `None` if it needs none.
    pub fn api_key(&self, id: &str, host: &Host) -> Result<Option<SecretString>, ConfigError> {
        let variables = match &self.env_key {
            Some(variable) => &[variable.as_str()][..],
            None if self.takes_openai_key() => OPENAI_PRESET.key_variables,
            None => return Ok(self.experimental_bearer_token.clone()),
        };
        match variables.iter().find_map(|name| host.variable(name)) {
            Some(key) => Ok(Some(key.trim().into())),
            None => {
                let cure = if self.takes_openai_key() {
                    "run `latigo login`, pass --oss for a local model, or choose another `model_provider`"
                } else {
                    "or choose another `model_provider`"
                };
                let variable = variables[variables.len() - 1].into();
                Err(ConfigError::MissingKey { provider: id.into(), variable, cure })
            }
        }
    }

    /// The header that carries the key, unless it is sent as a bearer token.
    pub fn key_header(&self) -> Option<&str> {
        let of_wire = (self.wire_api == Some(WireApi::Anthropic)).then_some("x-api-key");
        let is_bearer_token = self.env_key.is_none() && self.experimental_bearer_token.is_some();
        self.key_header.as_deref().or(of_wire).filter(|_| !is_bearer_token)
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
