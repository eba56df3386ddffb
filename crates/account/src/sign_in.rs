//! "Sign in with ChatGPT" by OpenAI's route for open-source apps: an authorization code with PKCE, for a client
//! that the first sign-in registers under Latigo's name.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::{
    digest::{SHA256, digest},
    rand::{self, SystemRandom},
};
use secrecy::{ExposeSecret, SecretString};

use crate::{
    AccountError, Accounts, Identity,
    callback::{Callback, Query},
    error::error_code,
    id_token::{self, Expected},
    issuer::{Issuer, RESOURCE},
    session::{Lifetime, Session},
    vault::{Installation, Login, Registration},
};

const OPENAI_ISSUER: &str = "https://auth.openai.com";
const UNREGISTERED_CLIENT: &str = "dynamic_agent_client";
const PLAN_SCOPE: &str = "chatgpt.tokens.use.direct";
const OTHER_SCOPES: &str = "openid profile email offline_access resource.invoke";
const TIME_LIMIT: Duration = Duration::from_secs(15 * 60);

#[derive(Debug, Clone, Default)]
pub struct SignInOptions {
    /// Stands in for OpenAI's sign-in service.
    pub issuer: Option<String>,
    /// Registers afresh. A registration belongs to one user and workspace.
    pub new_account: bool,
}

/// A sign-in that waits for the user. Dropping it closes its port and leaves the stored credentials as they were.
pub struct SignIn {
    accounts: Accounts,
    issuer: Issuer,
    callback: Callback,
    host_id: String,
    /// `None` until the issuer has registered this installation.
    client_id: Option<String>,
    nonce: String,
    verifier: SecretString,
}

impl Accounts {
    /// Starts to listen for the browser. Nothing is sent until it comes back.
    pub async fn begin_sign_in(&self, options: SignInOptions) -> Result<SignIn, AccountError> {
        let issuer = self.issuer(options.issuer.as_deref().unwrap_or(OPENAI_ISSUER))?;
        let Installation { host_id, registration } = self.installation().await?;
        let registration = registration.filter(|known| !options.new_account && known.issuer == issuer.name());
        Ok(SignIn {
            accounts: self.clone(),
            issuer,
            callback: Callback::listen(unguessable()?).await.map_err(AccountError::Listen)?,
            host_id,
            client_id: registration.map(|known| known.client_id),
            nonce: unguessable()?,
            verifier: unguessable()?.into(),
        })
    }

    async fn installation(&self) -> Result<Installation, AccountError> {
        let locked = self.vault.lock().await?;
        if let Some(installation) = self.vault.installation()? {
            return Ok(installation);
        }
        let host_id = uuid::Builder::from_random_bytes(random()?).into_uuid().urn().to_string();
        let installation = Installation { host_id, registration: None };
        locked.store_installation(&installation)?;
        Ok(installation)
    }
}

impl SignIn {
    /// The page for the user to open.
    pub fn url(&self) -> String {
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, self.verifier.expose_secret().as_bytes()));
        let scope = format!("{OTHER_SCOPES} {PLAN_SCOPE}");
        let mut query = vec![
            ("response_type", "code"),
            ("client_id", self.client_id.as_deref().unwrap_or(UNREGISTERED_CLIENT)),
            ("redirect_uri", &self.callback.url),
            ("scope", &scope),
            ("resource", RESOURCE),
            ("state", &self.callback.state),
            ("nonce", &self.nonce),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
            ("ext_agent_host_id", &self.host_id),
        ];
        query.extend(self.client_id.is_none().then_some(("agent_name_hint", "Latigo")));
        self.issuer.authorize_url(&query).into()
    }

    /// Waits for the browser to come back, then gets the tokens and stores them.
    pub async fn finish(&self) -> Result<Identity, AccountError> {
        let arrival = tokio::time::timeout(TIME_LIMIT, self.callback.arrival()).await;
        let (query, browser) = arrival.map_err(|_| AccountError::TimedOut)?.map_err(AccountError::Listen)?;
        let outcome = self.redeem(&query).await;
        match &outcome {
            Ok(_) => browser.show("200 OK", "Latigo now uses your ChatGPT plan. You can close this tab.").await,
            Err(error) => browser.show("400 Bad Request", &format!("Latigo is not signed in: {error}.")).await,
        }
        outcome
    }

    /// Finishes with the address that a browser on another machine was sent to, and could not open.
    pub async fn finish_with(&self, address: &str) -> Result<Identity, AccountError> {
        self.redeem(&self.callback.query_of(address.trim()).ok_or(AccountError::ForeignCallback)?).await
    }

    async fn redeem(&self, query: &Query) -> Result<Identity, AccountError> {
        if let Some(error) = query.get("error") {
            return Err(AccountError::Denied(error_code(Some(error))));
        }
        let client_id = match (&self.client_id, query.get("client_id")) {
            (Some(known), Some(named)) if known != named => return Err(AccountError::OtherClient),
            (Some(id), _) | (None, Some(id)) if id != UNREGISTERED_CLIENT => id,
            _ => return Err(AccountError::BadReply("it issued no client id")),
        };
        let grant = [
            ("grant_type", "authorization_code"),
            ("code", query.get("code").ok_or(AccountError::BadReply("it holds no code"))?),
            ("code_verifier", self.verifier.expose_secret()),
            ("redirect_uri", &self.callback.url),
        ];
        let tokens = self.issuer.tokens(client_id, &grant).await.map_err(|error| match error {
            // This is how an account on the free plan is turned away.
            AccountError::Refused { code, .. } if code == "invalid_grant" => {
                AccountError::Denied(format!("{code}: the code is spent, or the plan is neither Plus nor Pro"))
            }
            error => error,
        })?;

        let issuer = self.issuer.name();
        let id_token = tokens.id_token.as_ref().ok_or(AccountError::BadReply("it holds no ID token"))?;
        let expected = Expected { issuer: &issuer, client_id, nonce: &self.nonce };
        let identity = id_token::verify(id_token.expose_secret(), &self.issuer.signing_keys().await?, &expected)?;
        let granted = tokens.scope.as_ref().or(query.get("scope"));
        if !granted.is_some_and(|scopes| scopes.split(' ').any(|scope| scope == PLAN_SCOPE)) {
            return Err(AccountError::PlanNotShared);
        }

        let session = Session {
            issuer: issuer.clone(),
            client_id: client_id.clone(),
            identity: identity.clone(),
            lifetime: Lifetime::from(&tokens),
            access_token: tokens.access_token,
            refresh_token: tokens.refresh_token.ok_or(AccountError::BadReply("it holds no refresh token"))?,
        };
        let registration = Some(Registration { issuer, client_id: client_id.clone() });
        let locked = self.accounts.vault.lock().await?;
        locked.store_installation(&Installation { host_id: self.host_id.clone(), registration })?;
        locked.store_login(&Login::ChatGpt(session))?;
        Ok(identity)
    }
}

fn unguessable() -> Result<String, AccountError> {
    Ok(BASE64_URL_SAFE_NO_PAD.encode(random::<32>()?))
}

fn random<const N: usize>() -> Result<[u8; N], AccountError> {
    Ok(rand::generate(&SystemRandom::new()).map_err(|_| AccountError::NoRandomness)?.expose())
}
