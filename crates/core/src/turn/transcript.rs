//! The context as plain text of a given size, for the model to summarise.

use latigo_protocol::context::{ContextItem, Message, Topic, plain_text};

const MIN_ENTRY_BYTES: usize = 200;

/// One entry of the transcript.
pub(super) struct Passage {
    text: String,
    /// An earlier summary is all that is left of what came before it.
    is_summary: bool,
}

impl Passage {
    pub(super) fn of(item: &ContextItem) -> Option<Self> {
        let text = match item {
            ContextItem::Message(Message {
                topic: None | Some(Topic::Summary | Topic::Notice), role, parts, ..
            }) => {
                format!("[{role:?}]\n{}", plain_text(parts))
            }
            ContextItem::Call(call) => format!("[Call to {}]\n{}", call.name, call.input),
            ContextItem::Output(output) => format!("[Tool output]\n{}", plain_text(&output.parts)),
            ContextItem::Message(_) | ContextItem::Reasoning(_) | ContextItem::Hosted(_) => return None,
        };
        Some(Self { text, is_summary: item.topic() == Some(Topic::Summary) })
    }
}

/// The transcript in about `budget` bytes. The longest passages lose their middles first; if that is not enough,
/// the oldest go altogether.
pub(super) fn fit(transcript: &[Passage], budget: usize) -> String {
    let size =
        |passage: &Passage, cap: usize| passage.text.len().min(if passage.is_summary { budget / 3 } else { cap });
    let total = |passages: &[&Passage], cap| passages.iter().map(|passage| size(passage, cap) + 2).sum::<usize>();
    let mut room = budget - budget / 3;
    let fits = |passage: &&Passage| {
        passage.is_summary || room.checked_sub(size(passage, MIN_ENTRY_BYTES) + 2).map(|left| room = left).is_some()
    };
    let mut passages: Vec<&Passage> = transcript.iter().rev().filter(fits).collect();
    passages.reverse();

    let mut cap = budget;
    while cap > MIN_ENTRY_BYTES && total(&passages, cap) > budget {
        cap = (cap - cap / 8).max(MIN_ENTRY_BYTES);
    }
    let shorten = |passage: &&Passage| match (&passage.text, size(passage, cap) / 2) {
        (text, half) if text.len() <= 2 * half + 1 => text.clone(),
        (text, half) => format!(
            "{}…{}",
            &text[..text.floor_char_boundary(half)],
            &text[text.ceil_char_boundary(text.len() - half)..]
        ),
    };
    passages.iter().map(shorten).collect::<Vec<_>>().join("\n\n")
}
