//! Chat Completions, which nearly every server speaks and no two speak alike.

mod calls;
mod decode;
mod encode;

use crate::{
    ModelError, Request,
    format::{Feature, Format, Terms},
    reply::Decode,
};

pub(crate) struct Chat;

impl Format for Chat {
    fn path(&self) -> &'static str {
        "chat/completions"
    }

    /// One router serves the models of many makers, and none can read another's signatures.
    fn origin(&self, provider: &str, model: &str) -> String {
        format!("{provider} chat {model}")
    }

    fn encode(&self, request: &Request<'_>, terms: &Terms<'_>) -> Vec<u8> {
        encode::request(request, terms)
    }

    fn decoder(&self, origin: String) -> Box<dyn Decode> {
        Box::new(decode::Decoder::new(origin))
    }

    fn objection(&self, error: &ModelError, request: &Request<'_>, _: &Terms<'_>) -> Option<Feature> {
        let is_about_schemas = error.mentions(&["response_format", "json_schema", "response mime type", "grammar"]);
        if error.mentions(&["stream_options"]) {
            Some(Feature::StreamUsage)
        } else if request.max_output_tokens.is_some() && error.mentions(&["max_completion_tokens"]) {
            Some(Feature::MaxTokens)
        } else if request.effort.is_some() && error.mentions(&["effort", "think", "reasoning value"]) {
            Some(Feature::Effort)
        } else if request.output_schema.is_some() && is_about_schemas && !error.mentions(&["invalid schema"]) {
            Some(Feature::OutputSchema)
        } else {
            None
        }
    }
}
