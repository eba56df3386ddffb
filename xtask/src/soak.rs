//! The command line of the soak, which is in `testkit` because a small run of it is one of the tests.

use std::{num::NonZero, path::PathBuf, time::Duration};

use latigo_testkit::Soak;

use crate::Outcome;

/// A server gives back its idle workers and sandboxes after ten seconds.
const REST: Duration = Duration::from_secs(12);
const BREACHES_SHOWN: usize = 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The `latigo` binary. A release build is far quicker
    program: PathBuf,
    #[arg(long, default_value = "10000")]
    turns: usize,
    #[arg(long, default_value = "200")]
    threads: NonZero<usize>,
    /// Decides what each turn does, and what befalls it
    #[arg(long, default_value = "1")]
    seed: u64,
}

impl Args {
    pub(crate) fn run(self) -> Outcome {
        let program = self.program.canonicalize().map_err(|error| format!("{}: {error}", self.program.display()))?;
        let mut report =
            Soak { turns: self.turns, threads: self.threads.get(), seed: self.seed, rest: REST }.run(&program);
        print!("{report}");
        report.breaches.truncate(BREACHES_SHOWN);
        if report.breaches.is_empty() { Ok(()) } else { Err(report.breaches.join("\n").into()) }
    }
}
