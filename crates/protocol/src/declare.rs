//! The macros that turn the list of methods into types.

use serde::{Serialize, de::DeserializeOwned};

use crate::jsonrpc::RpcError;

/// Ties the params of a client request to its name and its result.
pub trait Method: Serialize + DeserializeOwned {
    const NAME: &'static str;
    type Response: Serialize + DeserializeOwned;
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

        impl $kind {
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
