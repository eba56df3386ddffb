//! A thread's log as the events that told of it, for a client that was away.

use latigo_protocol::{
    Cursor, ItemCompletedNotification, ItemStartedNotification, ItemsView, ServerNotification, SortDirection, ThreadId,
    ThreadItem, ThreadRevertedNotification, ThreadTokenUsage, TokenUsageNotification, Turn, TurnId, TurnNotification,
    TurnPlanNotification,
};
use latigo_store::{Kind, ReadQuery, Record, Seq};

use super::log::{Log, TURN_STARTS};
use crate::{Error, status::reopened};

/// The records that clients are told of.
const TOLD: &[Kind] = &[Kind::TurnStarted, Kind::TurnEnded, Kind::Message, Kind::Activity, Kind::Plan, Kind::Usage];

/// Where a turn begins.
struct Start {
    position: Seq,
    id: TurnId,
    at_ms: i64,
}

impl Log {
    /// The place after the last event, as the log stands.
    pub(crate) async fn end(&self) -> Result<Cursor, Error> {
        self.place_before(ReadQuery::END).await
    }

    /// What the thread has cost, as it was last told.
    pub(crate) async fn last_usage(&self) -> Result<Option<ServerNotification>, Error> {
        let Some((at, usage)) = self.read(ReadQuery::of(&[Kind::Usage]).newest()).await?.pop() else { return Ok(None) };
        Ok(self.start_before(at).await?.and_then(|turn| event_of(usage, self.thread, &turn.id, None, turn.at_ms)))
    }

    /// If the cursor's turn has been erased, the events say so, and go on with the turns that began after it.
    pub(crate) async fn events_after(&self, cursor: Cursor) -> Result<Vec<ServerNotification>, Error> {
        self.settle().await?;
        let (thread_id, mut events, mut first) = (self.thread, Vec::new(), cursor.next);
        let mut start = self.start_before(first).await?;
        if start.as_ref().map_or(0, |turn| turn.at_ms.unsigned_abs()) != cursor.turn_ms {
            (first, start) = (self.first_turn_after(cursor.turn_ms).await?, None);
            let cursor = Some(self.place_before(first).await?);
            events.push(ServerNotification::ThreadReverted(ThreadRevertedNotification { thread_id, cursor }));
        }
        // The whole of the turn is read, since its end repeats its answer.
        let records = self.read(ReadQuery::of(TOLD).within(start.map_or(first, |turn| turn.position)..ReadQuery::END));
        let mut current = None;
        for (position, record) in records.await? {
            if let Record::TurnStarted { id, at_ms } = &record {
                current = Some((Turn::started(id.clone(), *at_ms, ItemsView::NotLoaded), *at_ms));
            }
            let Some((turn, turn_ms)) = &mut current else { continue };
            if let Record::Item { item: answer @ ThreadItem::AgentMessage { .. }, .. } = &record {
                turn.items = vec![answer.clone()];
            }
            if position >= first {
                retell(record, (thread_id, turn, *turn_ms), Cursor::after(position, *turn_ms), &mut events);
            }
        }
        Ok(events)
    }

    async fn start_before(&self, end: Seq) -> Result<Option<Start>, Error> {
        Ok(self.read(ReadQuery::of(TURN_STARTS).within(0..end).newest()).await?.pop().and_then(Start::of))
    }

    async fn place_before(&self, end: Seq) -> Result<Cursor, Error> {
        let last = self.read(ReadQuery::of(TOLD).within(0..end).newest()).await?.pop();
        let place =
            last.zip(self.start_before(end).await?).map(|((position, _), turn)| Cursor::after(position, turn.at_ms));
        Ok(place.unwrap_or_default())
    }

    async fn first_turn_after(&self, at_ms: u64) -> Result<Seq, Error> {
        let starts = self.read(ReadQuery::of(TURN_STARTS).page(SortDirection::Desc, usize::MAX)).await?;
        let later = starts.into_iter().filter_map(Start::of).take_while(|turn| turn.at_ms.unsigned_abs() > at_ms);
        Ok(later.last().map_or(ReadQuery::END, |turn| turn.position))
    }
}

impl Start {
    fn of((position, record): (Seq, Record)) -> Option<Self> {
        if let Record::TurnStarted { id, at_ms } = record { Some(Self { position, id, at_ms }) } else { None }
    }
}

fn retell(
    record: Record,
    (thread_id, turn, turn_ms): (ThreadId, &Turn, i64),
    cursor: Cursor,
    events: &mut Vec<ServerNotification>,
) {
    let of = |turn| TurnNotification { thread_id, turn, cursor: Some(cursor) };
    match record {
        Record::TurnStarted { .. } => events.push(ServerNotification::TurnStarted(of(turn.clone()))),
        Record::TurnEnded { status, error, at_ms } => {
            let mut ended = Turn { items_view: ItemsView::Summary, ..turn.clone() };
            ended.end(status, error, turn_ms..at_ms);
            events.push(ServerNotification::TurnCompleted(of(ended)));
        }
        record => {
            if let Record::Item { item, .. } = &record {
                events.extend(events_so_far(reopened(item.clone()), thread_id, turn));
            }
            events.extend(event_of(record, thread_id, &turn.id, Some(cursor), turn_ms));
        }
    }
}

/// What clients are told of a record within a turn, live or later.
pub(crate) fn event_of(
    record: Record,
    thread_id: ThreadId,
    turn: &TurnId,
    cursor: Option<Cursor>,
    at_ms: i64,
) -> Option<ServerNotification> {
    let turn_id = turn.clone();
    Some(match record {
        Record::Item { item, .. } => ServerNotification::ItemCompleted(ItemCompletedNotification {
            thread_id,
            turn_id,
            item,
            completed_at_ms: at_ms,
            cursor,
        }),
        Record::Plan { explanation, steps: plan } => {
            ServerNotification::TurnPlanUpdated(TurnPlanNotification { thread_id, turn_id, explanation, plan, cursor })
        }
        Record::Usage { last, total, window } => {
            let token_usage = ThreadTokenUsage { total, last, model_context_window: window };
            ServerNotification::TokenUsageUpdated(TokenUsageNotification { thread_id, turn_id, token_usage, cursor })
        }
        _ => return None,
    })
}

/// The events that bring an open item to where it is: its start, and each of its texts in one piece.
pub(crate) fn events_so_far(mut item: ThreadItem, thread_id: ThreadId, turn: &Turn) -> Vec<ServerNotification> {
    let (texts, id) = (item.take_streamed(), item.id().clone());
    // The time of an item is not stored, so it is given that of its turn.
    let started_at_ms = turn.started_at.unwrap_or_default().saturating_mul(1000);
    let started = ItemStartedNotification { thread_id, turn_id: turn.id.clone(), item, started_at_ms };
    let texts = texts.into_iter().filter(|(_, text)| !text.is_empty());
    let deltas = texts.flat_map(|(stream, text)| stream.events((thread_id, &turn.id, &id), true, text));
    [ServerNotification::ItemStarted(started)].into_iter().chain(deltas).collect()
}
