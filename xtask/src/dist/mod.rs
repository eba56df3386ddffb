//! Packs the binary, with all that must go with it, into an archive for a release.

mod archive;
mod notices;

use std::{
    error::Error,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde::Deserialize;

use self::{archive::Archive, notices::Package};
use crate::{Outcome, workspace_root};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const DOCUMENTS: [&str; 4] = ["LICENSE", "README.md", "CHANGELOG.md", "docs"];
/// Each shell, with the name under which it looks for the script.
const COMPLETIONS: [(&str, &str); 3] = [("bash", "latigo.bash"), ("zsh", "_latigo"), ("fish", "latigo.fish")];

type Fallible<T> = Result<T, Box<dyn Error>>;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A build of this checkout for this machine [default: a release build is made]
    program: Option<PathBuf>,
    /// The folder to write to [default: target/dist]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// What `cargo metadata` prints.
#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    target_directory: PathBuf,
}

impl Args {
    pub(crate) fn run(self) -> Outcome {
        let target = output_of(Command::new("rustc").args(["--print", "host-tuple"]))?.trim().to_owned();
        let metadata = cargo(&["metadata", "--format-version=1", "--filter-platform", &target])?;
        let Metadata { packages, target_directory } = serde_json::from_str(&metadata)?;
        let program = match self.program {
            Some(program) => std::path::absolute(program)?,
            None => {
                cargo(&["build", "--release", "--package", "latigo"])?;
                target_directory.join("release/latigo")
            }
        };
        expect_our_version(&program)?;

        let mut archive = Archive::new(format!("latigo-{VERSION}-{target}"));
        archive.add_program("latigo", &fs::read(&program)?)?;
        for name in DOCUMENTS {
            archive.copy(&workspace_root().join(name), name)?;
        }
        for (shell, name) in COMPLETIONS {
            let script = output_of(Command::new(&program).args(["completion", shell]))?;
            archive.add_text(&format!("completions/{name}"), &script)?;
        }
        archive.add_text("notices/crates.txt", &notices::of_crates(&packages)?)?;
        archive.copy(&notices::of_standard_library()?, "notices/rust.html")?;
        archive.copy(&workspace_root().join("crates/web/dist/licenses.txt"), "notices/web-app.txt")?;

        let written = archive.save(&self.out.unwrap_or(target_directory.join("dist")))?;
        println!("{}", written.display());
        Ok(())
    }
}

fn expect_our_version(program: &Path) -> Outcome {
    let said = output_of(Command::new(program).arg("--version"))?;
    if said.trim() != format!("latigo {VERSION}") {
        return Err(format!("{} is {:?}, and this checkout is latigo {VERSION}", program.display(), said.trim()).into());
    }
    Ok(())
}

fn cargo(arguments: &[&str]) -> Fallible<String> {
    output_of(Command::new(env!("CARGO")).args(arguments).arg("--locked"))
}

fn output_of(command: &mut Command) -> Fallible<String> {
    let output = command.current_dir(workspace_root()).stderr(Stdio::inherit()).output();
    let output = output.map_err(|error| format!("cannot run {}: {error}", command.get_program().display()))?;
    if !output.status.success() {
        return Err(format!("{command:?} failed: {}", output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    /// Packs a script that stands in for the binary, and says that it has `version`.
    fn pack(version: &str, folder: &Path) -> Outcome {
        let program = folder.join("stand-in");
        fs::write(&program, format!("#!/bin/sh\necho latigo \"${{2:-{version}}}\"\n"))?;
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755))?;
        Args { program: Some(program), out: Some(folder.into()) }.run()
    }

    #[test]
    fn the_archive_unpacks_to_a_program_with_its_manual_and_notices() {
        let folder = tempfile::tempdir().unwrap();
        let refusal = pack("0.0.0-other", folder.path()).unwrap_err().to_string();
        assert!(refusal.contains("0.0.0-other"), "{refusal}");
        pack(VERSION, folder.path()).unwrap();

        let script = "$(command -v sha256sum || echo shasum -a 256) -c *.sha256 && tar -xzf *.tar.gz && cd latigo-*/ && \
                      ./latigo && cat completions/_latigo LICENSE docs/install.md notices/crates.txt notices/web-app.txt";
        let unpacked = Command::new("sh").args(["-c", script]).current_dir(&folder).output().unwrap();
        assert!(unpacked.status.success(), "{}", String::from_utf8_lossy(&unpacked.stderr));
        let text = String::from_utf8_lossy(&unpacked.stdout);
        for expected in ["latigo zsh", "# Installing", "\ntokio 1.", "Mozilla Public License", "== preact =="] {
            assert!(text.contains(expected), "{expected} is missing");
        }
        assert!(!text.contains("\ninsta 1."), "what only the tests use is not in the binary");
    }
}
