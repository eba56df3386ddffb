//! What is published about `config.toml` keeps up with the types.

use std::fs;

use latigo_config::Keys;

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs");

#[test]
fn the_manual_names_every_top_level_key() {
    let manual = fs::read_to_string(format!("{DOCS}/configuration.md")).unwrap();
    for key in Keys::schema()["properties"].as_object().unwrap().keys() {
        assert!(manual.contains(&format!("`{key}`")) || manual.contains(&format!("`{key}.")), "{key} is missing");
    }
}
