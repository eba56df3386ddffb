//! `latigo sandbox`.

use std::{ffi::OsString, process::ExitCode};

use latigo_core::{
    Harness, Host, ThreadOptions,
    sandbox::{Level, Sandbox, Stdio, Tripwire},
};
use latigo_launch::{ConfigFlags, SandboxFlags};

use crate::Outcome;

/// Run a command as the agent would, to try a sandbox policy by hand
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    sandbox: SandboxFlags,
    #[command(flatten)]
    config: ConfigFlags,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Args {
    pub(crate) async fn run(self, mut host: Host) -> Outcome {
        let mut options = ThreadOptions::default();
        self.config.apply(&mut host);
        self.sandbox.apply(&mut options, &host);
        let workspace = Harness::new(host).workspace(&options, None)?;
        let tripwire = workspace
            .confinement
            .as_ref()
            .map(|confinement| Level::detect().map(|level| Tripwire::set(&confinement.rules(), level)));
        let tripwire = tripwire.transpose()?;
        let sandbox = Sandbox::default();
        let stop_signal = latigo_launch::stop_signal()?;
        let child = workspace.spawn(&sandbox, workspace.command(self.command, Stdio::Inherit)).await?;
        let code = tokio::select! {
            code = child.process.wait() => ExitCode::from(code as u8),
            code = stop_signal => code,
        };
        match tripwire.and_then(|tripwire| tripwire.tripped()) {
            Some(path) => {
                Err(format!("the protected path {} changed, which would have stopped a turn", path.display()).into())
            }
            None => Ok(code),
        }
    }
}
