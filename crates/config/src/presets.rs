//! The built-in model providers.

use crate::{Host, WireApi};

pub const OPENAI: &str = "openai";
/// Stands for whichever model a local server lists first.
pub const FIRST_LISTED_MODEL: &str = "default";

#[derive(Debug)]
pub struct Preset {
    pub id: &'static str,
    pub name: &'static str,
    /// The model when none is configured.
    pub model: &'static str,
    /// A local server runs wherever the user put it, and needs a key only if it was given one.
    pub is_local: bool,
    /// Empty if each user has an address of their own.
    pub(crate) base_url: &'static str,
    /// The variable in which the service's own tools take another address, and the path that they add to it.
    address_variable: Option<(&'static str, &'static str)>,
    pub(crate) wire_api: WireApi,
    pub(crate) key_variables: &'static [&'static str],
    pub(crate) key_header: Option<&'static str>,
    /// How the names of the service's own models start.
    pub(crate) families: &'static [&'static str],
}

const HOSTED: Preset = Preset {
    id: "",
    name: "",
    model: "",
    is_local: false,
    base_url: "",
    address_variable: None,
    wire_api: WireApi::Chat,
    key_variables: &[],
    key_header: None,
    families: &[],
};
const LOCAL: Preset = Preset { is_local: true, model: FIRST_LISTED_MODEL, ..HOSTED };

/// In the order in which they are preferred when nothing is configured.
pub static PRESETS: [Preset; 10] = [
    Preset {
        id: OPENAI,
        name: "OpenAI",
        model: "gpt-5.5",
        base_url: "https://api.openai.com/v1",
        address_variable: Some(("OPENAI_BASE_URL", "")),
        wire_api: WireApi::Responses,
        key_variables: &["CODEX_API_KEY", "OPENAI_API_KEY"],
        families: &["gpt-"],
        ..HOSTED
    },
    Preset {
        id: "anthropic",
        name: "Anthropic",
        model: "claude-sonnet-5-5",
        base_url: "https://api.anthropic.com/v1",
        address_variable: Some(("ANTHROPIC_BASE_URL", "/v1")),
        wire_api: WireApi::Anthropic,
        key_variables: &["ANTHROPIC_API_KEY"],
        families: &["claude-"],
        ..HOSTED
    },
    Preset {
        id: "azure",
        name: "Azure OpenAI",
        model: "gpt-5.5",
        address_variable: Some(("AZURE_OPENAI_ENDPOINT", "/openai/v1")),
        wire_api: WireApi::Responses,
        key_variables: &["AZURE_OPENAI_API_KEY"],
        key_header: Some("api-key"),
        families: &["gpt-"],
        ..HOSTED
    },
    Preset {
        id: "gemini",
        name: "Gemini",
        model: "gemini-pro-latest",
        base_url: "https://generativelanguage.googleapis.com/v1beta/openai",
        key_variables: &["GEMINI_API_KEY"],
        families: &["gemini-"],
        ..HOSTED
    },
    Preset {
        id: "openrouter",
        name: "OpenRouter",
        model: "openrouter/auto",
        base_url: "https://openrouter.ai/api/v1",
        key_variables: &["OPENROUTER_API_KEY"],
        families: &["openrouter/", "openai/", "anthropic/", "google/", "deepseek/"],
        ..HOSTED
    },
    Preset {
        id: "deepseek",
        name: "DeepSeek",
        model: "deepseek-v4-pro",
        base_url: "https://api.deepseek.com/v1",
        key_variables: &["DEEPSEEK_API_KEY"],
        families: &["deepseek-"],
        ..HOSTED
    },
    Preset {
        id: "ollama",
        name: "Ollama",
        base_url: "http://localhost:11434/v1",
        address_variable: Some(("OLLAMA_HOST", "/v1")),
        ..LOCAL
    },
    Preset {
        id: "lmstudio",
        name: "LM Studio",
        base_url: "http://localhost:1234/v1",
        key_variables: &["LM_API_TOKEN"],
        ..LOCAL
    },
    Preset {
        id: "llamacpp",
        name: "llama.cpp",
        base_url: "http://localhost:8080/v1",
        key_variables: &["LLAMA_API_KEY"],
        ..LOCAL
    },
    Preset {
        id: "vllm",
        name: "vLLM",
        base_url: "http://localhost:8000/v1",
        key_variables: &["VLLM_API_KEY"],
        ..LOCAL
    },
];

impl Preset {
    pub fn named(id: &str) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| preset.id == id)
    }

    /// The variable that holds its key, if one does.
    pub(crate) fn set_key_variable(&self, host: &Host) -> Option<&'static str> {
        self.key_variables.iter().copied().find(|name| host.variable(name).is_some())
    }

    pub(crate) fn address(&self, host: &Host) -> String {
        let given = self.address_variable.and_then(|(name, path)| Some((host.variable(name)?.trim(), path)));
        let Some((address, path)) = given else { return self.base_url.into() };
        let address = address.trim_end_matches('/').trim_end_matches(path);
        // OLLAMA_HOST may be a bare host, with or without a port.
        match address.rsplit_once(':') {
            _ if address.contains("://") || !self.is_local => format!("{address}{path}"),
            Some((_, port)) if port.parse::<u16>().is_ok() => format!("http://{address}{path}"),
            _ => format!("http://{address}:11434{path}"),
        }
    }

    /// Whether `url` is on the service's own host, or it has none.
    pub(crate) fn is_at_home(&self, url: &str) -> bool {
        let origin = |url: &str| url.trim().split('/').take(3).collect::<Vec<_>>().join("/");
        self.is_local || self.base_url.is_empty() || origin(url) == origin(self.base_url)
    }
}
