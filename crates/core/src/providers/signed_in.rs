//! A provider whose key is the stored login, which can be renewed, replaced or removed at any time.

use std::sync::Arc;

use async_trait::async_trait;
use latigo_account::{AccountError, Accounts, Credential};
use latigo_model::{Endpoint, Fault, HttpProvider, ModelError, ModelInfo, ModelProvider, Reply, Request, Wire};
use parking_lot::Mutex;

pub(super) struct SignedIn {
    accounts: Accounts,
    keyless: Endpoint,
    /// Kept for as long as the credential stays the same.
    last: Mutex<Option<Arc<HttpProvider>>>,
}

impl SignedIn {
    pub(super) fn new(accounts: Accounts, keyless: Endpoint) -> Self {
        Self { accounts, keyless, last: Mutex::default() }
    }

    async fn current(&self) -> Result<Arc<HttpProvider>, ModelError> {
        self.with(self.accounts.credential().await)
    }

    fn with(&self, stored: Result<Option<Credential>, AccountError>) -> Result<Arc<HttpProvider>, ModelError> {
        let unauthorized = |why: &str| ModelError::new(Fault::Unauthorized, why);
        let (key, is_chatgpt_plan) = match stored {
            Ok(Some(Credential::ApiKey(key))) => (key, false),
            Ok(Some(Credential::ChatGpt(token))) if self.takes_plan_tokens() => (token, true),
            Ok(Some(Credential::ChatGpt(_))) => {
                return Err(unauthorized(
                    "a ChatGPT sign-in works only with OpenAI's own Responses API; use an API key",
                ));
            }
            Ok(None) => return Err(unauthorized("nobody is signed in; run `latigo login`")),
            Err(error) if error.is_transient() => return Err(ModelError::new(Fault::Unreachable, error.to_string())),
            Err(error) => return Err(unauthorized(&error.to_string())),
        };
        let endpoint = Endpoint { api_key: Some(key), is_chatgpt_plan, ..self.keyless.clone() };
        let mut last = self.last.lock();
        match last.as_ref().filter(|provider| *provider.endpoint() == endpoint) {
            Some(provider) => Ok(Arc::clone(provider)),
            None => Ok(Arc::clone(last.insert(Arc::new(HttpProvider::new(endpoint)?)))),
        }
    }

    /// The terms of the sign-in let its tokens go to OpenAI, and otherwise keep them on this machine.
    fn takes_plan_tokens(&self) -> bool {
        let is_openai = self.keyless.public_url().is_some_and(|url| url.starts_with("https://api.openai.com/"));
        self.keyless.wire == Wire::Responses && (is_openai || self.keyless.is_loopback())
    }
}

#[async_trait]
impl ModelProvider for SignedIn {
    async fn respond(&self, request: &Request<'_>) -> Result<Reply, ModelError> {
        let provider = self.current().await?;
        match provider.respond(request).await {
            // A token can be dead before its time by this machine's clock.
            Err(error) if error.fault == Fault::Unauthorized && provider.endpoint().is_chatgpt_plan => {
                self.with(self.accounts.fresh_credential().await)?.respond(request).await
            }
            outcome => outcome,
        }
    }

    async fn warm_up(&self) {
        if let Ok(provider) = self.current().await {
            provider.warm_up().await;
        }
    }

    async fn models(&self) -> Result<Vec<ModelInfo>, ModelError> {
        self.current().await?.models().await
    }

    async fn context_window(&self, model: &str) -> Option<u64> {
        self.current().await.ok()?.context_window(model).await
    }
}
