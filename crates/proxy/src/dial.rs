//! Opening the connection to a host: directly, or through the user's own proxy.

use std::{
    collections::BTreeMap,
    fmt, io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use futures::future::select_ok;
use hyper::header::HeaderValue;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::{
    net::TcpStream,
    time::{sleep, timeout},
};

use crate::{Allowlist, Gatekeeper, Refusal, Resolver, Target};

const PATIENCE: Duration = Duration::from_secs(30);
/// How long an address has before the next one is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);

pub struct Dialer {
    pub allowlist: Allowlist,
    /// Names with a fixed address. They are never looked up, and never go to the upstream proxy.
    pub hosts: BTreeMap<String, IpAddr>,
    pub resolver: Arc<dyn Resolver>,
    pub upstream: Upstream,
}

/// The user's own proxy, as their environment names it.
#[derive(Default)]
pub struct Upstream {
    pub http: Option<String>,
    pub https: Option<String>,
    /// Hosts that are reached without it, as in `NO_PROXY`.
    pub except: Option<String>,
    /// Whether it may be given a name that does not resolve here, and so may lead to any address.
    pub trust_lookups: bool,
}

/// An open connection for one request or tunnel.
pub struct Link {
    pub(crate) stream: TcpStream,
    pub(crate) peer: Peer,
}

pub(crate) enum Peer {
    Target,
    Upstream { credentials: Option<HeaderValue> },
}

impl Dialer {
    /// Fails for an address that no approval could open, so that nobody is asked in vain.
    pub fn screen(&self, target: &Target) -> Result<(), Refusal> {
        target.address().map_or(Ok(()), |address| self.usable(target, vec![address]).map(drop))
    }

    /// Connects to a target that is listed or approved. The addresses that are checked are the ones that are dialled,
    /// so a name that changes its answer gains nothing.
    pub async fn dial(&self, target: &Target, is_tunnel: bool) -> Result<Link, Refusal> {
        let too_late = |_| Refusal::unreachable(target, io::ErrorKind::TimedOut.into());
        timeout(PATIENCE, self.link(target, is_tunnel)).await.map_err(too_late)?
    }

    async fn link(&self, target: &Target, is_tunnel: bool) -> Result<Link, Refusal> {
        let (name, failed) = (target.host(), |error| Refusal::unreachable(target, error));
        let pinned = self.hosts.iter().find(|(pinned, _)| pinned.eq_ignore_ascii_case(&name)).map(|(_, at)| *at);
        let found = match target.address().or(pinned) {
            Some(address) => Ok(vec![address]),
            None => self.resolver.resolve(&name).await,
        };
        let is_here = found.as_ref().is_ok_and(|found| found.iter().any(IpAddr::is_loopback));
        let upstream = if pinned.is_some() || is_here { Ok(None) } else { self.upstream.for_target(target, is_tunnel) };
        let (stream, peer) = match upstream.map_err(failed)? {
            None => (connect(self.usable(target, found.map_err(failed)?)?).await, Peer::Target),
            Some(proxy) => {
                self.check_for_upstream(target, found.unwrap_or_default())?;
                (connect_upstream(&proxy).await, Peer::Upstream { credentials: proxy.basic_auth().cloned() })
            }
        };
        let stream = stream.map_err(failed)?;
        stream.set_nodelay(true).ok();
        Ok(Link { stream, peer })
    }

    /// The upstream proxy does its own look-up and may pick any address, so each must be allowed.
    fn check_for_upstream(&self, target: &Target, found: Vec<IpAddr>) -> Result<(), Refusal> {
        if found.is_empty() && !self.upstream.trust_lookups {
            return Err(Refusal::Unchecked(target.clone()));
        }
        found.into_iter().try_for_each(|address| self.usable(target, vec![address]).map(drop))
    }

    /// Those of `found` that may be dialled. There is at least one.
    fn usable(&self, target: &Target, found: Vec<IpAddr>) -> Result<Vec<SocketAddr>, Refusal> {
        let found = found.into_iter().map(|address| SocketAddr::new(address.to_canonical(), target.port));
        let (usable, barred): (Vec<_>, Vec<_>) = found.partition(|at| self.allowlist.may_dial(at.ip(), at.port()));
        match (usable.is_empty(), barred.first()) {
            (false, _) => Ok(usable),
            (true, Some(&address)) => Err(Refusal::Private { target: target.clone(), address }),
            (true, None) => Err(Refusal::unreachable(target, io::Error::other("the name has no address"))),
        }
    }
}

/// The upstream proxy's address may hold a password.
impl fmt::Debug for Dialer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dialer").field("allowlist", &self.allowlist).finish_non_exhaustive()
    }
}

#[async_trait]
impl Gatekeeper for Dialer {
    async fn open(&self, _door: IpAddr, target: &Target, is_tunnel: bool) -> Result<Link, Refusal> {
        self.screen(target)?;
        if !self.allowlist.lists(target) {
            return Err(Refusal::Unlisted(target.clone()));
        }
        self.dial(target, is_tunnel).await
    }
}

impl Upstream {
    /// Going round a proxy that cannot be used might break the user's own rules, so that is an error.
    fn for_target(&self, target: &Target, is_tunnel: bool) -> io::Result<Option<Intercept>> {
        let Some(url) = (if is_tunnel { &self.https } else { &self.http }) else { return Ok(None) };
        let unusable = || io::Error::other("the proxy that Latigo's environment names is not an http:// address");
        let matcher = Matcher::builder().all(url.as_str()).no(self.except.clone().unwrap_or_default());
        let uri = format!("http://{target}").parse().map_err(io::Error::other)?;
        match matcher.build_strict().map_err(|_| unusable())?.intercept(&uri) {
            Some(proxy) if proxy.uri().scheme_str() != Some("http") => Err(unusable()),
            proxy => Ok(proxy),
        }
    }
}

async fn connect(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let attempt = |(address, place): (SocketAddr, u32)| {
        Box::pin(async move {
            // Even a sleep of no time waits for the timer's next tick.
            if place > 0 {
                sleep(HEAD_START * place).await;
            }
            TcpStream::connect(address).await
        })
    };
    select_ok(addresses.into_iter().zip(0..).map(attempt).collect::<Vec<_>>()).await.map(|(stream, _)| stream)
}

async fn connect_upstream(proxy: &Intercept) -> io::Result<TcpStream> {
    let address = format!("{}:{}", proxy.uri().host().unwrap_or_default(), proxy.uri().port_u16().unwrap_or(80));
    let named = |error: io::Error| io::Error::new(error.kind(), format!("the proxy at {address}: {error}"));
    TcpStream::connect(&address).await.map_err(named)
}
