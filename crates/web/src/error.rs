//! Why a request fails, and how its sender is told.

use std::io;

use axum::{
    http::{
        HeaderValue, StatusCode,
        header::{CONTENT_TYPE, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use latigo_net::gate::Refusal;
use latigo_protocol::jsonrpc::RpcError;
use serde_json::{Value, json};

use crate::{events::MAX_THREADS, requests::MAX_BODY_BYTES};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    NotAdmitted(#[from] Refusal),
    #[error("there is no such page")]
    NoSuchPage,
    #[error("the body was cut off, or is longer than {} MiB", MAX_BODY_BYTES >> 20)]
    Unreadable(StatusCode),
    #[error("the body is not JSON: {0}")]
    NotJson(serde_json::Error),
    #[error("that is no answer to an approval: {0}")]
    BadAnswer(serde_json::Error),
    #[error("{0:.100} is not THREAD_ID or THREAD_ID:CURSOR")]
    BadPlace(String),
    #[error("a stream of events takes only thread=THREAD_ID:CURSOR, and not {0:.100}")]
    UnknownParameter(String),
    #[error("a stream can carry at most {MAX_THREADS} threads")]
    TooManyThreads,
    #[error("that question is not open: it has been answered or withdrawn, or was never asked")]
    NotOpen,
    #[error(transparent)]
    Refused(#[from] RpcError),
    #[error(transparent)]
    Unreachable(#[from] latigo_client::Error),
    #[error("the connection to the app server was lost: {0}")]
    Lost(#[from] io::Error),
}

impl Failure {
    fn status(&self) -> StatusCode {
        match self {
            Self::NotAdmitted(refusal) => refusal.status(),
            Self::Unreadable(status) => *status,
            Self::NoSuchPage | Self::Refused(RpcError { code: -32601, .. }) => StatusCode::NOT_FOUND,
            Self::NotOpen => StatusCode::GONE,
            Self::Refused(RpcError { code: -32001, .. }) => StatusCode::SERVICE_UNAVAILABLE,
            Self::Refused(RpcError { code: -32603, .. }) => StatusCode::INTERNAL_SERVER_ERROR,
            Self::Unreachable(_) | Self::Lost(_) => StatusCode::BAD_GATEWAY,
            _ => StatusCode::BAD_REQUEST,
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = self.status();
        let error = match self {
            Self::Refused(error) => error,
            Self::NotJson(_) => RpcError::parse_error(self),
            _ if status.is_server_error() => RpcError::internal(self),
            _ => RpcError::invalid_request(self),
        };
        let mut response = (status, json_body(&json!({ "error": error }))).into_response();
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

pub(crate) fn json_body(value: &Value) -> Response {
    ([(CONTENT_TYPE, "application/json")], format!("{value}\n")).into_response()
}
