//! The browser app's files. `npm run build` in `app/` makes them.

use axum::{
    http::{Uri, header::CONTENT_TYPE},
    response::IntoResponse,
};

use crate::error::Failure;

pub(crate) async fn file(uri: Uri) -> Result<impl IntoResponse, Failure> {
    let (kind, text) = match uri.path() {
        "/" => ("text/html; charset=utf-8", include_str!("../dist/index.html")),
        "/app.js" => ("text/javascript; charset=utf-8", include_str!("../dist/app.js")),
        "/app.css" => ("text/css; charset=utf-8", include_str!("../dist/app.css")),
        "/icon.svg" => ("image/svg+xml", include_str!("../dist/icon.svg")),
        "/licenses.txt" => ("text/plain; charset=utf-8", include_str!("../dist/licenses.txt")),
        _ => return Err(Failure::NoSuchPage),
    };
    Ok(([(CONTENT_TYPE, kind)], text))
}
