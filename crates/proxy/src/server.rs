//! The side that commands speak to: plain HTTP requests are passed on, and `CONNECT` makes a tunnel.

use std::{convert::Infallible, io, net::IpAddr, sync::Arc, time::Duration};

use async_trait::async_trait;
use http_body_util::Either;
use hyper::{
    HeaderMap, Method, Request, Response, StatusCode, Uri, Version,
    body::Incoming,
    client,
    ext::ReasonPhrase,
    header::{CONNECTION, HOST, HeaderValue, PROXY_AUTHORIZATION},
    server,
    service::service_fn,
    upgrade::{self, OnUpgrade},
};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite, copy_bidirectional_with_sizes},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use crate::{Link, Refusal, Target, dial::Peer};

/// Further connections wait their turn, so that no command can use up this process's descriptors.
const MAX_CONNECTIONS: usize = 256;
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);
const TUNNEL_BUFFER_BYTES: usize = 64 << 10;
/// These concern one connection, and not the request that it carries. hyper keeps `transfer-encoding` right by itself.
const HOP_HEADERS: [&str; 7] =
    ["connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection", "te", "upgrade"];

type Answer = Response<Either<Incoming, String>>;

#[async_trait]
pub trait Gatekeeper: Send + Sync {
    /// Decides on one request or tunnel. `door` is the address at which the command reached the proxy.
    async fn open(&self, door: IpAddr, target: &Target, is_tunnel: bool) -> Result<Link, Refusal>;
}

/// Serves for good. Dropping the future closes every connection.
pub async fn serve(listener: TcpListener, gatekeeper: Arc<dyn Gatekeeper>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => drop(connections.spawn(converse(stream, Arc::clone(&gatekeeper)))),
                Err(error) => {
                    tracing::warn!(%error, "the proxy cannot accept a connection");
                    tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                }
            },
        }
    }
}

struct Conversation {
    gatekeeper: Arc<dyn Gatekeeper>,
    door: IpAddr,
    /// The command's end and the far end, once a tunnel is granted.
    tunnel: Mutex<Option<(OnUpgrade, Box<dyn Duplex>)>>,
}

trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

async fn converse(stream: TcpStream, gatekeeper: Arc<dyn Gatekeeper>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let conversation = Arc::new(Conversation { gatekeeper, door: stream.local_addr()?.ip(), tunnel: Mutex::default() });
    let answering = Arc::clone(&conversation);
    let service = service_fn(move |request| Arc::clone(&answering).answer(request));
    let connection = server::conn::http1::Builder::new()
        .timer(TokioTimer::new())
        .preserve_header_case(true)
        .auto_date_header(false)
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades();
    connection.await.map_err(io::Error::other)?;

    let Some((near, mut far)) = conversation.tunnel.lock().take() else { return Ok(()) };
    let mut near = TokioIo::new(near.await.map_err(io::Error::other)?);
    copy_bidirectional_with_sizes(&mut near, &mut far, TUNNEL_BUFFER_BYTES, TUNNEL_BUFFER_BYTES).await.map(drop)
}

impl Conversation {
    /// Each request is judged by itself, since one connection may carry requests for many hosts.
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Answer, Infallible> {
        let Some(target) = target_of(&request) else {
            return Ok(plain(StatusCode::BAD_REQUEST, "this proxy takes CONNECT HOST:PORT, or a whole http:// URL"));
        };
        Ok(self.pass_on(request, &target).await.unwrap_or_else(|refusal| {
            tracing::info!(%refusal, "the proxy made no connection");
            let is_fault = matches!(refusal, Refusal::Unreachable { .. });
            plain(if is_fault { StatusCode::BAD_GATEWAY } else { StatusCode::FORBIDDEN }, &refusal.to_string())
        }))
    }

    async fn pass_on(&self, mut request: Request<Incoming>, target: &Target) -> Result<Answer, Refusal> {
        let is_tunnel = request.method() == Method::CONNECT;
        let link = self.gatekeeper.open(self.door, target, is_tunnel).await?;
        tracing::debug!(%target, is_tunnel, "the proxy made a connection");
        let failed = |error: hyper::Error| Refusal::unreachable(target, io::Error::other(error));
        let near = is_tunnel.then(|| upgrade::on(&mut request));
        let far: Box<dyn Duplex> = if is_tunnel && matches!(link.peer, Peer::Target) {
            Box::new(link.stream)
        } else {
            readdress(&mut request, target, link.peer).map_err(|error| Refusal::unreachable(target, error))?;
            let mut response = exchange(link.stream, request).await.map_err(failed)?;
            if !is_tunnel || !response.status().is_success() {
                remove_hop_headers(response.headers_mut());
                return Ok(response.map(Either::Left));
            }
            Box::new(TokioIo::new(upgrade::on(response).await.map_err(failed)?))
        };
        *self.tunnel.lock() = near.map(|near| (near, far));
        Ok(Response::new(Either::Right(String::new())))
    }
}

fn target_of(request: &Request<Incoming>) -> Option<Target> {
    let uri = request.uri();
    let port = match (request.method() == Method::CONNECT, uri.scheme_str()) {
        (true, None) => uri.port_u16()?,
        (false, Some("http")) => uri.port_u16().unwrap_or(80),
        _ => return None,
    };
    Target::new(uri.host()?, port)
}

/// Makes the request name the host that was judged and no other, which a server of many hosts might otherwise prefer.
fn readdress(request: &mut Request<Incoming>, target: &Target, peer: Peer) -> io::Result<()> {
    let is_tunnel = request.method() == Method::CONNECT;
    let host = if target.port == 80 && !is_tunnel { target.host() } else { target.to_string() };
    let path = request.uri().path();
    let path = request.uri().query().map_or_else(|| path.into(), |query| format!("{path}?{query}"));
    remove_hop_headers(request.headers_mut());
    request.headers_mut().insert(HOST, HeaderValue::from_str(&host).map_err(io::Error::other)?);
    let uri = match peer {
        Peer::Target => path,
        Peer::Upstream { credentials } => {
            request.headers_mut().extend(credentials.map(|credentials| (PROXY_AUTHORIZATION, credentials)));
            if is_tunnel { host } else { format!("http://{host}{path}") }
        }
    };
    *request.uri_mut() = Uri::try_from(uri).map_err(io::Error::other)?;
    *request.version_mut() = Version::HTTP_11;
    Ok(())
}

async fn exchange(stream: TcpStream, request: Request<Incoming>) -> hyper::Result<Response<Incoming>> {
    let (mut sender, connection) =
        client::conn::http1::Builder::new().preserve_header_case(true).handshake(TokioIo::new(stream)).await?;
    // It ends when the response has been read or dropped.
    tokio::spawn(connection.with_upgrades());
    sender.send_request(request).await
}

fn remove_hop_headers(headers: &mut HeaderMap) {
    let named = headers.get_all(CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let named: Vec<String> = named.flat_map(|names| names.split(',')).map(|name| name.trim().into()).collect();
    for name in named.iter().map(String::as_str).chain(HOP_HEADERS) {
        headers.remove(name);
    }
}

/// The text is in the status line too, since that is all that most programs show of a tunnel that was refused.
fn plain(status: StatusCode, text: &str) -> Answer {
    let mut response = Response::new(Either::Right(format!("Latigo: {text}\n")));
    *response.status_mut() = status;
    // The request's body may be unread.
    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    if let Ok(phrase) = ReasonPhrase::try_from(text.as_bytes()) {
        response.extensions_mut().insert(phrase);
    }
    response
}
