//! The model's view of a thread. It is built by applying the log's records in order, live or after a restart alike.

use std::collections::HashMap;

use latigo_model::{Entry, Wire};
use latigo_protocol::{
    ItemId, ThreadId, TokenUsage,
    context::{ContextItem, Message, Part, ToolOutput, Topic},
};
use latigo_store::{Kind, ReadQuery, Record, Scrub, Seq, StoreError, ThreadStore};
use latigo_tools::terminal::BYTES_PER_TOKEN;

const TOKENS_PER_IMAGE: u64 = 1000;

#[derive(Default)]
pub(crate) struct Context {
    entries: Vec<Entry>,
    /// Where each entry is in the log.
    seqs: Vec<Seq>,
    /// Every call in the context, and whether it has its output.
    calls: HashMap<ItemId, bool>,
    /// The provider's last count, plus an estimate for what came after.
    pub(crate) tokens: u64,
    pub(crate) total_usage: TokenUsage,
    /// The size of all its text, whatever the provider has counted.
    pub(crate) text_bytes: usize,
    /// Whom the entries have been encoded for.
    reader: Option<Reader>,
}

/// All that the encoding of an entry depends on.
#[derive(PartialEq)]
pub(crate) struct Reader {
    pub(crate) provider: String,
    pub(crate) wire: Option<Wire>,
    pub(crate) model: String,
}

impl Context {
    /// Reads only what is live: the records since the last compaction, and those that it kept.
    pub(crate) async fn load(store: &dyn ThreadStore, thread: ThreadId) -> Result<Self, StoreError> {
        let mut context = Self::default();
        let mut start = 0;
        if let Some((at, Record::Compacted { kept })) =
            store.read(thread, ReadQuery::of(&[Kind::Compacted]).newest()).await?.pop()
        {
            start = at;
            if let Some((_, Record::Usage { total, .. })) =
                store.read(thread, ReadQuery::of(&[Kind::Usage]).within(0..at).newest()).await?.pop()
            {
                context.total_usage = total;
            }
            for seq in kept {
                context.apply_all(
                    store.read(thread, ReadQuery::of(&[Kind::Context]).within(seq..seq.saturating_add(1))).await?,
                );
            }
        }
        context.apply_all(
            store.read(thread, ReadQuery::of(&[Kind::Context, Kind::Usage]).within(start..ReadQuery::END)).await?,
        );
        Ok(context)
    }

    pub(crate) fn apply_all(&mut self, records: impl IntoIterator<Item = (Seq, Record)>) {
        for (seq, record) in records {
            match record {
                Record::Context(item) => self.push(seq, item),
                Record::Usage { last, total, .. } => (self.tokens, self.total_usage) = (last.total_tokens, total),
                Record::Compacted { kept } => self.rebuild(|seq, item| kept.contains(&seq).then(|| item.clone())),
                Record::Scrubbed(scrub) => self.rebuild(|_, item| scrubbed(item, scrub)),
                _ => {}
            }
        }
    }

    /// The history as this model is to be sent it.
    pub(crate) fn entries_for(&mut self, reader: Reader) -> &[Entry] {
        if self.reader.as_ref().is_some_and(|last| *last != reader) {
            self.entries = self.entries.iter().map(|entry| entry.item().clone().into()).collect();
        }
        self.reader = Some(reader);
        &self.entries
    }

    pub(crate) fn items(&self) -> impl DoubleEndedIterator<Item = (Seq, &ContextItem)> + Clone {
        self.seqs.iter().copied().zip(self.entries.iter().map(Entry::item))
    }

    pub(crate) fn latest(&self, topic: Topic) -> Option<(Seq, &ContextItem)> {
        self.items().rfind(|(_, item)| item.topic() == Some(topic))
    }

    pub(crate) fn has_call(&self, id: &ItemId) -> bool {
        self.calls.contains_key(id)
    }

    /// Outputs for the calls that have none. A provider refuses a history with such a call, for good.
    pub(crate) fn missing_outputs(&self) -> Vec<Record> {
        const UNKNOWN: &str =
            "The outcome is unknown: the turn ended before this call reported back. Check before you repeat it.";
        let unanswered = self.items().rev().filter_map(|(_, item)| match item {
            ContextItem::Call(call) if self.calls.get(&call.id) == Some(&false) => {
                Some(Record::Context(call.text_output(UNKNOWN)))
            }
            _ => None,
        });
        unanswered.take(self.calls.values().filter(|answered| !**answered).count()).collect()
    }

    /// Whether `scrub` would take anything out.
    pub(crate) fn has(&self, scrub: Scrub) -> bool {
        self.items().any(|(_, item)| match scrub {
            Scrub::Reasoning => match item {
                ContextItem::Call(call) => call.extra.is_some(),
                _ => matches!(item, ContextItem::Reasoning(_) | ContextItem::Hosted(_)),
            },
            Scrub::Images => item.has_image(),
        })
    }

    fn push(&mut self, seq: Seq, item: ContextItem) {
        let position = match &item {
            ContextItem::Call(call) if self.has_call(&call.id) => return,
            ContextItem::Call(call) => {
                self.calls.insert(call.id.clone(), false);
                self.entries.len()
            }
            ContextItem::Output(output) => match self.calls.get_mut(&output.call_id) {
                Some(answered @ false) => {
                    *answered = true;
                    self.place_of_output(&output.call_id)
                }
                _ => return,
            },
            _ => self.entries.len(),
        };
        let (bytes, images) = size(&item);
        self.text_bytes += bytes;
        self.tokens = self.tokens.saturating_add(bytes.div_ceil(BYTES_PER_TOKEN) as u64 + images * TOKENS_PER_IMAGE);
        self.entries.insert(position, item.into());
        self.seqs.insert(position, seq);
    }

    /// Outputs are stored as they come, but the model gets them in the order of its calls, right after its reply.
    fn place_of_output(&self, call_id: &ItemId) -> usize {
        let is_the_call = |entry: &Entry| matches!(entry.item(), ContextItem::Call(call) if call.id == *call_id);
        let after_call = self.entries.iter().rposition(is_the_call).map_or(self.entries.len(), |index| index + 1);
        let mut following = self.entries[after_call..].iter().map(Entry::item).peekable();
        let (mut later_calls, mut place) = (Vec::new(), after_call);
        while let Some(item) = following.next_if(|item| item.is_from_model()) {
            later_calls.extend(if let ContextItem::Call(call) = item { Some(&call.id) } else { None });
            place += 1;
        }
        place
            + following
                .take_while(
                    |item| matches!(item, ContextItem::Output(output) if !later_calls.contains(&&output.call_id)),
                )
                .count()
    }

    fn rebuild(&mut self, keep: impl Fn(Seq, &ContextItem) -> Option<ContextItem>) {
        let old = std::mem::replace(self, Self { total_usage: self.total_usage, ..Self::default() });
        old.items()
            .filter_map(|(seq, item)| Some((seq, keep(seq, item)?)))
            .for_each(|(seq, item)| self.push(seq, item));
    }
}

fn scrubbed(item: &ContextItem, scrub: Scrub) -> Option<ContextItem> {
    let mut item = item.clone();
    match (&mut item, scrub) {
        (ContextItem::Reasoning(_) | ContextItem::Hosted(_), Scrub::Reasoning) => return None,
        (ContextItem::Call(call), Scrub::Reasoning) => call.extra = None,
        (
            ContextItem::Message(Message { parts, .. }) | ContextItem::Output(ToolOutput { parts, .. }),
            Scrub::Images,
        ) => {
            for image in parts.iter_mut().filter(|part| matches!(part, Part::Image(_))) {
                *image = Part::Text("[an image was here, but the model service refused it]".into());
            }
        }
        _ => {}
    }
    Some(item)
}

/// The bytes of an item's text, and the number of its images.
fn size(item: &ContextItem) -> (usize, u64) {
    let of_call = if let ContextItem::Call(call) = item { call.input.len() } else { 0 };
    item.parts().iter().fold((of_call, 0), |(bytes, images), part| match part {
        Part::Text(text) => (bytes + text.len(), images),
        Part::Image(_) => (bytes, images + 1),
    })
}
