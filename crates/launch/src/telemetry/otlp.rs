//! Spans, and the one OTLP message that carries them, in both of its encodings.
//!
//! The OpenTelemetry crates would do this too, with a whole SDK and generated code for every signal behind them.

use std::{
    collections::BTreeMap,
    time::{SystemTime, UNIX_EPOCH},
};

use latigo_core::config::OtlpEncoding;
use ring::rand::{SecureRandom, SystemRandom};
use serde_json::Value;

const KIND_INTERNAL: u8 = 1;
const KIND_CLIENT: u8 = 3;
const STATUS_ERROR: u8 = 2;

#[derive(Clone, Copy)]
pub(super) struct Ids {
    trace: [u8; 16],
    span: [u8; 8],
}

pub(super) struct Span {
    pub(super) ids: Ids,
    pub(super) parent: Option<Ids>,
    pub(super) name: String,
    pub(super) is_client: bool,
    pub(super) start: SystemTime,
    pub(super) end: SystemTime,
    pub(super) attributes: BTreeMap<&'static str, Scalar>,
}

pub(super) enum Scalar {
    Text(String),
    Number(i64),
    Flag(bool),
}

impl Ids {
    /// Reads W3C Trace Context's `VERSION-TRACE-SPAN-FLAGS`.
    pub(super) fn of_traceparent(text: &str) -> Option<Self> {
        let [_, trace, span, _] = text.trim().split('-').collect::<Vec<_>>()[..] else { return None };
        let trace = u128::from_str_radix(trace, 16).ok().filter(|&id| id != 0 && trace.len() == 32)?;
        let span = u64::from_str_radix(span, 16).ok().filter(|&id| id != 0 && span.len() == 16)?;
        Some(Self { trace: trace.to_be_bytes(), span: span.to_be_bytes() })
    }
}

impl Span {
    pub(super) fn starting(name: &str, parent: Option<Ids>) -> Self {
        let ids = Ids { trace: parent.map_or_else(random, |parent| parent.trace), span: random() };
        let now = SystemTime::now();
        Self { ids, parent, name: name.into(), is_client: false, start: now, end: now, attributes: BTreeMap::new() }
    }

    fn to_node(&self) -> Node<'_> {
        let attributes = self.attributes.iter().map(|(key, value)| match value {
            Scalar::Text(text) => text_attribute(key, text),
            Scalar::Flag(flag) => attribute(key, (2, "boolValue", Node::Flag(*flag))),
            Scalar::Number(number) => attribute(key, (3, "intValue", Node::Number(*number))),
        });
        let mut fields = vec![
            (1, "traceId", Node::Id(&self.ids.trace)),
            (2, "spanId", Node::Id(&self.ids.span)),
            (5, "name", Node::Text(&self.name)),
            (6, "kind", Node::Choice(if self.is_client { KIND_CLIENT } else { KIND_INTERNAL })),
            (7, "startTimeUnixNano", Node::time(self.start)),
            (8, "endTimeUnixNano", Node::time(self.end.max(self.start))),
            (9, "attributes", Node::Repeated(attributes.collect())),
        ];
        fields.extend(self.parent.as_ref().map(|parent| (4, "parentSpanId", Node::Id(&parent.span))));
        if self.attributes.contains_key("error.type") {
            fields.push((15, "status", Node::Message(vec![(3, "code", Node::Choice(STATUS_ERROR))])));
        }
        Node::Message(fields)
    }
}

fn random<const N: usize>() -> [u8; N] {
    // An id of zeros is not valid.
    let mut bytes = [1; N];
    SystemRandom::new().fill(&mut bytes).ok();
    bytes
}

/// An `ExportTraceServiceRequest`, and its media type.
pub(super) fn encode(
    resource: &BTreeMap<String, String>,
    spans: &[Span],
    encoding: OtlpEncoding,
) -> (Vec<u8>, &'static str) {
    let resource = resource.iter().map(|(key, value)| text_attribute(key, value)).collect();
    let scope = vec![(1, "name", Node::Text("latigo")), (2, "version", Node::Text(env!("CARGO_PKG_VERSION")))];
    let of_scope = vec![
        (1, "scope", Node::Message(scope)),
        (2, "spans", Node::Repeated(spans.iter().map(Span::to_node).collect())),
    ];
    let of_resource = vec![
        (1, "resource", Node::Message(vec![(1, "attributes", Node::Repeated(resource))])),
        (2, "scopeSpans", Node::Repeated(vec![Node::Message(of_scope)])),
    ];
    let request = vec![(1, "resourceSpans", Node::Repeated(vec![Node::Message(of_resource)]))];
    match encoding {
        OtlpEncoding::Binary => (to_protobuf(&request), "application/x-protobuf"),
        OtlpEncoding::Json => (Node::Message(request).to_json().to_string().into_bytes(), "application/json"),
    }
}

fn text_attribute<'a>(key: &'a str, text: &'a str) -> Node<'a> {
    attribute(key, (1, "stringValue", Node::Text(text)))
}

fn attribute<'a>(key: &'a str, value: Field<'a>) -> Node<'a> {
    Node::Message(vec![(1, "key", Node::Text(key)), (2, "value", Node::Message(vec![value]))])
}

/// Its number in Protocol Buffers, its name in JSON, and its value.
type Field<'a> = (u64, &'static str, Node<'a>);

enum Node<'a> {
    Text(&'a str),
    Id(&'a [u8]),
    Flag(bool),
    Choice(u8),
    Number(i64),
    Nanoseconds(u64),
    Message(Vec<Field<'a>>),
    Repeated(Vec<Node<'a>>),
}

impl Node<'_> {
    fn time(time: SystemTime) -> Self {
        Self::Nanoseconds(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64)
    }

    fn to_json(&self) -> Value {
        match self {
            Self::Text(text) => (*text).into(),
            Self::Id(bytes) => bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into(),
            Self::Flag(flag) => (*flag).into(),
            Self::Choice(number) => (*number).into(),
            // 64 bits do not fit in a JSON number.
            Self::Number(number) => number.to_string().into(),
            Self::Nanoseconds(count) => count.to_string().into(),
            Self::Message(fields) => fields.iter().map(|(_, name, node)| (*name, node.to_json())).collect(),
            Self::Repeated(nodes) => nodes.iter().map(Self::to_json).collect(),
        }
    }

    fn write(&self, number: u64, out: &mut Vec<u8>) {
        const VARINT: u64 = 0;
        const FIXED: u64 = 1;
        const SIZED: u64 = 2;
        let mut put = |kind, value: Option<u64>, bytes: &[u8]| {
            [number << 3 | kind].into_iter().chain(value).for_each(|value| write_varint(value, out));
            out.extend(bytes);
        };
        let mut put_sized = |bytes: &[u8]| put(SIZED, Some(bytes.len() as u64), bytes);
        match self {
            Self::Text(text) => put_sized(text.as_bytes()),
            Self::Id(bytes) => put_sized(bytes),
            Self::Message(fields) => put_sized(&to_protobuf(fields)),
            Self::Flag(flag) => put(VARINT, Some((*flag).into()), &[]),
            Self::Choice(choice) => put(VARINT, Some((*choice).into()), &[]),
            Self::Number(value) => put(VARINT, Some(*value as u64), &[]),
            Self::Nanoseconds(count) => put(FIXED, None, &count.to_le_bytes()),
            Self::Repeated(nodes) => nodes.iter().for_each(|node| node.write(number, out)),
        }
    }
}

fn to_protobuf(fields: &[Field<'_>]) -> Vec<u8> {
    let mut out = Vec::new();
    fields.iter().for_each(|(number, _, node)| node.write(*number, &mut out));
    out
}

fn write_varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}
