//! The licence texts of the code that is linked into the binary, which those licences say must go with it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde::Deserialize;

use super::{Fallible, cargo, output_of};

const LICENCE_FILES: [&str; 6] = ["license", "licence", "unlicense", "copying", "copyright", "notice"];
const INTRODUCTION: &str = "\
Latigo's binary includes these Rust crates, unchanged. The source of each is at the address beside it.
Their licence texts follow the list, each after the crates that it is from.
";

#[derive(Deserialize)]
pub(super) struct Package {
    name: String,
    version: String,
    /// Our own crates have none.
    source: Option<String>,
    license: Option<String>,
    authors: Vec<String>,
    repository: Option<String>,
    manifest_path: PathBuf,
}

pub(super) fn of_crates(packages: &[Package]) -> Fallible<String> {
    // Unlike `cargo metadata`, this resolves the features of one package, as its build does.
    let tree = cargo(&["tree", "--package=latigo", "--edges=normal,no-proc-macro", "--prefix=none"])?;
    let linked: BTreeSet<_> = tree.lines().map(|line| line.split(" (").next().unwrap_or(line)).collect();

    let mut notices = format!("{INTRODUCTION}\n");
    let mut holders_by_text = BTreeMap::<String, Vec<String>>::new();
    for package @ Package { name, version, .. } in packages {
        if package.source.is_none() || !linked.contains(format!("{name} v{version}").as_str()) {
            continue;
        }
        let licence = package.license.as_deref().ok_or_else(|| format!("{name} names no licence"))?;
        let address = package.repository.as_deref().unwrap_or("crates.io");
        notices += &format!("{name} {version}, {licence}, {address}\n");
        for text in package.licence_texts(licence)? {
            holders_by_text.entry(text).or_default().push(format!("{name} {version}"));
        }
    }
    for (text, holders) in holders_by_text {
        notices += &format!("\n== {} ==\n\n{text}\n", holders.join(", "));
    }
    Ok(notices)
}

/// The toolchain has a page of notices for exactly this.
pub(super) fn of_standard_library() -> Fallible<PathBuf> {
    let sysroot = output_of(Command::new("rustc").args(["--print", "sysroot"]))?;
    Ok(Path::new(sysroot.trim()).join("share/doc/rust/COPYRIGHT-library.html"))
}

impl Package {
    /// Those in its inner folders too, since some crates carry other people's code.
    fn licence_texts(&self, licence: &str) -> Fallible<BTreeSet<String>> {
        let mut texts = BTreeSet::new();
        let folder = self.manifest_path.with_file_name("");
        for entry in ignore::WalkBuilder::new(folder).standard_filters(false).hidden(true).build() {
            let path = entry?.into_path();
            if is_licence_file(&path) {
                texts.insert(String::from_utf8_lossy(&fs::read(path)?).trim_end().to_owned());
            }
        }
        if texts.is_empty() {
            texts.insert(self.standard_text(licence)?);
        }
        Ok(texts)
    }

    /// For a crate that was published without its licence file.
    fn standard_text(&self, licence: &str) -> Fallible<String> {
        let choices: Vec<_> = licence.split(" OR ").collect();
        if choices.contains(&"Apache-2.0") {
            return Ok("The Apache License, version 2.0, whose text is in Latigo's own LICENSE.".into());
        }
        if !choices.contains(&"MIT") {
            return Err(format!("{} has no licence file, and no text is at hand for {licence}", self.name).into());
        }
        let holders =
            if self.authors.is_empty() { format!("the authors of {}", self.name) } else { self.authors.join(", ") };
        Ok(format!("Copyright (c) {holders}\n\n{}", include_str!("mit.txt").trim_end()))
    }
}

fn is_licence_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    path.is_file() && !name.ends_with(".rs") && LICENCE_FILES.iter().any(|start| name.starts_with(start))
}
