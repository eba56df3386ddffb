//! The agent as two MCP tools: `codex` starts a thread, and `codex-reply` goes on with one.

mod arguments;
mod call;
mod elicitation;
mod server;
mod transport;

use std::{error::Error, process::ExitCode};

use latigo_core::{Harness, Host};
use latigo_launch::{ConfigFlags, stdio};
use rmcp::{ServiceExt, service::ServerInitializeError};

use self::{server::Server, transport::Stdio};

/// Serve the agent as an MCP tool on stdin and stdout
#[derive(Debug, clap::Parser)]
#[command(version)]
pub struct Args {
    #[command(flatten)]
    config: ConfigFlags,
}

impl Args {
    pub async fn run(self, mut host: Host) -> Result<ExitCode, Box<dyn Error>> {
        self.config.apply(&mut host);
        let harness = Harness::new(host);
        let server = Server::new(harness.clone());
        stdio::serve(&harness, async |input, output| {
            match server.serve(Stdio { input, output }).await {
                Ok(running) => drop(running.waiting().await?),
                Err(ServerInitializeError::ConnectionClosed(_)) => {}
                Err(error) => return Err(error.into()),
            }
            Ok(())
        })
        .await
    }
}
