//! What can go wrong with a server.

use std::{error::Error, time::Duration};

use latigo_account::AccountError;
use rmcp::{
    ErrorData, ServiceError,
    service::ClientInitializeError,
    transport::{AuthError, streamable_http_client::StreamableHttpError},
};

use crate::MAX_MESSAGE_BYTES;

/// Its text holds none of the server's configured credentials, and is short enough to show.
#[derive(Debug, Clone, thiserror::Error)]
#[error("the MCP server `{server}` {fault}{}", self.cure())]
pub struct McpError {
    pub server: String,
    pub fault: Fault,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("is not set up properly: {0}")]
    Settings(String),
    #[error("cannot be started: {0}")]
    Spawn(String),
    #[error("cannot be reached: {0}")]
    Unreachable(String),
    #[error("did not start within {0:?}")]
    SlowStart(Duration),
    #[error("did not finish a list within {0:?}")]
    SlowList(Duration),
    #[error("did not answer within {0:?}")]
    SlowAnswer(Duration),
    /// With its exit code and last words, if it is a program.
    #[error("has stopped{0}")]
    Stopped(String),
    #[error("needs a login")]
    NeedsLogin,
    #[error("needs a login with more rights ({0})")]
    NeedsScope(String),
    #[error("did not accept the configured credentials")]
    BadCredentials,
    #[error("cannot be signed in to: {0}")]
    SignIn(String),
    #[error("answered with error {code}: {message}")]
    Refused { code: i32, message: String },
    #[error("sent a message of more than {} MiB", MAX_MESSAGE_BYTES >> 20)]
    TooLarge,
    #[error("sent a bad reply: {0}")]
    BadReply(String),
}

impl McpError {
    pub fn needs_login(&self) -> bool {
        matches!(self.fault, Fault::NeedsLogin | Fault::NeedsScope(_))
    }

    fn cure(&self) -> String {
        match self.fault {
            _ if self.needs_login() => format!("; run `latigo mcp login {}`", self.server),
            Fault::SlowStart(_) | Fault::SlowList(_) => "; startup_timeout_sec sets that limit".into(),
            Fault::SlowAnswer(_) => "; tool_timeout_sec sets that limit".into(),
            _ => String::new(),
        }
    }
}

impl Fault {
    /// The part that was written elsewhere.
    pub(crate) fn detail(&mut self) -> Option<&mut String> {
        match self {
            Self::Settings(text)
            | Self::Spawn(text)
            | Self::Unreachable(text)
            | Self::Stopped(text)
            | Self::NeedsScope(text)
            | Self::SignIn(text)
            | Self::Refused { message: text, .. }
            | Self::BadReply(text) => Some(text),
            Self::SlowStart(_)
            | Self::SlowList(_)
            | Self::SlowAnswer(_)
            | Self::NeedsLogin
            | Self::BadCredentials
            | Self::TooLarge => None,
        }
    }

    /// Whether the server may have acted on the request all the same.
    pub fn leaves_outcome_unknown(&self) -> bool {
        matches!(
            self,
            Self::Unreachable(_) | Self::SlowAnswer(_) | Self::Stopped(_) | Self::TooLarge | Self::BadReply(_)
        )
    }

    fn of_transport(error: &(dyn Error + 'static)) -> Self {
        match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
            // This is how `http.rs` hands a fault through the library.
            Some(StreamableHttpError::Io(error)) => {
                let fault = error.get_ref().and_then(|inner| inner.downcast_ref().cloned());
                fault.unwrap_or_else(|| Self::Unreachable(error.to_string()))
            }
            Some(StreamableHttpError::ResponseBodyTooLarge { .. }) => Self::TooLarge,
            Some(StreamableHttpError::UnexpectedServerResponse(text)) => Self::BadReply(text.to_string()),
            Some(StreamableHttpError::UnexpectedContentType(kind)) => {
                Self::BadReply(format!("its content type is {}", kind.as_deref().unwrap_or("missing")))
            }
            Some(StreamableHttpError::TransportChannelClosed) | None => Self::Stopped(String::new()),
            Some(other) => Self::Unreachable(other.to_string()),
        }
    }
}

impl From<ErrorData> for Fault {
    fn from(error: ErrorData) -> Self {
        // The data may hold the one thing that helps, such as a page for the user to visit.
        let data = error.data.map(|data| format!(" {data}")).unwrap_or_default();
        Self::Refused { code: error.code.0, message: format!("{}{data}", error.message) }
    }
}

impl From<ServiceError> for Fault {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => error.into(),
            ServiceError::TransportSend(error) => Self::of_transport(&*error.error),
            ServiceError::TransportClosed => Self::Stopped(String::new()),
            ServiceError::ResponseTooLarge { .. } => Self::TooLarge,
            other => Self::BadReply(other.to_string()),
        }
    }
}

impl From<ClientInitializeError> for Fault {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => (*fallback).into(),
            ClientInitializeError::JsonRpcError(error) => error.into(),
            ClientInitializeError::TransportError { error, .. } => Self::of_transport(&*error.error),
            ClientInitializeError::ConnectionClosed(_) => Self::Stopped(String::new()),
            ClientInitializeError::ResponseTooLarge { .. } => Self::TooLarge,
            ClientInitializeError::NoCompatibleProtocolVersion { server_supported, .. } => {
                let versions: Vec<_> = server_supported.iter().map(ToString::to_string).collect();
                Self::BadReply(format!("it speaks only versions that Latigo does not ({})", versions.join(", ")))
            }
            other => Self::BadReply(other.to_string()),
        }
    }
}

impl From<AuthError> for Fault {
    fn from(error: AuthError) -> Self {
        match error {
            AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_) => Self::NeedsLogin,
            AuthError::DiscoveryRequestFailed { source, .. } => Self::SignIn(source.to_string()),
            other => Self::SignIn(other.to_string()),
        }
    }
}

impl From<AccountError> for Fault {
    fn from(error: AccountError) -> Self {
        Self::SignIn(error.to_string())
    }
}
