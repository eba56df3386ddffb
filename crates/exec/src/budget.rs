//! The flags that limit a run, and what it has spent. A run can take more than one turn, and they share its budget.

use std::time::Instant;

use latigo_protocol::{Budget, ServerNotification, ThreadItem, TokenUsage};

#[derive(Debug, Default, clap::Args)]
pub(crate) struct BudgetFlags {
    /// Stop before asking the model more often than this
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u64).range(1..), help_heading = "Budget")]
    max_steps: Option<u64>,
    /// Stop once this many tokens have been used, in and out
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u64).range(1..), help_heading = "Budget")]
    max_tokens: Option<u64>,
    /// Stop once the run has cost this many US dollars. The model's price must be known
    #[arg(long, value_name = "DOLLARS", value_parser = dollars, help_heading = "Budget")]
    max_cost: Option<f64>,
    /// Stop after this long, such as 90, 90s, 15m or 2h
    #[arg(long, value_name = "TIME", value_parser = seconds, help_heading = "Budget")]
    timeout: Option<f64>,
}

impl From<BudgetFlags> for Budget {
    fn from(BudgetFlags { max_steps, max_tokens, max_cost, timeout }: BudgetFlags) -> Self {
        Self { max_steps, max_tokens, max_cost_usd: max_cost, timeout_seconds: timeout }
    }
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    positive(text.trim_start_matches('$')).ok_or("it must be a number above zero, such as 2.50")
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    let units = [("s", 1.0), ("m", 60.0), ("h", 3600.0), ("", 1.0)];
    let read = |(unit, seconds): (&str, f64)| Some(positive(text.strip_suffix(unit)?)? * seconds);
    units.into_iter().find_map(read).ok_or("it must be a number above zero, with s, m or h after it or nothing")
}

fn positive(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite() && *number > 0.0)
}

#[derive(Default)]
pub(crate) struct Spent {
    /// Set when the first turn has started.
    pub(crate) since: Option<Instant>,
    replies: u64,
    items: u64,
    pub(crate) usage: TokenUsage,
}

impl Spent {
    pub(crate) fn note(&mut self, notification: &ServerNotification) {
        match notification {
            ServerNotification::TokenUsageUpdated(updated) => {
                self.replies += 1;
                self.usage += updated.token_usage.last;
            }
            ServerNotification::ItemCompleted(completed) => {
                let is_of_a_step =
                    !matches!(completed.item, ThreadItem::UserMessage { .. } | ThreadItem::Reasoning { .. });
                self.items += u64::from(is_of_a_step);
            }
            _ => {}
        }
    }

    /// `None` if nothing is left.
    pub(crate) fn rest_of(&self, budget: Budget) -> Option<Budget> {
        // With a service that reports no usage, each item is taken for a step.
        let steps = if self.replies > 0 { self.replies } else { self.items };
        let seconds = self.since.map_or(0.0, |since| since.elapsed().as_secs_f64());
        let rest = Budget {
            max_steps: budget.max_steps.map(|max| max.saturating_sub(steps)),
            max_tokens: budget.max_tokens.map(|max| max.saturating_sub(self.usage.billed_tokens())),
            max_cost_usd: budget.max_cost_usd.map(|max| (max - self.usage.cost_usd.unwrap_or_default()).max(0.0)),
            timeout_seconds: budget.timeout_seconds.map(|max| (max - seconds).max(0.0)),
        };
        let is_spent = [rest.max_steps, rest.max_tokens].contains(&Some(0))
            || [rest.max_cost_usd, rest.timeout_seconds].contains(&Some(0.0));
        (!is_spent).then_some(rest)
    }
}
