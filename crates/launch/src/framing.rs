//! From bytes to messages: one JSON object a line, within limits.

use std::{
    fmt,
    io::{self, BufRead, Read},
};

use latigo_protocol::jsonrpc::{Envelope, RequestId, RpcError};
use serde::{
    Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::value::RawValue;

pub const MAX_LINE_BYTES: usize = 64 << 20;
const MAX_NESTING: usize = 64;
/// Each takes two bytes on the wire, and some forty times that in memory.
const MAX_VALUES: usize = 1_000_000;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub struct Lines<R> {
    input: R,
    /// Whether the rest of a line that was refused is still to come.
    is_skipping: bool,
}

impl<R: BufRead> Lines<R> {
    pub fn new(input: R) -> Self {
        Self { input, is_skipping: false }
    }

    /// Of a line that is too long, only enough is read to tell that it is.
    pub fn read(&mut self) -> io::Result<Option<Vec<u8>>> {
        if self.is_skipping {
            self.input.skip_until(b'\n')?;
        }
        let mut line = Vec::new();
        let length = self.input.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line)?;
        self.is_skipping = line.pop_if(|last| *last == b'\n').is_none();
        Ok((length > 0).then_some(line))
    }
}

/// A blank line gives `None`. An error comes with the request's id if that much of the line can be read.
pub fn parse(line: &[u8]) -> Result<Option<Envelope>, (Option<RequestId>, RpcError)> {
    let json = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
    let parsed = check_length(line).and_then(|()| envelope(json));
    parsed.map_err(|error| (salvage_id(json), error))
}

fn check_length(line: &[u8]) -> Result<(), RpcError> {
    if line.len() > MAX_LINE_BYTES {
        return Err(RpcError::invalid_request(format!("a message may be at most {} MiB long", MAX_LINE_BYTES >> 20)));
    }
    Ok(())
}

fn envelope(json: &[u8]) -> Result<Option<Envelope>, RpcError> {
    let text =
        str::from_utf8(json).map_err(|error| RpcError::parse_error(format!("the message is not UTF-8: {error}")))?;
    let text = text.trim();
    if text.is_empty() {
        return Ok(None);
    }
    check_shape(text)?;
    let is_object = text.starts_with('{');
    match serde_json::from_str(text) {
        Ok(envelope) if is_object => Ok(Some(envelope)),
        Err(error) if !error.is_data() => Err(RpcError::parse_error(format!("the message is not JSON: {error}"))),
        Err(error) if is_object => Err(RpcError::invalid_request(format!("the message is not JSON-RPC: {error}"))),
        _ => Err(RpcError::invalid_request("a message must be one JSON object")),
    }
}

/// Bounds the tree that `json` would make, without making it.
fn check_shape(json: &str) -> Result<(), RpcError> {
    let (mut depth, mut values, mut in_string) = (0_usize, 1, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match (in_string, byte) {
            (true, b'\\') => drop(bytes.next()),
            (_, b'"') => in_string = !in_string,
            (false, b'[' | b'{') => (depth, values) = (depth + 1, values + 1),
            (false, b']' | b'}') => depth = depth.saturating_sub(1),
            (false, b',') => values += 1,
            _ => {}
        }
        if depth > MAX_NESTING {
            return Err(RpcError::invalid_request(format!(
                "a message may be nested at most {MAX_NESTING} levels deep"
            )));
        }
        if values > MAX_VALUES {
            return Err(RpcError::invalid_request(format!("a message may hold at most {MAX_VALUES} values")));
        }
    }
    Ok(())
}

/// Without its id, the client of a broken request would wait for ever.
fn salvage_id(line: &[u8]) -> Option<RequestId> {
    #[derive(Default)]
    struct Seen {
        id: Option<RequestId>,
        is_request: bool,
    }

    impl<'de> Visitor<'de> for &mut Seen {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
            while let Some(name) = members.next_key::<String>()? {
                self.is_request |= name == "method";
                match name.as_str() {
                    "id" => self.id = serde_json::from_str(members.next_value::<&RawValue>()?.get()).ok(),
                    _ => drop(members.next_value::<IgnoredAny>()?),
                }
            }
            Ok(())
        }
    }

    let mut seen = Seen::default();
    serde_json::Deserializer::from_slice(line).deserialize_map(&mut seen).ok();
    seen.id.filter(|_| seen.is_request)
}
