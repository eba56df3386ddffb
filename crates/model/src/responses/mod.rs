//! The OpenAI Responses API, streamed and stateless.

mod decode;
mod encode;
mod input;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};

use self::decode::Decoder;
pub use self::input::parse_input_item;
use crate::{Endpoint, ModelError, ModelEvent, ModelProvider, Reply, Request, http::Http};

pub struct ResponsesProvider {
    http: Arc<Http>,
    /// Cleared once the service refuses reasoning summaries, as it does for unverified organisations.
    summaries_allowed: AtomicBool,
}

impl ResponsesProvider {
    pub fn new(endpoint: Endpoint) -> Result<Self, ModelError> {
        Ok(Self { http: Arc::new(Http::new(endpoint, "responses")?), summaries_allowed: AtomicBool::new(true) })
    }
}

#[async_trait]
impl ModelProvider for ResponsesProvider {
    async fn respond(&self, request: &Request<'_>) -> Result<Reply, ModelError> {
        let origin = &self.http.endpoint.name;
        let post = |with_summary| self.http.post(encode::request(request, origin, with_summary));
        let events = match post(self.summaries_allowed.load(Relaxed)).await {
            Err(error) if error.param.as_deref() == Some("reasoning.summary") => {
                self.summaries_allowed.store(false, Relaxed);
                post(false).await?
            }
            outcome => outcome?,
        };
        let reply = stream::try_unfold(Some((events, Decoder::new(origin))), |state| async move {
            let Some((mut events, mut decoder)) = state else { return Ok(None) };
            while let Some(data) = events.next().await? {
                match decoder.decode(&data)? {
                    Some(last @ ModelEvent::Finished { .. }) => {
                        events.finish();
                        return Ok(Some((last, None)));
                    }
                    Some(event) => return Ok(Some((event, Some((events, decoder))))),
                    None => {}
                }
            }
            Ok(None)
        });
        let http = Arc::clone(&self.http);
        Ok(reply.map_err(move |error| http.redact(error)).boxed())
    }
}
