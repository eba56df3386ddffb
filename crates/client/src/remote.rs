//! An app server that is already running, on this machine or another.

use std::{fmt, io, path::PathBuf, time::Duration};

use futures::{SinkExt, StreamExt, TryStreamExt, future};
use latigo_net::{
    Proxy,
    websocket::{self, UpgradeError},
};
use secrecy::{ExposeSecret, SecretString};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::UnixStream,
    time::timeout,
};
use tokio_tungstenite::{WebSocketStream, client_async_with_config, tungstenite::Message};
use url::Url;

use crate::{Error, Transport, reconnect::PATIENCE};

const DIAL_TIMEOUT: Duration = Duration::from_secs(15);

/// Where a listening server is, and how to get in.
///
/// ```no_run
/// # use latigo_client::{Client, Remote, protocol::InitializeParams};
/// # async fn example(token: &str) -> Result<(), latigo_client::Error> {
/// let transport = Remote::new("wss://agents.example.com")?.token(token).connect().await?;
/// let client = Client::connect(transport, InitializeParams::new("my-app", "1.0")).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone)]
pub struct Remote {
    place: Place,
    token: Option<SecretString>,
    allows_plaintext: bool,
    proxy: Option<Proxy>,
    patience: Duration,
}

#[derive(Debug, Clone)]
enum Place {
    /// With the scheme of the request that upgrades: `http` or `https`.
    Network(Url),
    Socket(PathBuf),
}

impl Remote {
    /// `address` is `ws://HOST:PORT`, `wss://HOST` or `unix://PATH`.
    pub fn new(address: &str) -> Result<Self, Error> {
        let url = match address.trim().split_once("://") {
            Some(("unix", path)) if !path.is_empty() => return Ok(Self::unix(path)),
            Some(("ws", rest)) => Url::parse(&format!("http://{rest}")).ok(),
            Some(("wss", rest)) => Url::parse(&format!("https://{rest}")).ok(),
            _ => None,
        };
        Ok(Self::at(Place::Network(url.ok_or_else(|| Error::Address(address.into()))?)))
    }

    pub fn unix(path: impl Into<PathBuf>) -> Self {
        Self::at(Place::Socket(path.into()))
    }

    fn at(place: Place) -> Self {
        Self { place, token: None, allows_plaintext: false, proxy: None, patience: PATIENCE }
    }

    /// How long a server that is being asked may stay silent before the connection counts as lost. The default is a minute.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    pub fn token(self, token: &str) -> Self {
        Self { token: Some(token.trim().into()), ..self }
    }

    /// Lets the token go over `ws://` to another machine, for a network that encrypts by itself.
    pub fn allow_plaintext(self, allows_plaintext: bool) -> Self {
        Self { allows_plaintext, ..self }
    }

    /// A server on this machine is reached without it.
    pub fn proxy(self, proxy: Proxy) -> Self {
        Self { proxy: Some(proxy), ..self }
    }

    /// Whether nobody on the way can read what is sent.
    pub fn is_confidential(&self) -> bool {
        match &self.place {
            Place::Network(url) => latigo_net::is_confidential(url),
            Place::Socket(_) => true,
        }
    }

    /// A transport that is [`reconnecting`](Transport::reconnecting).
    pub async fn connect(&self) -> Result<Transport, Error> {
        let remote = self.clone();
        Transport::reconnecting_with(self.patience, move || {
            let remote = remote.clone();
            async move { remote.dial().await }
        })
        .await
    }

    /// One connection, which ends when it is lost.
    pub async fn dial(&self) -> Result<Transport, Error> {
        if self.token.is_some() && !self.is_confidential() && !self.allows_plaintext {
            return Err(Error::Plaintext(self.to_string()));
        }
        let opening = async {
            match &self.place {
                Place::Network(url) => self.upgrade(url).await,
                Place::Socket(path) => {
                    let socket = UnixStream::connect(path).await.map_err(|error| self.unreachable(error))?;
                    let opened =
                        client_async_with_config("ws://localhost/", socket, Some(websocket::limits(None))).await;
                    opened.map(|(socket, _)| transport(socket)).map_err(|error| self.unreachable(error))
                }
            }
        };
        timeout(DIAL_TIMEOUT, opening).await.map_err(|_| self.unreachable("it did not answer in time"))?
    }

    async fn upgrade(&self, url: &Url) -> Result<Transport, Error> {
        let client =
            latigo_net::upgrading_client_for(url, self.proxy.as_ref()).map_err(|error| self.unreachable(error))?;
        let mut request = client.build().map_err(|error| self.unreachable(error))?.get(url.clone());
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.expose_secret());
        }
        match websocket::open(request, None).await {
            Ok(socket) => Ok(transport(socket)),
            Err(UpgradeError::Refused { status, reason }) if matches!(status.as_u16(), 401 | 403) => {
                Err(Error::NotAdmitted { address: self.to_string(), reason })
            }
            Err(error) => Err(self.unreachable(error)),
        }
    }

    fn unreachable(&self, cause: impl ToString) -> Error {
        Error::Unreachable { address: self.to_string(), cause: cause.to_string() }
    }
}

/// The address, without any part that could be a secret.
impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Network(url) => f.write_str(&url.origin().ascii_serialization().replacen("http", "ws", 1)),
            Place::Socket(path) => write!(f, "unix://{}", path.display()),
        }
    }
}

fn transport(socket: WebSocketStream<impl AsyncRead + AsyncWrite + Send + Unpin + 'static>) -> Transport {
    let (outgoing, incoming) = socket.split();
    let text =
        |message| future::ok(if let Message::Text(text) = message { Some(text.as_str().to_owned()) } else { None });
    Transport::new(
        outgoing.sink_map_err(io::Error::other).with(|message: String| future::ok(Message::text(message))),
        incoming.map_err(io::Error::other).try_filter_map(text),
    )
}
