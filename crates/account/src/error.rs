//! What can go wrong with an account. No message quotes a credential, or a file or reply that may hold one.

use std::{io, path::PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum AccountError {
    #[error("cannot read {path}: {source}")]
    Read { path: PathBuf, source: io::Error },
    #[error("cannot write {path}: {source}")]
    Write { path: PathBuf, source: io::Error },
    #[error("{0} is damaged; run `latigo login` to replace it, or `latigo logout` to remove it")]
    Damaged(PathBuf),
    #[error("another Latigo process has held {0} for over a minute; end it and try again")]
    Locked(PathBuf),
    #[error("that is not an API key: a key is one word of printable ASCII")]
    BadApiKey,
    #[error("the sign-in service must be an https:// URL, or an http:// one on this machine")]
    BadIssuer,
    #[error("cannot set up the connection to the sign-in service: {0}")]
    Connection(String),
    #[error("cannot reach the sign-in service at {issuer} ({cause}); check the network")]
    Unreachable { issuer: String, cause: String },
    #[error("the sign-in service answered {status} ({code})")]
    Refused { status: u16, code: String },
    #[error("the sign-in service sent a bad reply: {0}")]
    BadReply(&'static str),
    #[error("the ID token was not accepted: {0}")]
    BadIdToken(&'static str),
    #[error("the ChatGPT sign-in has ended ({0}); run `latigo login`")]
    SignedOut(String),
    #[error("cannot listen on 127.0.0.1 for the browser's return: {0}")]
    Listen(#[source] io::Error),
    #[error("that address is not the end of this sign-in")]
    ForeignCallback,
    #[error("the sign-in was turned down ({0})")]
    Denied(String),
    #[error("this account did not let Latigo use its plan; that takes ChatGPT Plus or Pro, and your consent")]
    PlanNotShared,
    #[error("Latigo is registered with another ChatGPT account here; run `latigo login --new-account` to change it")]
    OtherClient,
    #[error("the sign-in was not finished in time; start it again")]
    TimedOut,
    #[error("the system has no source of random numbers")]
    NoRandomness,
}

impl AccountError {
    /// Whether the same call may work later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Locked(_) | Self::Refused { status: 408 | 429 | 500.., .. })
    }
}

/// An OAuth error code, if `text` looks like one. Anything else could be a quoted token or a terminal's escape code.
pub fn error_code(text: Option<&str>) -> String {
    let is_code = |code: &&str| code.len() <= 64 && code.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    text.filter(is_code).unwrap_or("no reason given").into()
}
