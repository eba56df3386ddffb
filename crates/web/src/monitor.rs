//! What a monitoring system asks of a process: `/healthz`, `/readyz` and `/metrics`. None of them needs a token.

use std::{io, sync::Arc};

use axum::{
    Router,
    http::{StatusCode, Uri},
    routing::get,
};
use futures::future::BoxFuture;
use tokio::net::TcpListener;

pub trait Monitored: Send + Sync {
    /// The error says why the process should be given no work.
    fn readiness(&self) -> BoxFuture<'_, Result<(), String>>;

    /// In Prometheus's text format.
    fn metrics(&self) -> BoxFuture<'_, String>;
}

/// Serves until the future is dropped.
pub async fn serve_monitor(listener: TcpListener, subject: Arc<dyn Monitored>) -> io::Result<()> {
    let routes = Router::new().fallback(get(move |uri| report(Arc::clone(&subject), uri)));
    crate::serve_routes(listener, routes).await
}

async fn report(subject: Arc<dyn Monitored>, uri: Uri) -> (StatusCode, String) {
    let report = match uri.path() {
        "/readyz" => subject.readiness().await.map(|()| "ok\n".into()),
        "/metrics" => Ok(subject.metrics().await),
        _ => return (StatusCode::NOT_FOUND, "there is no such page\n".into()),
    };
    report.map_or_else(|cause| (StatusCode::SERVICE_UNAVAILABLE, cause + "\n"), |text| (StatusCode::OK, text))
}
