//! The tokens of a ChatGPT sign-in, and keeping them fresh.

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use crate::{
    AccountError, Accounts, Credential, Identity,
    issuer::Tokens,
    unix_seconds,
    vault::{Login, expose},
};

const REFRESH_AHEAD_SECONDS: u64 = 300;
const USUAL_LIFETIME_SECONDS: u64 = 3600;

/// After these the refresh token will never work again.
const FINAL_CODES: [&str; 6] = [
    "invalid_grant",
    "invalid_refresh_token",
    "token_expired",
    "refresh_token_expired",
    "refresh_token_invalidated",
    "refresh_token_reused",
];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Session {
    /// The refresh token goes back to whoever issued it, and nowhere else.
    pub(crate) issuer: String,
    pub(crate) client_id: String,
    pub(crate) identity: Identity,
    #[serde(serialize_with = "expose")]
    pub(crate) access_token: SecretString,
    #[serde(serialize_with = "expose")]
    pub(crate) refresh_token: SecretString,
    #[serde(flatten)]
    pub(crate) lifetime: Lifetime,
}

/// In seconds since the Unix epoch.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Lifetime {
    refresh_at: u64,
    expires_at: u64,
}

impl From<&Tokens> for Lifetime {
    fn from(tokens: &Tokens) -> Self {
        let expires_at = unix_seconds().saturating_add(tokens.expires_in.unwrap_or(USUAL_LIFETIME_SECONDS));
        let earliest = tokens.earliest_refresh_at.as_u64().unwrap_or(0).min(expires_at);
        Self { refresh_at: expires_at.saturating_sub(REFRESH_AHEAD_SECONDS).max(earliest), expires_at }
    }
}

impl Session {
    pub(crate) fn is_due(&self) -> bool {
        unix_seconds() >= self.lifetime.refresh_at
    }

    pub(crate) fn has_expired(&self) -> bool {
        unix_seconds() >= self.lifetime.expires_at
    }
}

impl Accounts {
    /// Replaces the access token of `stale`, unless another caller or process gets there first.
    pub(crate) async fn refresh(&self, stale: &Session) -> Result<Option<Credential>, AccountError> {
        let (accounts, stale) = (self.clone(), stale.access_token.clone());
        // The issuer spends the old token when it answers, so the answer is stored even if the caller gives up.
        match tokio::spawn(async move { accounts.refresh_under_lock(&stale).await }).await {
            Ok(login) => Ok(login?.map(Credential::from)),
            Err(error) => Err(AccountError::Connection(error.to_string())),
        }
    }

    async fn refresh_under_lock(&self, stale: &SecretString) -> Result<Option<Login>, AccountError> {
        let locked = self.vault.lock().await?;
        let session = match self.vault.login()? {
            Some(Login::ChatGpt(session)) if session.access_token.expose_secret() == stale.expose_secret() => session,
            changed => return Ok(changed),
        };
        let tokens = match self.issuer(&session.issuer)?.refresh(&session.client_id, &session.refresh_token).await {
            Err(AccountError::Refused { status: ..500, code }) if FINAL_CODES.contains(&code.as_str()) => {
                locked.remove_login()?;
                return Err(AccountError::SignedOut(code));
            }
            tokens => tokens?,
        };
        let login = Login::ChatGpt(Session {
            lifetime: Lifetime::from(&tokens),
            access_token: tokens.access_token,
            refresh_token: tokens.refresh_token.unwrap_or(session.refresh_token),
            ..session
        });
        locked.store_login(&login)?;
        Ok(Some(login))
    }
}
