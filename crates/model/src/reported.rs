//! Making sense of the errors that services report, each in its own words.

use std::time::Duration;

use serde_json::Value;

use crate::{Fault, ModelError};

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

/// What services say when sealed reasoning, or a search of their own, no longer fits the history around it.
const STALE_REASONING_PHRASES: [&str; 7] = [
    "of type 'reasoning'",
    "bound to a different conversation",
    "invalid `signature`",
    "blocks in the latest assistant message cannot be modified",
    "web_search_tool_result",
    "thought_signature",
    "thought signature",
];

/// Codes that mean the same request would fail again, for errors that come with no status.
const REFUSAL_CODES: [&str; 9] = [
    "invalid",
    "policy",
    "not_found",
    "permission",
    "not_eligible",
    "not_supported",
    "unsupported",
    "not_authorized",
    "content_filter",
];

const PLAN_LIMIT_CODE: &str = "subscription_sharing_usage_limit_exceeded";

impl ModelError {
    /// Reads a service's error object, from an HTTP error with `status` or from inside a stream.
    pub(crate) fn reported(error: &Value, status: Option<u16>) -> Self {
        let said = [&error["message"], &error["detail"], error].into_iter().find_map(Value::as_str);
        let said: String = said.map_or_else(|| error.to_string(), str::to_owned).trim().chars().take(2000).collect();
        // OpenRouter's own message says only that the provider behind it failed.
        let behind = error["metadata"]["raw"].as_str().map(|raw| format!(" ({raw:.2000})"));
        let said = said + behind.as_deref().unwrap_or_default();
        let codes = [&error["code"], &error["type"], &error["details"]["error_code"]];
        let codes = codes.map(|code| code.as_str().unwrap_or_default());
        let implied_status = status.or(error["code"].as_u64().and_then(|code| code.try_into().ok()));
        let fault = classify(codes, implied_status, &said.to_lowercase());
        let window = error["n_ctx"].as_u64().or_else(|| window_in_message(&said));
        let how = status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
        let cure = if codes.contains(&PLAN_LIMIT_CODE) { " See https://chatgpt.com/settings/usage" } else { "" };
        Self {
            usage: None,
            fault,
            status,
            retry_after: delay_in_message(&said),
            param: error["param"].as_str().map(Into::into),
            context_window: window.filter(|tokens| fault == Fault::ContextOverflow && *tokens > 0),
            message: format!("the model service answered{how}: {said}{cure}"),
        }
    }
}

fn classify(codes: [&str; 3], status: Option<u16>, message: &str) -> Fault {
    let coded = |parts: &[&str]| codes.iter().any(|code| parts.iter().any(|part| code.contains(part)));
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    match status {
        _ if coded(&QUOTA_CODES) => Fault::QuotaSpent,
        Some(402) => Fault::QuotaSpent,
        Some(429) => Fault::RateLimited,
        _ if coded(&["rate_limit", "slow_down"]) => Fault::RateLimited,
        Some(413) => Fault::ContextOverflow,
        _ if coded(&["context_length_exceeded", "exceed_context_size"]) => Fault::ContextOverflow,
        _ if says(&OVERFLOW_PHRASES) => Fault::ContextOverflow,
        _ if says(&["input token count"]) && says(&["exceeds the maximum"]) => Fault::ContextOverflow,
        _ if coded(&["invalid_encrypted_content"]) => Fault::BadReasoning,
        Some(400 | 404) if says(&STALE_REASONING_PHRASES) => Fault::BadReasoning,
        _ if coded(&["image"]) => Fault::BadImage,
        Some(400 | 422) if says(&["image"]) => Fault::BadImage,
        Some(404 | 500) if says(&["image input"]) => Fault::BadImage,
        Some(401) => Fault::Unauthorized,
        None if coded(&["authentication", "invalid_user"]) => Fault::Unauthorized,
        Some(503 | 529) => Fault::Overloaded,
        _ if coded(&["overloaded", "_unavailable"]) => Fault::Overloaded,
        Some(408 | 409 | 500..) => Fault::ServerError,
        Some(_) => Fault::Refused,
        None if coded(&REFUSAL_CODES) => Fault::Refused,
        None => Fault::ServerError,
    }
}

/// As in "maximum context length is 8192 tokens" and "prompt is too long: 210000 tokens > 200000 maximum".
fn window_in_message(message: &str) -> Option<u64> {
    let leads = ["maximum context length is ", "maximum model length of ", " tokens > ", "tokens allowed ("];
    let (_, rest) = leads.into_iter().find_map(|lead| message.split_once(lead))?;
    rest.split([' ', '.', ')']).next()?.parse().ok()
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
