//! A catch-up tells each unfinished item again from its start. This cuts out what the client already has.

use std::collections::HashMap;

use latigo_protocol::{ItemId, ServerNotification, Stream, ThreadItem};

/// The items of one thread that have started and not completed.
#[derive(Default)]
pub(super) struct OpenItems(HashMap<ItemId, HashMap<Stream, Text>>);

/// In bytes.
#[derive(Default)]
struct Text {
    client_has: usize,
    server_has_told: usize,
}

pub(super) enum Verdict {
    Pass,
    Drop,
    Replace(Box<ServerNotification>),
}

impl OpenItems {
    /// The client has this item, with its texts so far.
    pub(super) fn note(&mut self, mut item: ThreadItem) {
        let texts = item.take_streamed().into_iter().filter(|(_, text)| !text.is_empty());
        let texts = texts.map(|(stream, text)| (stream, Text { client_has: text.len(), server_has_told: text.len() }));
        self.0.insert(item.id().clone(), texts.collect());
    }

    pub(super) fn judge(&mut self, event: ServerNotification) -> Verdict {
        if let Some((stream, piece)) = event.streamed() {
            let Some(texts) = self.0.get_mut(&piece.item_id) else { return Verdict::Pass };
            let text = texts.entry(stream).or_default();
            let repeated = text.client_has - text.server_has_told;
            text.server_has_told += piece.delta.len();
            text.client_has = text.client_has.max(text.server_has_told);
            if repeated == 0 {
                return Verdict::Pass;
            }
            let rest = piece.delta.get(repeated..).filter(|rest| !rest.is_empty());
            let item = (piece.thread_id, &piece.turn_id, &piece.item_id);
            let shorter = rest.and_then(|rest| stream.events(item, false, rest.into()).next());
            return shorter.map_or(Verdict::Drop, |shorter| Verdict::Replace(shorter.into()));
        }
        match event {
            ServerNotification::ItemStarted(started) => match self.0.get_mut(started.item.id()) {
                Some(texts) => {
                    texts.values_mut().for_each(|text| text.server_has_told = 0);
                    return Verdict::Drop;
                }
                None => self.note(started.item),
            },
            ServerNotification::ReasoningSummaryPartAdded(added) => {
                let part = Stream::Summary(added.summary_index);
                if self.0.get_mut(&added.item_id).is_some_and(|texts| !is_new(texts, part)) {
                    return Verdict::Drop;
                }
            }
            ServerNotification::ItemCompleted(completed) => drop(self.0.remove(completed.item.id())),
            ServerNotification::TurnCompleted(_) | ServerNotification::ThreadReverted(_) => self.0.clear(),
            _ => {}
        }
        Verdict::Pass
    }
}

/// From now on it is not.
fn is_new(texts: &mut HashMap<Stream, Text>, part: Stream) -> bool {
    let is_new = !texts.contains_key(&part);
    texts.entry(part).or_default();
    is_new
}
