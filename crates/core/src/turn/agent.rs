//! The agent loop: ask the model, run what it calls, and go round until it has no more to do.

use std::sync::Arc;

use latigo_config::FIRST_LISTED_MODEL;
use latigo_model::{Fault, ModelError, Reply, Request};
use latigo_protocol::{
    Permissions,
    context::{ContextItem, Topic, plain_text},
};
use latigo_store::{Record, Scrub, Seq};
use latigo_tools::patch::TurnDiff;
use parking_lot::Mutex;
use serde_json::Value;

use super::{
    Recorder,
    reply::{self, Response},
    retry::Retries,
    setup::Setup,
};
use crate::{
    Error,
    briefing::{Briefing, SYSTEM_PROMPT, withdrawal},
    context::Reader,
    error::Stop,
    tools,
};

/// No tokenizer packs ordinary text this tightly, so a lower count means that part of the text was not read.
const MOST_BYTES_PER_TOKEN: u64 = 6;
/// No server has a window below this, so a lower count says nothing about one.
const SMALLEST_WINDOW: u64 = 1024;

/// The agent for the length of one turn.
pub(crate) struct Agent {
    pub(crate) recorder: Recorder,
    pub(crate) setup: Setup,
    output_schema: Option<Value>,
    /// Where the messages start that this turn has to answer.
    pub(super) request_start: Option<Seq>,
    pub(crate) diff: Arc<Mutex<TurnDiff>>,
    /// Rights that the user granted for this turn alone.
    pub(crate) grants: Mutex<Vec<Permissions>>,
    /// Whether the model has been told of its surroundings as `setup` has them.
    is_briefed: bool,
}

impl Agent {
    pub(super) fn new(recorder: Recorder, output_schema: Option<Value>) -> Result<Self, Error> {
        let setup = Setup::load(&recorder.thread)?;
        Ok(Self {
            recorder,
            setup,
            output_schema,
            request_start: None,
            diff: Arc::default(),
            grants: Mutex::default(),
            is_briefed: false,
        })
    }

    pub(super) async fn work(&mut self) -> Result<(), Stop> {
        let mut just_compacted = false;
        loop {
            self.prepare_step().await?;
            if !just_compacted && self.is_nearly_full().await? {
                self.compact().await?;
                just_compacted = true;
            }
            let response = match self.sample().await {
                // A summary is the way out of a history that is too long, and of one that the service refuses.
                Err(Stop::Failed(Error::Model(error))) if error.blames_history() => {
                    if just_compacted || !self.can_compact().await? {
                        return Err(dead_end(error).into());
                    }
                    self.compact().await?;
                    just_compacted = true;
                    continue;
                }
                outcome => outcome?,
            };
            tools::run_all(self, &response.calls).await?;
            if response.calls.is_empty() && !response.has_more && !self.recorder.user_is_waiting() {
                return Ok(());
            }
            if std::mem::take(&mut just_compacted) {
                self.expect_room(&response)?;
            }
        }
    }

    /// Brings the context up to date: changed surroundings, calls that lack an output, and what the user has said.
    async fn prepare_step(&mut self) -> Result<(), Stop> {
        self.recorder.keep_pace().await?;
        self.take_up_settings()?;
        let mut records = self.recorder.thread.0.context().await?.missing_outputs();
        if !std::mem::replace(&mut self.is_briefed, true) {
            records.extend(self.news().await?);
        }
        records.extend(self.recorder.drain_inbox());
        if !records.is_empty() {
            self.request_start.get_or_insert(self.recorder.save(records).await?);
        }
        self.offer_mcp_tools(self.setup.context_window(), self.setup.connection.wire).await
    }

    /// A client can change the thread's settings at any time, and nothing starts under the old ones after that.
    pub(crate) fn take_up_settings(&mut self) -> Result<(), Error> {
        if self.recorder.thread.0.state.lock().chosen != self.setup.chosen {
            (self.setup, self.is_briefed) = (Setup::load(&self.recorder.thread)?, false);
        }
        Ok(())
    }

    /// The parts of the briefing that the model has not been told as they are now.
    async fn news(&self) -> Result<Vec<Record>, Stop> {
        let thread = &self.recorder.thread.0;
        let briefing = Briefing::new(&thread.harness, self.setup.settings(), &self.setup.config);
        briefing.warnings.into_iter().chain(self.setup.notices()).for_each(|warning| self.recorder.warn(warning));
        let context = thread.context().await?;
        let news = |(topic, text): (Topic, Option<String>)| {
            let told = context.latest(topic).map(|(_, message)| plain_text(message.parts()));
            let text =
                text.or(told.as_ref().map(|_| withdrawal(topic).into())).filter(|text| Some(text) != told.as_ref())?;
            Some(Record::Context(ContextItem::about(topic, text)))
        };
        Ok(briefing.messages.into_iter().filter_map(news).collect())
    }

    /// One response from the model, after as many attempts as it takes and is worth.
    async fn sample(&self) -> Result<Response, Stop> {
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
                Some(scrub) if self.recorder.thread.0.context().await?.has(scrub) => {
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
        let mut context = self.recorder.thread.0.context().await?;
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
            cache_key: &self.recorder.thread.id().to_string(),
        };
        let text_bytes = history_bytes + request.instructions.len();
        let reply = self.recorder.unless_interrupted(self.send(&request)).await??;
        drop(context);
        let response = reply::read(self, reply).await?;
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
            Ok(_) if self.setup.context_window().is_none() => service.ask_for_window(request.model),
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
