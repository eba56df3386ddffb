//! The agent loop: ask the model, run what it calls, and go round until it has no more to do.

use std::sync::Arc;

use latigo_model::{Fault, Request};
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
    briefing::{Briefing, SYSTEM_PROMPT},
    error::Stop,
    tools::{self, Guard},
};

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
    pub(crate) guard: Guard,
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
            guard: Guard::default(),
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
                Err(Stop::Failed(Error::Model(error))) if error.fault == Fault::ContextOverflow => {
                    if just_compacted {
                        return Err(Error::ContextExhausted(error.message).into());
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
        let has_new_settings = self.recorder.thread.0.state.lock().chosen != self.setup.chosen;
        if has_new_settings {
            self.setup = Setup::load(&self.recorder.thread)?;
            self.guard = Guard::default();
        }
        let mut records = self.recorder.thread.0.context().await?.missing_outputs();
        if has_new_settings || self.request_start.is_none() {
            records.extend(self.news().await?);
        }
        records.extend(self.recorder.drain_inbox());
        if !records.is_empty() {
            self.request_start.get_or_insert(self.recorder.save(records).await?);
        }
        Ok(())
    }

    /// The parts of the briefing that the model has not been told as they are now.
    async fn news(&self) -> Result<Vec<Record>, Stop> {
        const WITHDRAWN: &str = "The earlier instructions from this source no longer apply.";
        let thread = &self.recorder.thread.0;
        let briefing = Briefing::new(&thread.harness, self.setup.settings(), &self.setup.config);
        briefing.warnings.into_iter().for_each(|warning| self.recorder.warn(warning));
        let context = thread.context().await?;
        let news = |(topic, text): (Topic, Option<String>)| {
            let told = context.latest(topic).map(|(_, message)| plain_text(message.parts()));
            let text = text.or(told.as_ref().map(|_| WITHDRAWN.into())).filter(|text| Some(text) != told.as_ref())?;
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
        let (settings, cache_key) = (self.setup.settings(), self.recorder.thread.id().to_string());
        let mut context = self.recorder.thread.0.context().await?;
        let request = Request {
            model: &settings.model,
            instructions: settings.base_instructions.as_deref().unwrap_or(SYSTEM_PROMPT),
            tools: tools::specs(&self.setup.config.keys),
            history: context.entries_for(&settings.provider, &settings.model),
            effort: settings.effort.as_deref(),
            summary: settings.summary,
            output_schema: self.output_schema.as_ref(),
            cache_key: &cache_key,
        };
        let reply = self.recorder.unless_interrupted(self.setup.connection.provider.respond(&request)).await??;
        drop(context);
        reply::read(self, reply).await
    }
}
