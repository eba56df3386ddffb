//! Taking in what has come for the model. A user's message passes the hooks first, and brings the skills that it names.

use std::sync::atomic::Ordering::Relaxed;

use latigo_protocol::{HookEvent, ThreadItem, context::ContextItem};
use latigo_store::Record;
use serde_json::json;

use super::{Agent, Recorder};
use crate::{Error, error::Stop, hooks::Ruling, thread::Incoming};

const INTAKE_EVENTS: [HookEvent; 3] = [HookEvent::SessionStart, HookEvent::SubagentStart, HookEvent::UserPromptSubmit];

impl Agent {
    /// The records that take in the inbox, and whether the model has anything in it to answer.
    pub(super) async fn take_in(&self) -> Result<(Vec<Record>, bool), Stop> {
        let mut inbox = self.recorder.take_inbox();
        let said: Vec<_> = inbox.iter().map(|incoming| incoming.item.clone()).collect();
        if let Err(stop) = self.screen(&mut inbox, &said).await {
            if self.has_hooks(HookEvent::UserPromptSubmit) {
                inbox
                    .iter_mut()
                    .zip(said)
                    .filter(|(_, item)| item.is_some())
                    .for_each(|(incoming, _)| incoming.context.clear());
            }
            self.recorder.put_back(inbox);
            return Err(stop);
        }
        let wants_reply = inbox.iter().any(|incoming| incoming.wants_reply);
        Ok((self.recorder.records_of(inbox), wants_reply))
    }

    /// `said` has the item of each entry.
    async fn screen(&self, inbox: &mut Vec<Incoming>, said: &[Option<ThreadItem>]) -> Result<(), Stop> {
        let thread = self.thread();
        if INTAKE_EVENTS.into_iter().any(|event| self.has_hooks(event)) && said.iter().any(Option::is_some) {
            // A hook may take minutes, and a crash meanwhile must not lose what the user said.
            let items =
                inbox.iter_mut().map(|incoming| Incoming { item: incoming.item.take(), ..Incoming::aside(Vec::new()) });
            let records = self.recorder.records_of(items.collect());
            self.recorder.save(records).await?;
        }
        let mut opening = Vec::new();
        if !thread.session().has_started.load(Relaxed) {
            let is_new = thread.context().await?.items().next().is_none();
            opening = self.start_session(if is_new { "startup" } else { "resume" }).await?;
        }
        for (incoming, item) in inbox.iter_mut().zip(said) {
            let Some(item @ ThreadItem::UserMessage { content, .. }) = item else { continue };
            match self.objection_to(&item.message_text().unwrap_or_default()).await? {
                (None, context) => {
                    incoming.context.extend(self.setup.skills.bodies(content).into_iter().chain(context))
                }
                (Some(why), _) => {
                    (incoming.context, incoming.wants_reply) = (Vec::new(), false);
                    self.recorder.warn(format!("a hook kept your message from the model: {why}"));
                }
            }
        }
        inbox.insert(0, Incoming::aside(opening));
        thread.session().has_started.store(true, Relaxed);
        Ok(())
    }

    /// Why the hooks keep the user's words from the model, if they do, and what they would add to them. There is no way
    /// to ask the user about their own words, so a hook that wants that objects.
    pub(super) async fn objection_to(&self, prompt: &str) -> Result<(Option<String>, Vec<ContextItem>), Stop> {
        if !self.has_hooks(HookEvent::UserPromptSubmit) {
            return Ok((None, Vec::new()));
        }
        let verdict = self.run_hooks(HookEvent::UserPromptSubmit, &[], json!({ "prompt": prompt })).await?;
        Ok(((verdict.ruling >= Some(Ruling::Ask)).then_some(verdict.reason), verdict.context))
    }

    /// What the hooks for a session's start have to tell the model.
    pub(super) async fn start_session(&self, source: &str) -> Result<Vec<ContextItem>, Stop> {
        let event = if self.thread().depth() == 0 { HookEvent::SessionStart } else { HookEvent::SubagentStart };
        self.pass_hooks(event, "source", source).await
    }

    /// Runs hooks whose objection ends the turn. They are matched against `value`.
    pub(super) async fn pass_hooks(&self, event: HookEvent, name: &str, value: &str) -> Result<Vec<ContextItem>, Stop> {
        let verdict = self.run_hooks(event, &[value], json!({ name: value })).await?;
        if verdict.objects() { Err(Error::StoppedByHook(event, verdict.reason).into()) } else { Ok(verdict.context) }
    }
}

/// The records of what came too late to be answered. The model hears of it in the next turn, unless it is a message
/// that a hook should have seen first.
pub(super) fn unanswered(recorder: &Recorder) -> Vec<Record> {
    let (mut inbox, thread) = (recorder.take_inbox(), &recorder.thread);
    let is_guarded = || {
        let config = thread.chosen().config(thread.harness().host());
        config.map_or(true, |config| config.hooks.at(HookEvent::UserPromptSubmit).next().is_some())
    };
    inbox
        .iter_mut()
        .filter(|incoming| incoming.item.is_some() && is_guarded())
        .for_each(|incoming| incoming.context.clear());
    recorder.records_of(inbox)
}
