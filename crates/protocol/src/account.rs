//! The user's OpenAI account.

use std::fmt;

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

use crate::scalar::or_default;

#[apply(wire!)]
#[derive(Default)]
pub struct GetAccountParams {
    /// Renews a ChatGPT access token first.
    #[serde(default, deserialize_with = "or_default")]
    pub refresh_token: bool,
}

#[apply(wire!)]
pub struct GetAccountResponse {
    pub account: Option<Account>,
    /// Whether the configured provider needs an account at all.
    pub requires_openai_auth: bool,
}

#[apply(tagged!)]
pub enum Account {
    ApiKey,
    Chatgpt { email: Option<String>, plan_type: PlanType },
}

#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PlanType {
    Free,
    Go,
    Plus,
    Pro,
    Prolite,
    Promax,
    Team,
    Business,
    Enterprise,
    Edu,
    #[default]
    #[serde(other)]
    Unknown,
}

impl From<&str> for PlanType {
    fn from(name: &str) -> Self {
        Self::deserialize(serde_json::Value::from(name)).unwrap_or_default()
    }
}

#[apply(tagged!)]
pub enum LoginAccountParams {
    ApiKey {
        api_key: Secret,
    },
    Chatgpt,
    /// A device code, tokens that the client manages, or a cloud vendor's keys.
    #[serde(other)]
    #[schemars(skip)]
    Unsupported,
}

/// Text that `Debug` does not show.
#[derive(Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[redacted]")
    }
}

#[apply(tagged!)]
pub enum LoginAccountResponse {
    ApiKey,
    /// The client opens `auth_url` in a browser, and `account/login/completed` tells how it went.
    Chatgpt {
        login_id: String,
        auth_url: String,
    },
}

#[apply(wire!)]
pub struct CancelLoginAccountParams {
    pub login_id: String,
}

#[apply(wire!)]
pub struct CancelLoginAccountResponse {
    pub status: CancelLoginStatus,
}

#[apply(wire!)]
#[derive(Copy)]
pub enum CancelLoginStatus {
    Canceled,
    NotFound,
}

#[apply(wire!)]
pub struct LogoutAccountParams {}

#[apply(wire!)]
pub struct GetAccountRateLimitsParams {}

#[apply(wire!)]
pub struct GetAccountRateLimitsResponse {
    pub rate_limits: RateLimitSnapshot,
}

/// The route that Latigo signs in by reports no usage, so the plan is all there is to tell.
#[apply(wire!)]
pub struct RateLimitSnapshot {
    pub plan_type: PlanType,
    pub primary: (),
    pub secondary: (),
}

#[apply(wire!)]
pub struct AccountLoginCompletedNotification {
    /// Null for an API key.
    pub login_id: Option<String>,
    pub success: bool,
    pub error: Option<String>,
}

#[apply(wire!)]
pub struct AccountUpdatedNotification {
    pub auth_mode: Option<AuthMode>,
    pub plan_type: Option<PlanType>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AuthMode {
    ApiKey,
    Chatgpt,
}

impl From<Option<Account>> for AccountUpdatedNotification {
    fn from(account: Option<Account>) -> Self {
        let (auth_mode, plan_type) = match account {
            None => (None, None),
            Some(Account::ApiKey) => (Some(AuthMode::ApiKey), None),
            Some(Account::Chatgpt { plan_type, .. }) => (Some(AuthMode::Chatgpt), Some(plan_type)),
        };
        Self { auth_mode, plan_type }
    }
}
