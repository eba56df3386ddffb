//! Asking the model: building the request, and trying again when that can help.

use latigo_config::FIRST_LISTED_MODEL;
use latigo_model::{Fault, ModelError, Reply, Request};
use latigo_store::{Record, Scrub};
use tracing::Instrument;

use super::{
    Agent,
    reply::{self, Response},
    retry::Retries,
    setup::Setup,
};
use crate::{Error, context::Reader, error::Stop, spans};

const SYSTEM_PROMPT: &str = include_str!("../prompts/system.md");
/// No tokenizer packs ordinary text this tightly, so a lower count means that part of the text was not read.
const MOST_BYTES_PER_TOKEN: u64 = 6;
/// No server has a window below this, so a lower count says nothing about one.
const SMALLEST_WINDOW: u64 = 1024;

impl Agent {
    /// One response from the model. The context is compacted first if it is nearly full, or if the service refuses it.
    pub(super) async fn sample(&self) -> Result<Response, Stop> {
        if !self.is_nearly_full().await? {
            match self.sample_with_retries().await {
                Err(Stop::Failed(Error::Model(error))) if error.blames_history() => {
                    if !self.can_compact().await? {
                        return Err(dead_end(error).into());
                    }
                }
                outcome => return outcome,
            }
        }
        self.compact("auto").await?;
        match self.sample_with_retries().await {
            Err(Stop::Failed(Error::Model(error))) => Err(dead_end(error).into()),
            outcome => Ok(Response { follows_compaction: true, ..outcome? }),
        }
    }

    async fn sample_with_retries(&self) -> Result<Response, Stop> {
        self.take_step().await?;
        let mut retries = Retries::new(&self.setup.connection);
        loop {
            let error = match self.attempt().await {
                Err(Stop::Failed(Error::Model(error))) => error,
                outcome => return outcome,
            };
            let scrub = match error.fault {
                Fault::BadReasoning => Some(Scrub::Reasoning),
                Fault::BadImage => Some(Scrub::Images),
                _ => None,
            };
            // Left in the history, what the service refuses would fail every later turn too.
            match scrub {
                Some(scrub) if self.context().await?.has(scrub) => {
                    self.recorder.report((&Error::Model(error)).into(), true);
                    self.recorder.save(vec![Record::Scrubbed(scrub)]).await?;
                }
                _ => retries.wait(error, &self.recorder).await?,
            }
        }
    }

    async fn attempt(&self) -> Result<Response, Stop> {
        let model = self.recorder.unless_interrupted(self.model()).await??;
        let (settings, keys) = (self.setup.settings(), &self.setup.config.keys);
        let reader =
            Reader { provider: settings.provider.clone(), wire: self.setup.connection.wire, model: model.into() };
        let mut context = self.context().await?;
        let history_bytes = context.text_bytes;
        let request = Request {
            model,
            instructions: settings.base_instructions.as_deref().unwrap_or(SYSTEM_PROMPT),
            tools: self.setup.tools.specs(),
            history: context.entries_for(reader),
            effort: settings.effort.as_deref(),
            summary: settings.summary,
            output_schema: self.output_schema.as_ref(),
            max_output_tokens: keys.model_max_output_tokens,
            web_search: keys.web_search,
            cache_key: &self.thread().id().to_string(),
        };
        let text_bytes = history_bytes + request.instructions.len();
        let span = spans::step(&self.recorder, &settings.provider, model, false);
        let reply = self.recorder.unless_interrupted(self.send(&request)).instrument(span.clone()).await;
        drop(context);
        let response = async { reply::read(self, reply??).await }.instrument(span.clone()).await;
        spans::end_step(&span, response.as_ref().map(|response| response.usage));
        let response = response?;
        response.usage.inspect(|usage| self.warn_if_cut(text_bytes as u64, usage.input_tokens));
        Ok(response)
    }

    /// The model to ask. Only a thread that leaves the choice to a local server has to wait for the server's list.
    pub(super) async fn model(&self) -> Result<&str, ModelError> {
        let Setup { connection, listed_model, .. } = &self.setup;
        if self.setup.model() == FIRST_LISTED_MODEL && connection.is_local && listed_model.get().is_none() {
            let first = connection.service.first_model().await?;
            self.recorder
                .warn(format!("using {first}, the first model that the server lists; set model to choose another"));
            listed_model.get_or_init(|| first);
        }
        Ok(self.setup.model())
    }

    /// Sends a request, and learns the model's window on the way.
    pub(super) async fn send(&self, request: &Request<'_>) -> Result<Reply, ModelError> {
        let service = &self.setup.connection.service;
        let reply = service.provider.respond(request).await;
        match &reply {
            Err(ModelError { context_window: Some(tokens), .. }) => service.learn_window(request.model, *tokens),
            // Not sooner: a local server knows the window only once it has loaded the model.
            Ok(_) if self.setup.context_window().is_none() => {
                service.ask_for_window(request.model, self.setup.connection.is_local)
            }
            _ => {}
        }
        reply
    }

    /// Ollama and others drop the oldest messages of a prompt that is too long, and say nothing.
    fn warn_if_cut(&self, text_bytes: u64, counted: u64) {
        if self.setup.connection.is_local && (SMALLEST_WINDOW..text_bytes / MOST_BYTES_PER_TOKEN).contains(&counted) {
            self.recorder.warn(format!(
                "{} counts far fewer tokens than it was sent, so it seems to cut the conversation short. Give the server \
                 a larger context (for Ollama, OLLAMA_CONTEXT_LENGTH), or set model_context_window to the size that it has",
                self.setup.settings().provider
            ));
        }
    }
}

fn dead_end(error: ModelError) -> Error {
    if error.fault == Fault::ContextOverflow { Error::ContextExhausted(error.message) } else { error.into() }
}
