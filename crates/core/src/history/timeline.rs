//! A thread's log as clients see it: turns and their items, whole or in pages.

use latigo_protocol::{
    self as wire, ItemsCursor, ItemsView, Page, SortDirection, ThreadId, ThreadItem, ThreadItemEntry,
    ThreadItemsListParams, ThreadTurnsListParams, Turn, TurnStatus,
};
use latigo_store::{ReadQuery, Record};

use super::{
    log::{EVERYTHING, ITEMS, onwards},
    parse_cursor,
};
use crate::{Error, Harness};

impl Harness {
    pub async fn read_thread(&self, id: ThreadId, with_turns: bool) -> Result<wire::Thread, Error> {
        let log = self.log(id);
        let mut thread = self.describe(log.store.get(id).await?);
        if with_turns {
            thread.turns = log.all_turns().await?;
            self.show_progress(id, &mut thread.turns);
        }
        Ok(thread)
    }

    pub async fn list_turns(&self, params: ThreadTurnsListParams) -> Result<Page<Turn>, Error> {
        let mut page = self.log(params.thread_id).turns_page(&params).await?;
        self.show_progress(params.thread_id, &mut page.data);
        Ok(page)
    }

    /// Completed items, in the order that they completed.
    pub async fn list_items(&self, params: ThreadItemsListParams) -> Result<Page<ThreadItemEntry>, Error> {
        let (log, direction) = (self.log(params.thread_id), params.sort_direction.unwrap_or(SortDirection::Asc));
        log.settle().await?;
        let scope = match &params.turn_id {
            Some(turn) => log.extent_of(turn).await?,
            None => EVERYTHING,
        };
        let range = match params.cursor {
            None => scope,
            Some(ItemsCursor::Opaque(cursor)) => onwards(scope, parse_cursor(&cursor, &cursor)?, direction),
            Some(ItemsCursor::Anchor { item_id }) => {
                let items = log.read(ReadQuery::of(ITEMS).within(scope.clone())).await?;
                let anchor = items
                    .iter()
                    .find(|(_, record)| matches!(record, Record::Item { item, .. } if *item.id() == item_id));
                let (at, _) = anchor.ok_or(Error::ItemNotFound(item_id))?;
                if direction == SortDirection::Asc { at + 1..scope.end } else { scope.start..*at }
            }
        };
        let Page { data, next_cursor, backwards_cursor } = log.page(ITEMS, range, direction, params.limit).await?;
        let entries = data.into_iter().filter_map(|(_, record)| match record {
            Record::Item { turn_id, item } => Some(ThreadItemEntry { turn_id, item }),
            _ => None,
        });
        Ok(Page { data: entries.collect(), next_cursor, backwards_cursor })
    }

    fn show_progress(&self, id: ThreadId, turns: &mut [Turn]) {
        if let Some(thread) = self.loaded_thread(id) {
            add_open_items(turns, &thread.open_items());
        }
    }
}

/// Adds the items that have started and not completed to the turn in progress.
pub(crate) fn add_open_items(turns: &mut [Turn], open: &[ThreadItem]) {
    for turn in
        turns.iter_mut().filter(|turn| turn.status == TurnStatus::InProgress && turn.items_view == ItemsView::Full)
    {
        let unseen: Vec<_> =
            open.iter().filter(|open| turn.items.iter().all(|item| item.id() != open.id())).cloned().collect();
        turn.items.extend(unseen);
    }
}
