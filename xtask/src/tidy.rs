//! The rules of the code base that the compiler does not know.

use std::{fs, process::Command};

use serde_json::Value;

use crate::{Outcome, workspace_root};

/// A crate may depend only on the rows above its own. Tests may also use `testkit`.
const LAYERS: [&[&str]; 9] = [
    &["protocol", "net", "proxy"],
    &["account", "client", "config", "store", "sandbox", "model", "words"],
    &["tools", "mcp-client", "tui", "web"],
    &["core"],
    &["launch"],
    &["app-server", "exec", "mcp-server", "acp"],
    &["fleet"],
    &["latigo", "testkit"],
    &["xtask", "examples", "fuzz"],
];

/// The protocol's types must be usable anywhere, so it does no I/O.
const BANNED: [(&str, &str); 1] = [("protocol", "tokio")];

pub(crate) fn run() -> Outcome {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--no-deps", "--format-version=1"])
        .current_dir(workspace_root())
        .output()?;
    let metadata: Value =
        serde_json::from_slice(&output.stdout).map_err(|_| String::from_utf8_lossy(&output.stderr).into_owned())?;
    let mut faults = layer_faults(&metadata);
    for entry in ignore::Walk::new(workspace_root()) {
        let path = entry?.into_path();
        let is_elsewhere =
            !["crates/sandbox", "xtask/src/tidy.rs"].iter().any(|place| path.starts_with(workspace_root().join(place)));
        if is_elsewhere
            && path.extension().is_some_and(|extension| extension == "rs")
            && fs::read_to_string(&path)?.contains("unsafe_code")
        {
            faults.push(format!("{}: only the sandbox crate may use `unsafe`", path.display()));
        }
    }
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
}

fn layer_faults(metadata: &Value) -> Vec<String> {
    fn short(package: &Value) -> &str {
        package["name"].as_str().unwrap_or_default().trim_start_matches("latigo-")
    }
    let layer = |name| LAYERS.iter().position(|row| row.contains(&name));
    let mut faults = Vec::new();
    for package in metadata["packages"].as_array().into_iter().flatten() {
        let name = short(package);
        let Some(own) = layer(name) else {
            faults.push(format!("{name} has no layer; give it one in xtask/src/tidy.rs"));
            continue;
        };
        for dependency in package["dependencies"].as_array().into_iter().flatten() {
            let (needed, is_ours) = (short(dependency), !dependency["path"].is_null());
            let is_test_tool = needed == "testkit" && dependency["kind"] == "dev";
            if is_ours && !is_test_tool && layer(needed).is_none_or(|other| other >= own)
                || BANNED.contains(&(name, needed))
            {
                faults.push(format!("{name} must not depend on {needed}"));
            }
        }
    }
    faults
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_workspace_is_tidy() {
        run().unwrap();
    }

    #[test]
    fn a_dependency_against_the_layers_is_found() {
        let on = |name| json!({ "name": name, "path": "here" });
        let store = json!({ "name": "latigo-store", "dependencies": [on("latigo-protocol"), on("latigo-model"), on("latigo-core")] });
        let faults = layer_faults(&json!({ "packages": [store, { "name": "latigo-new" }] }));
        assert_eq!(faults[..2], ["store must not depend on model", "store must not depend on core"]);
        assert!(faults[2].starts_with("new has no layer"));
    }
}
