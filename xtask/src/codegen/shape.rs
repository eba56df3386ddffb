//! A schema as a flat list of the shapes that a value can have, however its references and unions are arranged.

use std::collections::{BTreeMap, BTreeSet};

use latigo_protocol::bindings::referenced;
use serde_json::Value;

/// These say nothing about which values fit.
const ANNOTATIONS: [&str; 7] = ["description", "title", "default", "examples", "deprecated", "readOnly", "writeOnly"];
pub(super) const ANYTHING: &Value = &Value::Bool(true);

#[derive(Clone, Default)]
pub(super) struct Shape<'a> {
    /// The innermost definition that it comes from.
    pub(super) definition: Option<&'a str>,
    /// The JSON type, unless any will do.
    pub(super) kind: Option<&'a str>,
    pub(super) constant: Option<&'a Value>,
    pub(super) properties: BTreeMap<&'a str, &'a Value>,
    pub(super) required: BTreeSet<&'a str>,
    /// What the elements of an array, or the values of a map, must be.
    pub(super) elements: Option<&'a Value>,
    /// Every other keyword, such as `format` and `minimum`.
    pub(super) limits: BTreeMap<&'a str, &'a Value>,
}

/// `document` holds the definitions that `schema` refers to.
pub(super) fn shapes<'a>(document: &'a Value, schema: &'a Value) -> Vec<Shape<'a>> {
    narrowed(document, schema, vec![Shape::default()])
}

/// What is left of `shapes` when a value must fit `schema` as well.
fn narrowed<'a>(document: &'a Value, schema: &'a Value, mut shapes: Vec<Shape<'a>>) -> Vec<Shape<'a>> {
    if *schema == false {
        return Vec::new();
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let list = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let each = |shapes: Vec<Shape<'a>>, change: &dyn Fn(&mut Shape<'a>)| -> Vec<Shape<'a>> {
            let changed = |mut shape| {
                change(&mut shape);
                shape
            };
            shapes.into_iter().map(changed).collect()
        };
        shapes = match keyword.as_str() {
            "$ref" => {
                let name = referenced(schema).unwrap_or_default();
                narrowed(document, &document["definitions"][name], each(shapes, &|shape| shape.definition = Some(name)))
            }
            "allOf" => list.iter().fold(shapes, |shapes, part| narrowed(document, part, shapes)),
            "oneOf" | "anyOf" => list.iter().flat_map(|choice| narrowed(document, choice, shapes.clone())).collect(),
            "type" => list.iter().flat_map(|kind| each(shapes.clone(), &|shape| shape.kind = kind.as_str())).collect(),
            "enum" | "const" => {
                list.iter().flat_map(|value| each(shapes.clone(), &|shape| shape.constant = Some(value))).collect()
            }
            "properties" => each(shapes, &|shape| {
                let properties = value.as_object().into_iter().flatten();
                shape.properties.extend(properties.map(|(name, schema)| (name.as_str(), schema)));
            }),
            "required" => each(shapes, &|shape| shape.required.extend(list.iter().filter_map(Value::as_str))),
            "items" | "additionalProperties" => each(shapes, &|shape| shape.elements = Some(value)),
            _ if ANNOTATIONS.contains(&keyword.as_str()) => shapes,
            _ => each(shapes, &|shape| shape.limits.extend([(keyword.as_str(), value)])),
        };
    }
    shapes
}

impl Shape<'_> {
    /// What tells this shape from the others of a union: its value, its tag, or else its type.
    pub(super) fn label(&self, document: &Value) -> String {
        let tag = |name: &&str| match &shapes(document, self.properties.get(name)?)[..] {
            [Shape { constant: Some(value), definition: None, .. }] => Some(format!("{{{name}: {value}}}")),
            _ => None,
        };
        let is_closed = self.elements.is_some_and(|others| *others == false);
        let only_key = || self.required.first().filter(|_| is_closed).map(|name| format!("{{{name}}}"));
        let label =
            self.constant.map(Value::to_string).or_else(|| self.required.iter().find_map(tag)).or_else(only_key);
        label.unwrap_or_else(|| self.kind.unwrap_or("any value").into())
    }

    /// The least and the greatest number that fit.
    pub(super) fn range(&self) -> (f64, f64) {
        let format = self.limits.get("format").and_then(|format| format.as_str()).unwrap_or_default();
        let (least, greatest) = match format.split_once("int") {
            Some(("u", bits)) => (0.0, bits.parse().unwrap_or(64_f64).exp2()),
            Some((_, bits)) => {
                let half = bits.parse().unwrap_or(64_f64).exp2() / 2.0;
                (-half, half)
            }
            None => (f64::NEG_INFINITY, f64::INFINITY),
        };
        let limit = |keyword| self.limits.get(keyword).and_then(|limit| limit.as_f64());
        (limit("minimum").unwrap_or(least), limit("maximum").unwrap_or(greatest))
    }
}
