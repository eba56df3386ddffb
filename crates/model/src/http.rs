//! Posting a request to a model service and reading its server-sent events, within limits.

use std::{
    error::Error,
    fmt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use futures::{StreamExt, stream::BoxStream};
use reqwest::{
    Client, NoProxy, Proxy, Response, Url,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};
use rustls_platform_verifier::BuilderVerifierExt;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use sse_stream::SseByteStream;

use crate::{Fault, ModelError};

const MAX_EVENT_BYTES: usize = 32 << 20;
const MAX_REPLY_BYTES: usize = 256 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Where a model service is, and how to talk to it.
#[derive(Debug, Clone)]
pub struct Endpoint {
    /// The provider's name in the configuration. It marks the reasoning that this service sealed.
    pub name: String,
    pub base_url: String,
    pub api_key: Option<SecretString>,
    pub headers: Vec<(String, SecretString)>,
    pub query: Vec<(String, String)>,
    /// How long the service may stay silent.
    pub idle_timeout: Duration,
    pub proxy: Option<SecretString>,
    /// Hosts that are reached without the proxy, as in `NO_PROXY`.
    pub no_proxy: Option<String>,
}

impl PartialEq for Endpoint {
    fn eq(&self, other: &Self) -> bool {
        fn secrets(endpoint: &Endpoint) -> impl Iterator<Item = (&str, &str)> {
            let headers = endpoint.headers.iter().map(|(name, value)| (name.as_str(), value));
            let rest =
                endpoint.api_key.iter().map(|key| ("key", key)).chain(endpoint.proxy.iter().map(|url| ("proxy", url)));
            headers.chain(rest).map(|(name, secret)| (name, secret.expose_secret()))
        }
        (&self.name, &self.base_url, &self.query) == (&other.name, &other.base_url, &other.query)
            && (self.idle_timeout, &self.no_proxy) == (other.idle_timeout, &other.no_proxy)
            && secrets(self).eq(secrets(other))
    }
}

/// A pool of connections to one URL.
pub(crate) struct Http {
    client: Client,
    url: Url,
    pub(crate) endpoint: Endpoint,
}

impl Http {
    pub(crate) fn new(endpoint: Endpoint, path: &str) -> Result<Self, ModelError> {
        let bad = |what: &str, cause: &dyn fmt::Display| {
            ModelError::new(Fault::Refused, format!("the model provider `{}` has a bad {what}: {cause}", endpoint.name))
        };
        let mut url = Url::parse(endpoint.base_url.trim()).map_err(|error| bad("base_url", &error))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(bad("base_url", &"it must start with http:// or https://"));
        }
        url.set_path(&format!("{}/{path}", url.path().trim_end_matches('/')));
        if !endpoint.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&endpoint.query);
        }

        let mut headers = HeaderMap::new();
        let bearer =
            endpoint.api_key.iter().map(|key| (AUTHORIZATION.as_str(), format!("Bearer {}", key.expose_secret())));
        let custom = endpoint.headers.iter().map(|(name, value)| (name.as_str(), value.expose_secret().to_owned()));
        for (name, value) in bearer.chain(custom) {
            let mut value = HeaderValue::try_from(value).map_err(|error| bad(&format!("{name} header"), &error))?;
            value.set_sensitive(true);
            headers.insert(HeaderName::try_from(name).map_err(|error| bad("header name", &error))?, value);
        }

        let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        let proxy = endpoint.proxy.as_ref().filter(|_| !is_local).map(|url| Proxy::all(url.expose_secret()));
        let proxy = proxy.transpose().map_err(|error| bad("proxy", &error.without_url()))?;
        let tls = tls_config(url.scheme() == "https" || proxy.is_some()).map_err(|error| bad("TLS set-up", &error))?;
        let mut client = Client::builder()
            .tls_backend_preconfigured(tls)
            .user_agent(concat!("latigo/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            // A redirect would carry the key and the conversation somewhere that the user did not name.
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(endpoint.idle_timeout)
            .no_proxy();
        if let Some(proxy) = proxy {
            client = client.proxy(proxy.no_proxy(endpoint.no_proxy.as_deref().and_then(NoProxy::from_string)));
        }
        let client = client.build().map_err(|error| bad("connection setting", &error))?;
        Ok(Self { client, url, endpoint })
    }

    pub(crate) async fn post(&self, json: Vec<u8>) -> Result<Events, ModelError> {
        let request = self
            .client
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "text/event-stream");
        let response = request.body(json).send().await.map_err(|error| {
            let (place, cause) = (self.url.origin().ascii_serialization(), root_cause(&error.without_url()));
            let cure = format!("check the network, and the base_url of the provider `{}`", self.endpoint.name);
            ModelError::new(Fault::Unreachable, format!("cannot reach the model at {place} ({cause}); {cure}"))
        })?;
        // Some services stream with no content type, so only a type that is plainly something else is refused.
        let content_type = header(response.headers(), CONTENT_TYPE.as_str()).unwrap_or_default();
        if response.status().is_success() && !content_type.contains("/json") && !content_type.contains("/html") {
            return Ok(Events::new(response));
        }
        Err(self.redact(failure(response).await))
    }

    /// Services quote a key that they reject, and errors are stored with the thread.
    pub(crate) fn redact(&self, mut error: ModelError) -> ModelError {
        let secrets = self.endpoint.api_key.iter().chain(self.endpoint.headers.iter().map(|(_, value)| value));
        for secret in secrets.map(ExposeSecret::expose_secret).filter(|secret| secret.len() >= 8) {
            error.message = error.message.replace(secret, "[redacted]");
        }
        error
    }
}

/// Loading the system's certificates takes longer than a whole local turn, so it is done only when they are needed.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in a fraction of aws-lc's time")]
fn tls_config(with_certificates: bool) -> Result<rustls::ClientConfig, rustls::Error> {
    let builder = rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .with_safe_default_protocol_versions()?;
    let builder = match with_certificates {
        true => builder.with_platform_verifier()?,
        false => builder.with_root_certificates(rustls::RootCertStore::empty()),
    };
    let mut config = builder.with_no_client_auth();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(config)
}

async fn failure(mut response: Response) -> ModelError {
    let mut body = Vec::new();
    while body.len() < MAX_ERROR_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend(chunk);
    }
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

fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// The data of each event in a reply.
pub(crate) struct Events {
    events: SseByteStream<BoxStream<'static, Result<Bytes, ModelError>>>,
    /// Bytes received since the last whole event.
    pending: Arc<AtomicUsize>,
}

impl Events {
    fn new(response: Response) -> Self {
        let pending = Arc::new(AtomicUsize::new(0));
        let (counter, mut total) = (Arc::clone(&pending), 0);
        let chunks = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(|error| match error.is_timeout() {
                true => ModelError::new(Fault::Disconnected, "the model's reply fell silent"),
                false => ModelError::new(
                    Fault::Disconnected,
                    format!("the model's reply broke off: {}", root_cause(&error.without_url())),
                ),
            })?;
            total += chunk.len();
            let too_large = |what, limit: usize| {
                ModelError::new(Fault::Refused, format!("the model sent {what} of over {} MiB", limit >> 20))
            };
            match counter.fetch_add(chunk.len(), Relaxed) {
                MAX_EVENT_BYTES.. => Err(too_large("an event", MAX_EVENT_BYTES)),
                _ if total > MAX_REPLY_BYTES => Err(too_large("a reply", MAX_REPLY_BYTES)),
                _ => Ok(chunk),
            }
        });
        Self { events: SseByteStream::new(chunks.boxed()), pending }
    }

    pub(crate) async fn next(&mut self) -> Result<Option<String>, ModelError> {
        while let Some(event) = self.events.next().await {
            self.pending.store(0, Relaxed);
            let event =
                event.map_err(|error| match error.source().and_then(|source| source.downcast_ref::<ModelError>()) {
                    Some(ours) => ours.clone(),
                    None => ModelError::new(Fault::Disconnected, format!("the model's reply is garbled: {error}")),
                })?;
            if event.data.is_some() {
                return Ok(event.data);
            }
        }
        Ok(None)
    }

    /// Reads what follows the last event in the background. Only then can the connection be used again.
    pub(crate) fn finish(mut self) {
        tokio::spawn(tokio::time::timeout(Duration::from_secs(1), async move {
            while self.events.next().await.is_some() {}
        }));
    }
}
