//! The account, and a client's sign-in while it waits for the browser.

use std::sync::Arc;

use latigo_core::{
    Harness, LoginError,
    accounts::{AccountError, Logout, SignIn},
};
use latigo_protocol::{jsonrpc::RpcError, *};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{Call, Failure, Serve, Served, invalid};
use crate::outbox::Outbox;

/// A client has at most one. It is cancelled by any other change to the account, and when the client leaves.
#[derive(Default)]
pub(crate) struct PendingLogin(Mutex<Option<Waiting>>);

struct Waiting {
    login_id: String,
    /// Dropping this cancels the sign-in.
    cancel: oneshot::Sender<()>,
}

impl PendingLogin {
    fn cancel(&self) {
        self.0.lock().take();
    }
}

impl From<LoginError> for Failure {
    fn from(error: LoginError) -> Self {
        match error {
            LoginError::Account(AccountError::Read { .. } | AccountError::Write { .. } | AccountError::Listen(_)) => {
                Self(RpcError::internal(error))
            }
            _ => invalid(error),
        }
    }
}

impl Serve for GetAccountParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        if self.refresh_token {
            match call.harness().accounts().fresh_credential().await {
                Err(AccountError::SignedOut(_)) => call.notify_after_answer(updated(call.harness())),
                Err(error) if !error.is_transient() => return Err(LoginError::from(error).into()),
                _ => {}
            }
        }
        Ok(call.harness().read_account()?)
    }
}

impl Serve for LoginAccountParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        match self {
            Self::ApiKey { api_key } => {
                call.harness().log_in_with_key(&api_key.0).await?;
                call.connection.login.cancel();
                call.notify_after_answer(completed(None, None));
                call.notify_after_answer(updated(call.harness()));
                Ok(LoginAccountResponse::ApiKey)
            }
            Self::Chatgpt => {
                let sign_in = call.harness().begin_sign_in(false).await?;
                let (login_id, auth_url) = (ItemId::generate().to_string(), sign_in.url());
                let (cancel, cancelled) = oneshot::channel();
                *call.connection.login.0.lock() = Some(Waiting { login_id: login_id.clone(), cancel });
                let (harness, outbox) = (call.harness().clone(), Arc::clone(&call.connection.outbox));
                tokio::spawn(await_browser(sign_in, login_id.clone(), cancelled, harness, outbox));
                Ok(LoginAccountResponse::Chatgpt { login_id, auth_url })
            }
            Self::Unsupported => Err(invalid("this kind of login is not supported; use the type apiKey or chatgpt")),
        }
    }
}

async fn await_browser(
    sign_in: SignIn,
    login_id: String,
    cancelled: oneshot::Receiver<()>,
    harness: Harness,
    outbox: Arc<Outbox>,
) {
    let error = tokio::select! {
        biased;
        _ = cancelled => Some("the sign-in was cancelled".into()),
        outcome = sign_in.finish() => outcome.err().map(|error| error.to_string()),
    };
    drop(sign_in);
    let is_signed_in = error.is_none();
    outbox.notify(completed(Some(login_id), error));
    if is_signed_in {
        outbox.notify(updated(&harness));
    }
}

impl Serve for CancelLoginAccountParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        let is_named = |waiting: &mut Waiting| waiting.login_id == self.login_id && !waiting.cancel.is_closed();
        let status = match call.connection.login.0.lock().take_if(is_named) {
            Some(_) => CancelLoginStatus::Canceled,
            None => CancelLoginStatus::NotFound,
        };
        Ok(CancelLoginAccountResponse { status })
    }
}

impl Serve for LogoutAccountParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        call.connection.login.cancel();
        if let Logout::NotRevoked(error) = call.harness().accounts().log_out().await.map_err(LoginError::from)? {
            let summary = format!("the tokens are gone from this machine, but could not be revoked: {error}");
            call.notify_after_answer(ServerNotification::ConfigWarning(ConfigWarningNotification { summary }));
        }
        call.notify_after_answer(updated(call.harness()));
        Ok(Empty {})
    }
}

impl Serve for GetAccountRateLimitsParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        // Clients match on this text to tell that there is nothing to show.
        let Some(Account::Chatgpt { plan_type, .. }) = call.harness().stored_account()? else {
            return Err(invalid("chatgpt authentication required to read rate limits"));
        };
        Ok(GetAccountRateLimitsResponse { rate_limits: RateLimitSnapshot { plan_type, primary: (), secondary: () } })
    }
}

fn completed(login_id: Option<String>, error: Option<String>) -> ServerNotification {
    ServerNotification::AccountLoginCompleted(AccountLoginCompletedNotification {
        login_id,
        success: error.is_none(),
        error,
    })
}

fn updated(harness: &Harness) -> ServerNotification {
    ServerNotification::AccountUpdated(harness.stored_account().unwrap_or_default().into())
}
