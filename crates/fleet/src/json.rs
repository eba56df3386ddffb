//! Typed values to and from JSON trees, by way of text. The binary has the code for that already, and would grow by
//! another copy for each type if they went directly.

use latigo_protocol::jsonrpc::write_line;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

pub(crate) fn encode(value: &impl Serialize) -> Value {
    let mut line = Vec::new();
    write_line(&mut line, value).ok();
    parse(&String::from_utf8_lossy(&line))
}

pub(crate) fn decode<T: DeserializeOwned>(value: &Value) -> serde_json::Result<T> {
    serde_json::from_str(&value.to_string())
}

/// Null if it is not JSON.
pub(crate) fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}

/// Empty if it is not a string.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
