//! Signing in to a server with a browser: an authorization code with PKCE.

use std::time::Duration;

use latigo_account::{Callback, Query, error_code};
use latigo_config::OAuthGrant;
use latigo_net::{is_confidential, is_loopback};
use latigo_protocol::Secret;
use rmcp::transport::auth::{AuthorizationRequest, AuthorizationSession, InMemoryCredentialStore};
use url::Url;

use super::{Authority, GRANT, granted, unlogged};
use crate::{Fault, McpError, Spec};

const TIME_LIMIT: Duration = Duration::from_secs(15 * 60);

/// A login that waits for the user. Dropping it closes its port and leaves the stored tokens as they were.
pub struct Login {
    spec: Spec,
    session: AuthorizationSession,
    store: InMemoryCredentialStore,
    callback: Callback,
    client_secret: Option<Secret>,
}

impl Spec {
    /// Finds the authorization server, registers with it if need be, and starts to listen for the browser.
    pub async fn begin_login(&self, scopes: &[String]) -> Result<Login, McpError> {
        unlogged(self.prepare_login(scopes)).await.map_err(|fault| self.error(fault))
    }

    async fn prepare_login(&self, scopes: &[String]) -> Result<Login, Fault> {
        let oauth = &self.keys.oauth;
        if oauth.grant == OAuthGrant::ClientCredentials {
            return Err(Fault::SignIn("the grant `client_credentials` needs no login".into()));
        }
        let Authority { mut manager, store, takes_metadata_url, .. } = self.authority().await?;
        let (mut callback, redirect) = self.listen().await?;
        let scopes = self.scopes(&manager, scopes).await;
        let mut request = AuthorizationRequest::new(&redirect).with_initial_scope_selection().with_scopes(&scopes);
        let mut client_secret = None;
        if oauth.client_id.is_some() {
            (request.client_id, request.client_secret) = (oauth.client_id.clone(), self.client_secret()?);
        } else if takes_metadata_url && oauth.client_metadata_url.is_some() {
            request.client_metadata_url = oauth.client_metadata_url.clone();
        } else {
            let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();
            let client = manager.register_client("Latigo", &redirect, &scopes).await.map_err(|error| {
                Fault::SignIn(format!("{error}. If it has OAuth at all, register a client and set oauth.client_id"))
            })?;
            client_secret = client.client_secret.clone().map(Secret);
            (request.client_id, request.client_secret) = (Some(client.client_id), client.client_secret);
        }
        let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)?;
        // This address is handed to a program that opens any kind.
        let page = Url::parse(&session.auth_url).ok().filter(is_confidential);
        let page = page.ok_or(Fault::SignIn("its sign-in page is not an https address".into()))?;
        callback.state = page.query_pairs().filter(|(name, _)| name == "state").last().unwrap_or_default().1.into();
        Ok(Login { spec: self.clone(), session, store, callback, client_secret })
    }

    /// The listener, and the redirect address that leads to it.
    async fn listen(&self) -> Result<(Callback, String), Fault> {
        let oauth = &self.keys.oauth;
        let address = Url::parse(oauth.callback_url.as_deref().unwrap_or("http://127.0.0.1/callback")).ok();
        let mut address = address
            .filter(|url| url.scheme() == "http" && is_loopback(url))
            .ok_or(Fault::Settings("oauth.callback_url must start with http://127.0.0.1 or http://localhost".into()))?;
        let port = oauth.callback_port.or(address.port()).unwrap_or(0);
        let callback = Callback::listen_at(port, address.path(), String::new()).await;
        let callback = callback.map_err(|error| Fault::SignIn(format!("cannot listen for the browser: {error}")))?;
        address.set_port(Url::parse(&callback.url).ok().and_then(|bound| bound.port())).ok();
        Ok((callback, address.into()))
    }
}

impl Login {
    /// The page for the user to open.
    pub fn url(&self) -> &str {
        &self.session.auth_url
    }

    /// Waits for the browser to come back, then gets the tokens and stores them.
    pub async fn finish(&self, limit: Option<Duration>) -> Result<(), McpError> {
        let failed = |why: String| self.spec.error(Fault::SignIn(why));
        let arrival = tokio::time::timeout(limit.unwrap_or(TIME_LIMIT), self.callback.arrival()).await;
        let arrival = arrival.map_err(|_| failed("the login was not finished in time".into()))?;
        let (query, browser) = arrival.map_err(|error| failed(error.to_string()))?;
        let outcome = self.redeem(&query).await;
        match &outcome {
            Ok(()) => browser.show("200 OK", "Latigo is signed in. You can close this tab.").await,
            Err(error) => browser.show("400 Bad Request", &format!("Latigo is not signed in: {error}.")).await,
        }
        outcome
    }

    /// Finishes with the address that a browser on another machine was sent to. `None` if it is some other address.
    pub async fn finish_with(&self, address: &str) -> Option<Result<(), McpError>> {
        Some(self.redeem(&self.callback.query_of(address.trim())?).await)
    }

    async fn redeem(&self, query: &Query) -> Result<(), McpError> {
        let exchange = async {
            let field = |name| query.get(name).map(String::as_str);
            let turned_down = || Fault::SignIn(format!("the login was turned down ({})", error_code(field("error"))));
            let code = field("code").ok_or_else(turned_down)?;
            self.session.handle_callback_with_issuer(code, &self.callback.state, field("iss")).await?;
            let grant = granted(&self.store, self.client_secret.clone()).await?;
            Ok(self.spec.vault().lock().await?.write(GRANT, &grant)?)
        };
        unlogged(exchange).await.map_err(|fault| self.spec.error(fault))
    }
}
