//! A server's OAuth tokens. They are kept in a folder of their own that any number of processes can share.

mod fetch;
mod login;

use std::{sync::Arc, time::SystemTime};

use latigo_account::Vault;
use latigo_config::OAuthGrant;
use latigo_protocol::{McpAuthStatus, Secret, unix_millis};
use oauth2::TokenResponse;
use rmcp::transport::auth::{
    AuthorizationManager, ClientCredentialsConfig, CredentialStore, InMemoryCredentialStore, OAuthClientConfig,
    StoredCredentials,
};
use serde::{Deserialize, Serialize};
use tracing::{instrument::WithSubscriber, subscriber::NoSubscriber};
use url::Url;

use self::fetch::Fetcher;
pub use self::login::Login;
use crate::{Fault, McpError, Spec, spec::Route};

const GRANT: &str = "grant.json";
/// The server's last `WWW-Authenticate`. It tells a later login where to go, and what to ask for.
const CHALLENGE: &str = "challenge.json";
/// A token is renewed this many seconds before it expires, or half way if it is that short-lived.
const MARGIN: u64 = 30;

#[derive(Serialize, Deserialize)]
struct Grant {
    credentials: StoredCredentials,
    /// From a registration that Latigo made. A configured secret is never copied here.
    client_secret: Option<Secret>,
}

impl Grant {
    fn access_token(&self) -> Option<String> {
        Some(self.credentials.token_response.as_ref()?.access_token().secret().clone())
    }

    fn is_due(&self) -> bool {
        let now = unix_millis(SystemTime::now()) as u64 / 1000;
        let life = self.credentials.token_response.as_ref().and_then(|tokens| tokens.expires_in());
        let times = life.map(|life| life.as_secs()).zip(self.credentials.token_received_at);
        times.is_some_and(|(life, received)| now.saturating_sub(received) >= life - MARGIN.min(life / 2))
    }
}

/// The library's OAuth client. It works on a copy of the credentials, so it never clears the stored ones.
struct Authority {
    manager: AuthorizationManager,
    store: InMemoryCredentialStore,
    url: Url,
    /// Whether the address of a metadata document can stand for a client id.
    takes_metadata_url: bool,
}

/// The library would log codes and token replies.
fn unlogged<F: Future>(work: F) -> impl Future<Output = F::Output> {
    work.with_subscriber(NoSubscriber::new())
}

impl Spec {
    /// Removes the stored tokens, and returns whether there were any.
    pub async fn log_out(&self) -> Result<bool, McpError> {
        let vault = self.vault();
        if matches!(vault.read::<Grant>(GRANT), Ok(None)) {
            return Ok(false);
        }
        let removed = async { vault.lock().await?.remove(GRANT) };
        removed.await.map(|()| true).map_err(|error| self.error(error.into()))
    }

    pub(crate) fn oauth_status(&self) -> McpAuthStatus {
        match (self.grant(), self.challenge()) {
            (Some(_), _) => McpAuthStatus::OAuth,
            (None, Some(_)) => McpAuthStatus::NotLoggedIn,
            (None, None) => McpAuthStatus::Unknown,
        }
    }

    pub(crate) fn stored_token(&self) -> Option<String> {
        self.grant()?.access_token()
    }

    /// What to send with the next request. It costs one small read, so a login or logout elsewhere counts at once.
    pub(crate) async fn access_token(self: &Arc<Self>) -> Option<String> {
        let grant = self.grant()?;
        let token = grant.access_token();
        // If a renewal fails, the old token may still be good. If it is not, the server says so.
        if grant.is_due() { self.renew_token(token.clone()).await.ok().or(token) } else { token }
    }

    /// A token in place of `stale`.
    pub(crate) async fn renew_token(self: &Arc<Self>, stale: Option<String>) -> Result<String, Fault> {
        let spec = Arc::clone(self);
        // The issuer spends the refresh token when it answers, so the answer is stored even if the caller gives up.
        let renewal = tokio::spawn(unlogged(async move { spec.renew_under_lock(stale).await }));
        renewal.await.map_err(|error| Fault::SignIn(error.to_string()))?
    }

    /// Without this note a login still works, so a failure to write it is not one.
    pub(crate) async fn note_challenge(&self, challenge: &str) {
        let vault = self.vault();
        if self.challenge().as_deref() != Some(challenge)
            && let Ok(locked) = vault.lock().await
        {
            locked.write(CHALLENGE, &challenge).ok();
        }
    }

    async fn renew_under_lock(&self, stale: Option<String>) -> Result<String, Fault> {
        let vault = self.vault();
        let locked = vault.lock().await?;
        let old = self.grant();
        // Another thread or process may have been first.
        if let Some(token) = old.as_ref().and_then(Grant::access_token).filter(|token| Some(token) != stale.as_ref()) {
            return Ok(token);
        }
        let renewed = match self.keys.oauth.grant {
            OAuthGrant::ClientCredentials => self.grant_to_client().await,
            OAuthGrant::AuthorizationCode => self.refresh(old.ok_or(Fault::NeedsLogin)?).await,
        };
        match &renewed {
            Ok(grant) => locked.write(GRANT, grant)?,
            Err(Fault::NeedsLogin) => locked.remove(GRANT)?,
            Err(_) => {}
        }
        renewed?.access_token().ok_or(Fault::NeedsLogin)
    }

    async fn refresh(&self, Grant { credentials, client_secret }: Grant) -> Result<Grant, Fault> {
        let mut authority = self.authority().await?;
        let mut client = OAuthClientConfig::new(&credentials.client_id, authority.url.clone());
        let is_configured = self.keys.oauth.client_id.as_ref() == Some(&credentials.client_id);
        client.client_secret =
            if is_configured { self.client_secret()? } else { client_secret.clone().map(|secret| secret.0) };
        authority.manager.configure_client(client)?;
        authority.store.save(credentials).await?;
        // This sends nothing if the server now names another issuer than the one that the tokens came from.
        authority.manager.refresh_token().await?;
        granted(&authority.store, client_secret).await
    }

    async fn grant_to_client(&self) -> Result<Grant, Fault> {
        let (Some(client_id), Some(client_secret)) = (self.keys.oauth.client_id.clone(), self.client_secret()?) else {
            return Err(Fault::Settings("the grant `client_credentials` needs a client_id and its secret".into()));
        };
        let Authority { mut manager, store, url, .. } = self.authority().await?;
        let (scopes, resource) = (self.scopes(&manager, &[]).await, Some(url.into()));
        let client = ClientCredentialsConfig::ClientSecret { client_id, client_secret, scopes, resource };
        manager.configure_client_credentials(&client)?;
        manager.exchange_client_credentials(&client).await?;
        granted(&store, None).await
    }

    /// Finds the server's authorization server.
    async fn authority(&self) -> Result<Authority, Fault> {
        let Route::Http(mut url) = self.route()? else {
            return Err(Fault::SignIn("it is a program on this machine, and takes its keys from `env`".into()));
        };
        if self.has_fixed_credentials() {
            return Err(Fault::SignIn("it is set up with a bearer token, which takes the place of OAuth".into()));
        }
        // The authorization server is told this address, and these parts of it may be keys.
        url.set_query(None);
        url.set_password(None).and_then(|()| url.set_username("")).ok();
        let fetcher = Arc::new(Fetcher { spec: self.clone(), server: url.clone() });
        let mut manager = AuthorizationManager::new_with_oauth_http_client(url.clone(), fetcher).await?;
        let store = InMemoryCredentialStore::new();
        manager.set_credential_store(store.clone());
        if let Some(issuer) = &self.keys.oauth.issuer {
            manager.set_expected_issuer(issuer)?;
        }
        let found = manager.resolve_metadata_from_challenge(self.challenge().as_deref()).await?;
        let support = found.metadata.additional_fields.get("client_id_metadata_document_supported");
        let takes_metadata_url = support.is_some_and(|flag| flag == true);
        manager.set_metadata(found.metadata);
        Ok(Authority { manager, store, url, takes_metadata_url })
    }

    /// Those that the user names, or else those that the server does and those that were granted before.
    async fn scopes(&self, manager: &AuthorizationManager, named: &[String]) -> Vec<String> {
        if let Some(chosen) = [named, &self.keys.scopes].into_iter().find(|scopes| !scopes.is_empty()) {
            return chosen.to_vec();
        }
        let mut scopes = self.grant().map(|grant| grant.credentials.granted_scopes).unwrap_or_default();
        let wanted = manager.select_initial_scopes(&[]).await;
        scopes.retain(|scope| !wanted.contains(scope));
        [scopes, wanted].concat()
    }

    fn client_secret(&self) -> Result<Option<String>, Fault> {
        match &self.keys.oauth.client_secret_env_var {
            Some(name) => Ok(Some(self.variable(name)?.into())),
            None => Ok(self.keys.oauth.client_secret.clone().map(|secret| secret.0)),
        }
    }

    /// Tokens belong to a name and an address together, so a server that takes over the name gets none.
    fn vault(&self) -> Vault {
        let identity = serde_json::json!([self.name, self.keys.url]).to_string();
        Vault::at(self.host.state_dir().join("mcp").join(&blake3::hash(identity.as_bytes()).to_hex()[..32]))
    }

    /// A file that cannot be read counts as none: the cure for both is a login.
    fn grant(&self) -> Option<Grant> {
        self.vault().read(GRANT).ok()?
    }

    fn challenge(&self) -> Option<String> {
        self.vault().read(CHALLENGE).ok()?
    }
}

async fn granted(store: &InMemoryCredentialStore, client_secret: Option<Secret>) -> Result<Grant, Fault> {
    Ok(Grant { credentials: store.load().await?.ok_or(Fault::NeedsLogin)?, client_secret })
}
