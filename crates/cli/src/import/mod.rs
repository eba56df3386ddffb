//! `latigo import`. The source is only ever read.

mod items;
mod report;
mod rollout;
mod setup;
mod threads;
mod transcript;

use std::path::PathBuf;

use latigo_core::{Harness, Host};

use self::report::Report;
use crate::Outcome;

/// Copy the settings and threads of another agent
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    source: Source,
}

#[derive(clap::Subcommand)]
enum Source {
    /// Copy Codex's config, instructions, rules, skills, API key and threads
    ///
    /// Nothing of Codex's is changed, and nothing of Latigo's is overwritten. Run it again to fetch what is new.
    Codex {
        /// Codex's home [default: $CODEX_HOME, else ~/.codex]
        #[arg(long, value_name = "DIR")]
        from: Option<PathBuf>,
    },
}

impl Args {
    pub(crate) async fn run(self, host: Host) -> Outcome {
        let Source::Codex { from } = self.source;
        let named = from.or_else(|| host.variable("CODEX_HOME").map(PathBuf::from));
        let source = host.expand(&named.unwrap_or_else(|| "~/.codex".into()), &host.cwd);
        let entries = source.read_dir().and_then(|_| source.canonicalize());
        let source = entries
            .map_err(|error| format!("cannot read {}: {error}; name Codex's home with --from", source.display()))?;
        if !["config.toml", "auth.json", "sessions", "archived_sessions"].iter().any(|name| source.join(name).exists())
        {
            return Err(format!(
                "{} holds no Codex config, login or threads; name its home with --from",
                source.display()
            )
            .into());
        }

        let (harness, mut report) = (Harness::new(host), Report::default());
        setup::import(&source, &harness, &mut report).await;
        threads::import(&source, &harness, &mut report).await?;
        Ok(report.finish())
    }
}
