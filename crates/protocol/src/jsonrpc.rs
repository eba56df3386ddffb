//! JSON-RPC envelopes, without the `jsonrpc` member.

use std::io;

use serde::{Deserialize, Serialize};
use serde_json::{ser::Formatter, value::RawValue};

use crate::scalar::present;

const MAX_ERROR_CHARS: usize = 4000;

/// Appends `value` as one line of JSON. On an error `line` is left as it was.
pub fn write_line(line: &mut Vec<u8>, value: &impl Serialize) -> serde_json::Result<()> {
    let start = line.len();
    let written = value.serialize(&mut serde_json::Serializer::with_formatter(&mut *line, OneLine));
    written.map(|()| line.push(b'\n')).inspect_err(|_| line.truncate(start))
}

/// JSON allows U+2028 and U+2029 in a string, but JavaScript's line readers split a message at them.
struct OneLine;

impl Formatter for OneLine {
    fn write_string_fragment<W: ?Sized + io::Write>(&mut self, writer: &mut W, text: &str) -> io::Result<()> {
        if text.is_ascii() {
            return writer.write_all(text.as_bytes());
        }
        writer.write_all(text.replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029").as_bytes())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "an id is an integer or a string")]
pub enum RequestId {
    Number(i64),
    Text(String),
}

/// Any message. A request has `id` and `method`, a notification `method` alone, and a response `id` alone.
#[derive(Debug, Deserialize)]
pub struct Envelope {
    pub id: Option<RequestId>,
    pub method: Option<String>,
    pub params: Option<Box<RawValue>>,
    #[serde(default, deserialize_with = "present")]
    pub result: Option<Box<RawValue>>,
    pub error: Option<Box<RawValue>>,
}

#[derive(Debug, Serialize)]
pub struct Response<'a, T> {
    pub id: &'a RequestId,
    pub result: T,
}

#[derive(Debug, Serialize)]
pub struct ErrorResponse<'a> {
    /// Null when the request was too broken to have one.
    pub id: Option<&'a RequestId>,
    pub error: &'a RpcError,
}

/// A request from the server. Its id is always a number.
#[derive(Debug, Serialize)]
pub struct Request<T> {
    pub id: u64,
    #[serde(flatten)]
    pub call: T,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct RpcError {
    pub code: i32,
    pub message: String,
}

impl RpcError {
    /// A message may quote what the client sent, which can be megabytes long.
    fn new(code: i32, message: &str) -> Self {
        Self { code, message: format!("{message:.MAX_ERROR_CHARS$}") }
    }

    pub fn parse_error(cause: impl ToString) -> Self {
        Self::new(-32700, &cause.to_string())
    }

    pub fn invalid_request(cause: impl ToString) -> Self {
        Self::new(-32600, &cause.to_string())
    }

    pub fn unknown_method(method: &str) -> Self {
        Self::new(-32601, &format!("unknown method {method:.200}"))
    }

    pub fn invalid_params(cause: impl ToString) -> Self {
        Self::new(-32602, &cause.to_string())
    }

    pub fn internal(cause: impl ToString) -> Self {
        Self::new(-32603, &cause.to_string())
    }

    pub fn overloaded(cause: impl ToString) -> Self {
        Self::new(-32001, &cause.to_string())
    }
}
