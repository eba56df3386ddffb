//! Why a user's request fails, in the protocol's terms.

use latigo_core::Error;
use latigo_protocol::jsonrpc::RpcError;
use latigo_store::{StoreError, postgres::DatabaseError};

pub(super) struct Failure(pub(super) RpcError);

pub(super) fn invalid(why: impl ToString) -> Failure {
    Failure(RpcError::invalid_request(why))
}

impl From<DatabaseError> for Failure {
    fn from(error: DatabaseError) -> Self {
        match error {
            // These two are raised by the schema's own functions.
            DatabaseError::Refused { code, message } if code == "P0001" || code == "LT001" => invalid(message),
            DatabaseError::Unreachable(_) => Self(RpcError::overloaded(error)),
            _ => Self(RpcError::internal(error)),
        }
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        match &error {
            StoreError::NotFound(_) | StoreError::Busy(_) => invalid(error),
            StoreError::Backend(cause) if matches!(cause.downcast_ref(), Some(DatabaseError::Unreachable(_))) => {
                Self(RpcError::overloaded(cause))
            }
            _ => Self(RpcError::internal(error)),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        if let Error::Store(error) = error { error.into() } else { invalid(error) }
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self(RpcError::invalid_params(error))
    }
}
