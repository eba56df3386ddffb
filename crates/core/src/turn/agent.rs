//! The agent loop: ask the model, run what it calls, and go round until it has no more to do.

use std::{collections::HashMap, sync::Arc, time::Instant};

use latigo_protocol::{ItemId, Permissions};
use latigo_store::{Seq, StoreError};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::MappedMutexGuard;

use super::{Recorder, repeats::Repeats, setup::Setup, stopping::Prodding};
use crate::{
    Error, Thread,
    budget::Meter,
    context::Context,
    error::Stop,
    thread::Session,
    tools::{self, Hooked},
};

/// The agent for the length of one turn.
pub(crate) struct Agent {
    pub(crate) recorder: Recorder,
    pub(crate) setup: Setup,
    pub(super) output_schema: Option<Value>,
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

    /// The loop. Each round is one step.
    pub(super) async fn work(&mut self) -> Result<(), Stop> {
        let mut is_mid_task = false;
        while is_mid_task || self.recorder.reply_is_due() {
            let has_new_message = self.prepare_step().await?;
            if !has_new_message && !is_mid_task {
                continue;
            }
            let response = self.sample().await?;
            let have_all_failed = tools::run_all(self, &response.calls).await?;
            self.repeats.note(&response.calls, have_all_failed, &self.recorder)?;
            self.prodding.note(&response.calls);

            is_mid_task = !response.calls.is_empty() || response.has_more;
            if !is_mid_task {
                self.before_stopping().await?;
            }
            if is_mid_task || self.recorder.reply_is_due() {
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
        let mut records = self.context().await?.missing_outputs();
        if !self.is_briefed {
            records.extend(self.news().await?);
            self.is_briefed = true;
        }
        self.collect_reports().await?;
        let (incoming, wants_reply) = self.take_in().await?;
        records.extend(incoming);
        if !records.is_empty() {
            let first = self.recorder.save(records).await?;
            self.request_start.get_or_insert(first);
        }
        self.offer_mcp_tools(self.setup.context_window(), self.setup.connection.wire).await?;
        Ok(wants_reply)
    }

    /// A client can change the thread's settings at any time, and nothing starts under the old ones after that.
    pub(crate) fn take_up_settings(&mut self) -> Result<(), Error> {
        if !self.setup.is_current(&self.thread().state()) {
            self.setup = Setup::load(self.thread())?;
            self.is_briefed = false;
        }
        Ok(())
    }

    pub(crate) fn thread(&self) -> &Thread {
        &self.recorder.thread
    }

    pub(crate) fn session(&self) -> &Session {
        self.thread().session()
    }

    pub(super) async fn context(&self) -> Result<MappedMutexGuard<'_, Context>, StoreError> {
        self.thread().context().await
    }
}
