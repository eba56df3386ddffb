//! The JSON Schema of the protocol.
//!
//! What a client sends is described as the server reads it, so a field with a default is optional. What the server
//! sends is described as it is written, so the same field is required.

use std::collections::BTreeSet;

use schemars::{SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use super::{referenced, references};
use crate::{
    ClientNotification, ClientRequest, ServerNotification, ServerRequest, declare::Signature, jsonrpc::RequestId,
};

pub(super) const DEFINITIONS: &str = "#/definitions/";
/// Goes before the name of a type's form from the server, where its form from a client is another.
const REPORTED: &str = "Reported";

type Definitions = Map<String, Value>;

/// Every type, under `definitions`. `ClientRequest`, `ClientNotification`, `ServerRequest` and `ServerNotification` are
/// the messages. `ClientRequestResults` and `ServerRequestResults` have the result of each method as a property.
pub fn schema() -> Value {
    let mut definitions = sent_by_clients();
    let reported = named_apart(sent_by_the_server(), &definitions);
    definitions.extend(reported);
    definitions.sort_keys();
    json!({
        "$schema": SchemaSettings::draft07().meta_schema,
        "title": "Latigo's app-server protocol",
        "definitions": definitions,
    })
}

/// The definition called `name` as a schema by itself, with only the definitions that it needs.
pub(super) fn rooted_at(whole: &Value, name: &str) -> Value {
    let all = &whole["definitions"];
    let (mut needed, mut unvisited) = (Definitions::new(), references(&all[name]));
    while let Some(name) = unvisited.pop() {
        if needed.insert(name.into(), all[name].clone()).is_none() {
            unvisited.extend(references(&all[name]));
        }
    }
    needed.sort_keys();
    let (description, messages) = (&all[name]["description"], &all[name]["oneOf"]);
    json!({
        "$schema": whole["$schema"],
        "title": name,
        "description": description,
        "oneOf": messages,
        "definitions": needed,
    })
}

fn sent_by_clients() -> Definitions {
    let mut types = SchemaSettings::draft07().for_deserialize().into_generator();
    let id = types.subschema_for::<RequestId>().to_value();
    types.subschema_for::<ClientNotification>();
    let needs_params = |method: &str| ClientRequest::parse(method, "{}").is_err();
    let requests = messages("What a client can ask.", ClientRequest::SIGNATURES, Some(id), needs_params, &mut types);
    let answers = results("What a client answers, by method.", ServerRequest::SIGNATURES, &mut types);
    with_definitions(types, [("ClientRequest", requests), ("ServerRequestResults", answers)])
}

fn sent_by_the_server() -> Definitions {
    let mut types = SchemaSettings::draft07().for_serialize().into_generator();
    let id = types.subschema_for::<u64>().to_value();
    let requests = messages("What the server can ask.", ServerRequest::SIGNATURES, Some(id), |_| true, &mut types);
    let told = messages("What the server tells.", ServerNotification::SIGNATURES, None, |_| true, &mut types);
    let answers = results("What the server answers, by method.", ClientRequest::SIGNATURES, &mut types);
    with_definitions(
        types,
        [("ServerRequest", requests), ("ServerNotification", told), ("ClientRequestResults", answers)],
    )
}

fn with_definitions<const N: usize>(mut types: SchemaGenerator, more: [(&str, Value); N]) -> Definitions {
    let mut definitions = types.take_definitions(true);
    definitions.extend(more.map(|(name, schema)| (name.into(), schema)));
    definitions
}

fn messages(
    description: &str,
    methods: &[Signature],
    id: Option<Value>,
    needs_params: fn(&str) -> bool,
    types: &mut SchemaGenerator,
) -> Value {
    let message = |method: &Signature| {
        let mut properties = Map::from_iter(id.clone().map(|id| ("id".into(), id)));
        properties.insert("method".into(), json!({ "type": "string", "enum": [method.name] }));
        properties.insert("params".into(), (method.params)(types).into());
        let required: Vec<_> =
            properties.keys().filter(|name| *name != "params" || needs_params(method.name)).collect();
        json!({ "type": "object", "properties": properties, "required": required })
    };
    json!({ "description": description, "oneOf": methods.iter().map(message).collect::<Value>() })
}

fn results(description: &str, methods: &[Signature], types: &mut SchemaGenerator) -> Value {
    let properties: Map<_, _> =
        methods.iter().filter_map(|method| Some((method.name.into(), method.result?(types).into()))).collect();
    let required: Vec<_> = properties.keys().collect();
    json!({ "description": description, "type": "object", "properties": properties, "required": required })
}

/// Renames those of `reported` that differ from their namesake in `accepted`. That makes the types which refer to
/// them differ too, so it goes on until no name has two meanings.
fn named_apart(mut reported: Definitions, accepted: &Definitions) -> Definitions {
    loop {
        let clashes = |name: &&String| accepted.get(*name).is_some_and(|other| *other != reported[*name]);
        let clashing: BTreeSet<String> = reported.keys().filter(clashes).cloned().collect();
        if clashing.is_empty() {
            return reported;
        }
        let rename = |(name, mut schema): (String, Value)| {
            redirect(&mut schema, &clashing);
            (if clashing.contains(&name) { format!("{REPORTED}{name}") } else { name }, schema)
        };
        reported = reported.into_iter().map(rename).collect();
    }
}

fn redirect(schema: &mut Value, renamed: &BTreeSet<String>) {
    if let Some(name) = referenced(schema).filter(|name| renamed.contains(*name)) {
        schema["$ref"] = format!("{DEFINITIONS}{REPORTED}{name}").into();
    }
    match schema {
        Value::Object(members) => members.values_mut().for_each(|member| redirect(member, renamed)),
        Value::Array(elements) => elements.iter_mut().for_each(|element| redirect(element, renamed)),
        _ => {}
    }
}
