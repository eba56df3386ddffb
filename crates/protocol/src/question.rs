//! Questions that the agent puts to the user in the middle of a turn.

use std::collections::BTreeMap;

use macro_rules_attribute::apply;

use crate::{ItemId, ThreadId, TurnId, scalar::or_default};

#[apply(wire!)]
pub struct UserInputParams {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub item_id: ItemId,
    pub questions: Vec<UserQuestion>,
    /// Always true: the turn waits for as long as the user takes.
    pub is_blocking: bool,
}

#[apply(wire!)]
pub struct UserQuestion {
    pub id: String,
    /// A word or two, for a tab or a label.
    #[serde(default, deserialize_with = "or_default")]
    pub header: String,
    pub question: String,
    pub options: Option<Vec<UserOption>>,
    /// Whether the user may answer in words of their own.
    #[serde(default)]
    pub is_other: bool,
}

#[apply(wire!)]
pub struct UserOption {
    pub label: String,
    #[serde(default, deserialize_with = "or_default")]
    pub description: String,
}

#[apply(wire!)]
#[derive(Default)]
pub struct UserInputResponse {
    /// By the id of the question.
    pub answers: BTreeMap<String, UserAnswer>,
}

#[apply(wire!)]
pub struct UserAnswer {
    pub answers: Vec<String>,
}
