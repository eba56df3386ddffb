//! What the service at the other end of a WebSocket already has, so that only the rest is sent.

use latigo_protocol::{
    ItemId,
    context::{ContextItem, plain_text},
};

use super::encode::{self, Pieces};
use crate::{ModelEvent, Request, format::Terms};

/// A request, and the reply that it got.
pub(super) struct Chain {
    /// The length of the request's history.
    entries: usize,
    /// Of all that the request held.
    digest: blake3::Hash,
    reply: Vec<Said>,
    /// Known once the reply is complete.
    pub(super) response_id: Option<String>,
}

/// Reasoning is left out: the history may lack some that the service has, and that does no harm.
#[derive(PartialEq)]
enum Said {
    Message(String),
    Call(ItemId),
}

impl Chain {
    /// The message that makes `request`, and the chain that the service has then. The message holds only what is new
    /// if the request is `last` with its reply, unchanged, and then some more.
    pub(super) fn extend(last: Option<Self>, request: &Request<'_>, terms: &Terms<'_>) -> (Vec<u8>, Self) {
        let pieces = encode::pieces(request, terms);
        let known = last.as_ref().map_or(0, |last| last.entries.min(pieces.items.len()));
        let [then, digest] = digests(&pieces, known);
        let link = last.filter(|last| last.digest == then).and_then(|last| {
            let reply =
                request.history[known..].iter().map(|entry| entry.item()).take_while(|item| item.is_from_model());
            let is_same = reply.clone().filter_map(Said::of).eq(last.reply);
            Some((known + reply.count(), last.response_id.filter(|_| is_same)?))
        });
        let kind = ("type", "response.create".into());
        let message = match link {
            Some((first_new, id)) => pieces.join(first_new, [kind, ("previous_response_id", id.into())]),
            None => pieces.join(0, [kind]),
        };
        (message, Self { entries: request.history.len(), digest, reply: Vec::new(), response_id: None })
    }

    pub(super) fn note(&mut self, event: &ModelEvent) {
        match event {
            ModelEvent::MessageDone { text, .. } if !text.trim().is_empty() => {
                self.reply.push(Said::Message(text.clone()))
            }
            ModelEvent::Call(call) => self.reply.push(Said::Call(call.id.clone())),
            _ => {}
        }
    }
}

impl Said {
    fn of(item: &ContextItem) -> Option<Self> {
        match item {
            ContextItem::Message(message) => Some(Self::Message(plain_text(&message.parts))),
            ContextItem::Call(call) => Some(Self::Call(call.id.clone())),
            _ => None,
        }
    }
}

/// Of the request with only its first `known` entries, and with all of them.
fn digests(pieces: &Pieces<'_>, known: usize) -> [blake3::Hash; 2] {
    let mut hasher = blake3::Hasher::new();
    hasher.update(pieces.fixed.to_string().as_bytes()).update(&pieces.preamble);
    let (old, new) = pieces.items.split_at(known);
    [old, new].map(|items| {
        for item in items {
            hasher.update(item).update(b"\n");
        }
        hasher.finalize()
    })
}
