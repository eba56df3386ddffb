//! Fitting an output schema to the part of JSON Schema that the service enforces.

use serde_json::Value;

/// The service refuses these, so they are told to the model in words.
const BOUNDS: [&str; 10] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "uniqueItems",
];

pub(super) fn adapt(schema: &mut Value) {
    let Value::Object(schema) = schema else { return };
    if schema.contains_key("properties") || schema.get("type").is_some_and(|kind| kind == "object") {
        schema.insert("additionalProperties".into(), false.into());
    }
    if let Some(choices) = schema.shift_remove("oneOf") {
        schema.insert("anyOf".into(), choices);
    }
    let bounds = BOUNDS.iter().filter_map(|bound| Some(format!("{bound}: {}", schema.shift_remove(*bound)?)));
    let bounds = bounds.collect::<Vec<_>>().join(", ");
    if !bounds.is_empty() {
        let described = schema.get("description").and_then(Value::as_str).unwrap_or_default();
        schema.insert("description".into(), format!("{described} ({bounds})").trim_start().into());
    }
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => named.values_mut().for_each(adapt),
            ("anyOf" | "allOf" | "prefixItems", Value::Array(listed)) => listed.iter_mut().for_each(adapt),
            ("items", single) => adapt(single),
            _ => {}
        }
    }
}
