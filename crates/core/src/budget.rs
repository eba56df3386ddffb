//! What a turn has spent, with all that work for it, and whether it may spend more.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use latigo_protocol::{Budget, TokenUsage};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::{Error, Thread};

pub(crate) struct Meter {
    asked: Budget,
    /// That, over what is configured. It is set when an agent first wakes.
    budget: OnceLock<Budget>,
    began: Instant,
    /// Steps, and their tokens.
    spent: Mutex<(u64, TokenUsage)>,
    interruption: CancellationToken,
    has_timed_out: AtomicBool,
}

impl Thread {
    /// The meter of the topmost turn that this thread works for.
    pub(crate) fn payer(&self) -> Option<Arc<Meter>> {
        let meter = |thread: Self| {
            let state = thread.state();
            state.sponsor.clone().or(state.active.as_ref().map(|active| Arc::clone(&active.meter)))
        };
        self.lineage().filter_map(meter).last()
    }
}

impl Meter {
    pub(crate) fn new(asked: Budget, interruption: CancellationToken) -> Arc<Self> {
        let (budget, spent, has_timed_out) = Default::default();
        Arc::new(Self { asked, budget, began: Instant::now(), spent, interruption, has_timed_out })
    }

    /// Time, unlike the rest, also runs out in the middle of a request, a command or a question.
    pub(crate) fn start(self: &Arc<Self>, configured: Budget) -> Result<(), Error> {
        let budget = self.asked.or(configured);
        validate(&budget)?;
        if let (Ok(()), Some(seconds)) = (self.budget.set(budget), budget.timeout_seconds) {
            let (meter, time) = (Arc::clone(self), Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
            tokio::spawn(async move {
                let sleep = tokio::time::sleep(time.saturating_sub(meter.began.elapsed()));
                if meter.interruption.run_until_cancelled(sleep).await.is_some() {
                    meter.has_timed_out.store(true, Relaxed);
                    meter.interruption.cancel();
                }
            });
        }
        Ok(())
    }

    pub(crate) fn limits_cost(&self) -> bool {
        self.budget().max_cost_usd.is_some()
    }

    /// Counts a request that is about to be made, unless a limit has been reached.
    pub(crate) fn take_step(&self) -> Result<(), Error> {
        let (Budget { max_steps, max_tokens, max_cost_usd, timeout_seconds }, mut spent) =
            (self.budget(), self.spent.lock());
        let (steps, usage) = *spent;
        let reached = [
            max_steps.filter(|max| steps >= *max).map(|max| format!("{max} steps")),
            max_tokens.filter(|max| usage.billed_tokens() >= *max).map(|max| format!("{max} tokens")),
            max_cost_usd.filter(|max| usage.cost_usd.unwrap_or_default() >= *max).map(|max| format!("${max}")),
            timeout_seconds.filter(|max| self.began.elapsed().as_secs_f64() >= *max).map(seconds),
        ];
        if let Some(limit) = reached.into_iter().flatten().next() {
            return Err(Error::TurnBudgetSpent { limit, steps, usage });
        }
        spent.0 += 1;
        Ok(())
    }

    pub(crate) fn spend(&self, usage: TokenUsage) {
        self.spent.lock().1 += usage;
    }

    /// The error to end with, if it was the clock that interrupted the turn.
    pub(crate) fn overtime(&self) -> Option<Error> {
        let limit = self.budget().timeout_seconds.filter(|_| self.has_timed_out.load(Relaxed)).map(seconds)?;
        let (steps, usage) = *self.spent.lock();
        Some(Error::TurnBudgetSpent { limit, steps, usage })
    }

    fn budget(&self) -> Budget {
        self.budget.get().copied().unwrap_or(self.asked)
    }
}

pub(crate) fn validate(budget: &Budget) -> Result<(), Error> {
    let is_valid = [budget.max_cost_usd, budget.timeout_seconds].into_iter().flatten().all(|limit| limit >= 0.0);
    if is_valid { Ok(()) } else { Err(Error::Invalid("a budget's cost and time must be numbers, and not below zero")) }
}

fn seconds(count: f64) -> String {
    format!("{} s", (count * 10.0).round() / 10.0)
}
