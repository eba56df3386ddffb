//! What a wire format has to provide, and the terms on which one request is made.

use crate::{Endpoint, ModelError, Request, endpoint::Dialect, reply::Decode};

pub(crate) trait Format: Send + Sync {
    /// Where requests go, below the base URL.
    fn path(&self) -> &'static str;

    fn headers(&self, _dialect: Dialect) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// The mark on what the service seals. Only what bears the same mark is sent back.
    fn origin(&self, provider: &str, model: &str) -> String;

    fn encode(&self, request: &Request<'_>, terms: &Terms<'_>) -> Vec<u8>;

    fn decoder(&self, origin: String) -> Box<dyn Decode>;

    /// The feature that a refusal is about, if the request can do without it.
    fn objection(&self, error: &ModelError, request: &Request<'_>, terms: &Terms<'_>) -> Option<Feature>;
}

/// A part of a request that only some services and models take. Few say so beforehand, so it is learnt by trying.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Feature {
    Summary,
    StreamUsage,
    MaxTokens,
    AdaptiveThinking,
    BudgetThinking,
    Effort,
    OutputSchema,
}

pub(crate) struct Terms<'a> {
    pub(crate) endpoint: &'a Endpoint,
    pub(crate) dialect: Dialect,
    pub(crate) origin: String,
    pub(crate) refused: Vec<Feature>,
}

impl Terms<'_> {
    pub(crate) fn allows(&self, feature: Feature) -> bool {
        !self.refused.contains(&feature)
    }

    /// The request's instructions, which also ask for its output schema if the service cannot enforce one.
    pub(crate) fn instructions(&self, request: &Request<'_>) -> String {
        match request.output_schema.filter(|_| !self.allows(Feature::OutputSchema)) {
            Some(schema) => format!(
                "{}\n\nYour final answer must be JSON alone, with no code fence, and fit this JSON Schema:\n{schema}",
                request.instructions
            ),
            None => request.instructions.into(),
        }
    }

    /// What the user asked for and does not get.
    pub(crate) fn warnings(&self, request: &Request<'_>) -> impl Iterator<Item = String> {
        self.refused.iter().filter_map(|feature| match feature {
            Feature::Effort => request
                .effort
                .map(|effort| format!("{} refuses the reasoning effort `{effort}`, so none is sent", request.model)),
            Feature::OutputSchema => request.output_schema.map(|_| {
                format!("{} cannot enforce an output schema, so it is only asked to keep to it", request.model)
            }),
            _ => None,
        })
    }
}
