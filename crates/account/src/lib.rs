//! The user's OpenAI account: a stored API key, or the tokens of "Sign in with ChatGPT".
//!
//! Nothing is read or connected until it is asked for, and the environment is never read. Any number of processes
//! can share one state folder.

mod callback;
mod error;
mod id_token;
mod issuer;
mod session;
mod sign_in;
mod vault;

use std::{
    path::PathBuf,
    time::{SystemTime, UNIX_EPOCH},
};

use secrecy::SecretString;

pub use self::{
    callback::{Browser, Callback, Query},
    error::{AccountError, error_code},
    id_token::Identity,
    issuer::Proxy,
    sign_in::{SignIn, SignInOptions},
    vault::{Locked, Vault},
};
use self::{issuer::Issuer, vault::Login};

/// Where the user can see and limit what Latigo spends of their plan.
pub const USAGE_PAGE: &str = "https://chatgpt.com/settings/usage";

/// A cheap handle to the credentials in one state folder.
#[derive(Debug, Clone)]
pub struct Accounts {
    vault: Vault,
    proxy: Option<Proxy>,
}

/// A bearer token for a model request.
#[derive(Debug, Clone)]
pub enum Credential {
    ApiKey(SecretString),
    /// An access token. It spends the user's plan, and the service limits what a request with it may hold.
    ChatGpt(SecretString),
}

/// Who is signed in. It holds no secret.
#[derive(Debug, Clone, PartialEq)]
pub enum Account {
    ApiKey,
    ChatGpt(Identity),
}

/// What a logout did. In every case no credential is left on this machine.
#[derive(Debug)]
pub enum Logout {
    NothingStored,
    Done,
    /// The issuer could not be told, so a copy of the tokens would work until they expire.
    NotRevoked(AccountError),
}

impl Accounts {
    pub fn at(state_dir: impl Into<PathBuf>) -> Self {
        Self { vault: Vault::at(state_dir.into()), proxy: None }
    }

    /// Reaches the issuer through `proxy`.
    pub fn with_proxy(self, proxy: Option<Proxy>) -> Self {
        Self { proxy, ..self }
    }

    /// Reads one small file, and sends nothing.
    pub fn account(&self) -> Result<Option<Account>, AccountError> {
        Ok(self.vault.login()?.map(|login| match login {
            Login::ApiKey { .. } => Account::ApiKey,
            Login::ChatGpt(session) => Account::ChatGpt(session.identity),
        }))
    }

    /// What to send with the next model request. It costs one small read, and about once an hour a refresh.
    pub async fn credential(&self) -> Result<Option<Credential>, AccountError> {
        match self.vault.login()? {
            Some(Login::ChatGpt(session)) if session.is_due() => match self.refresh(&session).await {
                // The refresh starts early so that an outage of the issuer need not stop the work.
                Err(error) if error.is_transient() && !session.has_expired() => {
                    Ok(Some(Login::ChatGpt(session).into()))
                }
                refreshed => refreshed,
            },
            login => Ok(login.map(Credential::from)),
        }
    }

    /// As [`Self::credential`], with a new access token even if the stored one seems good.
    pub async fn fresh_credential(&self) -> Result<Option<Credential>, AccountError> {
        match self.vault.login()? {
            Some(Login::ChatGpt(session)) => self.refresh(&session).await,
            login => Ok(login.map(Credential::from)),
        }
    }

    /// Stores `key` in place of whatever was stored.
    pub async fn store_api_key(&self, key: &str) -> Result<(), AccountError> {
        let key = key.trim();
        if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(AccountError::BadApiKey);
        }
        self.vault.lock().await?.store_login(&Login::ApiKey { key: key.into() })
    }

    pub async fn log_out(&self) -> Result<Logout, AccountError> {
        if matches!(self.vault.login(), Ok(None)) {
            return Ok(Logout::NothingStored);
        }
        let locked = self.vault.lock().await?;
        // A damaged file is removed like any other.
        let login = self.vault.login();
        locked.remove_login()?;
        drop(locked);
        let Ok(Some(Login::ChatGpt(session))) = login else { return Ok(Logout::Done) };
        let revoked = async { self.issuer(&session.issuer)?.revoke(&session.client_id, &session.refresh_token).await };
        Ok(revoked.await.map_or_else(Logout::NotRevoked, |()| Logout::Done))
    }

    fn issuer(&self, url: &str) -> Result<Issuer, AccountError> {
        Issuer::new(url, self.proxy.as_ref())
    }
}

impl From<Login> for Credential {
    fn from(login: Login) -> Self {
        match login {
            Login::ApiKey { key } => Self::ApiKey(key),
            Login::ChatGpt(session) => Self::ChatGpt(session.access_token),
        }
    }
}

fn unix_seconds() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
}
