//! Opening a WebSocket with an HTTP client, and so with its TLS and its proxy.

use reqwest::{
    RequestBuilder, StatusCode, Upgraded,
    header::{CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE},
};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        handshake::{client::generate_key, derive_accept_key},
        protocol::{Role, WebSocketConfig},
    },
};

use crate::root_cause;

#[derive(Debug, thiserror::Error)]
pub enum UpgradeError {
    #[error("{}", root_cause(.0))]
    Unreachable(#[from] reqwest::Error),
    #[error("it answered {status}: {reason:.300}")]
    Refused { status: StatusCode, reason: String },
}

/// `request` comes from an [`upgrading_client_for`](crate::upgrading_client_for) its address.
pub async fn open(
    request: RequestBuilder,
    max_bytes: Option<usize>,
) -> Result<WebSocketStream<Upgraded>, UpgradeError> {
    let key = generate_key();
    let request = request.header(CONNECTION, "Upgrade").header(UPGRADE, "websocket");
    let mut response = request.header(SEC_WEBSOCKET_VERSION, "13").header(SEC_WEBSOCKET_KEY, &key).send().await?;
    let (status, proof) = (response.status(), response.headers().get(SEC_WEBSOCKET_ACCEPT));
    if status != StatusCode::SWITCHING_PROTOCOLS
        || proof.is_none_or(|proof| *proof != derive_accept_key(key.as_bytes()))
    {
        let reason = response.chunk().await.ok().flatten().unwrap_or_default();
        return Err(UpgradeError::Refused { status, reason: String::from_utf8_lossy(&reason).trim().into() });
    }
    Ok(WebSocketStream::from_raw_socket(response.upgrade().await?, Role::Client, Some(limits(max_bytes))).await)
}

/// For either end of a connection. `max_bytes` bounds a message that is received.
pub fn limits(max_bytes: Option<usize>) -> WebSocketConfig {
    WebSocketConfig::default().max_message_size(max_bytes).max_frame_size(max_bytes).read_buffer_size(16 << 10)
}
