//! `latigo debug`.

use std::{
    env,
    io::{self, Write},
    process::{self, ExitCode},
};

use latigo_client::{Client, Direction, Transport};
use latigo_core::Host;
use latigo_launch::{ConfigFlags, printable};
use latigo_protocol::{InitializeParams, ThreadStartParams, TurnStartParams, TurnStatus};

use crate::Outcome;

/// Tools for people who write a client
#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Watch the app-server protocol at work
    #[command(subcommand)]
    AppServer(AppServerCommand),
}

#[derive(clap::Subcommand)]
pub(crate) enum AppServerCommand {
    /// Run one turn on a new thread, and print every message: ">" to the server, "<" from it
    ///
    /// Whatever the server asks is declined.
    SendMessageV2 {
        #[command(flatten)]
        config: ConfigFlags,
        /// What to tell the agent
        message: String,
    },
}

impl Command {
    pub(crate) async fn run(self, mut host: Host) -> Outcome {
        let Self::AppServer(AppServerCommand::SendMessageV2 { config, message }) = self;
        config.apply(&mut host);
        let mut server = process::Command::new(env::current_exe()?);
        server.arg("app-server").env("LATIGO_HOME", &host.home);
        let transport = Transport::spawn(server)?.observed(print);
        let client =
            Client::connect(transport, InitializeParams::new("latigo-debug", env!("CARGO_PKG_VERSION"))).await?;

        let mut start = ThreadStartParams::default();
        start.choices.config = host.overrides.into_map();
        let turn = async {
            let thread = client.request(start).await?.thread;
            client.run(TurnStartParams::text(thread.id, message)).await?.finish().await
        };
        let turn = turn.await;
        client.close().await;
        let turn = turn?;
        if turn.status == TurnStatus::Completed {
            return Ok(ExitCode::SUCCESS);
        }
        Err(turn.error.map_or("the turn was interrupted".into(), |error| error.message.into()))
    }
}

fn print(direction: Direction, message: &str) {
    let arrow = if direction == Direction::Sent { '>' } else { '<' };
    writeln!(io::stdout(), "{arrow} {}", printable(message)).ok();
}
