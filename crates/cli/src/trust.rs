//! `latigo trust`.

use std::{path::PathBuf, process::ExitCode};

use latigo_core::{Host, config::project_folders};
use latigo_launch::printable;

use crate::Outcome;

/// Let a project's own config, rules and hooks take effect, as they are now
///
/// They are in its .codex and .latigo folders, and can widen the sandbox or send your key elsewhere. Read them first.
/// After any change they are ignored until you trust them again.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A folder in the project [default: the working directory]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Withdraw the trust
    #[arg(long)]
    revoke: bool,
}

impl Args {
    pub(crate) fn run(self, host: &Host) -> Outcome {
        let cwd = host.cwd.join(self.folder.unwrap_or_default());
        let folders = project_folders(
            host,
            &cwd.canonicalize().map_err(|error| format!("cannot find {}: {error}", cwd.display()))?,
        );
        if folders.is_empty() {
            println!("This project has no config, rules or hooks of its own.");
        }
        for folder in folders {
            let verb = if self.revoke { "No longer trusted" } else { "Trusted" };
            let report: String = folder.files().map(|file| format!("{verb}: {}\n", file.path.display())).collect();
            if self.revoke {
                folder.revoke_trust(host)?
            } else {
                folder.trust(host)?
            }
            print!("{}", printable(&report));
        }
        Ok(ExitCode::SUCCESS)
    }
}
