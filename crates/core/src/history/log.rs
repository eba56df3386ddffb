//! Reading one thread's log by turns and by pages.

use std::{ops::Range, sync::Arc};

use latigo_protocol::{
    BackwardsCursors, ItemsView, Page, SortDirection, ThreadId, ThreadItem, ThreadTurnsListParams, Turn, TurnId,
    TurnStatus,
};
use latigo_store::{Kind, ReadQuery, Record, Seq, ThreadStore};

use super::{page_size, parse_cursor};
use crate::{Cut, Error, journal::Journal};

pub(super) const ITEMS: &[Kind] = &[Kind::Message, Kind::Activity];
pub(super) const TURN_STARTS: &[Kind] = &[Kind::TurnStarted];
pub(super) const EVERYTHING: Range<Seq> = 0..ReadQuery::END;

/// The part of `scope` from `first` on, in the direction of travel.
pub(super) fn onwards(scope: Range<Seq>, first: Seq, direction: SortDirection) -> Range<Seq> {
    match direction {
        SortDirection::Asc => scope.start.max(first)..scope.end,
        SortDirection::Desc => scope.start..scope.end.min(first.saturating_add(1)),
    }
}

/// One thread's log, for reading. A cursor is the position of the record that its page starts with.
pub(crate) struct Log {
    pub(crate) store: Arc<dyn ThreadStore>,
    pub(crate) thread: ThreadId,
}

impl Log {
    pub(crate) async fn all_turns(&self) -> Result<Vec<Turn>, Error> {
        self.turns(EVERYTHING, ItemsView::Full).await
    }

    pub(crate) async fn turn(&self, id: &TurnId) -> Result<Turn, Error> {
        let found = self.turns(self.extent_of(id).await?, ItemsView::Summary).await?.pop();
        found.ok_or_else(|| Error::TurnNotFound(id.clone()))
    }

    /// When a turn began, in Unix milliseconds.
    pub(crate) async fn start_of(&self, id: &TurnId) -> Result<i64, Error> {
        match self.read(ReadQuery::of(TURN_STARTS).within(self.extent_of(id).await?)).await?.pop() {
            Some((_, Record::TurnStarted { at_ms, .. })) => Ok(at_ms),
            _ => Err(Error::TurnNotFound(id.clone())),
        }
    }

    /// With the turn itself. There are none from a turn that has been erased.
    pub(crate) async fn count_turns_from(&self, id: &TurnId) -> Result<usize, Error> {
        match self.extent_of(id).await {
            Err(Error::TurnNotFound(_)) => Ok(0),
            extent => Ok(self.read(ReadQuery::of(TURN_STARTS).within(extent?.start..ReadQuery::END)).await?.len()),
        }
    }

    pub(crate) async fn turns_page(&self, params: &ThreadTurnsListParams) -> Result<Page<Turn>, Error> {
        let direction = params.sort_direction.unwrap_or_default();
        let range = match &params.cursor {
            Some(cursor) => onwards(EVERYTHING, parse_cursor(cursor, cursor)?, direction),
            None => EVERYTHING,
        };
        let Page { data: starts, next_cursor, backwards_cursor } =
            self.page(TURN_STARTS, range, direction, params.limit).await?;
        let starts = || starts.iter().map(|(seq, _)| *seq);
        let mut data = match starts().min().zip(starts().max()) {
            Some((first, last)) => {
                self.turns(first..self.end_of_turn(last).await?, params.items_view.unwrap_or_default()).await?
            }
            None => Vec::new(),
        };
        if direction == SortDirection::Desc {
            data.reverse();
        }
        Ok(Page { data, next_cursor, backwards_cursor })
    }

    pub(crate) async fn backwards_cursors(&self) -> Result<BackwardsCursors, Error> {
        self.settle().await?;
        let cursor = |last: Vec<(Seq, Record)>| last.first().map(|(seq, _)| seq.to_string());
        Ok(BackwardsCursors {
            turns_backwards_cursor: cursor(self.read(ReadQuery::of(TURN_STARTS).newest()).await?),
            items_backwards_cursor: cursor(self.read(ReadQuery::of(ITEMS).newest()).await?),
        })
    }

    /// The first position that `cut` leaves out.
    pub(crate) async fn position_of(&self, cut: &Cut) -> Result<Seq, Error> {
        Ok(match cut {
            Cut::Before(turn) => self.extent_of(turn).await?.start,
            Cut::After(turn) => self.extent_of(turn).await?.end,
            Cut::LastTurns(count) => {
                let dropped = self.read(ReadQuery::of(TURN_STARTS).page(SortDirection::Desc, *count)).await?;
                dropped.last().map_or(ReadQuery::END, |(seq, _)| *seq)
            }
        })
    }

    /// Returns whether a turn is running, in any process. One that only seems to be is closed.
    pub(crate) async fn settle(&self) -> Result<bool, Error> {
        Ok(Journal::new(Arc::clone(&self.store), self.thread).settle().await?)
    }

    pub(super) async fn read(&self, query: ReadQuery) -> Result<Vec<(Seq, Record)>, Error> {
        Ok(self.store.read(self.thread, query).await?)
    }

    pub(super) async fn page(
        &self,
        kinds: &'static [Kind],
        range: Range<Seq>,
        direction: SortDirection,
        limit: Option<u32>,
    ) -> Result<Page<(Seq, Record)>, Error> {
        let limit = page_size(limit);
        let mut data = self.read(ReadQuery::of(kinds).within(range).page(direction, limit + 1)).await?;
        let cursor = |(seq, _): &(Seq, Record)| seq.to_string();
        let (next_cursor, backwards_cursor) = (data.get(limit).map(cursor), data.first().map(cursor));
        data.truncate(limit);
        Ok(Page { data, next_cursor, backwards_cursor })
    }

    async fn end_of_turn(&self, start: Seq) -> Result<Seq, Error> {
        let next =
            self.read(ReadQuery::of(TURN_STARTS).within(start + 1..ReadQuery::END).page(SortDirection::Asc, 1)).await?;
        Ok(next.first().map_or(ReadQuery::END, |(seq, _)| *seq))
    }

    /// Searches from the end, since it is recent turns that get asked for.
    pub(super) async fn extent_of(&self, turn: &TurnId) -> Result<Range<Seq>, Error> {
        let mut end = ReadQuery::END;
        loop {
            let starts = self.read(ReadQuery::of(TURN_STARTS).within(0..end).page(SortDirection::Desc, 256)).await?;
            if starts.is_empty() {
                return Err(Error::TurnNotFound(turn.clone()));
            }
            for (start, record) in starts {
                if matches!(&record, Record::TurnStarted { id, .. } if id == turn) {
                    return Ok(start..end);
                }
                end = start;
            }
        }
    }

    async fn turns(&self, range: Range<Seq>, view: ItemsView) -> Result<Vec<Turn>, Error> {
        let kinds: &[Kind] = match view {
            ItemsView::NotLoaded => &[Kind::TurnStarted, Kind::TurnEnded],
            ItemsView::Summary => &[Kind::TurnStarted, Kind::TurnEnded, Kind::Message],
            ItemsView::Full => &[Kind::TurnStarted, Kind::TurnEnded, Kind::Message, Kind::Activity, Kind::Plan],
        };
        let query = ReadQuery::of(kinds).within(range);
        let is_open = |turn: &Turn| turn.status == TurnStatus::InProgress;
        let mut turns = fold_turns(self.read(query.clone()).await?, view);
        if turns.last().is_some_and(is_open) && !self.settle().await? {
            let last_id = turns.pop().map(|turn| turn.id);
            turns = fold_turns(self.read(query).await?, view);
            // It is still open if the disk is too full to close it.
            turns
                .iter_mut()
                .filter(|turn| is_open(turn) && Some(&turn.id) == last_id.as_ref())
                .for_each(|turn| turn.status = TurnStatus::Interrupted);
        }
        Ok(turns)
    }
}

fn fold_turns(records: Vec<(Seq, Record)>, view: ItemsView) -> Vec<Turn> {
    let (mut turns, mut started_ms) = (Vec::<Turn>::new(), 0);
    for (_, record) in records {
        match (record, turns.last_mut()) {
            (Record::TurnStarted { id, at_ms }, _) => {
                started_ms = at_ms;
                turns.push(Turn::started(id, at_ms, view));
            }
            (Record::TurnEnded { status, error, at_ms }, Some(turn)) => turn.end(status, error, started_ms..at_ms),
            (Record::Plan { steps, .. }, Some(turn)) => turn.plan = Some(steps),
            (Record::Item { item, .. }, Some(turn)) if view == ItemsView::Full || turn.items.is_empty() => {
                turn.items.push(item)
            }
            (Record::Item { item: answer @ ThreadItem::AgentMessage { .. }, .. }, Some(turn)) => {
                turn.items.retain(|item| matches!(item, ThreadItem::UserMessage { .. }));
                turn.items.push(answer);
            }
            _ => {}
        }
    }
    turns
}
