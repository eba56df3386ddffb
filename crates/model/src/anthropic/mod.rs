//! Anthropic's Messages API.

mod claude;
mod decode;
mod encode;
mod schema;

use self::claude::Thinking;
pub(crate) use self::claude::Version;
use crate::{
    ModelError, Request,
    endpoint::Dialect,
    format::{Feature, Format, Terms},
    reply::Decode,
};

pub(crate) struct Messages;

impl Format for Messages {
    fn path(&self) -> &'static str {
        "messages"
    }

    /// Gateways may know only the old version.
    fn headers(&self, dialect: Dialect) -> &'static [(&'static str, &'static str)] {
        match dialect {
            Dialect::Anthropic => &[("anthropic-version", "2026-10-21")],
            _ => &[("anthropic-version", "2023-06-01")],
        }
    }

    fn origin(&self, provider: &str, _model: &str) -> String {
        format!("{provider} anthropic")
    }

    fn encode(&self, request: &Request<'_>, terms: &Terms<'_>) -> Vec<u8> {
        encode::request(request, terms)
    }

    fn decoder(&self, origin: String) -> Box<dyn Decode> {
        Box::new(decode::Decoder::new(origin))
    }

    fn objection(&self, error: &ModelError, request: &Request<'_>, terms: &Terms<'_>) -> Option<Feature> {
        let lacks_schemas = error.mentions(&["not support", "not permitted"])
            && error.mentions(&["output format", "structured output", "output_config: ", "output_config.format: "]);
        match Thinking::choose(request, terms) {
            Thinking::Adaptive if error.mentions(&["thinking"]) => Some(Feature::AdaptiveThinking),
            Thinking::Budget(_) if error.mentions(&["thinking"]) => Some(Feature::BudgetThinking),
            _ if request.output_schema.is_some() && lacks_schemas => Some(Feature::OutputSchema),
            _ if request.effort.is_some() && error.mentions(&["effort"]) => Some(Feature::Effort),
            _ => None,
        }
    }
}
