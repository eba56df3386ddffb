//! The texts of an item that arrive piece by piece.

use crate::{
    DeltaNotification, ItemId, ServerNotification, SummaryPartAddedNotification, ThreadId, ThreadItem, TurnId,
};

/// The text of an item that a delta adds to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stream {
    Message,
    Summary(usize),
    Reasoning(usize),
    Output,
}

impl Stream {
    /// The text to add to, and whether it is a part that the item did not have yet.
    pub fn text_of(self, item: &mut ThreadItem) -> Option<(&mut String, bool)> {
        match (self, item) {
            (Self::Message, ThreadItem::AgentMessage { text, .. }) => Some((text, false)),
            (Self::Output, ThreadItem::CommandExecution(command)) => {
                Some((command.aggregated_output.get_or_insert_default(), false))
            }
            (Self::Summary(part), ThreadItem::Reasoning { summary: parts, .. })
            | (Self::Reasoning(part), ThreadItem::Reasoning { content: parts, .. }) => {
                let is_new = part >= parts.len();
                parts.resize(parts.len().max(part + 1), String::new());
                Some((&mut parts[part], is_new))
            }
            _ => None,
        }
    }

    /// The notifications that add `delta` to this text. A new part of a summary is announced first.
    pub fn events(
        self,
        (thread_id, turn_id, item_id): (ThreadId, &TurnId, &ItemId),
        is_new_part: bool,
        delta: String,
    ) -> impl Iterator<Item = ServerNotification> + use<> {
        let (turn_id, item_id) = (turn_id.clone(), item_id.clone());
        let announcement = match self {
            Self::Summary(summary_index) if is_new_part => {
                let (turn_id, item_id) = (turn_id.clone(), item_id.clone());
                let added = SummaryPartAddedNotification { thread_id, turn_id, item_id, summary_index };
                Some(ServerNotification::ReasoningSummaryPartAdded(added))
            }
            _ => None,
        };
        let delta = DeltaNotification { thread_id, turn_id, item_id, summary_index: None, content_index: None, delta };
        announcement.into_iter().chain([match self {
            Self::Message => ServerNotification::AgentMessageDelta(delta),
            Self::Summary(part) => {
                ServerNotification::ReasoningSummaryDelta(DeltaNotification { summary_index: Some(part), ..delta })
            }
            Self::Reasoning(part) => {
                ServerNotification::ReasoningTextDelta(DeltaNotification { content_index: Some(part), ..delta })
            }
            Self::Output => ServerNotification::CommandOutputDelta(delta),
        }])
    }
}

impl ThreadItem {
    /// Takes out the texts that are streamed, and leaves the item as blank as it starts.
    pub fn take_streamed(&mut self) -> Vec<(Stream, String)> {
        let numbered = |parts: &mut Vec<String>, stream| (0..).map(stream).zip(std::mem::take(parts));
        let (summary, reasoning): (fn(_) -> _, fn(_) -> _) = (Stream::Summary, Stream::Reasoning);
        match self {
            Self::AgentMessage { text, .. } => vec![(Stream::Message, std::mem::take(text))],
            Self::CommandExecution(command) => {
                Vec::from_iter(command.aggregated_output.take().map(|output| (Stream::Output, output)))
            }
            Self::Reasoning { summary: parts, content, .. } => {
                numbered(parts, summary).chain(numbered(content, reasoning)).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl ServerNotification {
    /// The piece of streamed text that this notification carries, if it is a delta.
    pub fn delta(&self) -> Option<&DeltaNotification> {
        self.streamed().map(|(_, delta)| delta)
    }

    /// As [`Self::delta`], with the text that it adds to.
    pub fn streamed(&self) -> Option<(Stream, &DeltaNotification)> {
        match self {
            Self::AgentMessageDelta(delta) => Some((Stream::Message, delta)),
            Self::ReasoningSummaryDelta(delta) => Some((Stream::Summary(delta.summary_index.unwrap_or(0)), delta)),
            Self::ReasoningTextDelta(delta) => Some((Stream::Reasoning(delta.content_index.unwrap_or(0)), delta)),
            Self::CommandOutputDelta(delta) => Some((Stream::Output, delta)),
            _ => None,
        }
    }
}
