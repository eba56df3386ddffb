//! `latigo completion`.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Cli, Outcome};

/// Print a script that completes Latigo's commands and flags in a shell
///
/// For bash, add this to ~/.bashrc: eval "$(latigo completion bash)"
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shell to write it for
    #[arg(default_value = "bash")]
    shell: Shell,
}

impl Args {
    pub(crate) fn run(self) -> Outcome {
        // The generator panics when a write fails, as one to a closed pipe does.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "latigo", &mut script);
        io::stdout().write_all(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}
