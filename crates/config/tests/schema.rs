//! What is published about `config.toml` keeps up with the types.

use std::{env, fs};

use latigo_config::Keys;

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs");

#[test]
fn the_published_schema_is_current() {
    let (path, schema) = (format!("{DOCS}/config.schema.json"), format!("{:#}\n", Keys::schema()));
    if env::var_os("UPDATE_SCHEMA").is_some() {
        fs::write(&path, &schema).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == schema, "it is stale: UPDATE_SCHEMA=1 cargo test -p latigo-config");
}

#[test]
fn the_manual_names_every_top_level_key() {
    let manual = fs::read_to_string(format!("{DOCS}/configuration.md")).unwrap();
    for key in Keys::schema()["properties"].as_object().unwrap().keys() {
        assert!(manual.contains(&format!("`{key}`")) || manual.contains(&format!("`{key}.")), "{key} is missing");
    }
}
