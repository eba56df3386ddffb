//! The web app, and the app-server protocol over HTTP and server-sent events.
//!
//! It keeps nothing between requests. Each one gets a connection of its own to the app server, which lasts as long as
//! the request does, so any process with the same token can serve the next.

mod assets;
mod error;
mod events;
mod guard;
mod monitor;
mod questions;
mod requests;
mod upstream;

use std::{io, sync::Arc};

use axum::{
    Router,
    extract::DefaultBodyLimit,
    middleware::from_fn_with_state,
    routing::{get, post},
    serve::ListenerExt,
};
use latigo_net::gate::Gate;
use tokio::net::TcpListener;

pub use self::{
    monitor::{Monitored, serve_monitor},
    upstream::Upstream,
};

/// Serves the browser app at `/` and the API under `/api`, until the future is dropped.
pub async fn serve(listener: TcpListener, gate: Gate, upstream: Upstream) -> io::Result<()> {
    let gate = Arc::new(gate);
    let app = Router::new()
        .route("/api/events", get(events::stream))
        .route("/api/answers/{question}", post(questions::answer))
        .route("/api/{*method}", post(requests::call))
        .layer(DefaultBodyLimit::max(requests::MAX_BODY_BYTES))
        .route_layer(from_fn_with_state((Arc::clone(&gate), upstream), guard::require_token))
        .fallback(get(assets::file))
        .layer(from_fn_with_state(gate, guard::screen));
    serve_routes(listener, app).await
}

async fn serve_routes(listener: TcpListener, routes: Router) -> io::Result<()> {
    let app = routes.route("/healthz", get(async || "ok\n"));
    // A delta is a small write, which must not wait for the one before it to be acknowledged.
    axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), app).await
}
