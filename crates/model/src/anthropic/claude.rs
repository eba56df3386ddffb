//! What a Claude model takes, as far as its name tells. A wrong guess about thinking is mended by the refusal.

use crate::{
    Request,
    format::{Feature, Terms},
};

const MIN_BUDGET: u64 = 1024;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) struct Version(pub(crate) u32, pub(crate) u32);

impl Version {
    /// Reads names such as `claude-opus-4-5-20251101`, `claude-3-7-sonnet` and `anthropic/claude-sonnet-5.5`.
    pub(crate) fn of(model: &str) -> Option<Self> {
        let (_, rest) = model.split_once("claude")?;
        let short_words = rest.split(['-', '.', '@']).filter(|word| word.len() <= 2);
        let mut numbers = short_words.filter_map(|word| word.parse().ok());
        Some(Self(numbers.next()?, numbers.next().unwrap_or(0)))
    }

    pub(crate) fn thinks(self) -> bool {
        self >= Self(3, 7)
    }
}

/// The API has no default, and counts thinking against it.
pub(super) fn max_tokens(request: &Request<'_>) -> u64 {
    request.max_output_tokens.unwrap_or(match Version::of(request.model) {
        Some(version) if version >= Version(4, 5) => 64_000,
        Some(version) if version.thinks() => 32_000,
        _ => 8192,
    })
}

#[derive(Clone, Copy)]
pub(super) enum Thinking {
    /// Several models refuse to be told not to think, so nothing is said.
    Unsaid,
    Adaptive,
    Budget(u64),
}

impl Thinking {
    pub(super) fn choose(request: &Request<'_>, terms: &Terms<'_>) -> Self {
        let version = Version::of(request.model);
        if request.effort == Some("none") || !version.map_or(request.effort.is_some(), Version::thinks) {
            return Self::Unsaid;
        }
        let wanted = match request.effort {
            Some("minimal") => MIN_BUDGET,
            Some("low") => 4000,
            None | Some("medium") => 10_000,
            Some("high") => 20_000,
            Some(_) => 32_000,
        };
        let budget = wanted.min(max_tokens(request) / 4 * 3);
        let by_budget = (terms.allows(Feature::BudgetThinking) && budget >= MIN_BUDGET).then_some(Self::Budget(budget));
        let adaptive = terms.allows(Feature::AdaptiveThinking).then_some(Self::Adaptive);
        match version {
            Some(version) if version <= Version(4, 5) => by_budget,
            _ => adaptive.or(by_budget),
        }
        .unwrap_or(Self::Unsaid)
    }
}
