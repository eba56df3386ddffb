//! The protocol, described for other languages. One JSON Schema is derived from the types and the list of methods,
//! and the TypeScript is printed from that schema, so the two cannot disagree.

mod schema;
mod typescript;

use serde_json::Value;

pub use self::schema::schema;

/// The definitions that describe whole messages. Each gets a file of its own, as in Codex's output.
const MESSAGES: [&str; 4] = ["ClientRequest", "ClientNotification", "ServerRequest", "ServerNotification"];

pub struct File {
    pub name: String,
    pub text: String,
}

/// The whole schema, and one for each kind of message that stands by itself.
pub fn json_schema_files() -> Vec<File> {
    let whole = schema();
    let file = |name, schema: &Value| File { name, text: format!("{schema:#}\n") };
    let parts = MESSAGES.map(|kind| file(format!("{kind}.json"), &schema::rooted_at(&whole, kind)));
    parts.into_iter().chain([file("app_server_protocol.schemas.json".into(), &whole)]).collect()
}

/// Modules that hold types alone. `index.ts` exports them all.
pub fn typescript_files() -> Vec<File> {
    typescript::files(&schema())
}

/// The name of the definition that `schema` stands for, if it is a reference.
pub fn referenced(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.strip_prefix(schema::DEFINITIONS)
}

/// The names of the definitions that `schema` refers to, at any depth.
fn references(schema: &Value) -> Vec<&str> {
    match schema {
        Value::Object(members) => referenced(schema).into_iter().chain(members.values().flat_map(references)).collect(),
        Value::Array(elements) => elements.iter().flat_map(references).collect(),
        _ => Vec::new(),
    }
}
