//! The app server: the core, offered over two-way JSON-RPC.
//!
//! ```text
//! stdio ─ lines ─▶ Connection ─ one task per request ─▶ methods ─▶ core
//!   ▲                                                               │
//!   └─────────────────────── Outbox ◀─ responses and events ────────┘
//! ```

mod connection;
mod generate;
mod lanes;
mod methods;
mod outbox;
mod stdio;

use std::{io, process::ExitCode};

use latigo_core::{Harness, Host};
use latigo_launch::ConfigFlags;

pub use self::stdio::serve as serve_stdio;

/// Serve the app-server protocol on stdin and stdout, for an IDE or another client
#[derive(Debug, clap::Parser)]
#[command(version)]
pub struct Args {
    #[command(flatten)]
    config: ConfigFlags,
    /// Where to listen
    #[arg(long, value_name = "URL", default_value = "stdio://", value_parser = ["stdio://"])]
    listen: String,
    /// Clients pass these to Codex. They ask for what Latigo does anyway, or for telemetry, of which it has none.
    #[arg(long = "stdio", alias = "analytics-default-enabled", hide = true, action = clap::ArgAction::Count)]
    ignored: u8,
    #[command(subcommand)]
    generate: Option<generate::Command>,
}

impl Args {
    pub async fn run(self, mut host: Host) -> io::Result<ExitCode> {
        if let Some(command) = self.generate {
            return command.run().map(|()| ExitCode::SUCCESS);
        }
        self.config.apply(&mut host);
        stdio::serve(Harness::new(host)).await
    }
}
