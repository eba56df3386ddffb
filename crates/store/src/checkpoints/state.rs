//! What a checkpoint knows of a path. The JSON form of these types is stored.

use std::path::PathBuf;

use latigo_protocol::{ThreadId, TurnId};
use serde::{Deserialize, Serialize};

pub use blake3::Hash as Digest;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum State {
    Absent,
    File {
        mode: u32,
        #[serde(with = "hex")]
        digest: Digest,
    },
    Link {
        #[serde(with = "hex")]
        digest: Digest,
    },
    Folder {
        mode: u32,
    },
    /// Something is there, and no copy of it was kept.
    Uncovered {
        why: Gap,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum Gap {
    #[error("git ignores it")]
    Ignored,
    #[error("it is git's own")]
    Git,
    #[error("it is larger than undo.max_file_mib")]
    TooLarge,
    #[error("the workspace has too many files, or takes more than half of undo.max_total_mib")]
    NoRoom,
    #[error("it comes from something that has no copy")]
    Arrived,
    #[error("it could not be read")]
    Unreadable,
    #[error("it is not an ordinary file")]
    Special,
}

impl State {
    pub fn digest(&self) -> Option<Digest> {
        if let Self::File { digest, .. } | Self::Link { digest } = self { Some(*digest) } else { None }
    }

    pub fn gap(&self) -> Option<Gap> {
        if let Self::Uncovered { why } = self { Some(*why) } else { None }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    /// Absolute, and through no link.
    pub path: PathBuf,
    pub before: State,
    pub after: State,
}

/// The changes of one turn, or of one undo.
#[derive(Debug, Clone)]
pub struct Set {
    pub thread: ThreadId,
    /// `None` for an undo.
    pub turn: Option<TurnId>,
    pub root: PathBuf,
    /// When the turn could first have written anything, or when the undo was made.
    pub at_ms: i64,
    /// Why it may lack changes that commands made.
    pub gap: Option<String>,
}

/// As hexadecimal digits, which SQL can turn back into a key of `blobs`.
mod hex {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    use super::Digest;

    pub(super) fn serialize<S: Serializer>(digest: &Digest, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&digest.to_hex())
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Digest, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}
