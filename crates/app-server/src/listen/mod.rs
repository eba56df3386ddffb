//! Listening on a TCP port or a Unix socket, until a signal comes.

mod http;
mod unix;

use std::{
    convert::Infallible,
    fmt::Display,
    io::{self, Write},
    net::SocketAddr,
    path::PathBuf,
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use latigo_launch::stop_signal;
use latigo_net::gate::{Gate, TokenError};
use rustix::net::sockopt;
use tokio::{
    net::{TcpListener, TcpStream},
    time::sleep,
};

use self::unix::SocketFile;
use crate::Server;

/// A peer that sleeps says nothing. The kernel finds that out by asking this often.
const PROBE_EVERY: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    #[error("cannot listen on {address}: {source}; choose another address with --listen")]
    Bind { address: String, source: io::Error },
    #[error("no server answers at {path} ({source}); start one with `latigo app-server --listen unix://`")]
    NoServer { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Token(#[from] TokenError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub(crate) enum Listener {
    Tcp(TcpListener, Arc<Gate>),
    Unix(SocketFile),
}

impl Listener {
    pub(crate) async fn tcp(address: SocketAddr, gate: Gate) -> Result<Self, ListenError> {
        let failed = |source| ListenError::Bind { address: address.to_string(), source };
        if !address.ip().is_loopback() {
            tell("warning: ws:// is not encrypted; between machines, put a TLS proxy or an ssh tunnel in front");
        }
        Ok(Self::Tcp(TcpListener::bind(address).await.map_err(failed)?, Arc::new(gate)))
    }

    pub(crate) async fn unix(path: PathBuf) -> Result<Self, ListenError> {
        let address = path.display().to_string();
        SocketFile::bind(path).await.map(Self::Unix).map_err(|source| ListenError::Bind { address, source })
    }

    fn url(&self) -> io::Result<String> {
        Ok(match self {
            Self::Tcp(listener, _) => format!("ws://{}", listener.local_addr()?),
            Self::Unix(socket) => format!("unix://{}", socket.path().display()),
        })
    }

    async fn accept_all(&self, server: &Server) -> Infallible {
        loop {
            let accepted = match self {
                Self::Tcp(listener, gate) => listener.accept().await.map(|(stream, _)| {
                    tune(&stream).ok();
                    tokio::spawn(http::serve(stream, server.clone(), Some(Arc::clone(gate))));
                }),
                Self::Unix(socket) => socket.accept(server).await,
            };
            // Running out of descriptors passes, when others close.
            if let Err(error) = accepted {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// A first signal gives running turns `time_to_drain`, and a second ends that.
pub(crate) async fn serve(
    server: Server,
    listener: Listener,
    time_to_drain: Duration,
) -> Result<ExitCode, ListenError> {
    let told_to_stop = stop_signal()?;
    tell(format_args!("Listening on {}", listener.url()?));
    let stopped = async {
        told_to_stop.await;
        server.drain_unless_told_again(time_to_drain).await?;
        Ok(ExitCode::SUCCESS)
    };
    // It goes on accepting meanwhile: a turn may need an approval from a client that is on its way back.
    tokio::select! {
        stopped = stopped => stopped,
        never = listener.accept_all(&server) => match never {},
    }
}

/// After SIGHUP there may be no terminal left to print to.
pub(crate) fn tell(message: impl Display) {
    writeln!(io::stderr(), "{message}").ok();
}

fn tune(stream: &TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    sockopt::set_socket_keepalive(stream, true)?;
    sockopt::set_tcp_keepidle(stream, PROBE_EVERY)?;
    sockopt::set_tcp_keepintvl(stream, PROBE_EVERY)?;
    #[cfg(target_os = "linux")]
    sockopt::set_tcp_user_timeout(stream, 4 * PROBE_EVERY.as_millis() as u32)?;
    Ok(())
}
