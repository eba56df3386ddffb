//! `latigo serve`.

use std::{
    future::ready,
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use latigo_app_server::Server;
use latigo_client::Transport;
use latigo_core::{Harness, Host};
use latigo_fleet::{FleetFlags, Gateway};
use latigo_launch::{ConfigFlags, GateFlags, RemoteFlags, stop_signal};
use latigo_net::gate::{Token, TokenError};
use latigo_web::Upstream;
use tokio::net::TcpListener;
use url::Url;

use crate::{Outcome, demo::Tour};

const PIPE_BYTES: usize = 64 << 10;

/// Serve the web app and its HTTP API, and print the link that signs a browser in
///
/// Whoever has the link can do all that you can. With --database, this is the gateway of a fleet.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("in_a_fleet").arg("database").conflicts_with_all(["demo", "remote", "token_file"]))]
pub(crate) struct Args {
    #[command(flatten)]
    config: ConfigFlags,
    /// The IP address to listen on
    #[arg(long, value_name = "IP", default_value_t = Ipv4Addr::LOCALHOST.into())]
    host: IpAddr,
    /// The port to listen on, or 0 for any that is free
    #[arg(long, default_value_t = 4580)]
    port: u16,
    /// Take the token that browsers sign in with from this file [default: latigo/token in the home]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    remote: RemoteFlags,
    /// Show the app with a scripted model, in a temporary project. It needs no key
    #[arg(long, conflicts_with = "remote")]
    demo: bool,
    /// How long running turns get to finish when the server is told to stop
    #[arg(long, value_name = "SECONDS", default_value_t = 25)]
    drain_timeout: u32,
    #[command(flatten)]
    fleet: FleetFlags,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}: {source}; choose another --host or --port, or --port 0 for any that is free")]
struct CannotListen {
    address: SocketAddr,
    source: io::Error,
}

impl Args {
    pub(crate) async fn run(self, mut host: Host) -> Outcome {
        if self.fleet.has_database() {
            return Box::pin(self.run_gateway(host)).await;
        }
        let (token, listener) = (self.token(&mut host)?, self.listen().await?);
        self.config.apply(&mut host);

        let tour = self.demo.then(|| Tour::new(host.clone())).transpose()?;
        let (upstream, own_server) = match self.remote.remote(&host)? {
            Some(remote) => {
                // A wrong address or token is best found out now.
                remote.dial().await?;
                let dial = move || {
                    let remote = remote.clone();
                    async move { remote.dial().await }
                };
                (Upstream::new(dial), None)
            }
            None => {
                let server = Server::new(tour.as_ref().map_or_else(|| Harness::new(host), |tour| tour.harness.clone()));
                (in_process(server.clone()), Some(server))
            }
        };

        let told_to_stop = stop_signal()?;
        println!("Open {}", sign_in_link(listener.local_addr()?, &token)?);
        let time_to_drain = Duration::from_secs(if self.demo { 0 } else { self.drain_timeout.into() });
        let stopped = async {
            told_to_stop.await;
            let Some(server) = own_server else { return io::Result::Ok(()) };
            server.drain_unless_told_again(time_to_drain).await
        };
        // It goes on serving meanwhile, since a turn may need an approval to finish.
        tokio::select! {
            stopped = stopped => stopped?,
            failed = latigo_web::serve(listener, self.gate.gate(token), upstream) => failed?,
        }
        Ok(ExitCode::SUCCESS)
    }

    /// It runs no turn and keeps nothing, so it has nothing to drain.
    async fn run_gateway(self, mut host: Host) -> Outcome {
        let listener = self.listen().await?;
        self.config.apply(&mut host);
        let (gateway, told_to_stop) = (Gateway::open(self.fleet, host).await?, stop_signal()?);
        println!("Serving the fleet at http://{}/", listener.local_addr()?);
        tokio::select! {
            _ = told_to_stop => {}
            failed = latigo_web::serve(listener, self.gate.gate_for_users(gateway.users()), gateway.upstream()) => failed?,
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn listen(&self) -> Result<TcpListener, CannotListen> {
        let address = SocketAddr::new(self.host, self.port);
        let listener = TcpListener::bind(address).await.map_err(|source| CannotListen { address, source })?;
        if !address.ip().is_loopback() {
            eprintln!("warning: http:// is not encrypted; between machines, put a TLS proxy or an ssh tunnel in front");
        }
        Ok(listener)
    }

    fn token(&self, host: &mut Host) -> Result<Token, TokenError> {
        match self.token_file.as_ref().map(|file| host.expand(file, &host.cwd)) {
            Some(file) => {
                let token = Token::read(&file)?;
                host.secrets.push(file);
                Ok(token)
            }
            None if self.demo => Token::random(),
            None => Token::stored(&host.token_file()),
        }
    }
}

fn in_process(server: Server) -> Upstream {
    Upstream::new(move || {
        let (ours, theirs) = tokio::io::duplex(PIPE_BYTES);
        server.attach(theirs);
        let (reader, writer) = tokio::io::split(ours);
        ready(Ok(Transport::lines(writer, reader)))
    })
}

/// A browser sends the fragment to no server, so the token stays out of every log.
fn sign_in_link(mut address: SocketAddr, token: &Token) -> Result<Url, url::ParseError> {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let token: String = url::form_urlencoded::byte_serialize(token.expose().as_bytes()).collect();
    Url::parse(&format!("http://{address}/#token={token}"))
}
