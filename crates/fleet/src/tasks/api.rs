//! A gateway's HTTP API, from the client's side.

use std::time::Duration;

use latigo_core::Host;
use latigo_net::{Proxy, gate::Token, root_cause};
use reqwest::{RequestBuilder, Response};
use serde_json::Value;
use tokio::time::{Instant, sleep};
use url::Url;

use crate::{Error, json::parse};

/// A stream of events has a comment every 15 seconds.
const MAX_SILENCE: Duration = Duration::from_secs(45);
/// How long a gateway or its database may take to come back.
const MAX_OUTAGE: Duration = Duration::from_secs(20);

pub(super) struct Api {
    client: reqwest::Client,
    server: Url,
    token: Token,
}

impl Api {
    pub(super) fn new(host: &Host, server: Url, token: Token) -> Result<Self, Error> {
        let (proxy, except) = host.proxy(server.scheme() == "https");
        let proxy = proxy.map(|url| Proxy { url: url.into(), except });
        let client = latigo_net::client_for(&server, proxy.as_ref())?.read_timeout(MAX_SILENCE).build();
        Ok(Self { client: client.map_err(unreachable)?, server, token })
    }

    /// Only for calls that do no harm twice.
    pub(super) async fn call(&self, method: &str, params: Value) -> Result<Value, Error> {
        let response = self.send(&|| self.client.post(self.address(method)).body(params.to_string())).await?;
        Ok(serde_json::from_str(&response.text().await.map_err(unreachable)?)?)
    }

    /// `place` is `THREAD` or `THREAD:CURSOR`.
    pub(super) async fn events(&self, place: &str) -> Result<Response, Error> {
        self.send(&|| self.client.get(self.address(&format!("events?thread={place}")))).await
    }

    fn address(&self, path: &str) -> String {
        format!("{}/api/{path}", self.server.as_str().trim_end_matches('/'))
    }

    async fn send(&self, request: &dyn Fn() -> RequestBuilder) -> Result<Response, Error> {
        let give_up_at = Instant::now() + MAX_OUTAGE;
        loop {
            let failure = match request().bearer_auth(self.token.expose()).send().await {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response) => {
                    let status = response.status();
                    let body = parse(&response.text().await.unwrap_or_default());
                    let said = body["error"]["message"].as_str().map_or_else(|| status.to_string(), Into::into);
                    if !matches!(status.as_u16(), 502..=504) {
                        return Err(Error::Refused(said));
                    }
                    Error::Unreachable(said)
                }
                Err(error) => unreachable(error),
            };
            if Instant::now() > give_up_at {
                return Err(failure);
            }
            sleep(Duration::from_millis(500)).await;
        }
    }
}

fn unreachable(error: reqwest::Error) -> Error {
    Error::Unreachable(root_cause(&error))
}
