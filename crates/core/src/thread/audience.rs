//! The ways for a listener to join a thread: from now on, with a snapshot, or from where it left off.

use std::sync::Arc;

use latigo_protocol::{
    CatchUpResponse, Cursor, InitialTurnsPage, ServerNotification, ThreadResumeResponse, ThreadTurnsListParams,
};
use parking_lot::MutexGuard;

use super::{State, Thread};
use crate::{
    Error, Event, Listener,
    history::{add_open_items, events_so_far},
};

impl Thread {
    /// Tells `listener` of all that happens from now on, and asks it the questions that are still open. That includes
    /// the thread's sub-agents, each under its own id.
    pub fn subscribe(&self, listener: &Arc<dyn Listener>) {
        self.admit(self.state(), listener);
    }

    pub fn unsubscribe(&self, listener: &Arc<dyn Listener>) {
        self.state().audience.lock().retain(|known| !Arc::ptr_eq(known, listener));
    }

    /// Takes a snapshot of the thread and subscribes, in one step: each event is either in the one or sent to the other.
    pub async fn join(
        &self,
        listener: &Arc<dyn Listener>,
        with_turns: bool,
        page: Option<InitialTurnsPage>,
    ) -> Result<ThreadResumeResponse, Error> {
        let _no_commits = self.journal().await;
        let log = self.harness().log(self.id());
        let (mut opened, cursors) = (self.describe().await?, log.backwards_cursors().await?);
        if with_turns {
            opened.thread.turns = log.all_turns().await?;
        }
        let mut initial_turns_page = None;
        if let Some(InitialTurnsPage { limit, sort_direction, items_view }) = page {
            let params =
                ThreadTurnsListParams { thread_id: self.id(), cursor: None, limit, sort_direction, items_view };
            initial_turns_page = Some(log.turns_page(&params).await?);
        }
        opened.cursor = Some(log.end().await?);
        let usage = log.last_usage().await?;

        let state = self.state();
        opened.thread.status = state.status();
        add_open_items(&mut opened.thread.turns, state.open_items());
        if let Some(page) = &mut initial_turns_page {
            add_open_items(&mut page.data, state.open_items());
        }
        let collaboration_mode = Some(state.chosen.to_wire().collaboration_mode);
        self.brief_and_admit(state, listener, Vec::from_iter(usage));
        Ok(ThreadResumeResponse { opened, collaboration_mode, initial_turns_page, cursors })
    }

    /// Tells `listener` what has happened since `cursor` and subscribes it, in one step.
    pub async fn catch_up(&self, listener: &Arc<dyn Listener>, cursor: Cursor) -> Result<CatchUpResponse, Error> {
        let _no_commits = self.journal().await;
        let mut missed = self.harness().log(self.id()).events_after(cursor).await?;
        let mut thread = self.harness().describe(self.store().get(self.id()).await?);

        let state = self.state();
        if let Some(active) = &state.active {
            missed
                .extend(active.open_items.iter().flat_map(|item| events_so_far(item.clone(), self.id(), &active.turn)));
        }
        thread.status = state.status();
        let thread_settings = state.chosen.to_wire();
        self.brief_and_admit(state, listener, missed);
        Ok(CatchUpResponse { thread, thread_settings })
    }

    fn brief_and_admit(
        &self,
        state: MutexGuard<'_, State>,
        listener: &Arc<dyn Listener>,
        news: Vec<ServerNotification>,
    ) {
        listener.snapshot_taken(self.id());
        let diff =
            state.active.as_ref().and_then(|active| active.diff.clone()).map(ServerNotification::TurnDiffUpdated);
        news.into_iter().chain(diff).for_each(|event| listener.hear(self.id(), &Event::Notification(event)));
        self.admit(state, listener);
    }

    fn admit(&self, mut state: MutexGuard<'_, State>, listener: &Arc<dyn Listener>) {
        let is_new = state.subscribe(listener);
        let joined = Arc::clone(&state.audience);
        drop(state);
        if is_new {
            self.introduce_team(listener, &joined);
        }
    }
}
