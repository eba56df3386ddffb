//! Keeps the files that are derived from the Rust types of the protocol and the config current.

mod compatibility;
mod method_table;
mod shape;

use std::{
    error::Error,
    fs,
    path::{Path, PathBuf},
};

use latigo_core::config::Keys;
use latigo_protocol::bindings;

use crate::Outcome;

const SCHEMA: &str = "docs/protocol.schema.json";
const CONFIG_SCHEMA: &str = "docs/config.schema.json";
const MANUAL: &str = "docs/protocol.md";
const TYPESCRIPT: &str = "crates/client/typescript/src/generated";

pub(crate) fn run(root: &Path, allow_breaking: bool) -> Outcome {
    let breaks = breaks(root)?;
    if !breaks.is_empty() {
        let report = format!("This breaks clients of {SCHEMA}:\n  {}", breaks.join("\n  "));
        if !allow_breaking {
            return Err(format!("{report}\nNothing was written. If it must be so, pass --allow-breaking.").into());
        }
        eprintln!("{report}\nSay so in CHANGELOG.md.");
    }
    for (path, text) in stale_files(root)? {
        fs::write(&path, text).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        println!("Wrote {}", path.display());
    }
    Ok(())
}

/// What the Rust types have changed that a client of the checked-in schema would trip on.
fn breaks(root: &Path) -> Result<Vec<String>, Box<dyn Error>> {
    let published = serde_json::from_str(&read(root, SCHEMA)?).map_err(|error| format!("{SCHEMA}: {error}"))?;
    Ok(compatibility::breaks(&published, &bindings::schema()))
}

/// The files that are not as they should be, each with what it should hold.
fn stale_files(root: &Path) -> Result<Vec<(PathBuf, String)>, Box<dyn Error>> {
    let schema = bindings::schema();
    let mut files = vec![
        (root.join(SCHEMA), format!("{schema:#}\n")),
        (root.join(CONFIG_SCHEMA), format!("{:#}\n", Keys::schema())),
        (root.join(MANUAL), method_table::refreshed(&read(root, MANUAL)?, &schema)?),
    ];
    files.extend(
        bindings::typescript_files().into_iter().map(|file| (root.join(TYPESCRIPT).join(file.name), file.text)),
    );
    files.retain(|(path, text)| fs::read_to_string(path).ok().as_ref() != Some(text));
    Ok(files)
}

/// What is written depends on what was there, so a missing file is never made afresh.
fn read(root: &Path, path: &str) -> Result<String, String> {
    fs::read_to_string(root.join(path)).map_err(|error| format!("cannot read {path}: {error}; restore it from git"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::workspace_root;

    #[test]
    fn no_client_of_the_checked_in_schema_is_broken() {
        assert_eq!(breaks(workspace_root()).unwrap(), [""; 0]);
    }

    #[test]
    fn the_generated_files_are_current() {
        let stale: Vec<_> = stale_files(workspace_root()).unwrap().into_iter().map(|(path, _)| path).collect();
        assert!(stale.is_empty(), "run `cargo xtask codegen` to rewrite {stale:#?}");
    }

    #[test]
    fn regenerating_does_not_hide_a_break() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        for inner in [TYPESCRIPT, "docs"] {
            fs::create_dir_all(root.join(inner)).unwrap();
        }
        fs::copy(workspace_root().join(MANUAL), root.join(MANUAL)).unwrap();
        assert!(run(root, false).unwrap_err().to_string().contains("restore it from git"));

        let mut published = bindings::schema();
        published["definitions"]["Turn"]["properties"]["colour"] = json!({ "type": "string" });
        fs::write(root.join(SCHEMA), published.to_string()).unwrap();
        assert!(run(root, false).unwrap_err().to_string().contains("Turn.colour is gone"));
        assert_eq!(read(root, SCHEMA).unwrap(), published.to_string());

        run(root, true).unwrap();
        assert!(breaks(root).unwrap().is_empty() && stale_files(root).unwrap().is_empty());
    }
}
