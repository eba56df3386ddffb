//! Finds the changes between two schemas that would break a client of the older one.
//!
//! Whatever such a client may send must still be accepted, and whatever the server may now send must fit what that
//! client expects. No method or field may go. New methods are fine, and the names of types do not count.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::shape::{ANYTHING, Shape, shapes};

/// The keywords that [`Shape::range`] accounts for.
const RANGE_KEYWORDS: [&str; 3] = ["format", "minimum", "maximum"];

#[derive(Clone, Copy, PartialEq)]
enum Sender {
    Client,
    Server,
}

pub(super) fn breaks(old: &Value, new: &Value) -> Vec<String> {
    let kinds = [
        ("ClientRequest", Sender::Client),
        ("ClientNotification", Sender::Client),
        ("ServerRequestResults", Sender::Client),
        ("ClientRequestResults", Sender::Server),
        ("ServerRequest", Sender::Server),
        ("ServerNotification", Sender::Server),
    ];
    let mut found = BTreeSet::new();
    for (kind, sender) in kinds {
        let (mut comparison, now) = (Comparison { old, new, sender, open: Vec::new() }, by_method(new, kind));
        for (method, before) in by_method(old, kind) {
            let place = if kind.ends_with("Results") { format!("the result of {method}") } else { method.into() };
            match now.get(method) {
                Some(now) => found.extend(comparison.schemas(&place, before, now)),
                None => found.extend([format!("{method} is gone")]),
            }
        }
    }
    found.into_iter().collect()
}

/// The schema of each method in a union of messages, or in a table of results.
pub(super) fn by_method<'a>(document: &'a Value, kind: &str) -> BTreeMap<&'a str, &'a Value> {
    let definition = &document["definitions"][kind];
    let name = |message: &'a Value| shapes(document, &message["properties"]["method"]).first()?.constant?.as_str();
    let messages = definition["oneOf"].as_array().into_iter().flatten();
    let results = definition["properties"].as_object().into_iter().flatten();
    let named = messages.filter_map(|message| Some((name(message)?, message)));
    named.chain(results.map(|(method, result)| (method.as_str(), result))).collect()
}

struct Comparison<'a> {
    old: &'a Value,
    new: &'a Value,
    sender: Sender,
    /// The pairs of schemas that are being compared. A type that contains itself comes round to one again.
    open: Vec<(*const Value, *const Value)>,
}

impl<'a> Comparison<'a> {
    /// Of the old and the new, first what is sent and then what receives it. Applied twice, it undoes itself.
    fn oriented<T>(&self, old: T, new: T) -> (T, T) {
        if self.sender == Sender::Client { (old, new) } else { (new, old) }
    }

    fn schemas(&mut self, place: &str, old: &'a Value, new: &'a Value) -> Vec<String> {
        if self.open.contains(&(old, new)) {
            return Vec::new();
        }
        self.open.push((old, new));
        let labelled = |document, schema| -> Vec<_> {
            shapes(document, schema).into_iter().map(|shape| (shape.label(document), shape)).collect()
        };
        let (sent, received) = self.oriented(labelled(self.old, old), labelled(self.new, new));
        let mut found = Vec::new();
        for (label, shape) in &sent {
            // Naming a break by its definition reports it once, however many methods reach it.
            let place = shape.definition.unwrap_or(place);
            let inner = if label.starts_with('{') && shape.definition.is_some() { label } else { "" };
            let takers = received.iter().filter(|(other, taker)| other == label || covers(other, taker, shape));
            let fewest =
                takers.map(|(_, taker)| self.shapes(&format!("{place}{inner}"), shape, taker)).min_by_key(Vec::len);
            found.extend(fewest.unwrap_or_else(|| {
                let (client, server) = ("no longer accepts", "can now be");
                vec![format!("{place} {} {label}", self.oriented(client, server).0)]
            }));
        }
        self.open.pop();
        found
    }

    fn shapes(&mut self, place: &str, sent: &Shape<'a>, received: &Shape<'a>) -> Vec<String> {
        let mut found = Vec::new();
        if self.sender == Sender::Client && received.kind.is_none() {
            // The server now takes any value, so it has dropped no field.
            return found;
        }
        if !is_within_limits(sent, received) {
            found.push(format!("{place} has {} limits", self.oriented("narrower", "wider").0));
        }
        let change = self.oriented("is now required", "can now be missing").0;
        let (old, new) = self.oriented(sent, received);
        let is_gone = |name| old.properties.contains_key(name) && !new.properties.contains_key(name);
        let missing = received.required.difference(&sent.required).filter(|name| !is_gone(*name));
        found.extend(missing.map(|name| format!("{place}.{name} {change}")));
        for (name, before) in &old.properties {
            match new.properties.get(name) {
                Some(now) => found.extend(self.schemas(&format!("{place}.{name}"), before, now)),
                None => found.push(format!("{place}.{name} is gone")),
            }
        }
        if received.elements.is_some() {
            let [before, now] = [old, new].map(|shape| shape.elements.unwrap_or(ANYTHING));
            found.extend(self.schemas(&format!("{place}[]"), before, now));
        }
        found
    }
}

/// Whether `taker` is a more general case of `shape`, as any string is of one string.
fn covers(label: &str, taker: &Shape, shape: &Shape) -> bool {
    match (taker.kind, shape.kind) {
        (None, _) => taker.constant.is_none(),
        (Some("number"), Some("integer")) => label == "number",
        (Some(general), special) => label == general && special == Some(general),
    }
}

fn is_within_limits(sent: &Shape, received: &Shape) -> bool {
    if sent.kind == Some("null") {
        return true;
    }
    let is_number = matches!(sent.kind, Some("integer" | "number"));
    let ((least, greatest), (floor, ceiling)) = (sent.range(), received.range());
    // A limit that is not understood here must stay as it was.
    let is_kept = |(keyword, limit): (&&str, &&Value)| {
        is_number && RANGE_KEYWORDS.contains(keyword) || sent.limits.get(keyword) == Some(limit)
    };
    floor <= least && greatest <= ceiling && received.limits.iter().all(is_kept)
}

#[cfg(test)]
mod tests {
    use latigo_protocol::bindings::schema;
    use serde_json::json;

    use super::*;

    /// The breaks when a value of type `old` becomes one of type `new`: as a param, and as a result.
    fn retyped(old: Value, new: Value) -> [Vec<String>; 2] {
        ["ServerRequestResults", "ClientRequestResults"].map(|kind| {
            let document = |schema| json!({ "definitions": { kind: { "properties": { "m": schema } } } });
            let found = breaks(&document(&old), &document(&new));
            found.iter().map(|text| text.replace("the result of ", "")).collect()
        })
    }

    fn object(properties: Value, required: &[&str]) -> Value {
        json!({ "type": "object", "properties": properties, "required": required })
    }

    #[test]
    fn a_narrower_type_breaks_senders_and_a_wider_one_breaks_receivers() {
        let (text, tag) = (json!({ "type": "string" }), |name| json!({ "type": "string", "const": name }));
        let variant = |name| object(json!({ "type": tag(name) }), &["type"]);
        let keyed = |name: &str| json!({ "type": "object", "properties": { name: text }, "required": [name], "additionalProperties": false });
        let integer = |format| json!({ "type": "integer", "format": format });
        let narrow_and_wide = [
            (text.clone(), json!({ "type": ["string", "null"] })),
            (text.clone(), json!(true)),
            (variant("a"), json!(true)),
            (tag("a"), text.clone()),
            (tag("a"), json!({ "type": "string", "enum": ["a", "b"] })),
            (json!({ "type": "string", "maxLength": 9 }), text.clone()),
            (integer("uint32"), integer("uint64")),
            (integer("uint32"), integer("int64")),
            (integer("int64"), json!({ "type": "number" })),
            (json!({ "type": "integer", "maximum": 5 }), json!({ "type": "integer", "maximum": 6 })),
            (json!({ "oneOf": [variant("a")] }), json!({ "oneOf": [variant("b"), variant("a")] })),
            (json!({ "oneOf": [keyed("a")] }), json!({ "oneOf": [keyed("b"), keyed("a")] })),
            (json!({ "type": "array", "items": tag("a") }), json!({ "type": "array", "items": text })),
            (json!({ "type": "object", "additionalProperties": text }), json!({ "type": "object" })),
            (object(json!({ "a": text }), &["a"]), object(json!({ "a": text }), &[])),
        ];
        for (narrow, wide) in narrow_and_wide {
            let counts = |old: &Value, new: &Value| retyped(old.clone(), new.clone()).map(|found| found.len());
            assert_eq!([counts(&wide, &narrow), counts(&narrow, &wide)], [[1, 0], [0, 1]], "{narrow} and {wide}");
        }
    }

    #[test]
    fn a_field_may_come_unless_a_client_must_send_it_and_may_never_go() {
        let (none, one) = (object(json!({}), &[]), |required| object(json!({ "a": true }), required));
        assert_eq!(retyped(none.clone(), one(&[])), [[""; 0]; 2]);
        assert_eq!(retyped(none.clone(), one(&["a"])), [vec!["m.a is now required"], vec![]]);
        assert_eq!(retyped(one(&[]), none.clone()), [["m.a is gone"]; 2]);
        assert_eq!(retyped(one(&["a"]), none), [["m.a is gone"]; 2]);
    }

    #[test]
    fn a_method_may_come_but_not_go() {
        for kind in ["ClientRequest", "ServerRequest", "ServerNotification"] {
            let (whole, mut fewer) = (schema(), schema());
            let message = fewer["definitions"][kind]["oneOf"].as_array_mut().unwrap().remove(0);
            let method = message["properties"]["method"]["enum"][0].as_str().unwrap();
            assert_eq!(breaks(&whole, &fewer), [format!("{method} is gone")]);
            assert_eq!(breaks(&fewer, &whole), [""; 0]);
        }
    }

    #[test]
    fn a_break_deep_in_the_real_schema_is_named_once() {
        let mut changed = schema();
        let definitions = &mut changed["definitions"];
        definitions["CommandExecution"]["properties"]["command"]["type"] = json!(["string", "null"]);
        definitions["DynamicToolSpec"]["required"] = json!(["name", "tools"]);
        definitions["TurnStatus"]["enum"].as_array_mut().unwrap().push("paused".into());
        let expected = [
            r#"CommandExecution{type: "commandExecution"}.command can now be null"#,
            "DynamicToolSpec.tools is now required",
            r#"TurnStatus can now be "paused""#,
        ];
        assert_eq!(breaks(&schema(), &changed), expected);
    }

    #[test]
    fn names_and_comments_of_types_do_not_count() {
        let renamed = schema().to_string().replace("ThreadItem\"", "Entry\"").replace("Unix seconds", "Seconds");
        assert_eq!(breaks(&schema(), &serde_json::from_str(&renamed).unwrap()), [""; 0]);
    }
}
