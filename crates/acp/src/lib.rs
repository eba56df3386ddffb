//! The agent over the Agent Client Protocol, for editors such as Zed and JetBrains' IDEs. A session is a thread.

mod agent;
mod client;
mod command;
mod content;
mod mode;
mod permission;
mod session;
mod tool_call;
mod transcript;

use std::{io, process::ExitCode};

use latigo_core::{Error, Harness, Host};
use latigo_launch::{ConfigFlags, stdio};
use latigo_protocol::jsonrpc::RpcError;

use self::{agent::Agent, client::Client};

/// Serve the Agent Client Protocol on stdin and stdout, for an editor
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigFlags,
}

impl Args {
    pub async fn run(self, mut host: Host) -> io::Result<ExitCode> {
        self.config.apply(&mut host);
        let harness = Harness::new(host);
        stdio::serve(&harness, async |mut input, output| {
            let mut agent = Agent::new(harness.clone(), Client::new(output));
            while let Some(message) = input.recv().await {
                agent.receive(message).await;
            }
            agent.close_sessions().await;
            Ok(())
        })
        .await
    }
}

fn refusal(error: Error) -> RpcError {
    const RESOURCE_NOT_FOUND: i32 = -32002;
    match error {
        Error::NothingToResume(_) => RpcError { code: RESOURCE_NOT_FOUND, message: error.to_string() },
        Error::Invalid(_) | Error::Folder { .. } | Error::BadCursor(_) => RpcError::invalid_params(error),
        _ => RpcError::internal(error),
    }
}
