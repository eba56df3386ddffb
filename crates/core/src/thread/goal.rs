//! A thread's goal: setting it, and counting what the work on it costs.

use latigo_protocol::{
    Goal, GoalStatus, GoalUpdate, GoalUpdatedNotification, ModeKind, ServerNotification, ThreadId, ThreadNotification,
};
use latigo_store::{Change, GoalChange};

use super::{Incoming, Thread};
use crate::{Error, Harness};

const MAX_OBJECTIVE_CHARS: usize = 4000;

impl Harness {
    pub async fn goal(&self, thread: ThreadId) -> Result<Option<Goal>, Error> {
        Ok(self.log(thread).store.get(thread).await?.goal)
    }
}

impl Thread {
    /// Sets or changes the goal. If it is active then, an idle thread starts a turn to work at it.
    pub async fn set_goal(&self, mut update: GoalUpdate) -> Result<Goal, Error> {
        update.objective = update.objective.map(|objective| objective.trim().into());
        if update.objective.as_ref().is_some_and(|text| !(1..=MAX_OBJECTIVE_CHARS).contains(&text.chars().count())) {
            return Err(Error::Invalid("a goal's objective must have from 1 to 4,000 characters"));
        }
        if update.token_budget == Some(Some(0)) {
            return Err(Error::Invalid("a goal's token budget must be at least 1"));
        }
        let goal = self.change_goal(GoalChange::Update(update)).await?;
        let goal = goal.ok_or(Error::Invalid("the thread has no goal yet; give an objective"))?;
        if self.pursues_goal() {
            self.deliver(Incoming::nudge("<notice>Work towards the goal.</notice>".into())).await?;
        }
        Ok(goal)
    }

    /// Returns whether there was a goal.
    pub async fn clear_goal(&self) -> Result<bool, Error> {
        let had_goal = self.harness().goal(self.id()).await?.is_some();
        if had_goal {
            self.change_goal(GoalChange::Clear).await?;
        }
        Ok(had_goal)
    }

    /// Whether the agent is to go on by itself. In plan mode it could not do the work.
    pub(crate) fn pursues_goal(&self) -> bool {
        let state = self.state();
        state.chosen.settings.mode == ModeKind::Default && is_active(&state.goal)
    }

    pub(crate) fn has_active_goal(&self) -> bool {
        is_active(&self.state().goal)
    }

    pub(crate) fn is_out_of_budget(&self) -> bool {
        self.state().goal.as_ref().is_some_and(|goal| goal.status == GoalStatus::BudgetLimited)
    }

    pub(crate) async fn mark_goal(&self, status: GoalStatus) -> Result<(), Error> {
        self.change_goal(GoalChange::Update(GoalUpdate { status: Some(status), ..GoalUpdate::default() }))
            .await
            .map(drop)
    }

    /// Counts a response against this thread's goal, and against that of each thread that it works for.
    pub(crate) async fn spend(&self, tokens: u64, seconds: u64) -> Result<(), Error> {
        for thread in self.lineage().filter(Self::is_counted) {
            let seconds = if thread.id() == self.id() { seconds } else { 0 };
            thread.change_goal(GoalChange::Spend { tokens, seconds }).await?;
        }
        Ok(())
    }

    /// Fails once the turn has used up a budget, so that the model is not asked again.
    pub(crate) fn check_budget(&self) -> Result<(), Error> {
        let spent = |thread: Self| {
            let state = thread.state();
            let goal = state
                .goal
                .as_ref()
                .filter(|goal| goal.token_budget.is_some_and(|budget| goal.tokens_used >= budget))?;
            state
                .active
                .as_ref()?
                .has_served_goal
                .then_some(Error::BudgetSpent { used: goal.tokens_used, budget: goal.token_budget? })
        };
        self.lineage().find_map(spent).map_or(Ok(()), Err)
    }

    /// A turn that has worked at the goal counts to its end. Otherwise the model could lift the budget by giving up.
    fn is_counted(&self) -> bool {
        let state = self.state();
        is_active(&state.goal)
            || state.goal.is_some() && state.active.as_ref().is_some_and(|active| active.has_served_goal)
    }

    async fn change_goal(&self, change: GoalChange) -> Result<Option<Goal>, Error> {
        // Otherwise an older state could be the last to be shown.
        let _in_order = self.journal().await;
        let goal = self.store().update(self.id(), Change::Goal(change)).await?.goal;
        let (mut state, thread_id) = (self.state(), self.id());
        let was_active = is_active(&std::mem::replace(&mut state.goal, goal.clone()));
        if let Some(active) = &mut state.active {
            active.has_served_goal |= was_active;
        }
        let turn_id = state.active.as_ref().map(|active| active.turn.id.clone());
        state.notify(match goal.clone() {
            Some(goal) => ServerNotification::GoalUpdated(GoalUpdatedNotification { thread_id, turn_id, goal }),
            None => ServerNotification::GoalCleared(ThreadNotification { thread_id }),
        });
        Ok(goal)
    }
}

fn is_active(goal: &Option<Goal>) -> bool {
    goal.as_ref().is_some_and(|goal| goal.status == GoalStatus::Active)
}
