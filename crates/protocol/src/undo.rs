//! Putting back the files that turns changed.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use macro_rules_attribute::apply;

use crate::{ThreadId, TurnId, scalar::or_default};

/// Undoes the last turn that changed files and has not been undone.
#[apply(wire!)]
pub struct UndoParams {
    pub thread_id: ThreadId,
    #[serde(flatten)]
    pub undo: Undo,
}

#[apply(wire!)]
#[derive(Default)]
pub struct Undo {
    /// Undoes this turn and all that came after it.
    pub to_turn_id: Option<TurnId>,
    /// Only says what would happen.
    #[serde(default, deserialize_with = "or_default")]
    pub dry_run: bool,
    /// Also erases those turns from the conversation, which no redo brings back.
    #[serde(default, deserialize_with = "or_default")]
    pub conversation: bool,
}

/// Undoes the last undo.
#[apply(wire!)]
pub struct RedoParams {
    pub thread_id: ThreadId,
    #[serde(default, deserialize_with = "or_default")]
    pub dry_run: bool,
}

#[apply(wire!)]
#[derive(Default)]
pub struct UndoResponse {
    /// The turns whose changes it was about, oldest first.
    pub turn_ids: Vec<TurnId>,
    /// How many turns `conversation` erases: those, and all that came after the first.
    pub turns_to_erase: usize,
    /// What they changed, in order of path. A folder that comes or goes with what is in it is left out.
    pub paths: Vec<UndonePath>,
}

#[apply(wire!)]
pub struct UndonePath {
    /// Bytes that are not UTF-8 are replaced.
    pub path: PathBuf,
    pub outcome: UndoOutcome,
    /// Why it was not covered, or failed.
    pub reason: Option<String>,
}

#[apply(wire!)]
#[derive(Copy, Eq)]
pub enum UndoOutcome {
    Restored,
    Removed,
    /// Someone has changed it since, and their change stays.
    Conflict,
    /// No copy of it was kept.
    NotCovered,
    Failed,
}

impl UndonePath {
    /// The path from `cwd`, and any reason.
    pub fn describe(&self, cwd: &Path) -> String {
        let path = self.path.strip_prefix(cwd).ok().filter(|below| *below != "").unwrap_or(&self.path).display();
        self.reason.as_ref().map_or_else(|| path.to_string(), |reason| format!("{path}: {reason}"))
    }
}

impl UndoOutcome {
    pub fn is_done(self) -> bool {
        matches!(self, Self::Restored | Self::Removed)
    }
}

impl fmt::Display for UndoOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Restored => "restored",
            Self::Removed => "removed",
            Self::Conflict => "conflict",
            Self::NotCovered => "not covered",
            Self::Failed => "failed",
        })
    }
}
