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

pub const MAX_LINE_BYTES: usize = 64 << 20;
const MAX_NESTING: usize = 64;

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
    let read = || {
        if line.len() > MAX_LINE_BYTES {
            return Err(RpcError::invalid_request(format_args!(
                "a message may be at most {} MiB long",
                MAX_LINE_BYTES >> 20
            )));
        }
        let text = str::from_utf8(line)
            .map_err(|error| RpcError::parse_error(format_args!("the message is not UTF-8: {error}")))?;
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            return Ok(None);
        }
        if is_nested_too_deeply(text) {
            return Err(RpcError::invalid_request(format_args!(
                "a message may be nested at most {MAX_NESTING} levels deep"
            )));
        }
        match serde_json::from_str(text) {
            Ok(envelope) if text.starts_with('{') => Ok(Some(envelope)),
            Err(error) if !error.is_data() => {
                Err(RpcError::parse_error(format_args!("the message is not JSON: {error}")))
            }
            Err(error) if text.starts_with('{') => {
                Err(RpcError::invalid_request(format_args!("the message is not JSON-RPC: {error}")))
            }
            _ => Err(RpcError::invalid_request("a message must be one JSON object")),
        }
    };
    read().map_err(|error| (salvage_id(line), error))
}

fn is_nested_too_deeply(json: &str) -> bool {
    let (mut depth, mut in_string, mut bytes) = (0_usize, false, json.bytes());
    while let Some(byte) = bytes.next().filter(|_| depth <= MAX_NESTING) {
        match (in_string, byte) {
            (true, b'\\') => drop(bytes.next()),
            (_, b'"') => in_string = !in_string,
            (false, b'[' | b'{') => depth += 1,
            (false, b']' | b'}') => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    depth > MAX_NESTING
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
                    "id" => self.id = members.next_value()?,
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
