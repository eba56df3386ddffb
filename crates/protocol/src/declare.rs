//! The macros that turn the list of methods into types.

use schemars::{Schema, SchemaGenerator};
use serde::{Serialize, de::DeserializeOwned};

use crate::jsonrpc::RpcError;

/// Ties the params of a client request to its name and its result.
pub trait Method: Serialize + DeserializeOwned {
    const NAME: &'static str;
    type Response: Serialize + DeserializeOwned;
}

/// Ties the params of a server request to the result that answers it.
pub trait ServerMethod {
    /// Its default declines.
    type Response: Serialize + Default;
}

/// Describes a type, and adds what it refers to to the generator's definitions.
pub(crate) type Describe = fn(&mut SchemaGenerator) -> Schema;

/// One row of the list of methods.
pub(crate) struct Signature {
    pub(crate) name: &'static str,
    pub(crate) params: Describe,
    /// A notification has none.
    pub(crate) result: Option<Describe>,
}

macro_rules! signature {
    ($name:literal, $params:ty, $result:expr) => {
        Signature { name: $name, params: schemars::SchemaGenerator::subschema_for::<$params>, result: $result }
    };
    ($name:literal ($params:ty)) => {
        signature!($name, $params, None)
    };
    ($name:literal ($params:ty) -> $response:ty) => {
        signature!($name, $params, Some(schemars::SchemaGenerator::subschema_for::<$response>))
    };
}

pub(crate) fn parse_params<P: Method>(json: &str) -> Result<P, RpcError> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
        .map_err(|error| RpcError::invalid_params(format_args!("invalid params for {}: {error}", P::NAME)))
}

macro_rules! client_requests {
    // `$d` is a dollar sign, which the macro that this one defines needs.
    ($d:tt $($variant:ident = $name:literal ($params:ty) -> $response:ty;)*) => {
        /// What a client can ask.
        #[derive(Debug, Clone, PartialEq, Serialize)]
        #[serde(tag = "method", content = "params")]
        pub enum ClientRequest {
            $(#[serde(rename = $name)] $variant($params),)*
        }

        impl ClientRequest {
            pub(crate) const SIGNATURES: &[Signature] = &[$(signature!($name ($params) -> $response)),*];

            /// Reads the params of `method` from JSON text.
            pub fn parse(method: &str, params: &str) -> Result<Self, RpcError> {
                match method {
                    $($name => parse_params(params).map(Self::$variant),)*
                    _ => Err(RpcError::unknown_method(method)),
                }
            }
        }

        $(impl Method for $params {
            const NAME: &'static str = $name;
            type Response = $response;
        })*

        /// Evaluates an expression with the params of a [`ClientRequest`], whichever type they have.
        #[macro_export]
        macro_rules! with_params {
            ($d request:expr, |$d params:ident| $d body:expr) => {
                match $d request {
                    $(latigo_protocol::ClientRequest::$variant($d params) => $d body,)*
                }
            };
        }
    };
}

macro_rules! server_messages {
    ($(#[$doc:meta])* $kind:ident { $($variant:ident = $name:literal ($params:ty) $(-> $response:ty)?;)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "method", content = "params")]
        pub enum $kind {
            $(#[serde(rename = $name)] $variant($params),)*
        }

        $($(impl ServerMethod for $params {
            type Response = $response;
        })?)*

        impl $kind {
            pub(crate) const SIGNATURES: &[Signature] = &[$(signature!($name ($params) $(-> $response)?)),*];

            /// Reads the params of `method` from JSON text, with a fraction of the code that `Deserialize` takes.
            pub fn parse(method: &str, params: &str) -> serde_json::Result<Self> {
                match method {
                    $($name => serde_json::from_str(params).map(Self::$variant),)*
                    _ => Err(serde::de::Error::custom(RpcError::unknown_method(method))),
                }
            }

            pub fn method(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $name,)*
                }
            }
        }
    };
}

pub(crate) use client_requests;
pub(crate) use server_messages;
pub(crate) use signature;
