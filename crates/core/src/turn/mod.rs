//! A turn from its start to its end. The loop itself is in [`agent`].

mod agent;
mod briefing;
mod compact;
mod intake;
mod recorder;
mod repeats;
mod reply;
mod retry;
mod setup;
mod spending;
mod stopping;

use std::{any::Any, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use latigo_protocol::{
    Budget, GoalStatus, ItemsView, ServerNotification, TurnError, TurnNotification, TurnStatus,
    context::{ContextItem, Topic},
};
use latigo_store::{Record, Then};
use serde_json::Value;
use tracing::Instrument;

pub(crate) use self::{agent::Agent, recorder::Recorder};
use crate::{Error, error::Stop, journal::cut_short, now_ms, review::Review, spans, tools};

/// How long an idle thread keeps an empty sandbox, which costs the kernel about half a megabyte.
const KEEP_SANDBOX: Duration = Duration::from_secs(10);
/// How much longer it keeps its context and its snapshot of the workspace in memory.
const KEEP_CONTEXT: Duration = Duration::from_secs(10 * 60);

const INTERRUPTED: &str = "<notice>The user interrupted the last turn. What was under way may be half done.</notice>";

#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) output_schema: Option<Value>,
    pub(crate) budget: Budget,
    pub(crate) compact_first: bool,
    pub(crate) review: Option<Review>,
    /// Ends the turn before it does anything.
    pub(crate) stop: Option<Stop>,
}

/// The task of one turn. However the work ends, a panic included, the turn is closed exactly once.
pub(crate) async fn run(recorder: Recorder, plan: Plan, started_ms: i64) {
    let span = spans::turn(&recorder);
    let outcome = AssertUnwindSafe(work(&recorder, plan).instrument(span.clone())).catch_unwind().await;
    let (mut status, mut error) =
        match outcome.unwrap_or_else(|panic| Err(Error::Panicked(panic_message(&*panic)).into())) {
            Ok(()) => (TurnStatus::Completed, None),
            Err(Stop::Interrupted) => match recorder.meter.overtime() {
                Some(error) => (TurnStatus::Failed, Some(TurnError::from(&error))),
                None => (TurnStatus::Interrupted, None),
            },
            Err(Stop::Failed(error)) => (TurnStatus::Failed, Some(TurnError::from(&error))),
        };
    recorder.stop_side_jobs().await;
    recorder.thread.halt_team().await;
    if let Some(tracker) = recorder.own_tracker() {
        tracker.close().await;
    }
    if status == TurnStatus::Interrupted && recorder.thread.has_active_goal() {
        // If this cannot be saved, neither can the turn's end, which says so.
        recorder.thread.mark_goal(GoalStatus::Paused).await.ok();
    }
    let (mut records, ended_ms) = (loose_ends(&recorder), now_ms());
    if status == TurnStatus::Interrupted {
        records.push(Record::Context(ContextItem::about(Topic::Notice, INTERRUPTED.into())));
    }
    records.push(Record::TurnEnded { status, error: error.clone(), at_ms: ended_ms });
    // Held until the end has been told, so that a client that joins now hears of it once.
    let mut journal = recorder.thread.0.journal.lock().await;
    if let Err(unsaved) = recorder.commit(&mut journal, records, Then::Release).await {
        (status, error) = (TurnStatus::Failed, Some(TurnError::from(&unsaved.into())));
    }
    if let Some(error) = &error {
        recorder.report(error.clone(), false);
    }
    spans::end_turn(&span, status, error.as_ref());

    let mut state = recorder.thread.0.state.lock();
    let Some(active) = state.active.take() else { return };
    let mut turn = active.turn;
    turn.end(status, error, started_ms..ended_ms);
    (turn.items, turn.items_view) = (Vec::from_iter(active.answer), ItemsView::Summary);
    state.notify_status();
    let (thread_id, cursor) = (recorder.thread.id(), Some(active.cursor));
    state.notify(ServerNotification::TurnCompleted(TurnNotification { thread_id, turn, cursor }));
    active.ended.cancel();

    let thread = Arc::downgrade(&recorder.thread.0);
    let rest = tokio::spawn(async move {
        tokio::time::sleep(KEEP_SANDBOX).await;
        thread.upgrade().inspect(|thread| thread.session.sandbox().rest());
        tokio::time::sleep(KEEP_CONTEXT).await;
        if let Some(thread) = thread.upgrade() {
            *thread.context.lock().await = None;
            *thread.session.tree.lock() = None;
        }
    });
    state.rest = Some(rest.abort_handle());
}

async fn work(recorder: &Recorder, plan: Plan) -> Result<(), Stop> {
    if let Some(stop) = plan.stop {
        return Err(stop);
    }
    // A turn that only runs the user's own command needs no model, and so no agent.
    let mut agent = None;
    let mut wake = || Agent::new(recorder.clone(), plan.output_schema.clone());
    recorder.thread.0.session.guard.begin_turn().await?;
    if plan.compact_first {
        agent.insert(wake()?).compact("manual").await?;
    }
    if let Some(review) = &plan.review {
        review.run(recorder).await?;
    }
    loop {
        if recorder.reply_is_due() {
            let awake = agent.take().map_or_else(&mut wake, Ok)?;
            agent.insert(awake).work().await?;
        }
        recorder.side_jobs_done().await?;
        if recorder.close_inbox().await {
            return Ok(());
        }
    }
}

/// Every item that is still open ends, and what the user said too late to be answered is kept.
fn loose_ends(recorder: &Recorder) -> Vec<Record> {
    let mut items = tools::background_items(recorder, |_| true);
    let others =
        recorder.thread.open_items().into_iter().filter(|open| items.iter().all(|item| item.id() != open.id()));
    let others: Vec<_> = others.map(cut_short).collect();
    items.extend(others);
    items.into_iter().map(|item| recorder.completion(item)).chain(intake::unanswered(recorder)).collect()
}

fn panic_message(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    text.unwrap_or("it panicked").into()
}
