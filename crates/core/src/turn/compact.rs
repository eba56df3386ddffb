//! Making room: the context is replaced by a summary and by the few things that must stay word for word.

use futures::StreamExt;
use latigo_model::{Fault, ModelError, ModelEvent, Request};
use latigo_protocol::{
    HookEvent, ItemId, ThreadItem, TokenUsage, WebSearchMode,
    context::{ContextItem, Message, Part, Role, Topic},
};
use latigo_store::{Record, Seq};

use super::{
    Agent,
    reply::{Response, cut_off},
    retry::Retries,
    transcript::{Passage, fit},
};
use crate::{Error, context::Context, error::Stop, spans, tools::PLAN_TOOL};

const SUMMARY_PROMPT: &str = include_str!("../prompts/summarize.md");
/// For a model whose window is not known. If it is smaller, the overflow error sets compaction off.
const ASSUMED_WINDOW: u64 = 128_000;
/// Text takes about four bytes a token, so this leaves room for dense text and for the summary itself.
const TRANSCRIPT_BYTES_PER_TOKEN: u64 = 2;
const MIN_TRANSCRIPT_BYTES: usize = 1000;

impl Agent {
    pub(super) async fn is_nearly_full(&self) -> Result<bool, Stop> {
        let tokens = self.context().await?.tokens;
        Ok(tokens >= self.token_limit() && self.can_compact().await?)
    }

    /// Whether the context holds anything but what would be kept.
    pub(super) async fn can_compact(&self) -> Result<bool, Stop> {
        let context = self.context().await?;
        let kept = self.kept(&context);
        Ok(context.items().any(|(seq, _)| !kept.contains(&seq)))
    }

    /// If the first request after a compaction was still over the limit, compacting again would only go in circles.
    pub(super) fn expect_room(&self, response: &Response) -> Result<(), Error> {
        let (tokens, limit) = (response.usage.map_or(0, |usage| usage.input_tokens), self.token_limit());
        if response.follows_compaction && tokens >= limit {
            let why = format!("{tokens} tokens are left after compaction, and the limit is {limit}");
            return Err(Error::ContextExhausted(why));
        }
        Ok(())
    }

    /// Hooks are told the `trigger`.
    pub(super) async fn compact(&self, trigger: &str) -> Result<(), Stop> {
        if !self.can_compact().await? {
            return Err(Error::Invalid("there is nothing to compact yet").into());
        }
        self.take_step().await?;
        self.pass_hooks(HookEvent::PreCompact, "trigger", trigger).await?;
        let context = self.context().await?;
        let kept = self.kept(&context);
        let transcript: Vec<Passage> = context.items().filter_map(|(_, item)| Passage::of(item)).collect();
        drop(context);

        let item = ThreadItem::ContextCompaction { id: ItemId::generate() };
        self.recorder.start(item.clone());
        let (summary, usage) = self.summarize(&transcript).await?;
        self.save_with_usage(Vec::new(), usage).await?;
        let summary = format!(
            "<summary>\nThe earlier part of this conversation was replaced by this summary. Go on from it.\n\n{summary}\n</summary>"
        );
        let summary = Record::Context(ContextItem::about(Topic::Summary, summary));
        self.recorder.save(vec![Record::Compacted { kept }, summary, self.recorder.completion(item)]).await?;

        // What the hooks said at the start has gone with the rest, so they get to say it again.
        let told =
            [self.pass_hooks(HookEvent::PostCompact, "trigger", trigger).await?, self.start_session("compact").await?]
                .concat();
        if !told.is_empty() {
            self.recorder.save(told.into_iter().map(Record::Context).collect()).await?;
        }
        Ok(())
    }

    fn window(&self) -> u64 {
        self.setup.context_window().unwrap_or(ASSUMED_WINDOW)
    }

    fn token_limit(&self) -> u64 {
        let near_the_window = self.window() / 10 * 9;
        match self.setup.config.keys.model_auto_compact_token_limit {
            Some(limit) if self.setup.context_window().is_some() => limit.min(near_the_window),
            limit => limit.unwrap_or(near_the_window),
        }
    }

    /// The briefing, the plan, and what the user has asked in this turn, or else asked last.
    fn kept(&self, context: &Context) -> Vec<Seq> {
        let mut kept: Vec<Seq> =
            Topic::STANDING.into_iter().filter_map(|topic| Some(context.latest(topic)?.0)).collect();
        let asked = context
            .items()
            .filter(|(_, item)| matches!(item, ContextItem::Message(Message { role: Role::User, topic: None, .. })));
        let start = self.request_start.or(asked.clone().next_back().map(|(seq, _)| seq)).unwrap_or_default();
        kept.extend(asked.map(|(seq, _)| seq).filter(|seq| *seq >= start));
        // What came in with a message, such as the skills that it names, is the run of notices after it.
        let mut is_attached = false;
        for (seq, item) in context.items().filter(|(seq, _)| *seq >= start) {
            let is_notice = item.topic() == Some(Topic::Notice);
            kept.extend((is_attached && is_notice).then_some(seq));
            is_attached = if is_notice { is_attached } else { item.topic().is_none() && kept.contains(&seq) };
        }
        let plan = context.items().rev().find_map(|(_, item)| match item {
            ContextItem::Call(call) if call.name == PLAN_TOOL => Some(&call.id),
            _ => None,
        });
        let is_plan = |item: &ContextItem| match item {
            ContextItem::Call(call) => Some(&call.id) == plan,
            ContextItem::Output(output) => Some(&output.call_id) == plan,
            _ => false,
        };
        kept.extend(context.items().filter(|(_, item)| is_plan(item)).map(|(seq, _)| seq));
        kept.sort_unstable();
        kept
    }

    /// The transcript is cut to fit the window. If the service still finds it too long, it is halved until it fits.
    async fn summarize(&self, transcript: &[Passage]) -> Result<(String, Option<TokenUsage>), Stop> {
        let mut retries = Retries::new(&self.setup.connection);
        let mut budget = self.window().saturating_mul(TRANSCRIPT_BYTES_PER_TOKEN) as usize;
        loop {
            let text = fit(transcript, budget);
            budget = text.len().min(budget);
            let span = spans::step(&self.recorder, &self.setup.settings().provider, self.setup.model(), true);
            let answer = self.recorder.unless_interrupted(self.ask_for_summary(text)).await;
            spans::end_summary(&span, &answer);
            if let Ok(Err(error)) = &answer {
                self.pay_for(error).await?;
            }
            match answer? {
                Ok(summary) => return Ok(summary),
                Err(error) if error.fault != Fault::ContextOverflow => retries.wait(error, &self.recorder).await?,
                Err(error) if budget <= MIN_TRANSCRIPT_BYTES => {
                    return Err(Error::ContextExhausted(error.message).into());
                }
                Err(_) => budget /= 2,
            }
        }
    }

    async fn ask_for_summary(&self, transcript: String) -> Result<(String, Option<TokenUsage>), ModelError> {
        let settings = self.setup.settings();
        let request = Request {
            model: self.model().await?,
            instructions: self.setup.config.keys.compact_prompt.as_deref().unwrap_or(SUMMARY_PROMPT),
            tools: &[],
            history: &[ContextItem::message(Role::User, vec![Part::Text(transcript)]).into()],
            effort: settings.effort.as_deref(),
            summary: settings.summary,
            output_schema: None,
            max_output_tokens: self.setup.config.keys.model_max_output_tokens,
            web_search: WebSearchMode::Disabled,
            cache_key: &self.thread().id().to_string(),
        };
        let (mut reply, mut summary) = (self.send(&request).await?, String::new());
        loop {
            match reply.next().await.ok_or_else(cut_off)?? {
                ModelEvent::MessageDone { text, .. } => summary += &text,
                ModelEvent::Finished { .. } if summary.trim().is_empty() => {
                    return Err(ModelError::new(Fault::ServerError, "the model was asked for a summary and gave none"));
                }
                ModelEvent::Finished { usage, .. } => return Ok((summary, usage)),
                _ => {}
            }
        }
    }
}
