//! What a listener answers over HTTP: health checks, and the upgrade to a WebSocket.

use std::{convert::Infallible, future::ready, sync::Arc};

use hyper::{
    Request, Response, StatusCode,
    body::Incoming,
    header::{HeaderValue, SEC_WEBSOCKET_PROTOCOL, WWW_AUTHENTICATE},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use latigo_launch::framing::MAX_LINE_BYTES;
use latigo_net::{
    gate::{Gate, subprotocols},
    websocket::limits,
};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{handshake::server::create_response_with_body, protocol::Role},
};

use crate::{Server, wire::Wire};

/// A browser that offers its token as a subprotocol must be given one back, and this is the one.
const SUBPROTOCOL: &str = "latigo";

/// A Unix socket has no gate, because only its owner can reach it.
pub(super) async fn serve(
    io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    server: Server,
    gate: Option<Arc<Gate>>,
) {
    let service = service_fn(move |request| ready(Ok::<_, Infallible>(answer(request, &server, gate.as_deref()))));
    // With a timer, a peer that sends no request is dropped after half a minute.
    http1::Builder::new()
        .timer(TokioTimer::new())
        .serve_connection(TokioIo::new(io), service)
        .with_upgrades()
        .await
        .ok();
}

fn answer(request: Request<Incoming>, server: &Server, gate: Option<&Gate>) -> Response<String> {
    let headers = request.headers();
    let admitted = gate.map_or(Ok(()), |gate| gate.check_source(headers).and_then(|()| gate.check_token(headers)));
    match (request.uri().path(), admitted) {
        ("/readyz", _) if server.is_draining() => plain(StatusCode::SERVICE_UNAVAILABLE, "draining"),
        ("/readyz" | "/healthz", _) => plain(StatusCode::OK, "ok"),
        (_, Err(refusal)) => plain(refusal.status(), refusal),
        (_, Ok(())) => upgrade(request, server.clone()),
    }
}

fn upgrade(request: Request<Incoming>, server: Server) -> Response<String> {
    let Ok(mut response) = create_response_with_body(&request, String::new) else {
        return plain(
            StatusCode::BAD_REQUEST,
            "this is an app server, which takes WebSockets; `latigo serve` is the web app",
        );
    };
    if subprotocols(request.headers()).any(|offer| offer == SUBPROTOCOL) {
        response.headers_mut().insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(SUBPROTOCOL));
    }
    tokio::spawn(async move {
        if let Ok(io) = hyper::upgrade::on(request).await {
            let socket =
                WebSocketStream::from_raw_socket(TokioIo::new(io), Role::Server, Some(limits(Some(MAX_LINE_BYTES))));
            server.serve(Wire::websocket(socket.await));
        }
    });
    response
}

fn plain(status: StatusCode, text: impl ToString) -> Response<String> {
    let mut response = Response::new(text.to_string() + "\n");
    *response.status_mut() = status;
    if status == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}
