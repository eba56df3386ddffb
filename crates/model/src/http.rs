//! Requests to a model service, and what its refusals say.

use std::{
    fmt,
    time::{Duration, Instant, SystemTime},
};

use futures::TryStreamExt;
use latigo_net::{Proxy, SetupError, root_cause};
use parking_lot::Mutex;
use reqwest::{
    Client, ClientBuilder, RequestBuilder, Response, Url,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};
use secrecy::ExposeSecret;
use serde_json::Value;

use crate::{Endpoint, Fault, ModelError, Wire, sse::Events};

const MAX_ERROR_BYTES: usize = 64 << 10;
const MAX_DOCUMENT_BYTES: usize = 16 << 20;
/// Somebody is waiting for a list of models, and can do without it.
const DOCUMENT_TIMEOUT: Duration = Duration::from_secs(4);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// How long an unused connection stays open. People take minutes to read an answer and type the next message.
pub(crate) const KEEP_WARM: Duration = Duration::from_secs(10 * 60);
/// Without pings, a connection that a router has dropped would be found out only by a request that hangs.
const PING_EVERY: Duration = Duration::from_secs(30);

/// A pool of connections to one service.
pub(crate) struct Http {
    client: Client,
    /// Present if the service takes WebSockets.
    upgrading_client: Option<Client>,
    base: Url,
    last_warmed: Mutex<Option<Instant>>,
    pub(crate) endpoint: Endpoint,
}

impl Http {
    pub(crate) fn new(endpoint: Endpoint, format_headers: &[(&str, &str)]) -> Result<Self, ModelError> {
        let bad = |what: &str, cause: &dyn fmt::Display| {
            ModelError::new(Fault::Refused, format!("the model provider `{}` has a bad {what}: {cause}", endpoint.name))
        };
        let mut url = Url::parse(endpoint.base_url.trim()).map_err(|error| bad("base_url", &error))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(bad("base_url", &"it must start with http:// or https://"));
        }
        if !endpoint.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&endpoint.query);
        }

        let mut headers = HeaderMap::new();
        let fixed = format_headers.iter().map(|(name, value)| (*name, (*value).to_owned()));
        let key = endpoint.api_key.iter().map(|key| match endpoint.key_header.as_deref() {
            Some(name) if AUTHORIZATION != name => (name, key.expose_secret().to_owned()),
            _ => (AUTHORIZATION.as_str(), format!("Bearer {}", key.expose_secret())),
        });
        let custom = endpoint.headers.iter().map(|(name, value)| (name.as_str(), value.expose_secret().to_owned()));
        for (name, value) in fixed.chain(key).chain(custom) {
            let mut value = HeaderValue::try_from(value).map_err(|error| bad(&format!("{name} header"), &error))?;
            value.set_sensitive(true);
            headers.insert(HeaderName::try_from(name).map_err(|error| bad("header name", &error))?, value);
        }

        let proxy = endpoint.proxy.clone().map(|url| Proxy { url, except: endpoint.no_proxy.clone() });
        let build = |client: Result<ClientBuilder, SetupError>| {
            let client = client.map_err(|error| bad("connection setting", &error))?.default_headers(headers.clone());
            let client = client.connect_timeout(CONNECT_TIMEOUT).read_timeout(endpoint.idle_timeout);
            let client = client
                .pool_idle_timeout(KEEP_WARM)
                .http2_keep_alive_interval(PING_EVERY)
                .http2_keep_alive_while_idle(true);
            client.build().map_err(|error| bad("connection setting", &error))
        };
        let client = build(latigo_net::client_for(&url, proxy.as_ref()))?;
        let takes_sockets = endpoint.supports_websockets && endpoint.wire == Wire::Responses;
        let upgrading_client =
            takes_sockets.then(|| build(latigo_net::upgrading_client_for(&url, proxy.as_ref()))).transpose()?;
        Ok(Self { client, upgrading_client, base: url, last_warmed: Mutex::default(), endpoint })
    }

    /// `path` starts at the base URL, or with `../` beside its `/v1`, where local servers have APIs of their own.
    fn url(&self, path: &str) -> Url {
        let (mut url, base) = (self.base.clone(), self.base.path().trim_end_matches('/'));
        url.set_path(&match path.strip_prefix("../") {
            Some(beside) => format!("{}/{beside}", base.trim_end_matches("/v1")),
            None => format!("{base}/{path}"),
        });
        url
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, ModelError> {
        request.send().await.map_err(|error| {
            let (place, cause) = (self.base.origin().ascii_serialization(), root_cause(&error.without_url()));
            let cure = format!("check the network, and the base_url of the provider `{}`", self.endpoint.name);
            ModelError::new(Fault::Unreachable, format!("cannot reach the model at {place} ({cause}); {cure}"))
        })
    }

    /// Opens a connection for the next request to use. What the service answers does not matter.
    pub(crate) async fn warm_up(&self) {
        let is_due = |last: Option<Instant>| last.is_none_or(|last| last.elapsed() > PING_EVERY);
        if !self.endpoint.is_loopback() && is_due(self.last_warmed.lock().replace(Instant::now())) {
            self.client.head(self.base.clone()).timeout(CONNECT_TIMEOUT).send().await.ok();
        }
    }

    /// The start of a request that is to become a WebSocket, if the service takes those.
    pub(crate) fn upgrade(&self, path: &str) -> Option<RequestBuilder> {
        Some(self.upgrading_client.as_ref()?.get(self.url(path)))
    }

    pub(crate) async fn get(&self, path: &str, query: &[(&str, &str)]) -> Result<Value, ModelError> {
        let mut url = self.url(path);
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        let mut response = self.send(self.client.get(url).timeout(DOCUMENT_TIMEOUT)).await?;
        if !response.status().is_success() {
            return Err(self.explain(failure(response).await));
        }
        serde_json::from_slice(&read_at_most(&mut response, MAX_DOCUMENT_BYTES).await).map_err(ModelError::garbled)
    }

    pub(crate) async fn post(&self, path: &str, json: Vec<u8>) -> Result<Events, ModelError> {
        let request = self.client.post(self.url(path)).header(CONTENT_TYPE, "application/json");
        let response = self.send(request.header(ACCEPT, "text/event-stream").body(json)).await?;
        // Some services stream with no content type, so only a type that is plainly something else is refused.
        let content_type = header(response.headers(), CONTENT_TYPE.as_str()).unwrap_or_default();
        if response.status().is_success() && !content_type.contains("/json") && !content_type.contains("/html") {
            return Ok(Events::new(response.bytes_stream().map_err(interruption)));
        }
        Err(self.explain(failure(response).await))
    }

    /// Makes an error fit to show and to store: services quote a key that they reject.
    pub(crate) fn explain(&self, mut error: ModelError) -> ModelError {
        error.message += match (error.fault, self.endpoint.is_chatgpt_plan) {
            (Fault::Unauthorized, true) => " Sign in again with `latigo login`.",
            (Fault::Unauthorized, false) => " Check the provider's API key.",
            _ => "",
        };
        let secrets = self.endpoint.api_key.iter().chain(self.endpoint.headers.iter().map(|(_, value)| value));
        let in_query = self.endpoint.query.iter().filter(|(name, _)| !name.contains("version"));
        let secrets = secrets.map(ExposeSecret::expose_secret).chain(in_query.map(|(_, value)| value.as_str()));
        for secret in secrets.filter(|secret| secret.len() >= 8) {
            error.message = error.message.replace(secret, "[redacted]");
        }
        error
    }
}

fn interruption(error: reqwest::Error) -> ModelError {
    if error.is_timeout() { ModelError::silent() } else { ModelError::broke_off(root_cause(&error.without_url())) }
}

async fn read_at_most(response: &mut Response, limit: usize) -> Vec<u8> {
    let mut body = Vec::new();
    while body.len() < limit
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend(chunk);
    }
    body
}

async fn failure(mut response: Response) -> ModelError {
    let body = read_at_most(&mut response, MAX_ERROR_BYTES).await;
    let body = serde_json::from_slice(&body).unwrap_or_else(|_| Value::from(String::from_utf8_lossy(&body)));
    let body = body.get(0).unwrap_or(&body);
    let mut error = ModelError::reported(body.get("error").unwrap_or(body), Some(response.status().as_u16()));
    if matches!(response.status().as_u16(), 200..400 | 404) {
        error.message.push_str(" Check the model's name and the provider's base_url.");
    }
    error.retry_after = retry_after(response.headers()).or(error.retry_after);
    match header(response.headers(), "x-should-retry") {
        Some("false") if error.fault.is_transient() => error.fault = Fault::Refused,
        Some("true") if error.fault == Fault::Refused => error.fault = Fault::ServerError,
        _ => {}
    }
    error
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let scaled =
        |name, scale: f64| Duration::try_from_secs_f64(header(headers, name)?.parse::<f64>().ok()? * scale).ok();
    let until_date =
        || httpdate::parse_http_date(header(headers, "retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
    scaled("retry-after-ms", 0.001).or_else(|| scaled("retry-after", 1.0)).or_else(until_date)
}
