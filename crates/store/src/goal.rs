//! How a thread's goal changes. The store applies each change itself, so that none made at the same time is lost.

use std::time::SystemTime;

use latigo_protocol::{Goal, GoalStatus, GoalUpdate, ThreadId, unix_millis};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum GoalChange {
    /// With no goal and no objective, nothing happens.
    Update(GoalUpdate),
    Spend {
        tokens: u64,
        seconds: u64,
    },
    Clear,
}

impl GoalChange {
    pub(crate) fn apply(self, thread_id: ThreadId, old: Option<Goal>) -> Option<Goal> {
        let now = unix_millis(SystemTime::now()) / 1000;
        let mut goal = match self {
            Self::Clear => return None,
            Self::Spend { tokens, seconds } => old.map(|goal| Goal {
                tokens_used: goal.tokens_used.saturating_add(tokens),
                time_used_seconds: goal.time_used_seconds.saturating_add(seconds),
                ..goal
            })?,
            Self::Update(GoalUpdate { objective, status, token_budget }) => {
                let is_over = |goal: &Goal| goal.status == GoalStatus::Complete;
                let goal = match objective {
                    Some(objective) if old.as_ref().is_none_or(|old| old.objective != objective || is_over(old)) => {
                        Goal {
                            thread_id,
                            objective,
                            status: GoalStatus::Active,
                            // A limit is lifted only on purpose.
                            token_budget: old.and_then(|old| old.token_budget),
                            tokens_used: 0,
                            time_used_seconds: 0,
                            created_at: now,
                            updated_at: now,
                        }
                    }
                    _ => old?,
                };
                Goal {
                    status: status.unwrap_or(goal.status),
                    token_budget: token_budget.unwrap_or(goal.token_budget),
                    ..goal
                }
            }
        };
        if goal.status == GoalStatus::Active && goal.token_budget.is_some_and(|budget| goal.tokens_used >= budget) {
            goal.status = GoalStatus::BudgetLimited;
        }
        Some(Goal { updated_at: now, ..goal })
    }
}
