//! A tool's input schema, made fit for a provider. One schema that a provider refuses fails the whole request.

use latigo_model::Wire;
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

const MAX_BYTES: usize = 64 << 10;
const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];
const COMBINERS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

#[derive(Debug, thiserror::Error)]
pub(super) enum Flaw {
    #[error("its input schema does not describe an object")]
    NotAnObject,
    #[error("its input schema is larger than {} KiB", MAX_BYTES >> 10)]
    TooLarge,
    #[error("its input schema has a bad `{0}`")]
    Keyword(String),
    #[error("this provider does not take the name of one of its arguments")]
    ArgumentName,
}

/// Mends the slips that are common and have one meaning. The server still checks arguments by its own schema.
pub(super) fn fitted(given: &Value, wire: Option<Wire>) -> Result<Value, Flaw> {
    let mut root = match given {
        Value::Null => Map::new(),
        Value::Object(root) if root.get("type").is_none_or(|kind| kind == "object") => root.clone(),
        _ => return Err(Flaw::NotAnObject),
    };
    if given.to_string().len() > MAX_BYTES {
        return Err(Flaw::TooLarge);
    }
    root.shift_remove("$schema");
    mend(&mut root, given)?;
    flatten_root(&mut root, given);
    // Flattening may have removed what a reference points at.
    let flattened = Value::Object(root.clone());
    mend(&mut root, &flattened)?;
    if wire == Some(Wire::Anthropic) && !has_plain_argument_names(&flattened) {
        return Err(Flaw::ArgumentName);
    }
    Ok(root.into())
}

/// Anthropic takes only these characters in the name of an argument.
fn has_plain_argument_names(schema: &Value) -> bool {
    let is_plain = |name: &String| {
        (1..=64).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
    };
    schema["properties"].as_object().is_none_or(|properties| properties.keys().all(is_plain))
}

/// No provider takes a choice or a reference at the root, so the arguments of all the branches are offered together.
fn flatten_root(root: &mut Map<String, Value>, whole: &Value) {
    let mut branches = Vec::from_iter(root.shift_remove("$ref").map(|target| (json!({ "$ref": target }), true)));
    for combiner in COMBINERS {
        if let Some(Value::Array(some)) = root.shift_remove(combiner) {
            branches.extend(some.into_iter().map(|branch| (branch, combiner == "allOf")));
        }
    }
    root.retain(|keyword, _| !matches!(keyword.as_str(), "enum" | "const" | "not"));
    let mut merged = Value::Object(std::mem::take(root));
    for (branch, always_applies) in &branches {
        let branch = branch["$ref"].as_str().and_then(|target| resolve(target, whole)).unwrap_or(branch);
        for (name, property) in branch["properties"].as_object().into_iter().flatten() {
            let slot = &mut merged["properties"][name];
            match slot.take() {
                Value::Null => *slot = property.clone(),
                same if same == *property || *always_applies => *slot = same,
                other => *slot = json!({ "anyOf": [other, property] }),
            }
        }
        for name in branch["required"].as_array().into_iter().flatten().filter(|_| *always_applies) {
            match &mut merged["required"] {
                Value::Array(names) => names.extend((!names.contains(name)).then(|| name.clone())),
                none => *none = json!([name]),
            }
        }
    }
    *root = if let Value::Object(merged) = merged { merged } else { Map::new() };
}

/// Only a reference into the schema itself. Nothing is fetched.
fn resolve<'a>(target: &str, whole: &'a Value) -> Option<&'a Value> {
    let fragment = percent_decode_str(target.strip_prefix('#')?).decode_utf8().ok()?;
    whole.pointer(&fragment).or_else(|| anchored(&fragment, whole))
}

fn anchored<'a>(anchor: &str, schema: &'a Value) -> Option<&'a Value> {
    match schema {
        Value::Object(_) if schema["$anchor"] == anchor => Some(schema),
        Value::Object(members) => members.values().find_map(|inner| anchored(anchor, inner)),
        Value::Array(items) => items.iter().find_map(|inner| anchored(anchor, inner)),
        _ => None,
    }
}

fn mend(schema: &mut Map<String, Value>, whole: &Value) -> Result<(), Flaw> {
    // Nulls stand for keywords that a generator left unset, and these booleans are from drafts before the sixth.
    schema.retain(|keyword, value| match keyword.as_str() {
        "const" | "default" => true,
        "required" | "exclusiveMinimum" | "exclusiveMaximum" => !value.is_boolean() && !value.is_null(),
        _ => !value.is_null(),
    });
    if let Some(Value::Array(places)) = schema.get_mut("items") {
        let places = std::mem::take(places);
        schema["items"] = if places.is_empty() { json!({}) } else { json!({ "anyOf": places }) };
    }
    let is_array =
        |kind: &Value| kind == "array" || kind.as_array().is_some_and(|kinds| kinds.contains(&"array".into()));
    if schema.get("type").is_some_and(is_array) {
        schema.entry("items").or_insert(json!({}));
    }
    for (keyword, value) in schema {
        let is_type = |kind: &Value| kind.as_str().is_some_and(|kind| TYPES.contains(&kind));
        let mut inner = Vec::new();
        let is_valid = match (keyword.as_str(), value) {
            ("properties" | "patternProperties" | "$defs" | "definitions" | "dependentSchemas", value) => {
                value.as_object_mut().map(|schemas| inner.extend(schemas.values_mut())).is_some()
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems", value) => {
                value.as_array_mut().filter(|all| !all.is_empty()).map(|schemas| inner.extend(schemas)).is_some()
            }
            (
                "items" | "additionalProperties" | "propertyNames" | "contains" | "not" | "if" | "then" | "else",
                value,
            ) => {
                inner.push(value);
                true
            }
            ("type", Value::Array(kinds)) => !kinds.is_empty() && kinds.iter().all(is_type),
            ("type", kind) => is_type(kind),
            ("$ref", target) => target.as_str().and_then(|target| resolve(target, whole)).is_some(),
            ("required", names) => names.as_array().is_some_and(|names| names.iter().all(Value::is_string)),
            ("enum" | "examples", values) => values.is_array(),
            ("description" | "title" | "pattern" | "format", text) => text.is_string(),
            ("minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf", bound) => {
                bound.is_number()
            }
            ("minLength" | "maxLength" | "minItems" | "maxItems", count) => count.as_f64().is_some_and(|n| n >= 0.0),
            _ => true,
        };
        if !is_valid || inner.iter().any(|schema| !schema.is_object() && !schema.is_boolean()) {
            return Err(Flaw::Keyword(keyword.clone()));
        }
        inner.into_iter().filter_map(Value::as_object_mut).try_for_each(|schema| mend(schema, whole))?;
    }
    Ok(())
}
