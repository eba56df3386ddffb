//! A thread's sub-agents. Each is a thread of its own, with its parent's rights or fewer.
//!
//! They work only while the parent's turn lasts: it waits for them before it ends, and stops them if it cannot.

use std::{collections::BTreeMap, sync::Arc};

use futures::future::{BoxFuture, join_all, select_all};
use latigo_protocol::{
    self as wire, CollabAgentState, CollabAgentStatus, ServerNotification, SessionSource, SubAgentSource, ThreadId,
    ThreadStartedNotification, ThreadTurnsListParams, TurnStatus,
};
use latigo_store::{Origin, Settings, StoreError};
use tokio_util::sync::CancellationToken;

use super::{
    Prompt, Thread,
    state::{Audience, Parent},
};
use crate::{Error, Event, Listener, ThreadOptions, history::events_so_far, settings::Chosen};

/// The sub-agents that are open.
pub(super) type Team = BTreeMap<ThreadId, Member>;

pub(super) struct Member {
    thread: Thread,
    /// As clients were told of it when it was opened.
    described: Box<wire::Thread>,
    /// It has been given work, and the parent's model has not been told how that ended.
    is_awaited: bool,
}

impl Thread {
    /// This thread, its parent, and so on up.
    pub(crate) fn lineage(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), |thread| {
            let parent = thread.state().parent.as_ref()?.thread.clone();
            parent.upgrade()
        })
    }

    /// Tells a new listener of the open sub-agents, and asks it their open questions. It has just joined `joined`.
    pub(super) fn introduce_team(&self, listener: &Arc<dyn Listener>, joined: &Audience) {
        let team: Vec<_> =
            self.0.team.lock().values().map(|member| (member.thread.clone(), member.described.clone())).collect();
        for (child, mut thread) in team {
            let state = child.state();
            thread.status = state.status();
            listener.hear(
                child.id(),
                &Event::Notification(ServerNotification::ThreadStarted(ThreadStartedNotification { thread })),
            );
            // Deltas and approvals name items, so a listener that has not heard the sub-agent must be told of those.
            let has_heard = (state.audiences().filter(|audience| !Arc::ptr_eq(audience, joined)))
                .any(|audience| audience.lock().iter().any(|known| Arc::ptr_eq(known, listener)));
            if let Some(active) = state.active.as_ref().filter(|_| !has_heard) {
                let told =
                    active.open_items.iter().flat_map(|item| events_so_far(item.clone(), child.id(), &active.turn));
                told.for_each(|event| listener.hear(child.id(), &Event::Notification(event)));
            }
            state.ask_again(listener);
            drop(state);
            child.introduce_team(listener, joined);
        }
    }

    /// The user has let something act outside the sandbox. Every thread that works for them shares the folder.
    pub(crate) fn excuse_changes(&self) {
        let mut family = Vec::from_iter(self.lineage().last());
        while let Some(thread) = family.pop() {
            thread.session().guard.excuse();
            family.extend(thread.members(|_| true));
        }
    }

    /// The number of its open sub-agents, theirs, and so on down.
    fn headcount(&self) -> usize {
        self.members(|_| true).iter().map(|child| 1 + child.headcount()).sum()
    }

    /// Starts a sub-agent with the model in `own`. At most `limit` may be open under the user's own thread.
    pub(crate) async fn spawn_child(&self, own: &Settings, limit: usize) -> Result<Self, Error> {
        self.expect_seat(limit)?;
        let origin = SubAgentSource::ThreadSpawn { parent_thread_id: self.id(), depth: self.depth() + 1 };
        let options = ThreadOptions {
            ephemeral: self.is_ephemeral(),
            source: SessionSource::SubAgent(origin),
            originator: self.store().get(self.id()).await?.originator,
            ..ThreadOptions::default()
        };
        let child =
            self.harness().create(self.chosen().for_child(own), options, None, Origin::Records(Vec::new())).await?;
        self.open(&child, limit).await.map(|()| child)
    }

    /// A sub-agent of this thread, open or not.
    pub(crate) async fn child(&self, id: ThreadId) -> Result<Self, Error> {
        let child = self.harness().load_thread(id).await?;
        if child.0.source.parent().is_some_and(|(parent, _)| parent == self.id()) {
            Ok(child)
        } else {
            Err(Error::NotASubAgent(id))
        }
    }

    /// The settings of the user's own thread, if this is a sub-agent of one. They bound it however it was opened.
    pub(super) async fn root_settings(&self) -> Result<Option<Chosen>, Error> {
        let top = self.lineage().last().unwrap_or_else(|| self.clone());
        let mut found = (top.id() != self.id()).then(|| top.chosen());
        // A reviewer has no open parent, and rights of its own that are fewer.
        let mut source = if top.is_ephemeral() { SessionSource::Unknown } else { top.0.source };
        for _ in 0..top.depth() {
            let Some((parent, _)) = source.parent() else { break };
            let info = match self.store().get(parent).await {
                Err(StoreError::NotFound(_)) => break,
                info => info?,
            };
            let loaded = self.harness().loaded_thread(parent).map(|thread| thread.chosen());
            (source, found) = (info.source, loaded.or(Some(info.settings.into())));
        }
        Ok(found)
    }

    /// Gives a sub-agent a task, or steers the one that it is at. It is boxed because a turn starts a turn here.
    pub(crate) fn direct<'a>(&'a self, child: &'a Self, prompt: Prompt) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async {
            child.submit(prompt).await?;
            self.0.team.lock().entry(child.id()).and_modify(|member| member.is_awaited = true);
            Ok(())
        })
    }

    /// Stops a sub-agent, and ends its commands. It stays in the store.
    pub(crate) async fn dismiss(&self, child: &Self) {
        let _dropped_outside_the_lock = self.0.team.lock().remove(&child.id());
        child.close().await;
    }

    /// The sub-agents whose result the model has yet to hear.
    pub(crate) fn awaited(&self) -> Vec<Self> {
        self.members(|member| member.is_awaited)
    }

    /// How a sub-agent stands. If its work has ended, the model now counts as told.
    pub(crate) async fn report_on(&self, child: &Self) -> Result<CollabAgentState, Error> {
        if child.turn_end().is_some() {
            return Ok(CollabAgentState { status: CollabAgentStatus::Running, message: None });
        }
        self.0.team.lock().entry(child.id()).and_modify(|member| member.is_awaited = false);
        let last = ThreadTurnsListParams {
            thread_id: child.id(),
            cursor: None,
            limit: Some(1),
            sort_direction: None,
            items_view: None,
        };
        let turn = self.harness().list_turns(last).await?.data.pop();
        let (status, message) = match &turn {
            Some(turn) if turn.status == TurnStatus::Completed => match turn.answer() {
                None => {
                    (CollabAgentStatus::Errored, Some("It gave no answer. A hook may have kept your message from it."))
                }
                answer => (CollabAgentStatus::Completed, answer),
            },
            _ => match turn.as_ref().and_then(|turn| turn.error.as_ref()) {
                Some(error) => (CollabAgentStatus::Errored, Some(&*error.message)),
                None => (CollabAgentStatus::Interrupted, None),
            },
        };
        Ok(CollabAgentState { status, message: message.map(Into::into) })
    }

    /// Cancelled when the running turn has ended. `None` if none is running.
    pub(crate) fn turn_end(&self) -> Option<CancellationToken> {
        self.state().active.as_ref().map(|active| active.ended.clone())
    }

    /// Waits until one of `threads` is idle. With none, that is at once.
    pub(crate) async fn any_idle(threads: &[Self]) {
        let ends: Option<Vec<_>> =
            threads.iter().map(|thread| Some(Box::pin(thread.turn_end()?.cancelled_owned()))).collect();
        if let Some(ends) = ends.filter(|ends| !ends.is_empty()) {
            select_all(ends).await;
        }
    }

    /// Interrupts all that the sub-agents are doing for this thread, and waits until it is saved.
    pub(crate) async fn halt_team(&self) {
        let interrupt = |child: &Self| Some(child.state().active.as_ref()?.interrupt().cancelled_owned());
        join_all(self.awaited().iter().filter_map(interrupt)).await;
    }

    /// Brings the sub-agents' rights into line with this thread's.
    pub(super) fn hand_down_settings(&self) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(async {
            for child in self.members(|_| true) {
                child.change_settings(Ok).await?;
            }
            Ok(())
        })
    }

    /// Makes a sub-agent one of the team, unless it is.
    pub(crate) async fn open(&self, child: &Self, limit: usize) -> Result<(), Error> {
        if self.0.team.lock().contains_key(&child.id()) {
            return Ok(());
        }
        self.expect_seat(limit)?;
        let thread = Box::new(self.harness().read_thread(child.id(), false).await?);
        self.0
            .team
            .lock()
            .insert(child.id(), Member { thread: child.clone(), described: thread.clone(), is_awaited: false });
        let audiences = self.state().audiences().cloned().collect();
        let mut state = child.state();
        state.parent = Some(Parent { thread: self.downgrade(), audiences });
        state.notify(ServerNotification::ThreadStarted(ThreadStartedNotification { thread }));
        Ok(())
    }

    fn expect_seat(&self, limit: usize) -> Result<(), Error> {
        let open = self.lineage().last().map_or(0, |root| root.headcount());
        if open < limit { Ok(()) } else { Err(Error::TooManyAgents(open)) }
    }

    fn members(&self, is_wanted: impl Fn(&Member) -> bool) -> Vec<Self> {
        self.0.team.lock().values().filter(|member| is_wanted(member)).map(|member| member.thread.clone()).collect()
    }
}
