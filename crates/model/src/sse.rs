//! Server-sent events, within limits.

use std::{
    error::Error,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use futures::{Stream, StreamExt, stream::BoxStream};
use sse_stream::SseByteStream;

use crate::{
    ModelError,
    reply::{MAX_EVENT_BYTES, MAX_REPLY_BYTES},
};

/// The data of each event in a reply.
pub(crate) struct Events {
    events: SseByteStream<BoxStream<'static, Result<Bytes, ModelError>>>,
    /// Bytes received since the last whole event.
    pending: Arc<AtomicUsize>,
}

impl Events {
    pub(crate) fn new(body: impl Stream<Item = Result<Bytes, ModelError>> + Send + 'static) -> Self {
        let pending = Arc::new(AtomicUsize::new(0));
        let (counter, mut total) = (Arc::clone(&pending), 0);
        let chunks = body.map(move |chunk| {
            let chunk = chunk?;
            total += chunk.len();
            match counter.fetch_add(chunk.len(), Relaxed) {
                MAX_EVENT_BYTES.. => Err(ModelError::too_large("an event", MAX_EVENT_BYTES)),
                _ if total > MAX_REPLY_BYTES => Err(ModelError::too_large("a reply", MAX_REPLY_BYTES)),
                _ => Ok(chunk),
            }
        });
        Self { events: SseByteStream::new(chunks.boxed()), pending }
    }

    pub(crate) async fn next(&mut self) -> Result<Option<String>, ModelError> {
        while let Some(event) = self.events.next().await {
            self.pending.store(0, Relaxed);
            let event = event.map_err(|error| {
                let of_the_body = error.source().and_then(|source| source.downcast_ref::<ModelError>());
                of_the_body.cloned().unwrap_or_else(|| ModelError::garbled(error))
            })?;
            if event.data.is_some() {
                return Ok(event.data);
            }
        }
        Ok(None)
    }

    /// Reads what follows the last event in the background. Only then can the connection be used again.
    pub(crate) fn finish(mut self) {
        tokio::spawn(tokio::time::timeout(Duration::from_secs(1), async move {
            while self.events.next().await.is_some() {}
        }));
    }
}
