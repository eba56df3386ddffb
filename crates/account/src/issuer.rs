//! Requests to the OAuth server.

use std::time::Duration;

pub use latigo_net::Proxy;
use latigo_net::root_cause;
use reqwest::{Client, RequestBuilder, header::CONTENT_TYPE};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use url::{Url, form_urlencoded};

use crate::{AccountError, error::error_code, id_token::KeySet};

/// The API that the tokens are for.
pub(crate) const RESOURCE: &str = "https://api.openai.com/v1";
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REPLY_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
pub(crate) struct Tokens {
    pub(crate) access_token: SecretString,
    pub(crate) refresh_token: Option<SecretString>,
    pub(crate) id_token: Option<SecretString>,
    pub(crate) expires_in: Option<u64>,
    pub(crate) scope: Option<String>,
    /// A hint whose form is not documented. An odd one must not cost the tokens that came with it.
    #[serde(default)]
    pub(crate) earliest_refresh_at: Value,
}

#[derive(Deserialize)]
struct Discovery {
    revocation_endpoint: String,
}

pub(crate) struct Issuer {
    url: Url,
    client: Client,
}

impl Issuer {
    pub(crate) fn new(url: &str, proxy: Option<&Proxy>) -> Result<Self, AccountError> {
        let url = Url::parse(url).ok().filter(latigo_net::is_confidential).ok_or(AccountError::BadIssuer)?;
        let client =
            latigo_net::client_for(&url, proxy).map_err(|error| AccountError::Connection(error.to_string()))?;
        let client = client.timeout(TIMEOUT).build().map_err(|error| AccountError::Connection(root_cause(&error)))?;
        Ok(Self { url, client })
    }

    /// As it stands in an ID token.
    pub(crate) fn name(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub(crate) fn authorize_url(&self, query: &[(&str, &str)]) -> Url {
        let mut url = self.endpoint("/api/accounts/authorize");
        url.query_pairs_mut().extend_pairs(query);
        url
    }

    pub(crate) async fn tokens(&self, client_id: &str, grant: &[(&str, &str)]) -> Result<Tokens, AccountError> {
        let form = [grant, &[("client_id", client_id), ("resource", RESOURCE)]].concat();
        let reply = self.send(self.form(self.endpoint("/api/accounts/oauth/token"), &form)).await?;
        parse(&reply, "it holds no tokens")
    }

    pub(crate) async fn refresh(&self, client_id: &str, token: &SecretString) -> Result<Tokens, AccountError> {
        self.tokens(client_id, &[("grant_type", "refresh_token"), ("refresh_token", token.expose_secret())]).await
    }

    pub(crate) async fn signing_keys(&self) -> Result<KeySet, AccountError> {
        parse(&self.get("/.well-known/jwks.json").await?, "it lists no signing keys")
    }

    pub(crate) async fn revoke(&self, client_id: &str, token: &SecretString) -> Result<(), AccountError> {
        let problem = "it names no revocation endpoint of its own";
        let discovery: Discovery = parse(&self.get("/.well-known/openid-configuration").await?, problem)?;
        let url = self.url.join(&discovery.revocation_endpoint).ok().filter(|url| url.origin() == self.url.origin());
        let form = [("token", token.expose_secret()), ("token_type_hint", "refresh_token"), ("client_id", client_id)];
        self.send(self.form(url.ok_or(AccountError::BadReply(problem))?, &form)).await.map(drop)
    }

    fn endpoint(&self, path: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(path);
        url
    }

    fn form(&self, url: Url, fields: &[(&str, &str)]) -> RequestBuilder {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        self.client.post(url).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(body)
    }

    async fn get(&self, path: &str) -> Result<Vec<u8>, AccountError> {
        self.send(self.client.get(self.endpoint(path))).await
    }

    async fn send(&self, request: RequestBuilder) -> Result<Vec<u8>, AccountError> {
        let unreachable = |error: reqwest::Error| AccountError::Unreachable {
            issuer: self.name(),
            cause: root_cause(&error.without_url()),
        };
        let mut response = request.send().await.map_err(unreachable)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            body.extend(chunk);
            if body.len() > MAX_REPLY_BYTES {
                return Err(AccountError::BadReply("it is larger than 1 MiB"));
            }
        }
        if response.status().is_success() {
            return Ok(body);
        }
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let code = [&body["error"], &body["error"]["code"], &body["code"]].into_iter().find_map(Value::as_str);
        Err(AccountError::Refused { status: response.status().as_u16(), code: error_code(code) })
    }
}

fn parse<T: DeserializeOwned>(reply: &[u8], problem: &'static str) -> Result<T, AccountError> {
    serde_json::from_slice(reply).map_err(|_| AccountError::BadReply(problem))
}
