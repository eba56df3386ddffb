//! What a service says about its models. Every service says it in other words.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use latigo_protocol::Price;
use serde_json::Value;
use tokio::sync::Mutex;

use crate::{ModelError, Wire, anthropic::Version, endpoint::Dialect, http::Http, is_recent_gpt};

const KEEP_LIST: Duration = Duration::from_secs(300);
/// A failure is kept for this many times as long as it took. A silent service then makes few callers wait, and a
/// local server that has just been started is found at once.
const KEEP_FAILURE_FACTOR: u32 = 4;

const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];
const USUAL_EFFORTS: [&str; 3] = ["low", "medium", "high"];

/// Lists hold every model of an account, and most do not say what each is for.
const NOT_FOR_CHAT: [&str; 12] = [
    "embed",
    "rerank",
    "whisper",
    "tts",
    "transcribe",
    "audio",
    "realtime",
    "moderation",
    "image",
    "dall-e",
    "sora",
    "veo-",
];

#[derive(Debug, Clone, PartialEq)]
pub struct ModelInfo {
    pub id: String,
    pub name: String,
    pub description: String,
    /// Set for a model that is of no use to an agent, or that the service does not want shown.
    pub hidden: bool,
    pub context_window: Option<u64>,
    pub efforts: Vec<String>,
    pub default_effort: Option<String>,
    /// True unless the service says otherwise.
    pub reads_images: bool,
    pub price: Option<Price>,
}

impl ModelInfo {
    /// What the name alone tells.
    pub fn named(id: &str) -> Self {
        let reasons = is_recent_gpt(id) || Version::of(id).is_some_and(Version::thinks);
        Self {
            id: id.into(),
            name: id.into(),
            description: String::new(),
            hidden: NOT_FOR_CHAT.iter().any(|word| id.contains(word)),
            context_window: is_recent_gpt(id).then_some(272_000),
            efforts: USUAL_EFFORTS.into_iter().filter(|_| reasons).map(Into::into).collect(),
            default_effort: None,
            reads_images: true,
            price: None,
        }
    }

    fn listed(entry: &Value) -> Option<Self> {
        let text = |fields: &[&str]| fields.iter().find_map(|field| entry[field].as_str()).map(str::to_owned);
        // Gemini lists names with a prefix that requests can do without.
        let guess = Self::named(text(&["slug", "id"])?.trim_start_matches("models/"));
        let windows = ["/context_window", "/context_length", "/max_input_tokens", "/max_model_len", "/meta/n_ctx"];
        let modalities = [&entry["input_modalities"], &entry["architecture"]["input_modalities"]];
        let reads_images =
            modalities.into_iter().find_map(Value::as_array).map(|kinds| kinds.contains(&"image".into()));
        let lacks_tools = entry["supported_parameters"].as_array().is_some_and(|all| !all.contains(&"tools".into()));
        Some(Self {
            name: text(&["display_name", "name"]).unwrap_or(guess.name),
            description: text(&["description"]).unwrap_or_default(),
            hidden: entry["visibility"].as_str().map_or(guess.hidden || lacks_tools, |shown| shown != "list"),
            context_window: windows.into_iter().find_map(|at| tokens(entry.pointer(at)?)).or(guess.context_window),
            efforts: efforts(entry).unwrap_or(guess.efforts),
            default_effort: text(&["default_reasoning_level"]),
            reads_images: reads_images.or(entry["capabilities"]["image_input"]["supported"].as_bool()).unwrap_or(true),
            price: price(&entry["pricing"]),
            id: guess.id,
        })
    }
}

fn tokens(count: &Value) -> Option<u64> {
    count.as_u64().filter(|count| *count > 0)
}

/// OpenRouter's form: dollars for one token, as text. A router, whose price varies, gives -1.
fn price(pricing: &Value) -> Option<Price> {
    let dollars = |name: &str| Some(pricing[name].as_str()?.parse::<f64>().ok()? * 1e6);
    let (cached_input, cache_write) = (dollars("input_cache_read"), dollars("input_cache_write"));
    Some(Price { input: dollars("prompt")?, output: dollars("completion")?, cached_input, cache_write })
        .filter(Price::is_valid)
}

fn efforts(entry: &Value) -> Option<Vec<String>> {
    let found: Vec<&str> = match entry["supported_reasoning_levels"].as_array() {
        Some(levels) => levels.iter().filter_map(|level| level["effort"].as_str().or(level.as_str())).collect(),
        None if entry["supported_parameters"].as_array().is_some_and(|all| all.contains(&"reasoning".into())) => {
            USUAL_EFFORTS.into()
        }
        None => {
            EFFORTS.into_iter().filter(|effort| entry["capabilities"]["effort"][effort]["supported"] == true).collect()
        }
    };
    (!found.is_empty()).then(|| found.into_iter().map(Into::into).collect())
}

struct Listing {
    expires: Instant,
    models: Result<Vec<ModelInfo>, ModelError>,
}

pub(crate) struct Catalog {
    http: Arc<Http>,
    /// Locked while the list is fetched, so that callers share one request.
    listing: Mutex<Option<Listing>>,
}

impl Catalog {
    pub(crate) fn new(http: Arc<Http>) -> Self {
        Self { http, listing: Mutex::default() }
    }

    pub(crate) async fn models(&self) -> Result<Vec<ModelInfo>, ModelError> {
        let mut listing = self.listing.lock().await;
        if let Some(fresh) = listing.as_ref().filter(|listing| Instant::now() < listing.expires) {
            return fresh.models.clone();
        }
        let started = Instant::now();
        let models = self.fetch().await;
        let has_some = models.as_ref().is_ok_and(|models| !models.is_empty());
        let expires = Instant::now() + if has_some { KEEP_LIST } else { started.elapsed() * KEEP_FAILURE_FACTOR };
        listing.insert(Listing { expires, models }).models.clone()
    }

    async fn fetch(&self) -> Result<Vec<ModelInfo>, ModelError> {
        // Anthropic gives 20 unless it is asked for more.
        let query: &[_] = if self.http.endpoint.wire == Wire::Anthropic { &[("limit", "1000")] } else { &[] };
        let list = self.http.get("models", query).await?;
        let entries = [&list["data"], &list["models"], &list].into_iter().find_map(Value::as_array);
        // Ollama with no models lists null.
        let entries = entries.map(Vec::as_slice).or(list.get("data").map(|_| &[][..]));
        Ok(entries
            .ok_or_else(|| ModelError::garbled("it is no list of models"))?
            .iter()
            .filter_map(ModelInfo::listed)
            .collect())
    }

    /// A local server runs a model with a window of its own choosing, often far below what the model could take.
    pub(crate) async fn context_window(&self, model: &str) -> Option<u64> {
        let loaded = async |path, list: &str, id: &str, window: &str| {
            let is_model = |entry: &&Value| {
                entry[id].as_str().is_some_and(|name| name == model || name.strip_suffix(":latest") == Some(model))
            };
            tokens(&self.http.get(path, &[]).await.ok()?[list].as_array()?.iter().find(is_model)?[window])
        };
        match self.http.endpoint.dialect() {
            Dialect::Ollama => loaded("../api/ps", "models", "name", "context_length").await,
            Dialect::LmStudio => loaded("../api/v0/models", "data", "id", "loaded_context_length").await,
            _ => match self.models().await.ok()?.into_iter().find(|listed| listed.id == model) {
                Some(ModelInfo { context_window: Some(window), .. }) => Some(window),
                // llama.cpp answers to any model's name, and its older builds list no window.
                _ if self.http.endpoint.name == "llamacpp" || self.http.endpoint.is_loopback() => {
                    tokens(&self.http.get("../props", &[]).await.ok()?["default_generation_settings"]["n_ctx"])
                }
                _ => None,
            },
        }
    }
}
