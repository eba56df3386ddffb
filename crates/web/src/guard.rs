//! Who is let in, and what a browser may do with the response.
//!
//! The token travels only in a header that a script has to set. With no cookie, another site's request has no rights.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderName, Method, StatusCode, header::*},
    middleware::Next,
    response::{IntoResponse, Response},
};
use latigo_net::gate::Gate;

use crate::{Upstream, error::Failure};

/// With no trusted type to be had, the browser refuses to turn any string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

const ALWAYS: [(HeaderName, &str); 4] = [
    (CONTENT_SECURITY_POLICY, POLICY),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (REFERRER_POLICY, "same-origin"),
    (CACHE_CONTROL, "no-store"),
];

const PREFLIGHT: [(HeaderName, &str); 2] =
    [(ACCESS_CONTROL_ALLOW_HEADERS, "authorization, content-type, last-event-id"), (ACCESS_CONTROL_MAX_AGE, "600")];

/// Refuses a foreign host or origin. A page from an origin that the gate allows may read the response.
pub(crate) async fn screen(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Response {
    if let Err(refusal) = gate.check_source(request.headers()) {
        return (ALWAYS, Failure::from(refusal)).into_response();
    }
    let origin = request.headers().get(ORIGIN).map(|origin| [(ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone())]);
    let response = if request.method() == Method::OPTIONS {
        (StatusCode::NO_CONTENT, PREFLIGHT).into_response()
    } else {
        next.run(request).await
    };
    (ALWAYS, origin, response).into_response()
}

/// A handler gets its way to the app server only from here, and so only as the user whose token it is.
pub(crate) async fn require_token(
    State((gate, upstream)): State<(Arc<Gate>, Upstream)>,
    mut request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let upstream = upstream.for_user(gate.user(request.headers())?);
    request.extensions_mut().insert(upstream);
    Ok(next.run(request).await)
}
