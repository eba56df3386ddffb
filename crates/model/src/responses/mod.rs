//! The OpenAI Responses API, streamed and stateless.

mod chain;
mod decode;
mod encode;
mod input;
mod socket;

pub use self::input::parse_input_item;
pub(crate) use self::socket::{Exchange, Sockets};
use crate::{
    ModelError, Request,
    format::{Feature, Format, Terms},
    reply::Decode,
};

pub(crate) struct Responses;

impl Format for Responses {
    fn path(&self) -> &'static str {
        "responses"
    }

    fn origin(&self, provider: &str, _model: &str) -> String {
        provider.into()
    }

    fn encode(&self, request: &Request<'_>, terms: &Terms<'_>) -> Vec<u8> {
        encode::pieces(request, terms).join(0, [("stream", true.into())])
    }

    fn decoder(&self, origin: String) -> Box<dyn Decode> {
        Box::new(decode::Decoder::new(&origin))
    }

    /// An organisation that is not verified gets no reasoning summaries.
    fn objection(&self, error: &ModelError, _: &Request<'_>, _: &Terms<'_>) -> Option<Feature> {
        (error.param.as_deref() == Some("reasoning.summary")).then_some(Feature::Summary)
    }
}
