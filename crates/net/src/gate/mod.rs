//! Who may use a listener: whoever has its token, and is not a page from somewhere else.

mod token;

use std::net::IpAddr;

use reqwest::{
    StatusCode, Url,
    header::{AUTHORIZATION, HOST, HeaderMap, HeaderName, ORIGIN, SEC_WEBSOCKET_PROTOCOL},
};

pub use self::token::{Token, TokenDigest, TokenError};

pub struct Gate {
    /// Each user's name and token. A listener with one token has one user, who has no name.
    users: Vec<(String, TokenDigest)>,
    hosts: Vec<String>,
    origins: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the token is missing or wrong")]
    Token,
    #[error("this server does not go by that name; start it with --allow-host to add one")]
    Host,
    #[error("pages from that origin may not use this server; start it with --allow-origin to add one")]
    Origin,
}

impl Refusal {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::Token => StatusCode::UNAUTHORIZED,
            Self::Host | Self::Origin => StatusCode::FORBIDDEN,
        }
    }
}

impl Gate {
    /// `hosts` are the names that it goes by, beside any IP address, `localhost` and this machine's name. `origins` are
    /// the pages that may use it, beside its own.
    pub fn new(token: impl Into<TokenDigest>, hosts: Vec<String>, origins: Vec<String>) -> Self {
        Self::for_users(vec![(String::new(), token.into())], hosts, origins)
    }

    /// As [`Self::new`], with a token for each of several named users.
    pub fn for_users(users: Vec<(String, TokenDigest)>, mut hosts: Vec<String>, origins: Vec<String>) -> Self {
        hosts.extend(["localhost".into(), rustix::system::uname().nodename().to_string_lossy().into()]);
        Self { users, hosts, origins }
    }

    /// A page can point a name of its own at this machine, but it cannot leave that name out of its requests.
    pub fn check_source(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let authority = text(headers, &HOST).ok_or(Refusal::Host)?;
        let address = Url::parse(&format!("http://{authority}")).map_err(|_| Refusal::Host)?;
        let host = address.host_str().unwrap_or_default();
        let is_address = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        if !is_address && !self.hosts.iter().any(|name| name.eq_ignore_ascii_case(host)) {
            return Err(Refusal::Host);
        }
        let is_welcome = |origin: &str| {
            origin.split_once("://").is_some_and(|(_, theirs)| theirs.eq_ignore_ascii_case(authority))
                || self.origins.iter().any(|allowed| allowed.eq_ignore_ascii_case(origin))
        };
        let is_welcome = headers.get_all(ORIGIN).iter().all(|origin| origin.to_str().is_ok_and(is_welcome));
        if is_welcome { Ok(()) } else { Err(Refusal::Origin) }
    }

    pub fn check_token(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        self.user(headers).map(drop)
    }

    /// Whose token a request has. A browser cannot give a WebSocket a header, so it offers the token as the subprotocol
    /// `bearer.TOKEN`.
    pub fn user(&self, headers: &HeaderMap) -> Result<&str, Refusal> {
        let credentials = text(headers, &AUTHORIZATION).and_then(|value| value.split_once(' '));
        let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token);
        let offered = || subprotocols(headers).find_map(|offer| offer.strip_prefix("bearer."));
        bearer.or_else(offered).and_then(|token| self.owner_of(token)).ok_or(Refusal::Token)
    }

    pub fn accepts(&self, token: &str) -> bool {
        self.owner_of(token).is_some()
    }

    /// Only digests are compared, so the time that it takes tells nothing of the token.
    fn owner_of(&self, token: &str) -> Option<&str> {
        let given = TokenDigest::of(token.trim());
        self.users.iter().find(|(_, digest)| *digest == given).map(|(name, _)| name.as_str())
    }
}

/// The WebSocket subprotocols that a request offers.
pub fn subprotocols(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lists = headers.get_all(SEC_WEBSOCKET_PROTOCOL).into_iter().filter_map(|list| list.to_str().ok());
    lists.flat_map(|list| list.split(',')).map(str::trim)
}

fn text<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
