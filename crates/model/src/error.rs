//! What went wrong with a model request, sorted by what can be done about it.

use std::time::Duration;

use serde_json::Value;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub fault: Fault,
    pub message: String,
    pub status: Option<u16>,
    /// How long the service asked us to wait.
    pub retry_after: Option<Duration>,
    /// The request parameter that the service objects to.
    pub param: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    Unreachable,
    /// The reply broke off or fell silent.
    Disconnected,
    RateLimited,
    Overloaded,
    ServerError,
    /// The history must shrink.
    ContextOverflow,
    /// Sealed reasoning in the history is not valid for this service or account.
    BadReasoning,
    /// An image in the history cannot be read.
    BadImage,
    QuotaSpent,
    Unauthorized,
    /// The same request would fail again.
    Refused,
}

impl Fault {
    /// Whether the same request may succeed later.
    pub fn is_transient(self) -> bool {
        matches!(
            self,
            Self::Unreachable | Self::Disconnected | Self::RateLimited | Self::Overloaded | Self::ServerError
        )
    }
}

const QUOTA_CODES: [&str; 8] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit_exceeded",
    "spend_limit_reached",
    "usage_limit_exceeded",
    "usage_limit_reached",
    "usage_not_included",
    "billing_error",
];

/// Services agree on no code for an overflow, so it is known by its wording too.
const OVERFLOW_PHRASES: [&str; 9] = [
    "exceeds the context window",
    "maximum context length",
    "maximum model length",
    "available context size",
    "greater than the context length",
    "exceeds the maximum number of tokens",
    "prompt too long",
    "prompt is too long",
    "exceed context limit",
];

impl ModelError {
    pub fn new(fault: Fault, message: impl Into<String>) -> Self {
        Self { fault, message: message.into(), status: None, retry_after: None, param: None }
    }

    /// Reads a service's error object, from an HTTP error with `status` or from inside a stream.
    pub(crate) fn reported(error: &Value, status: Option<u16>) -> Self {
        let said = [&error["message"], &error["detail"], error].into_iter().find_map(Value::as_str);
        let said: String = said.map_or_else(|| error.to_string(), str::to_owned).trim().chars().take(2000).collect();
        let codes = [&error["code"], &error["type"]].map(|code| code.as_str().unwrap_or_default());
        let implied_status = status.or(error["code"].as_u64().and_then(|code| code.try_into().ok()));
        let fault = classify(codes, implied_status, &said.to_lowercase());
        let how = status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
        let cure = if fault == Fault::Unauthorized { " Check the provider's API key." } else { "" };
        Self {
            fault,
            status,
            retry_after: delay_in_message(&said),
            param: error["param"].as_str().map(Into::into),
            message: format!("the model service answered{how}: {said}{cure}"),
        }
    }
}

fn classify(codes: [&str; 2], status: Option<u16>, message: &str) -> Fault {
    let coded = |parts: &[&str]| codes.iter().any(|code| parts.iter().any(|part| code.contains(part)));
    match status {
        _ if coded(&QUOTA_CODES) => Fault::QuotaSpent,
        Some(402) => Fault::QuotaSpent,
        Some(429) => Fault::RateLimited,
        _ if coded(&["rate_limit", "slow_down"]) => Fault::RateLimited,
        Some(413) => Fault::ContextOverflow,
        _ if coded(&["context_length_exceeded", "exceed_context_size"]) => Fault::ContextOverflow,
        _ if OVERFLOW_PHRASES.iter().any(|phrase| message.contains(phrase)) => Fault::ContextOverflow,
        _ if coded(&["invalid_encrypted_content"]) => Fault::BadReasoning,
        Some(400 | 404) if message.contains("of type 'reasoning'") => Fault::BadReasoning,
        _ if coded(&["image"]) => Fault::BadImage,
        Some(400) if message.contains("image") => Fault::BadImage,
        Some(401) => Fault::Unauthorized,
        Some(503 | 529) => Fault::Overloaded,
        _ if coded(&["overloaded"]) => Fault::Overloaded,
        Some(408 | 409 | 500..) => Fault::ServerError,
        Some(_) => Fault::Refused,
        None if coded(&["invalid", "policy", "not_found", "permission", "authentication"]) => Fault::Refused,
        None => Fault::ServerError,
    }
}

/// Inside a stream there are no headers, only words such as "try again in 1.5s".
fn delay_in_message(message: &str) -> Option<Duration> {
    let (_, rest) = message.split_once("ry again in ")?;
    let (number, unit) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let scale = match unit.trim_start().as_bytes() {
        [b'm', b's', ..] => 0.001,
        [b'm', ..] => 60.0,
        [b's', ..] => 1.0,
        _ => return None,
    };
    Duration::try_from_secs_f64(number.parse::<f64>().ok()? * scale).ok()
}
