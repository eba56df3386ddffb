//! One configured server, and the surroundings that its keys refer to.

use std::path::{Path, PathBuf};

use latigo_config::{Host, McpServerKeys};
use latigo_net::Proxy;
use latigo_protocol::McpAuthStatus;
use reqwest::{
    ClientBuilder,
    header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue},
};
use url::Url;

use crate::{Fault, McpError};

const MASK: &str = "[redacted]";
const MAX_DETAIL_CHARS: usize = 2000;
/// A shorter value is a setting such as `true`, which an error may well contain by chance.
const MIN_SECRET_BYTES: usize = 8;

#[derive(Clone)]
pub struct Spec {
    pub name: String,
    pub keys: McpServerKeys,
    pub(crate) host: Host,
    /// Where the server's program runs.
    pub(crate) cwd: PathBuf,
}

pub(crate) enum Route<'a> {
    Program(&'a str),
    Http(Url),
}

impl Spec {
    /// `cwd` is the folder of the thread that the server is for.
    pub fn new(name: &str, keys: &McpServerKeys, host: &Host, cwd: &Path) -> Self {
        let cwd = keys.cwd.as_ref().map_or_else(|| cwd.into(), |own| host.expand(own, cwd));
        Self { name: name.into(), keys: keys.clone(), host: host.clone(), cwd }
    }

    /// Whether a server that was started for this can go on serving `other`.
    pub fn is_same_server(&self, other: &Self) -> bool {
        self.keys.reaches_same_server(&other.keys) && (self.keys.url.is_some() || self.cwd == other.cwd)
    }

    /// Fails if the keys do not say how to reach one server. Nothing is started or sent.
    pub fn check(&self) -> Result<(), McpError> {
        self.route().map(drop).map_err(|fault| self.error(fault))
    }

    /// The program, or the address, without what may be a key: arguments, a password, a query, a long part of a path.
    pub fn public_address(&self) -> String {
        match self.route() {
            Ok(Route::Program(program)) => program.into(),
            Ok(Route::Http(url)) => {
                let parts = url.path().split('/').map(|part| if may_be_key(part) { MASK } else { part });
                format!("{}{}", url.origin().ascii_serialization(), parts.collect::<Vec<_>>().join("/"))
            }
            Err(_) => String::new(),
        }
    }

    /// Reads what is stored, and sends nothing.
    pub fn auth_status(&self) -> McpAuthStatus {
        match self.route() {
            Ok(Route::Http(_)) if self.has_fixed_credentials() => McpAuthStatus::BearerToken,
            Ok(Route::Http(_)) => self.oauth_status(),
            _ => McpAuthStatus::Unsupported,
        }
    }

    pub(crate) fn route(&self) -> Result<Route<'_>, Fault> {
        let problem = match (&self.keys.command, &self.keys.url) {
            _ if self.keys.environment_id.as_ref().is_some_and(|id| id != "local") => {
                "Latigo runs servers only in the `local` environment"
            }
            (Some(program), None) => return Ok(Route::Program(program)),
            (None, Some(url)) => match Url::parse(url.0.trim()) {
                Ok(url) if matches!(url.scheme(), "http" | "https") => return Ok(Route::Http(url)),
                _ => "its `url` must be a whole address that starts with http:// or https://",
            },
            _ => "it needs exactly one of `command` and `url`",
        };
        Err(Fault::Settings(problem.into()))
    }

    /// With these, OAuth is not used.
    pub(crate) fn has_fixed_credentials(&self) -> bool {
        let mut headers = self.keys.http_headers.keys().chain(self.keys.env_http_headers.keys());
        self.keys.bearer_token_env_var.is_some() || headers.any(|name| AUTHORIZATION == name.as_str())
    }

    pub(crate) fn variable(&self, name: &str) -> Result<&str, Fault> {
        // People put the secret itself where its variable's name belongs.
        let is_name = name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
        let shown = if is_name { name } else { "that it names for a credential" };
        self.host
            .variable(name)
            .map(str::trim)
            .ok_or_else(|| Fault::Settings(format!("the variable {shown} is not set")))
    }

    fn header_texts(&self) -> impl Iterator<Item = (&str, &str)> {
        let named = self.keys.env_http_headers.iter();
        let from_variables = named.filter_map(|(header, variable)| Some((&**header, self.host.variable(variable)?)));
        self.keys.http_headers.iter().map(|(header, value)| (&**header, &*value.0)).chain(from_variables)
    }

    /// For the server's own origin alone.
    pub(crate) fn headers(&self) -> Result<HeaderMap, Fault> {
        let token = self.keys.bearer_token_env_var.as_ref().map(|name| self.variable(name)).transpose()?;
        let bearer = token.map(|token| format!("Bearer {token}"));
        let mut headers = HeaderMap::new();
        for (name, value) in self.header_texts().chain(bearer.as_deref().map(|value| ("Authorization", value))) {
            let (Ok(header), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value.trim())) else {
                return Err(Fault::Settings(format!("the header {name:?} has a character that HTTP does not allow")));
            };
            value.set_sensitive(true);
            headers.insert(header, value);
        }
        Ok(headers)
    }

    /// The proxy for `url`, if it is reached through one.
    pub(crate) fn proxy(&self, url: &Url) -> Option<Proxy> {
        let (proxy, except) = self.host.proxy(url.scheme() == "https");
        proxy.map(|proxy| Proxy { url: proxy.into(), except })
    }

    pub(crate) fn client_for(&self, url: &Url) -> Result<ClientBuilder, Fault> {
        latigo_net::client_for(url, self.proxy(url).as_ref()).map_err(|error| Fault::Unreachable(error.to_string()))
    }

    /// Errors are shown and stored, and a server may quote in one what it was given.
    pub(crate) fn error(&self, mut fault: Fault) -> McpError {
        if let Some(detail) = fault.detail() {
            let mut secrets = self.secrets();
            secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
            for secret in secrets.iter().filter(|secret| secret.len() >= MIN_SECRET_BYTES) {
                *detail = detail.replace(secret, MASK);
            }
            *detail = format!("{detail:.MAX_DETAIL_CHARS$}");
        }
        McpError { server: self.name.clone(), fault }
    }

    fn secrets(&self) -> Vec<String> {
        let (keys, oauth) = (&self.keys, &self.keys.oauth);
        let named = keys.bearer_token_env_var.iter().chain(&oauth.client_secret_env_var);
        let of_headers = self.header_texts().filter_map(|(_, value)| value.split_whitespace().last());
        let mut secrets: Vec<String> =
            named.filter_map(|name| self.variable(name).ok()).chain(of_headers).map(Into::into).collect();
        secrets.extend(oauth.client_secret.iter().map(|secret| secret.0.clone()));
        secrets.extend(keys.own_variables(&self.host).into_values().filter_map(|value| value.into_string().ok()));
        if let Ok(Route::Http(url)) = self.route() {
            let in_path = url.path().split('/').filter(|part| may_be_key(part));
            secrets.extend(in_path.chain(url.password()).chain(url.query()).map(Into::into));
            secrets.extend(self.stored_token());
            secrets.extend(url.query_pairs().map(|(_, value)| value.into()));
        }
        secrets
    }
}

/// Some services give each user an address with their key in its path.
fn may_be_key(part_of_path: &str) -> bool {
    part_of_path.len() >= 20
}
