//! Coming back to a thread: where a client left off, and asking for what came after.

use std::{fmt, str::FromStr};

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

use crate::{Thread, ThreadId, ThreadSettings};

/// A place in one thread's events. It holds across connections and restarts of the server.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Cursor {
    /// The position of the first record that comes after it.
    pub next: u64,
    /// When the last turn before it began, or zero. Positions are used again after a revert, and this tells them apart.
    pub turn_ms: u64,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:.100} is not a cursor that this server gave")]
pub struct InvalidCursor(String);

impl Cursor {
    /// The place just after the record at `position`, in a turn that began at `turn_ms`.
    pub fn after(position: u64, turn_ms: i64) -> Self {
        Self { next: position + 1, turn_ms: turn_ms.unsigned_abs() }
    }
}

impl FromStr for Cursor {
    type Err = InvalidCursor;

    fn from_str(text: &str) -> Result<Self, InvalidCursor> {
        let read =
            |(next, turn_ms): (&str, &str)| Some(Self { next: next.parse().ok()?, turn_ms: turn_ms.parse().ok()? });
        text.split_once('-').and_then(read).ok_or_else(|| InvalidCursor(text.into()))
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.next, self.turn_ms)
    }
}

impl TryFrom<String> for Cursor {
    type Error = InvalidCursor;

    fn try_from(text: String) -> Result<Self, InvalidCursor> {
        text.parse()
    }
}

impl From<Cursor> for String {
    fn from(cursor: Cursor) -> Self {
        cursor.to_string()
    }
}

/// Subscribes to a thread. The events after the cursor follow the response, and then the live ones.
#[apply(wire!)]
pub struct CatchUpParams {
    pub thread_id: ThreadId,
    pub cursor: Cursor,
}

#[apply(wire!)]
pub struct CatchUpResponse {
    /// Without its turns.
    pub thread: Thread,
    pub thread_settings: ThreadSettings,
}

/// No server sends this. A transport that reconnects by itself does, to its own client.
#[apply(wire!)]
pub struct ConnectionNotification {
    pub is_up: bool,
    /// Why it is down.
    pub cause: Option<String>,
}
