//! A server that is reached over streamable HTTP, with credentials that go to its origin alone.

use std::{collections::HashMap, io, sync::Arc, time::Duration};

use latigo_net::root_cause;
use reqwest::{
    StatusCode,
    header::{HeaderName, HeaderValue},
    redirect::{Attempt, Policy},
};
use rmcp::{
    RoleClient,
    model::ClientJsonRpcMessage,
    transport::{
        StreamableHttpClientTransport, Transport,
        common::client_side_sse::BoxedSseResponse,
        streamable_http_client::{
            StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError, StreamableHttpPostResponse,
            StreamableHttpResponseLimits,
        },
    },
};
use url::Url;

use crate::{Fault, MAX_MESSAGE_BYTES, Spec};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REDIRECTS: usize = 5;

type Headers = HashMap<HeaderName, HeaderValue>;
type Sent<T> = Result<T, StreamableHttpError<reqwest::Error>>;

#[derive(Clone)]
struct Client {
    http: reqwest::Client,
    spec: Arc<Spec>,
}

pub(crate) fn open(spec: &Arc<Spec>, url: &Url) -> Result<impl Transport<RoleClient> + use<>, Fault> {
    let http = spec.client_for(url)?.default_headers(spec.headers()?).connect_timeout(CONNECT_TIMEOUT);
    // A server may close an idle connection just as a call is sent on it, and a call is never sent twice.
    let http = http.pool_idle_timeout(Duration::from_secs(1)).redirect(Policy::custom(follow_within_origin));
    let http = http.build().map_err(|error| Fault::Unreachable(root_cause(&error)))?;
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
    Ok(StreamableHttpClientTransport::with_client(Client { http, spec: Arc::clone(spec) }, config))
}

/// Many servers send `/mcp` on to `/mcp/`. Other kinds of redirect would drop the message.
fn follow_within_origin(attempt: Attempt<'_>) -> reqwest::redirect::Action {
    let keeps_body = matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let stays = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
    if keeps_body && stays && attempt.previous().len() <= MAX_REDIRECTS {
        return attempt.follow();
    }
    let place = attempt.url().origin().ascii_serialization();
    let problem =
        format!("it redirects to {place}{}; if you trust that address, make it the url", attempt.url().path());
    attempt.error(problem)
}

impl Client {
    /// A request that is turned away with 401 has done nothing, so it is sent once more if a new token can be had.
    async fn send<T, F: Future<Output = Sent<T>>>(&self, request: impl Fn(Option<String>) -> F) -> Sent<T> {
        let attempts = async {
            let uses_oauth = !self.spec.has_fixed_credentials();
            let token = if uses_oauth { self.spec.access_token().await } else { None };
            let mut outcome = request(token.clone()).await;
            if uses_oauth && let Some(challenge) = outcome.as_ref().err().and_then(challenge_of_401) {
                self.spec.note_challenge(&challenge).await;
                outcome = request(Some(self.spec.renew_token(token).await?)).await;
            }
            match outcome {
                Err(StreamableHttpError::InsufficientScope(refusal)) if uses_oauth && refusal.can_upgrade() => {
                    self.spec.note_challenge(&refusal.www_authenticate_header).await;
                    Err(Fault::NeedsScope(refusal.required_scope.unwrap_or_default()))
                }
                Err(StreamableHttpError::InsufficientScope(_)) => Err(Fault::BadCredentials),
                Err(error) if challenge_of_401(&error).is_some() => {
                    Err(if uses_oauth { Fault::NeedsLogin } else { Fault::BadCredentials })
                }
                // The address, which reqwest would quote, may hold a key.
                Err(StreamableHttpError::Client(error)) => Err(Fault::Unreachable(root_cause(&error.without_url()))),
                outcome => Ok(outcome),
            }
        };
        attempts.await.map_err(io::Error::other)?
    }
}

fn challenge_of_401(error: &StreamableHttpError<reqwest::Error>) -> Option<String> {
    match error {
        StreamableHttpError::AuthRequired(refusal) => Some(refusal.www_authenticate_header.clone()),
        StreamableHttpError::UnexpectedServerResponse(text) if text.starts_with("HTTP 401") => Some("Bearer".into()),
        _ => None,
    }
}

impl StreamableHttpClient for Client {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Sent<StreamableHttpPostResponse> {
        let mut limits = StreamableHttpResponseLimits::default();
        (limits.max_sse_event_size, limits.max_json_response_size) = (MAX_MESSAGE_BYTES, MAX_MESSAGE_BYTES);
        self.send(|token| {
            let (uri, message, session) = (Arc::clone(&uri), message.clone(), session.clone());
            self.http.post_message_with_response_limits(uri, message, session, token, headers.clone(), limits)
        })
        .await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Sent<BoxedSseResponse> {
        self.send(|token| {
            let (uri, session, last, headers) =
                (Arc::clone(&uri), session.clone(), last_event.clone(), headers.clone());
            self.http.get_stream_with_max_sse_event_size(uri, session, last, token, headers, MAX_MESSAGE_BYTES)
        })
        .await
    }

    async fn delete_session(&self, uri: Arc<str>, session: Arc<str>, _: Option<String>, headers: Headers) -> Sent<()> {
        self.send(|token| self.http.delete_session(Arc::clone(&uri), Arc::clone(&session), token, headers.clone()))
            .await
    }
}
