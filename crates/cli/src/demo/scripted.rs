//! The stand-in for a model in the demos. It streams the moves of the script, one a request.

use std::{path::PathBuf, time::Duration};

use async_trait::async_trait;
use futures::{StreamExt, stream};
use latigo_core::model::{ModelError, ModelEvent, ModelProvider, Reply, Request};
use latigo_protocol::{
    TokenUsage,
    context::{ContextItem, plain_text},
};

use super::{
    project,
    script::{Move, Script},
};

/// Slow enough to watch.
const TIME_PER_WORD: Duration = Duration::from_millis(22);
const CONTEXT_WINDOW: u64 = 128_000;
const BYTES_PER_TOKEN: usize = 4;

pub(super) struct ScriptedModel {
    pub(super) script: Script,
    pub(super) project: PathBuf,
}

#[async_trait]
impl ModelProvider for ScriptedModel {
    async fn respond(&self, request: &Request<'_>) -> Result<Reply, ModelError> {
        let history: Vec<&ContextItem> = request.history.iter().map(|entry| entry.item()).collect();
        if !history.iter().any(|item| matches!(item, ContextItem::Output(_))) {
            // Each thread finds the fault there again. If this fails so does the patch, and the script says so.
            project::write(&self.project).ok();
        }
        let next = self.script.next_move(&history, &self.project);
        let read =
            request.instructions.len() + history.iter().map(|item| plain_text(item.parts()).len()).sum::<usize>();
        let events = stream::iter(events_of(next, read).into_iter().map(Ok));
        Ok(match self.script {
            Script::Short => events.boxed(),
            Script::Tour => events.then(async |event| (tokio::time::sleep(TIME_PER_WORD).await, event).1).boxed(),
        })
    }

    async fn context_window(&self, _model: &str) -> Option<u64> {
        Some(CONTEXT_WINDOW)
    }
}

fn events_of(Move { thought, words, calls }: Move, bytes_read: usize) -> Vec<ModelEvent> {
    let pieces = |text: &'static str| text.split_inclusive(' ').map(String::from);
    let mut events = Vec::new();
    if !thought.is_empty() {
        events.extend(pieces(thought).map(|text| ModelEvent::SummaryDelta { slot: 0, part: 0, text }));
        let summary = vec![thought.into()];
        events.push(ModelEvent::ReasoningDone { slot: 0, summary, content: Vec::new(), sealed: None });
    }
    events.extend(pieces(words).map(|text| ModelEvent::MessageDelta { slot: 1, text }));
    events.push(ModelEvent::MessageDone { slot: 1, text: words.into(), phase: None });
    events.extend(calls.into_iter().map(ModelEvent::Call));

    let [input_tokens, output_tokens] =
        [bytes_read, thought.len() + words.len()].map(|bytes| (bytes / BYTES_PER_TOKEN) as u64);
    let total_tokens = input_tokens + output_tokens;
    let usage = TokenUsage { input_tokens, output_tokens, total_tokens, ..TokenUsage::default() };
    events.push(ModelEvent::Finished { usage: Some(usage), has_more: false });
    events
}
