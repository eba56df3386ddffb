//! Why the proxy made no connection.

use std::{io, net::SocketAddr};

use crate::Target;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0} is not on the network allowlist")]
    Unlisted(Target),
    #[error("the connection to {0} was not approved")]
    Declined(Target),
    #[error("{target} leads to {}, which is not a public address and is not on the network allowlist", address.ip())]
    Private { target: Target, address: SocketAddr },
    #[error(
        "{0} does not resolve on this machine, so it may lead to a private address; \
         set sandbox.trust_upstream_lookups = true to leave that to your own proxy"
    )]
    Unchecked(Target),
    #[error("cannot reach {target}: {source}")]
    Unreachable { target: Target, source: io::Error },
}

impl Refusal {
    /// The entry that the allowlist lacks.
    pub fn missing_entry(&self) -> Option<String> {
        match self {
            Self::Unlisted(target) => Some(target.to_string()),
            Self::Private { address, .. } => Some(address.to_string()),
            Self::Declined(_) | Self::Unchecked(_) | Self::Unreachable { .. } => None,
        }
    }

    pub(crate) fn unreachable(target: &Target, source: io::Error) -> Self {
        Self::Unreachable { target: target.clone(), source }
    }
}
