//! The requests of OAuth. A server names their addresses, so each is checked before anything is sent there.

use std::{io, sync::Arc, time::Duration};

use latigo_net::{is_confidential, root_cause};
use oauth2::HttpResponse;
use reqwest::{
    Request,
    dns::{Addrs, Name, Resolve, Resolving},
};
use rmcp::transport::{
    OAuthAddressPolicy,
    auth::{OAuthHttpClient, OAuthHttpClientError, OAuthHttpClientFuture, OAuthHttpRequest},
};
use url::Url;

use crate::Spec;

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REPLY_BYTES: usize = 1 << 20;
const OUT_OF_BOUNDS: &str = "a server elsewhere may not send Latigo to a loopback or link-local address";

pub(super) struct Fetcher {
    pub(super) spec: Spec,
    pub(super) server: Url,
}

impl OAuthHttpClient for Fetcher {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let request = Request::try_from(request.request)?;
            let place = request.url().origin().ascii_serialization();
            self.fetch(request).await.map_err(|error| format!("{place}: {}", root_cause(&*error)).into())
        })
    }
}

impl Fetcher {
    async fn fetch(&self, request: Request) -> Result<HttpResponse, OAuthHttpClientError> {
        // A company's sign-in service is often on its private network.
        let (url, policy) = (request.url(), OAuthAddressPolicy::new(&self.server).allowing_private_addresses());
        if !is_confidential(url) {
            return Err("OAuth needs https, except on this machine".into());
        }
        if !policy.allows_url(url) {
            return Err(OUT_OF_BOUNDS.into());
        }
        let mut client = self.spec.client_for(url)?.timeout(TIMEOUT);
        if url.origin() == self.server.origin() {
            client = client.default_headers(self.spec.headers()?);
        } else if self.spec.proxy(url).is_none() {
            client = client.dns_resolver(Arc::new(Checked(policy)));
        }
        let mut response = client.build()?.execute(request).await.map_err(reqwest::Error::without_url)?;
        let mut reply = HttpResponse::default();
        (*reply.status_mut(), *reply.headers_mut()) = (response.status(), response.headers().clone());
        // Discovery also tries the MCP endpoint, whose stream of events has no end.
        let is_stream =
            response.headers().get("content-type").is_some_and(|kind| kind.as_bytes().starts_with(b"text/event"));
        while !is_stream && let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
            reply.body_mut().extend(chunk);
            if reply.body().len() > MAX_REPLY_BYTES {
                return Err("its reply is larger than 1 MiB".into());
            }
        }
        Ok(reply)
    }
}

/// Resolves names only to the addresses that the policy allows.
struct Checked(OAuthAddressPolicy);

impl Resolve for Checked {
    fn resolve(&self, name: Name) -> Resolving {
        let policy = self.0;
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let allowed: Vec<_> = found.filter(|address| policy.allows_resolved_ip(address.ip())).collect();
            if allowed.is_empty() {
                return Err(io::Error::other(OUT_OF_BOUNDS).into());
            }
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}
