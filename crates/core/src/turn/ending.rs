//! The one way that a turn ends: its work is stopped, its end is saved, and then clients are told.

use std::ops::Range;

use latigo_protocol::{
    GoalStatus, ItemsView, ServerNotification, TurnError, TurnNotification, TurnStatus,
    context::{ContextItem, Topic},
};
use latigo_store::{Record, Then};
use tracing::Span;

use super::{Recorder, intake};
use crate::{Thread, error::Stop, now_ms, spans, status::cut_short, tools};

const INTERRUPTED: &str = "<notice>The user interrupted the last turn. What was under way may be half done.</notice>";

pub(super) async fn end(recorder: &Recorder, outcome: Result<(), Stop>, span: &Span, started_ms: i64) {
    let thread = &recorder.thread;
    let (mut status, mut error) = match outcome {
        Ok(()) => (TurnStatus::Completed, None),
        Err(Stop::Interrupted) => match recorder.meter.overtime() {
            Some(error) => (TurnStatus::Failed, Some(TurnError::from(&error))),
            None => (TurnStatus::Interrupted, None),
        },
        Err(Stop::Failed(error)) => (TurnStatus::Failed, Some(TurnError::from(&error))),
    };
    recorder.stop_side_jobs().await;
    thread.halt_team().await;
    if let Some(tracker) = recorder.own_tracker() {
        tracker.close().await;
    }
    if status == TurnStatus::Interrupted && thread.has_active_goal() {
        // If this cannot be saved, neither can the turn's end, which says so.
        thread.mark_goal(GoalStatus::Paused).await.ok();
    }

    let mut records = loose_ends(recorder);
    if status == TurnStatus::Interrupted {
        records.push(Record::Context(ContextItem::about(Topic::Notice, INTERRUPTED.into())));
    }
    let ended_ms = now_ms();
    records.push(Record::TurnEnded { status, error: error.clone(), at_ms: ended_ms });
    // Held until the end has been told, so that a client that joins now hears of it once.
    let mut journal = thread.journal().await;
    if let Err(unsaved) = recorder.commit(&mut journal, records, Then::Release).await {
        (status, error) = (TurnStatus::Failed, Some(TurnError::from(&unsaved.into())));
    }

    if let Some(error) = &error {
        recorder.report(error.clone(), false);
    }
    spans::end_turn(span, status, error.as_ref());
    announce(thread, status, error, started_ms..ended_ms);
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

fn announce(thread: &Thread, status: TurnStatus, error: Option<TurnError>, time_ms: Range<i64>) {
    let mut state = thread.state();
    let Some(active) = state.active.take() else { return };
    let mut turn = active.turn;
    turn.end(status, error, time_ms);
    turn.items = Vec::from_iter(active.answer);
    turn.items_view = ItemsView::Summary;
    state.notify_status();
    let completed = TurnNotification { thread_id: thread.id(), turn, cursor: Some(active.cursor) };
    state.notify(ServerNotification::TurnCompleted(completed));
    active.ended.cancel();
    state.rest = Some(thread.start_resting());
}
