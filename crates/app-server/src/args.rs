//! The command line of `app-server`.

use std::{net::SocketAddr, path::PathBuf, process::ExitCode, time::Duration};

use latigo_core::{Harness, Host};
use latigo_launch::{ConfigFlags, GateFlags};
use latigo_net::gate::{Token, TokenDigest};

use crate::{
    ListenError, Server, generate,
    listen::{self, Listener},
    proxy, stdio,
};

/// Serve the app-server protocol, for an IDE or another client
#[derive(Debug, clap::Parser)]
#[command(version)]
pub struct Args {
    #[command(flatten)]
    config: ConfigFlags,
    /// Where to listen: stdio://, ws://IP:PORT, unix://PATH, or unix:// for a socket in the home
    #[arg(long, value_name = "URL", default_value = "stdio://", value_parser = address)]
    listen: Address,
    /// How ws:// clients prove themselves. It is always by a token, which is made if none is given
    #[arg(long, value_name = "MODE", value_parser = ["capability-token"])]
    ws_auth: Option<String>,
    /// Take the token for ws:// clients from this file [default: latigo/token in the home]
    #[arg(long, value_name = "FILE")]
    ws_token_file: Option<PathBuf>,
    /// Know that token only by its SHA-256
    #[arg(long, value_name = "HEX", conflicts_with = "ws_token_file")]
    ws_token_sha256: Option<TokenDigest>,
    #[command(flatten)]
    gate: GateFlags,
    /// How long a listener that is told to stop lets running turns finish
    #[arg(long, value_name = "SECONDS", default_value_t = 25)]
    drain_timeout: u32,
    /// Clients pass these to Codex. They ask for what Latigo does anyway, or for telemetry, of which it has none.
    #[arg(long = "stdio", alias = "analytics-default-enabled", hide = true, action = clap::ArgAction::Count)]
    ignored: u8,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Proxy(proxy::Args),
    #[command(flatten)]
    Generate(generate::Command),
}

#[derive(Debug, Clone)]
enum Address {
    Stdio,
    WebSocket(SocketAddr),
    Unix(Option<PathBuf>),
}

fn address(url: &str) -> Result<Address, &'static str> {
    match url.split_once("://") {
        Some(("stdio", "")) => Ok(Address::Stdio),
        Some(("unix", path)) => Ok(Address::Unix((!path.is_empty()).then(|| path.into()))),
        Some(("ws", place)) => {
            let place = place.trim_end_matches('/').replace("localhost:", "127.0.0.1:");
            place
                .parse()
                .map(Address::WebSocket)
                .map_err(|_| "give an IP address and a port, as in ws://127.0.0.1:4500")
        }
        Some(("wss", _)) => Err("listen on ws://, and put a reverse proxy in front for TLS"),
        _ => Err("it must be stdio://, ws://IP:PORT or unix://PATH"),
    }
}

impl Args {
    pub async fn run(self, mut host: Host) -> Result<ExitCode, ListenError> {
        match self.command {
            Some(Command::Generate(command)) => return Ok(command.run().map(|()| ExitCode::SUCCESS)?),
            Some(Command::Proxy(args)) => return args.run(&host).await,
            None => self.config.apply(&mut host),
        }
        let listener = match self.listen {
            Address::Stdio => return Ok(stdio::serve(Harness::new(host)).await?),
            Address::Unix(path) => {
                Listener::unix(path.map_or_else(|| host.socket_file(), |path| host.expand(&path, &host.cwd))).await?
            }
            Address::WebSocket(address) => {
                let token = match (self.ws_token_sha256, self.ws_token_file) {
                    (Some(digest), _) => digest,
                    (None, file) => token_in(file, &mut host)?.into(),
                };
                Listener::tcp(address, self.gate.gate(token)).await?
            }
        };
        listen::serve(Server::new(Harness::new(host)), listener, Duration::from_secs(self.drain_timeout.into())).await
    }
}

fn token_in(file: Option<PathBuf>, host: &mut Host) -> Result<Token, ListenError> {
    let Some(file) = file.map(|file| host.expand(&file, &host.cwd)) else {
        let token = Token::stored(&host.token_file())?;
        listen::tell(format_args!("Clients need the token in {}", host.token_file().display()));
        return Ok(token);
    };
    // With it, a command could ask the server for more than its sandbox allows.
    host.secrets.push(file.clone());
    Ok(Token::read(&file)?)
}
