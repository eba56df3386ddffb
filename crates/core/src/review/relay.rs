//! Showing the reviewer's work as the work of the turn that asked for it.

use futures::future::BoxFuture;
use latigo_protocol::{
    Decision, ErrorNotification, HookNotification, ServerNotification, ThreadId, ThreadItem, ThreadTokenUsage,
    TokenUsage, TurnStatus,
};
use latigo_store::{Record, StoreError};

use super::ReviewError;
use crate::{Error, Event, Prompt, RunningTurn, Thread, error::Stop, turn::Recorder};

/// Runs one turn of the reviewer, and returns its answer.
pub(super) async fn ask(reviewer: &Thread, prompt: Prompt, recorder: &Recorder) -> Result<String, Stop> {
    let (mut running, mut is_stopping) = (start(reviewer, prompt).await?, false);
    loop {
        tokio::select! {
            event = running.next_event() => match event {
                Some(Event::Notification(notification)) => relay(notification, reviewer.id(), recorder).await?,
                Some(Event::Question(question)) => question.decide(Decision::Decline),
                None => break,
            },
            () = recorder.interruption.cancelled(), if !is_stopping => {
                is_stopping = true;
                running.interrupt();
            }
        }
    }
    let turn = running.finish().await;
    match (&turn.error, turn.status) {
        (None, TurnStatus::Completed) if !is_stopping => Ok(turn.answer().unwrap_or_default().into()),
        (Some(error), _) if !is_stopping => Err(ReviewError::Reviewer(error.clone()).into()),
        _ => Err(Stop::Interrupted),
    }
}

/// It is boxed because a turn starts a turn here.
fn start(reviewer: &Thread, prompt: Prompt) -> BoxFuture<'_, Result<RunningTurn, Error>> {
    Box::pin(reviewer.run(prompt))
}

async fn relay(notification: ServerNotification, reviewer: ThreadId, recorder: &Recorder) -> Result<(), StoreError> {
    if let Some((stream, text)) = notification.streamed() {
        recorder.stream(&text.item_id, stream, text.delta.clone());
    }
    let as_ours = |hook: HookNotification, make: fn(_) -> _| {
        recorder.notify(|thread_id, turn_id| make(HookNotification { thread_id, turn_id, ..hook }))
    };
    match notification {
        ServerNotification::ItemStarted(started) if started.thread_id == reviewer && is_shown(&started.item) => {
            recorder.start(started.item)
        }
        ServerNotification::ItemCompleted(completed)
            if completed.thread_id == reviewer && is_shown(&completed.item) =>
        {
            recorder.save(vec![recorder.completion(completed.item)]).await?;
        }
        ServerNotification::HookStarted(hook) => as_ours(hook, ServerNotification::HookStarted),
        ServerNotification::HookCompleted(hook) => as_ours(hook, ServerNotification::HookCompleted),
        ServerNotification::Warning(warning) => recorder.warn(warning.message),
        ServerNotification::Error(failed) if failed.will_retry => recorder
            .notify(|thread_id, turn_id| ServerNotification::Error(ErrorNotification { thread_id, turn_id, ..failed })),
        ServerNotification::TokenUsageUpdated(updated) => charge(updated.token_usage, recorder).await?,
        _ => {}
    }
    Ok(())
}

/// The reviewer's messages are for the harness, and its context is not the thread's.
fn is_shown(item: &ThreadItem) -> bool {
    !matches!(
        item,
        ThreadItem::UserMessage { .. } | ThreadItem::AgentMessage { .. } | ThreadItem::ContextCompaction { .. }
    )
}

/// The thread pays for the review, but its own context is no fuller for it.
async fn charge(usage: ThreadTokenUsage, recorder: &Recorder) -> Result<(), StoreError> {
    let (mut total, own_size) = recorder.thread.context().await.map(|context| (context.total_usage, context.tokens))?;
    total += usage.last;
    let last = TokenUsage { total_tokens: own_size, ..usage.last };
    recorder.save(vec![Record::Usage { last, total, window: usage.model_context_window }]).await.map(drop)
}
