//! What went wrong with a model request, sorted by what can be done about it.

use std::{fmt, time::Duration};

use latigo_protocol::TokenUsage;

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
    /// The size of the model's context, which some services give when it overflows.
    pub context_window: Option<u64>,
    /// What a reply has cost although it was not finished.
    pub usage: Option<Box<TokenUsage>>,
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

impl ModelError {
    /// Whether it is the history that the service objects to: its length, or some entry in it.
    pub fn blames_history(&self) -> bool {
        let names_entry = |text: &str| {
            ["input[", "messages[", "messages."]
                .iter()
                .any(|list| text.split(list).skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit())))
        };
        self.fault == Fault::ContextOverflow
            || self.fault == Fault::Refused && self.param.iter().chain([&self.message]).any(|text| names_entry(text))
    }

    pub fn new(fault: Fault, message: impl Into<String>) -> Self {
        Self {
            fault,
            message: message.into(),
            status: None,
            retry_after: None,
            param: None,
            context_window: None,
            usage: None,
        }
    }

    pub(crate) fn garbled(cause: impl fmt::Display) -> Self {
        Self::new(Fault::Disconnected, format!("the model's reply is garbled: {cause}"))
    }

    pub(crate) fn silent() -> Self {
        Self::new(Fault::Disconnected, "the model's reply fell silent")
    }

    pub(crate) fn broke_off(cause: impl fmt::Display) -> Self {
        Self::new(Fault::Disconnected, format!("the model's reply broke off: {cause}"))
    }

    pub(crate) fn too_large(what: &str, limit: usize) -> Self {
        Self::new(Fault::Refused, format!("the model sent {what} of over {} MiB", limit >> 20))
    }

    pub(crate) fn unfinished(fault: Fault, reason: &str) -> Self {
        Self::new(fault, format!("the model stopped before it had finished: {reason}"))
    }

    pub(crate) fn costing(self, usage: Option<TokenUsage>) -> Self {
        Self { usage: self.usage.or(usage.map(Box::new)), ..self }
    }

    /// Whether the service's words hold one of these lower-case phrases.
    pub(crate) fn mentions(&self, phrases: &[&str]) -> bool {
        let message = self.message.to_lowercase();
        phrases.iter().any(|phrase| message.contains(phrase))
    }
}
