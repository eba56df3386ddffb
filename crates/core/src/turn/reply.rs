//! Reading one reply from the model into items for the client and entries for the context.

use std::pin::pin;

use futures::StreamExt;
use latigo_model::{Fault, ModelError, ModelEvent, Reply, Slot};
use latigo_protocol::{
    ItemId, MessagePhase, Stream, ThreadItem, TokenUsage,
    context::{ContextItem, ToolCall},
};
use latigo_store::Record;

use super::{Agent, Recorder};
use crate::{Error, error::Stop};

const MAX_CALL_ID_BYTES: usize = 64;

pub(super) struct Response {
    pub(super) calls: Vec<ToolCall>,
    pub(super) has_more: bool,
    pub(super) usage: Option<TokenUsage>,
    pub(super) follows_compaction: bool,
}

pub(super) fn cut_off() -> ModelError {
    ModelError::new(Fault::Disconnected, "the model's reply ended before it was complete")
}

pub(super) async fn read(agent: &Agent, reply: Reply) -> Result<Response, Stop> {
    let mut reader =
        Reader { agent, recorder: &agent.recorder, open: Vec::new(), unsaved: Vec::new(), calls: Vec::new() };
    let ending = reader.read_to_end(reply).await;
    // A reply that is tried again is not part of the conversation; one that the user cut short is.
    let mut records = reader.close_open_items(!matches!(ending, Err(Stop::Failed(_))));
    let (usage, has_more) = match ending {
        Ok(finished) => finished,
        Err(stop) => {
            agent.recorder.save(records).await?;
            if let Stop::Failed(Error::Model(error)) = &stop {
                agent.pay_for(error).await?;
            }
            return Err(stop);
        }
    };
    // Reasoning is only valid when something follows it.
    while reader.unsaved.pop_if(|last| matches!(last, ContextItem::Reasoning(_))).is_some() {}
    records.extend(reader.unsaved.into_iter().map(Record::Context));
    agent.save_with_usage(records, usage).await?;
    Ok(Response { calls: reader.calls, has_more, usage, follows_compaction: false })
}

struct Reader<'a> {
    agent: &'a Agent,
    recorder: &'a Recorder,
    open: Vec<(Slot, ItemId)>,
    /// Context that counts only if the reply completes: reasoning, calls, and whatever follows a call.
    unsaved: Vec<ContextItem>,
    calls: Vec<ToolCall>,
}

impl Reader<'_> {
    async fn read_to_end(&mut self, mut reply: Reply) -> Result<(Option<TokenUsage>, bool), Stop> {
        let mut interruption = pin!(self.recorder.interruption.cancelled());
        loop {
            let event = tokio::select! {
                biased;
                () = &mut interruption => return Err(Stop::Interrupted),
                event = reply.next() => event.ok_or_else(cut_off)??,
            };
            match event {
                ModelEvent::MessageStarted { slot, phase } => drop(self.message(slot, phase)),
                ModelEvent::MessageDelta { slot, text } => {
                    self.recorder.stream(&self.message(slot, None), Stream::Message, text)
                }
                ModelEvent::MessageDone { slot, text, phase } => self.complete_message(slot, text, phase).await?,
                ModelEvent::ReasoningStarted { slot } => drop(self.reasoning(slot)),
                ModelEvent::SummaryDelta { slot, part, text } => {
                    self.recorder.stream(&self.reasoning(slot), Stream::Summary(part), text)
                }
                ModelEvent::ReasoningDelta { slot, part, text } => {
                    self.recorder.stream(&self.reasoning(slot), Stream::Reasoning(part), text)
                }
                ModelEvent::ReasoningDone { slot, summary, content, sealed } => {
                    self.unsaved.extend(sealed.map(ContextItem::Reasoning));
                    self.complete_reasoning(slot, summary, content).await?;
                }
                ModelEvent::SearchStarted { slot } => drop(self.search(slot)),
                ModelEvent::SearchDone { slot, action } => {
                    let item =
                        ThreadItem::WebSearch { id: self.search(slot), query: action.subject(), action: Some(action) };
                    self.complete(item, Vec::new()).await?;
                }
                ModelEvent::Keep(item) => self.unsaved.push(item),
                ModelEvent::Warning(message) => self.recorder.warn(message),
                ModelEvent::CallStarted(name) => self.agent.expect_call(&name),
                ModelEvent::Call(call) => self.note_call(call).await?,
                ModelEvent::Finished { usage, has_more } => return Ok((usage, has_more)),
            }
        }
    }

    fn message(&mut self, slot: Slot, phase: Option<MessagePhase>) -> ItemId {
        self.item(slot, |id| ThreadItem::AgentMessage { id, text: String::new(), phase })
    }

    fn reasoning(&mut self, slot: Slot) -> ItemId {
        self.item(slot, |id| ThreadItem::Reasoning { id, summary: Vec::new(), content: Vec::new() })
    }

    fn search(&mut self, slot: Slot) -> ItemId {
        self.item(slot, |id| ThreadItem::WebSearch { id, query: String::new(), action: None })
    }

    /// The id of the item in `slot`, which starts now if it has not yet.
    fn item(&mut self, slot: Slot, empty: impl FnOnce(ItemId) -> ThreadItem) -> ItemId {
        if let Some((_, id)) = self.open.iter().find(|(open, _)| *open == slot) {
            return id.clone();
        }
        let id = ItemId::generate();
        self.recorder.start(empty(id.clone()));
        self.open.push((slot, id.clone()));
        id
    }

    async fn complete_message(
        &mut self,
        slot: Slot,
        whole: String,
        said_phase: Option<MessagePhase>,
    ) -> Result<(), Stop> {
        let id = self.message(slot, said_phase);
        let Some(ThreadItem::AgentMessage { text: streamed, phase, .. }) = self.recorder.open_item(&id) else {
            return Ok(());
        };
        // Clients that only join deltas must get the whole text too.
        if let Some(rest) = whole.strip_prefix(&streamed) {
            self.recorder.stream(&id, Stream::Message, rest.into());
        }
        let (text, phase) = (if whole.is_empty() { streamed } else { whole }, said_phase.or(phase));
        let mut records = Vec::new();
        if !text.trim().is_empty() {
            self.unsaved.push(ContextItem::assistant(text.clone(), phase));
            if self.calls.is_empty() {
                records.extend(self.unsaved.drain(..).map(Record::Context));
            }
        }
        self.complete(ThreadItem::AgentMessage { id, text, phase }, records).await
    }

    async fn complete_reasoning(&mut self, slot: Slot, summary: Vec<String>, content: Vec<String>) -> Result<(), Stop> {
        let id = self.reasoning(slot);
        let streamed = self.recorder.open_item(&id).filter(|_| summary.is_empty() && content.is_empty());
        self.complete(streamed.unwrap_or(ThreadItem::Reasoning { id, summary, content }), Vec::new()).await
    }

    async fn complete(&mut self, item: ThreadItem, mut records: Vec<Record>) -> Result<(), Stop> {
        self.open.retain(|(_, id)| id != item.id());
        records.push(self.recorder.completion(item));
        Ok(self.recorder.save(records).await.map(drop)?)
    }

    /// Some servers number each reply's calls from zero, or not at all. An id must be unique to pair with its output.
    async fn note_call(&mut self, mut call: ToolCall) -> Result<(), Stop> {
        let is_taken = self.calls.iter().any(|other| other.id == call.id)
            || self.recorder.thread.context().await?.has_call(&call.id);
        if is_taken || !(1..=MAX_CALL_ID_BYTES).contains(&call.id.as_str().len()) {
            call.id = ItemId::generate();
        }
        self.unsaved.push(ContextItem::Call(call.clone()));
        self.calls.push(call);
        Ok(())
    }

    /// Ends the items that the reply left open, with the text that they had.
    fn close_open_items(&mut self, was_said: bool) -> Vec<Record> {
        let mut records = Vec::new();
        for mut item in self.open.drain(..).filter_map(|(_, id)| self.recorder.open_item(&id)) {
            match &mut item {
                // No client may take half a message for the answer.
                ThreadItem::AgentMessage { phase, .. } if !was_said => *phase = Some(MessagePhase::Commentary),
                ThreadItem::AgentMessage { text, phase, .. } if !text.trim().is_empty() => {
                    records.push(Record::Context(ContextItem::assistant(text.clone(), *phase)));
                }
                _ => {}
            }
            records.push(self.recorder.completion(item));
        }
        records
    }
}
