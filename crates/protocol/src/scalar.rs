//! Small values with a wire form of their own.

use std::{
    ops::Deref,
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use macro_rules_attribute::apply;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

/// The params or result of a method that has nothing to say.
#[apply(wire!)]
#[derive(Default)]
pub struct Empty {}

/// Milliseconds since the Unix epoch.
pub fn unix_millis(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

/// Bytes that travel as base64 text.
#[derive(Debug, Clone, PartialEq, Default, schemars::JsonSchema)]
pub struct Base64(#[schemars(with = "String")] pub Vec<u8>);

impl Serialize for Base64 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&base64::display::Base64Display::new(&self.0, &BASE64_STANDARD))
    }
}

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let decoded = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
        decoded.map(Self).map_err(|error| D::Error::custom(format_args!("not base64: {error}")))
    }
}

/// A path that means the same to client and server, whatever their working directories.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "PathBuf")]
pub struct AbsolutePath(PathBuf);

#[derive(Debug, thiserror::Error)]
#[error("{0} is not an absolute path")]
pub struct RelativePath(PathBuf);

impl TryFrom<PathBuf> for AbsolutePath {
    type Error = RelativePath;

    fn try_from(path: PathBuf) -> Result<Self, RelativePath> {
        if path.is_absolute() { Ok(Self(path)) } else { Err(RelativePath(path)) }
    }
}

impl Deref for AbsolutePath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl AsRef<Path> for AbsolutePath {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}

/// Clients send `null` for any parameter that they leave unset.
pub(crate) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or_default())
}

/// For a field whose `null` (clear it) differs from its absence (leave it).
pub(crate) fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Option<T>, D::Error> {
    T::deserialize(input).map(Some)
}
