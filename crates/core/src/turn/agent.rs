//! The agent loop: ask the model, run what it calls, and go round until it has no more to do.

use std::{collections::HashMap, sync::Arc, time::Instant};

use latigo_config::FIRST_LISTED_MODEL;
use latigo_model::{Fault, ModelError, Reply, Request};
use latigo_protocol::{ItemId, Permissions};
use latigo_store::{Record, Scrub, Seq};
use parking_lot::Mutex;
use serde_json::Value;
use tracing::Instrument;

use super::{
    Recorder,
    repeats::Repeats,
    reply::{self, Response},
    retry::Retries,
    setup::Setup,
    stopping::Prodding,
};
use crate::{
    Error,
    budget::Meter,
    context::Reader,
    error::Stop,
    spans,
    tools::{self, Hooked},
};

const SYSTEM_PROMPT: &str = include_str!("../prompts/system.md");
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
    /// That of the user's own turn, which pays for all the work that is done for it.
    pub(super) meter: Arc<Meter>,
    repeats: Repeats,
    /// Rights that the user granted for this turn alone.
    pub(crate) grants: Mutex<Vec<Permissions>>,
    /// The calls that are running, if there are hooks to show them to.
    pub(crate) hooked: Mutex<HashMap<ItemId, Hooked>>,
    pub(super) prodding: Prodding,
    /// How much of the turn's time has been counted against a goal.
    pub(super) counted_until: Mutex<Instant>,
    /// Whether the model has been told of its surroundings as `setup` has them.
    is_briefed: bool,
}

impl Agent {
    pub(super) fn new(recorder: Recorder, output_schema: Option<Value>) -> Result<Self, Error> {
        let setup = Setup::load(&recorder.thread)?;
        let meter = recorder.thread.payer().unwrap_or_else(|| Arc::clone(&recorder.meter));
        meter.start(setup.config.keys.budget.into())?;
        Ok(Self {
            recorder,
            setup,
            output_schema,
            request_start: None,
            meter,
            repeats: Repeats::default(),
            grants: Mutex::default(),
            hooked: Mutex::default(),
            prodding: Prodding::default(),
            counted_until: Mutex::new(Instant::now()),
            is_briefed: false,
        })
    }

    pub(super) async fn work(&mut self) -> Result<(), Stop> {
        let (mut is_mid_task, mut just_compacted) = (false, false);
        while is_mid_task || self.recorder.reply_is_due() {
            if !self.prepare_step().await? && !is_mid_task {
                continue;
            }
            if !just_compacted && self.is_nearly_full().await? {
                self.compact("auto").await?;
                just_compacted = true;
            }
            let response = match self.sample().await {
                // A summary is the way out of a history that is too long, and of one that the service refuses.
                Err(Stop::Failed(Error::Model(error))) if error.blames_history() => {
                    if just_compacted || !self.can_compact().await? {
                        return Err(dead_end(error).into());
                    }
                    self.compact("auto").await?;
                    (is_mid_task, just_compacted) = (true, true);
                    continue;
                }
                outcome => outcome?,
            };
            let have_all_failed = tools::run_all(self, &response.calls).await?;
            self.repeats.note(&response.calls, have_all_failed, &self.recorder)?;
            self.prodding.is_idling &= response.calls.is_empty();
            is_mid_task = !response.calls.is_empty() || response.has_more;
            if !is_mid_task {
                self.before_stopping().await?;
            }
            if std::mem::take(&mut just_compacted) && (is_mid_task || self.recorder.reply_is_due()) {
                self.expect_room(&response)?;
            }
        }
        Ok(())
    }

    /// Brings the context up to date: changed surroundings, calls that lack an output, and what has come meanwhile.
    /// Returns whether any of that wants a reply.
    async fn prepare_step(&mut self) -> Result<bool, Stop> {
        self.recorder.keep_pace().await?;
        self.take_up_settings()?;
        let mut records = self.recorder.thread.0.context().await?.missing_outputs();
        if !std::mem::replace(&mut self.is_briefed, true) {
            records.extend(self.news().await?);
        }
        self.collect_reports().await?;
        let (incoming, wants_reply) = self.take_in().await?;
        records.extend(incoming);
        if !records.is_empty() {
            self.request_start.get_or_insert(self.recorder.save(records).await?);
        }
        self.offer_mcp_tools(self.setup.context_window(), self.setup.connection.wire).await?;
        Ok(wants_reply)
    }

    /// A client can change the thread's settings at any time, and nothing starts under the old ones after that.
    pub(crate) fn take_up_settings(&mut self) -> Result<(), Error> {
        if !self.setup.is_current(&self.recorder.thread.0.state.lock()) {
            (self.setup, self.is_briefed) = (Setup::load(&self.recorder.thread)?, false);
        }
        Ok(())
    }

    /// One response from the model, after as many attempts as it takes and is worth.
    async fn sample(&self) -> Result<Response, Stop> {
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
