//! What a turn may spend.

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

use crate::TokenUsage;

/// Limits for one turn, with its sub-agents and its compactions. What is left out comes from the configuration.
#[apply(wire!)]
#[derive(Copy, Default)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    /// Requests to the model.
    pub max_steps: Option<u64>,
    /// Input and output together, cached or not.
    pub max_tokens: Option<u64>,
    pub max_cost_usd: Option<f64>,
    pub timeout_seconds: Option<f64>,
}

impl Budget {
    pub fn or(self, lower: Self) -> Self {
        Self {
            max_steps: self.max_steps.or(lower.max_steps),
            max_tokens: self.max_tokens.or(lower.max_tokens),
            max_cost_usd: self.max_cost_usd.or(lower.max_cost_usd),
            timeout_seconds: self.timeout_seconds.or(lower.timeout_seconds),
        }
    }
}

/// What a model costs, in US dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// For input that is read from the provider's cache. The default is that of other input.
    pub cached_input: Option<f64>,
    /// For input that is written to it, with the same default.
    pub cache_write: Option<f64>,
}

impl Price {
    pub fn is_valid(&self) -> bool {
        let all = [Some(self.input), Some(self.output), self.cached_input, self.cache_write];
        all.into_iter().flatten().all(|dollars| dollars.is_finite() && dollars >= 0.0)
    }

    pub fn of(&self, usage: &TokenUsage) -> f64 {
        let (read, written) = (usage.cached_input_tokens, usage.cache_write_input_tokens);
        let parts = [
            (usage.input_tokens.saturating_sub(read).saturating_sub(written), self.input),
            (read, self.cached_input.unwrap_or(self.input)),
            (written, self.cache_write.unwrap_or(self.input)),
            (usage.output_tokens, self.output),
        ];
        parts.into_iter().map(|(tokens, dollars)| tokens as f64 * dollars / 1e6).sum()
    }
}
