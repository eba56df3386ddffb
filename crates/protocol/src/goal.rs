//! Goals: an objective that the agent keeps working at, within a budget of tokens.

use macro_rules_attribute::apply;

use crate::{ThreadId, TurnId, scalar::present};

#[apply(wire!)]
pub struct Goal {
    pub thread_id: ThreadId,
    pub objective: String,
    pub status: GoalStatus,
    pub token_budget: Option<u64>,
    /// Of the thread and its sub-agents, apart from input that was read from the provider's cache.
    pub tokens_used: u64,
    pub time_used_seconds: u64,
    /// Unix seconds.
    pub created_at: i64,
    pub updated_at: i64,
}

#[apply(wire!)]
#[derive(Copy)]
pub enum GoalStatus {
    Active,
    Paused,
    Blocked,
    UsageLimited,
    BudgetLimited,
    Complete,
}

/// What is left out stays as it is.
#[apply(wire!)]
#[derive(Default)]
pub struct GoalUpdate {
    /// Another objective is a new goal, which has used nothing yet.
    pub objective: Option<String>,
    pub status: Option<GoalStatus>,
    /// Null lifts the budget.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub token_budget: Option<Option<u64>>,
}

#[apply(wire!)]
pub struct GoalSetParams {
    pub thread_id: ThreadId,
    #[serde(flatten)]
    pub update: GoalUpdate,
}

#[apply(wire!)]
pub struct GoalSetResponse {
    pub goal: Goal,
}

#[apply(wire!)]
pub struct GoalGetParams {
    pub thread_id: ThreadId,
}

#[apply(wire!)]
pub struct GoalGetResponse {
    pub goal: Option<Goal>,
}

#[apply(wire!)]
pub struct GoalClearParams {
    pub thread_id: ThreadId,
}

#[apply(wire!)]
pub struct GoalClearResponse {
    pub cleared: bool,
}

#[apply(wire!)]
pub struct GoalUpdatedNotification {
    pub thread_id: ThreadId,
    pub turn_id: Option<TurnId>,
    pub goal: Goal,
}
