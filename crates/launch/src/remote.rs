//! Flags for the two ends of a connection over the network.

use std::path::PathBuf;

use clap::Args;
use latigo_client::Remote;
use latigo_core::Host;
use latigo_net::{
    Proxy,
    gate::{Gate, Token, TokenDigest, TokenError},
};

#[derive(Debug, Default, PartialEq, Args)]
pub struct RemoteFlags {
    /// Work on the app server at this ws://, wss:// or unix:// address
    #[arg(long, value_name = "URL", help_heading = "Remote server")]
    remote: Option<String>,
    /// Take its token from this environment variable
    #[arg(long, value_name = "VARIABLE", help_heading = "Remote server")]
    remote_auth_token_env: Option<String>,
    /// Take its token from this file
    #[arg(long, value_name = "FILE", conflicts_with = "remote_auth_token_env", help_heading = "Remote server")]
    remote_auth_token_file: Option<PathBuf>,
    /// Send the token over ws:// to another machine, on a network that encrypts by itself
    #[arg(long, help_heading = "Remote server")]
    remote_allow_plaintext: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum RemoteError {
    #[error("a token is for a remote server, and --remote names none")]
    NoAddress,
    #[error("--remote-auth-token-env names {0}, which is not set")]
    Unset(String),
    #[error(transparent)]
    Token(#[from] TokenError),
    #[error("the token would travel unencrypted; use wss:// or an ssh tunnel, or pass --remote-allow-plaintext")]
    Plaintext,
    #[error(transparent)]
    Address(#[from] latigo_client::Error),
}

impl RemoteFlags {
    /// These flags on top of `lower`, which stood before a subcommand.
    pub fn or(self, lower: Self) -> Self {
        Self {
            remote: self.remote.or(lower.remote),
            remote_auth_token_env: self.remote_auth_token_env.or(lower.remote_auth_token_env),
            remote_auth_token_file: self.remote_auth_token_file.or(lower.remote_auth_token_file),
            remote_allow_plaintext: self.remote_allow_plaintext || lower.remote_allow_plaintext,
        }
    }

    /// The flags as they would be typed again.
    pub fn words(&self) -> Vec<String> {
        let file = self.remote_auth_token_file.as_ref().map(|file| file.display().to_string());
        let values = [
            ("--remote", self.remote.clone()),
            ("--remote-auth-token-env", self.remote_auth_token_env.clone()),
            ("--remote-auth-token-file", file),
        ];
        let pairs = values.into_iter().filter_map(|(flag, value)| Some([flag.into(), value?]));
        pairs.flatten().chain(self.remote_allow_plaintext.then(|| "--remote-allow-plaintext".into())).collect()
    }

    /// The server that the flags name, if they name one.
    pub fn remote(&self, host: &Host) -> Result<Option<Remote>, RemoteError> {
        let token = match (&self.remote_auth_token_env, &self.remote_auth_token_file) {
            (Some(name), _) => Some(host.variable(name).ok_or_else(|| RemoteError::Unset(name.clone()))?.parse()?),
            (None, file) => file.as_ref().map(|file| Token::read(&host.expand(file, &host.cwd))).transpose()?,
        };
        let mut remote = match self.remote.as_deref() {
            None => return token.map_or(Ok(None), |_| Err(RemoteError::NoAddress)),
            Some("unix://") => Remote::unix(host.socket_file()),
            Some(address) => Remote::new(address)?,
        };
        if let (Some(url), except) = host.proxy(remote.is_confidential()) {
            remote = remote.proxy(Proxy { url: url.into(), except });
        }
        match token {
            Some(_) if !remote.is_confidential() && !self.remote_allow_plaintext => Err(RemoteError::Plaintext),
            Some(token) => Ok(Some(remote.token(token.expose()).allow_plaintext(self.remote_allow_plaintext))),
            None => Ok(Some(remote)),
        }
    }
}

#[derive(Debug, Default, Args)]
pub struct GateFlags {
    /// Also answer to this host name, such as that of a reverse proxy
    #[arg(long, value_name = "NAME", value_parser = host_name)]
    allow_host: Vec<String>,
    /// Let pages from this origin connect, such as `https://tools.example.com`
    #[arg(long, value_name = "ORIGIN", value_parser = origin)]
    allow_origin: Vec<String>,
}

impl GateFlags {
    pub fn gate(self, token: impl Into<TokenDigest>) -> Gate {
        Gate::new(token, self.allow_host, self.allow_origin)
    }

    pub fn gate_for_users(self, users: Vec<(String, TokenDigest)>) -> Gate {
        Gate::for_users(users, self.allow_host, self.allow_origin)
    }
}

fn host_name(text: &str) -> Result<String, url::ParseError> {
    let address = if text.contains("://") { text.into() } else { format!("http://{text}") };
    url::Url::parse(&address)?.host_str().map(Into::into).ok_or(url::ParseError::EmptyHost)
}

/// The form that a browser sends it in. Apps such as editors have schemes of their own.
fn origin(text: &str) -> Result<String, &'static str> {
    let url = url::Url::parse(text).ok().filter(url::Url::has_host).ok_or("an origin is a scheme, :// and a host")?;
    Ok(url[..url::Position::AfterPort].into())
}
