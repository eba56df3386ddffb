//! Turning a service's events into a reply, for every wire format.

use std::{collections::VecDeque, time::Duration};

use futures::{Stream, stream};
use latigo_protocol::TokenUsage;

use crate::{Fault, ModelError, ModelEvent, Slot, responses::Exchange, sse};

pub(crate) const MAX_EVENT_BYTES: usize = 32 << 20;
pub(crate) const MAX_REPLY_BYTES: usize = 256 << 20;
/// Messages, thoughts, calls and searches. Each is stored, and shown to every client.
pub(crate) const MAX_ITEMS: usize = 2000;
/// How long to wait for the token counts that may follow a complete reply.
const GRACE: Duration = Duration::from_secs(3);

pub(crate) type Output = VecDeque<ModelEvent>;

/// Where a reply's events come from.
pub(crate) enum Events {
    Http(sse::Events),
    Socket(Box<Exchange>),
}

impl Events {
    async fn next(&mut self) -> Result<Option<String>, ModelError> {
        match self {
            Self::Http(events) => events.next().await,
            Self::Socket(exchange) => exchange.next().await,
        }
    }
}

pub(crate) trait Decode: Send {
    /// What the reply has cost so far, in a format that tells before its end.
    fn usage(&self) -> Option<TokenUsage> {
        None
    }

    /// Reads the data of one event.
    fn decode(&mut self, data: &str, out: &mut Output) -> Result<(), ModelError>;

    /// How many items have started and are not done.
    fn open_items(&self) -> usize;

    /// Whether the model has said why it stopped. The reply then counts however the stream ends.
    fn has_stopped(&self) -> bool {
        false
    }

    /// Ends a reply that has stopped.
    fn finish(&mut self, _out: &mut Output) -> Result<(), ModelError> {
        Ok(())
    }
}

struct Reading {
    /// Gone once the reply has ended.
    events: Option<Events>,
    decoder: Box<dyn Decode>,
    ready: Output,
    finished_items: usize,
    /// Comes after what is ready.
    failure: Option<ModelError>,
}

pub(crate) fn stream(
    events: Events,
    decoder: Box<dyn Decode>,
    first: Output,
) -> impl Stream<Item = Result<ModelEvent, ModelError>> {
    let reading = Box::new(Reading { events: Some(events), decoder, ready: first, finished_items: 0, failure: None });
    stream::unfold(reading, |mut reading| async move {
        while reading.ready.is_empty() && reading.events.is_some() {
            if let Err(error) = reading.advance().await {
                (reading.events, reading.failure) = (None, Some(error.costing(reading.decoder.usage())));
            }
        }
        let next = reading.ready.pop_front().map(Ok).or_else(|| reading.failure.take().map(Err))?;
        Some((next, reading))
    })
}

impl Reading {
    async fn advance(&mut self) -> Result<(), ModelError> {
        let Some(events) = &mut self.events else { return Ok(()) };
        let data = match self.decoder.has_stopped() {
            true => tokio::time::timeout(GRACE, events.next()).await.ok().and_then(Result::ok).flatten(),
            false => events.next().await?,
        };
        match &data {
            Some(data) => self.decoder.decode(data, &mut self.ready)?,
            None if self.decoder.has_stopped() => self.decoder.finish(&mut self.ready)?,
            None => self.events = None,
        }
        self.finished_items += self.ready.iter().filter(|event| finishes_an_item(event)).count();
        if self.finished_items + self.decoder.open_items() > MAX_ITEMS {
            self.ready.clear();
            return Err(ModelError::new(Fault::Refused, format!("the model sent a reply of over {MAX_ITEMS} items")));
        }
        if let Some(Events::Socket(exchange)) = &mut self.events {
            self.ready.iter().for_each(|event| exchange.note(event));
        }
        match self.events.take_if(|_| matches!(self.ready.back(), Some(ModelEvent::Finished { .. }))) {
            Some(Events::Http(events)) => events.finish(),
            Some(Events::Socket(exchange)) => exchange.finish(&data.unwrap_or_default()),
            None => {}
        }
        Ok(())
    }
}

fn finishes_an_item(event: &ModelEvent) -> bool {
    use ModelEvent::{Call, Keep, MessageDone, ReasoningDone, SearchDone};
    matches!(event, Call(_) | Keep(_) | MessageDone { .. } | ReasoningDone { .. } | SearchDone { .. })
}

/// Gathers a message in the formats that never repeat its whole text.
#[derive(Default)]
pub(crate) struct Prose {
    text: String,
    slot: Option<Slot>,
}

impl Prose {
    /// White space starts no message: many models put some before a tool call.
    pub(crate) fn add(&mut self, piece: &str, slot: Slot, out: &mut Output) {
        self.text += piece;
        match self.slot {
            Some(slot) => out.push_back(ModelEvent::MessageDelta { slot, text: piece.into() }),
            None if piece.trim().is_empty() => {}
            None => out.push_back(ModelEvent::MessageDelta { slot: *self.slot.insert(slot), text: self.text.clone() }),
        }
    }

    pub(crate) fn close(&mut self, out: &mut Output) {
        let Self { text, slot } = std::mem::take(self);
        out.extend(slot.map(|slot| ModelEvent::MessageDone { slot, text, phase: None }));
    }
}
