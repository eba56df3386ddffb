//! The three wire formats.

use bytes::Bytes;
use futures::{Stream, StreamExt};
use latigo_protocol::WebSearchMode;

use crate::{
    ModelError, Reply,
    anthropic::Messages,
    chat::Chat,
    format::Format,
    reply::{self, Events, Output},
    responses::Responses,
    sse,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wire {
    Responses,
    Chat,
    Anthropic,
}

impl Wire {
    /// Whether the format has a hosted web search that keeps to `mode`.
    pub fn can_search(self, mode: WebSearchMode) -> bool {
        match self {
            Self::Responses => mode != WebSearchMode::Disabled,
            Self::Anthropic => mode == WebSearchMode::Live,
            Self::Chat => false,
        }
    }

    /// Reads a body of server-sent events that came by a transport of your own. `origin` marks what the service sealed.
    pub fn decode(self, origin: &str, body: impl Stream<Item = Result<Bytes, ModelError>> + Send + 'static) -> Reply {
        reply::stream(Events::Http(sse::Events::new(body)), self.format().decoder(origin.into()), Output::new()).boxed()
    }

    pub(crate) fn format(self) -> &'static dyn Format {
        match self {
            Self::Responses => &Responses,
            Self::Chat => &Chat,
            Self::Anthropic => &Messages,
        }
    }
}
