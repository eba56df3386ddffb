//! Models, and the providers that offer them.

use macro_rules_attribute::apply;

use crate::scalar::or_default;

/// How far a provider's hosted web search may reach.
#[apply(wire!)]
#[derive(Copy, Eq, Default)]
pub enum WebSearchMode {
    #[default]
    Disabled,
    /// Only pages that the provider already holds.
    Cached,
    /// Served as `cached`.
    Indexed,
    Live,
}

#[apply(wire!)]
#[derive(Default)]
pub struct ModelListParams {
    pub cursor: Option<String>,
    pub limit: Option<u32>,
    #[serde(default, deserialize_with = "or_default")]
    pub include_hidden: bool,
    /// In place of the provider that a new thread would use.
    pub model_provider: Option<String>,
}

#[apply(wire!)]
pub struct Model {
    pub id: String,
    pub model: String,
    pub display_name: String,
    pub description: String,
    /// Set for a model that a picker should leave out, such as one for embeddings.
    pub hidden: bool,
    pub is_default: bool,
    pub default_reasoning_effort: String,
    pub supported_reasoning_efforts: Vec<ReasoningEffortOption>,
    pub input_modalities: Vec<InputModality>,
}

#[apply(wire!)]
pub struct ReasoningEffortOption {
    pub reasoning_effort: String,
    pub description: String,
}

#[apply(wire!)]
#[derive(Copy)]
pub enum InputModality {
    Text,
    Image,
}

#[apply(wire!)]
#[derive(Default)]
pub struct ModelProviderListParams {}

#[apply(wire!)]
pub struct ModelProviderListResponse {
    pub data: Vec<ModelProviderSummary>,
    pub default_provider_id: String,
    pub can_change_default: bool,
}

#[apply(wire!)]
pub struct ModelProviderSummary {
    pub id: String,
    pub name: String,
    pub base_url: Option<String>,
    pub can_edit: bool,
    pub settings: ProviderSettings,
}

#[apply(tagged!)]
pub enum ProviderSettings {
    Openai,
    CustomGateway { auth: GatewayAuth },
}

/// Where a provider's key comes from.
#[apply(wire!)]
#[serde(tag = "mode", rename_all_fields = "camelCase")]
pub enum GatewayAuth {
    None,
    EnvironmentVariable { env_key: String },
    ExternallyConfigured,
}
