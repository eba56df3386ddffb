//! Telling a client which providers and models there are.

use futures::{FutureExt, StreamExt, stream::FuturesOrdered};
use latigo_config::{FIRST_LISTED_MODEL, Keys, OPENAI, PRESETS, ProviderKeys};
use latigo_model::ModelInfo;
use latigo_protocol::{
    GatewayAuth, InputModality, Model, ModelListParams, ModelProviderListResponse, ModelProviderSummary, Page,
    ProviderSettings, ReasoningEffortOption,
};
use latigo_store::Settings;

use super::{default_model, endpoint};
use crate::{Error, Harness, ThreadOptions, settings::Chosen};

/// What a new thread would talk to.
#[derive(Debug)]
pub struct ProviderCheck {
    pub provider: String,
    pub model: String,
    pub base_url: String,
}

/// A model server on this machine that has answered.
#[derive(Debug)]
pub struct LocalServer {
    pub provider: &'static str,
    pub model: String,
}

impl Harness {
    /// Checks that a thread started with `options` would have a provider and its key. Nothing is sent.
    pub fn check_provider(&self, options: &ThreadOptions) -> Result<ProviderCheck, Error> {
        let (keys, settings) = self.prospects(options)?;
        self.providers().connect(self.host(), &keys, &settings.provider)?;
        let base_url = keys.provider(&settings.provider, self.host()).unwrap_or_default().base_url;
        Ok(ProviderCheck { provider: settings.provider, model: settings.model, base_url })
    }

    /// Asks the built-in local providers at once, and takes the first that has a model: `options`' own, if it names
    /// one and a server lists it. A provider that `options` or `oss_provider` names is the only one asked.
    pub async fn find_local_server(&self, options: &ThreadOptions) -> Result<LocalServer, Error> {
        let (keys, _) = self.prospects(options)?;
        let (only, wanted) =
            (options.choices.model_provider.as_ref().or(keys.oss_provider.as_ref()), &options.choices.model);
        let candidates = PRESETS.iter().filter(|preset| preset.is_local && only.is_none_or(|id| id == preset.id));
        let ask = async |id| {
            Ok::<_, Error>(self.providers().connect(self.host(), &keys, id)?.service.provider.models().await?)
        };
        let mut answers: FuturesOrdered<_> =
            candidates.map(|preset| ask(preset.id).map(move |answer| (preset, answer))).collect();
        if answers.is_empty() {
            return Err(Error::Invalid("the local provider must be ollama, lmstudio, llamacpp or vllm"));
        }
        let (mut findings, mut fallback) = (String::new(), None);
        while let Some((preset, answer)) = answers.next().await {
            let found = |model: &str| LocalServer { provider: preset.id, model: model.into() };
            let usable = answer
                .map(|models| Vec::from_iter(models.into_iter().filter(|model| !model.hidden).map(|model| model.id)));
            match (usable.as_deref(), wanted) {
                (Err(error), _) => findings += &format!("\n  {}: {error}", preset.name),
                (Ok([]), _) => findings += &format!("\n  {}: it has no model", preset.name),
                (Ok(models), Some(wanted)) if models.contains(wanted) => return Ok(found(wanted)),
                // Servers also answer to names that they do not list.
                (Ok(_), Some(wanted)) => drop(fallback.get_or_insert(found(wanted))),
                (Ok(models), None) => {
                    return Ok(found(keys.model.as_ref().filter(|model| models.contains(model)).unwrap_or(&models[0])));
                }
            }
        }
        fallback.ok_or(Error::NoLocalServer(findings))
    }

    /// The provider's models. The one that a new thread would use is always there, even if the provider is silent.
    pub async fn list_models(&self, params: ModelListParams) -> Result<Page<Model>, Error> {
        let (keys, settings) = self.prospects(&ThreadOptions::default())?;
        let provider = params.model_provider.as_ref().unwrap_or(&settings.provider);
        let listed = match self.providers().connect(self.host(), &keys, provider) {
            Ok(connection) => connection.service.provider.models().await.map_err(Error::from),
            Err(error) if keys.provider_ids().all(|known| known != provider) => return Err(error),
            Err(error) => Err(error),
        };
        let mut models = listed.inspect_err(|error| tracing::debug!(%error, "no list of models")).unwrap_or_default();

        let default = if *provider == settings.provider { &settings.model } else { default_model(&keys, provider) };
        let is_default = |model: &ModelInfo| model.id == default || (default == FIRST_LISTED_MODEL && !model.hidden);
        let first =
            models.iter().position(is_default).map_or_else(|| ModelInfo::named(default), |at| models.remove(at));
        models.retain(|model| params.include_hidden || !model.hidden);
        models.insert(0, ModelInfo { hidden: false, ..first });

        let start = params.cursor.map_or(Ok(0), |cursor| cursor.parse().map_err(|_| Error::BadCursor(cursor)))?;
        let size = params.limit.map_or(usize::MAX, |limit| limit.max(1) as usize);
        let next_cursor = Some(size.saturating_add(start)).filter(|end| *end < models.len()).map(|end| end.to_string());
        let page = models.into_iter().enumerate().skip(start).take(size).map(|(at, model)| to_wire(model, at == 0));
        Ok(Page { next_cursor, ..Page::whole(page.collect()) })
    }

    pub fn list_providers(&self) -> Result<ModelProviderListResponse, Error> {
        let (keys, settings) = self.prospects(&ThreadOptions::default())?;
        let summary = |id: &str| {
            let provider = keys.provider(id, self.host()).ok()?;
            Some(ModelProviderSummary {
                id: id.into(),
                base_url: endpoint(self.host(), id, &provider).public_url(),
                can_edit: false,
                settings: match id == OPENAI && provider.takes_openai_key() {
                    true => ProviderSettings::Openai,
                    false => ProviderSettings::CustomGateway { auth: auth(&provider) },
                },
                name: provider.name.unwrap_or(id.into()),
            })
        };
        let data = keys.provider_ids().filter_map(summary).collect();
        Ok(ModelProviderListResponse { data, default_provider_id: settings.provider, can_change_default: false })
    }

    /// What a thread started with `options` would run with.
    fn prospects(&self, options: &ThreadOptions) -> Result<(Keys, Settings), Error> {
        let chosen = Chosen::resolve(self.host(), None, options)?;
        Ok((chosen.config(self.host())?.keys, chosen.settings))
    }
}

fn auth(provider: &ProviderKeys) -> GatewayAuth {
    let has_headers = !provider.http_headers.is_empty() || !provider.env_http_headers.is_empty();
    match provider.env_key.clone() {
        Some(env_key) => GatewayAuth::EnvironmentVariable { env_key },
        None if provider.requires_openai_auth || provider.experimental_bearer_token.is_some() || has_headers => {
            GatewayAuth::ExternallyConfigured
        }
        None => GatewayAuth::None,
    }
}

fn to_wire(model: ModelInfo, is_default: bool) -> Model {
    let middling = model.efforts.iter().find(|effort| *effort == "medium").or(model.efforts.first()).cloned();
    let option =
        |effort: String| ReasoningEffortOption { description: describe(&effort).into(), reasoning_effort: effort };
    Model {
        model: model.id.clone(),
        id: model.id,
        display_name: model.name,
        description: model.description,
        hidden: model.hidden,
        is_default,
        default_reasoning_effort: model.default_effort.or(middling).unwrap_or("none".into()),
        supported_reasoning_efforts: model.efforts.into_iter().map(option).collect(),
        input_modalities: [InputModality::Text]
            .into_iter()
            .chain(model.reads_images.then_some(InputModality::Image))
            .collect(),
    }
}

fn describe(effort: &str) -> &'static str {
    match effort {
        "none" => "Answers without thinking first",
        "minimal" | "low" => "Thinks briefly",
        "medium" => "Thinks for a while",
        "high" => "Thinks at length",
        _ => "Thinks longest, and costs most",
    }
}
