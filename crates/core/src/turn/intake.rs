//! Taking in what has come for the model. A user's message passes the hooks first, and brings the skills that it names.

use std::sync::atomic::Ordering::Relaxed;

use latigo_protocol::{HookEvent, ThreadItem, context::ContextItem};
use latigo_store::Record;
use serde_json::json;

use super::{Agent, Recorder};
use crate::{Error, error::Stop, thread::Incoming};

impl Agent {
    /// The records that take in the inbox, and whether the model has anything in it to answer.
    pub(super) async fn take_in(&self) -> Result<(Vec<Record>, bool), Stop> {
        let mut inbox = self.recorder.take_inbox();
        if let Err(stop) = self.screen(&mut inbox).await {
            self.recorder.put_back(inbox);
            return Err(stop);
        }
        let wants_reply = inbox.iter().any(|incoming| incoming.wants_reply);
        Ok((self.recorder.records_of(inbox), wants_reply))
    }

    async fn screen(&self, inbox: &mut Vec<Incoming>) -> Result<(), Stop> {
        let thread = &self.recorder.thread.0;
        if !thread.session.has_started.load(Relaxed) {
            let source = if thread.context().await?.items().next().is_none() { "startup" } else { "resume" };
            inbox.insert(0, Incoming::aside(self.start_session(source).await?));
            thread.session.has_started.store(true, Relaxed);
        }
        for incoming in inbox {
            let Some(item @ ThreadItem::UserMessage { content, .. }) = &incoming.item else { continue };
            let verdict =
                self.run_hooks(HookEvent::UserPromptSubmit, &[], json!({ "prompt": item.message_text() })).await?;
            if verdict.objects() {
                (incoming.context, incoming.wants_reply) = (Vec::new(), false);
                self.recorder.warn(format!("a hook kept your message from the model: {}", verdict.reason));
            } else {
                incoming.context.extend(self.setup.skills.bodies(content).into_iter().chain(verdict.context));
            }
        }
        Ok(())
    }

    /// What the hooks for a session's start have to tell the model.
    pub(super) async fn start_session(&self, source: &str) -> Result<Vec<ContextItem>, Stop> {
        let event =
            if self.recorder.thread.0.depth() == 0 { HookEvent::SessionStart } else { HookEvent::SubagentStart };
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
        let config = thread.chosen().config(thread.0.harness.host());
        config.map_or(true, |config| config.hooks.at(HookEvent::UserPromptSubmit).next().is_some())
    };
    inbox
        .iter_mut()
        .filter(|incoming| incoming.item.is_some() && is_guarded())
        .for_each(|incoming| incoming.context.clear());
    recorder.records_of(inbox)
}
