//! The agent as two MCP tools: `codex` starts a thread, and `codex-reply` goes on with one.

mod arguments;
mod server;

use std::{error::Error, process::ExitCode, time::Duration};

use latigo_core::{Harness, Host};
use latigo_launch::ConfigFlags;
use rmcp::ServiceExt;

const TIME_TO_STOP: Duration = Duration::from_secs(1);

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
        let (harness, stop_signal) = (Harness::new(host), latigo_launch::stop_signal()?);
        let serve = async {
            server::Server::new(harness.clone()).serve(rmcp::transport::stdio()).await?.waiting().await?;
            Ok(ExitCode::SUCCESS)
        };
        let outcome = tokio::select! {
            outcome = serve => outcome,
            code = stop_signal => Ok(code),
        };
        tokio::time::timeout(TIME_TO_STOP, harness.shut_down()).await.ok();
        outcome
    }
}
