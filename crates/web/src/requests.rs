//! `POST /api/METHOD`: the body is the params of any method of the protocol, and the response is its result.

use axum::{
    body::Bytes,
    extract::{Extension, FromRequest, Path, Request},
    response::Response,
};
use latigo_protocol::{InitializeParams, Method};
use serde_json::{Value, json};

use crate::{
    Upstream,
    error::{Failure, json_body},
};

/// The app server takes no longer message.
pub(crate) const MAX_BODY_BYTES: usize = 64 << 20;

/// An empty body stands for `{}`.
pub(crate) struct JsonBody(pub(crate) Value);

impl<S: Send + Sync> FromRequest<S> for JsonBody {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Self, Failure> {
        let body = Bytes::from_request(request, state).await.map_err(|fault| Failure::Unreadable(fault.status()))?;
        if body.is_empty() {
            Ok(Self(json!({})))
        } else {
            serde_json::from_slice(&body).map(Self).map_err(Failure::NotJson)
        }
    }
}

pub(crate) async fn call(
    Extension(upstream): Extension<Upstream>,
    Path(method): Path<String>,
    JsonBody(params): JsonBody,
) -> Result<Response, Failure> {
    let (mut connection, server) = upstream.connect().await?;
    let result = if method == InitializeParams::NAME { server } else { connection.call(&method, params).await? };
    Ok(json_body(&result))
}
