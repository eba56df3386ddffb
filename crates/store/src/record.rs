//! The entries of a thread's log. Their JSON form is the stored format, so it only changes with a migration.

use latigo_protocol::{PlanStep, ThreadItem, TokenUsage, TurnError, TurnId, TurnStatus, context::ContextItem};
use serde::{Deserialize, Serialize};

/// A record's position in its thread. Positions count from zero, with no gaps.
pub type Seq = u64;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Record {
    TurnStarted {
        id: TurnId,
        at_ms: i64,
    },
    /// A tool is about to act. Should the process die, this is all that tells of it.
    ItemStarted(ThreadItem),
    /// An item exactly as clients saw it completed.
    Item {
        turn_id: TurnId,
        item: ThreadItem,
    },
    TurnEnded {
        status: TurnStatus,
        error: Option<TurnError>,
        at_ms: i64,
    },
    /// Something that the model was told, or said.
    Context(ContextItem),
    /// The model's context starts afresh here, from the earlier `Context` records named in `kept`.
    Compacted {
        kept: Vec<Seq>,
    },
    /// The provider refused something in the context so far, and it is left out from now on.
    Scrubbed(Scrub),
    /// What one model response cost, and what the thread has cost with it.
    Usage {
        last: TokenUsage,
        total: TokenUsage,
        /// The size of the model's context, if it was known.
        #[serde(skip_serializing_if = "Option::is_none")]
        window: Option<u64>,
    },
    Plan {
        explanation: Option<String>,
        steps: Vec<PlanStep>,
    },
    /// The message that a client calls `client_id` is in the log, so it is not taken again.
    Receipt {
        client_id: String,
        turn_id: TurnId,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Scrub {
    Reasoning,
    Images,
}

/// What a record is, so that a reader can skip the rest unread. The numbers are stored.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    TurnStarted = 0,
    TurnEnded = 1,
    ItemStarted = 2,
    /// An item that is a user's or the agent's message.
    Message = 3,
    /// Any other item.
    Activity = 4,
    /// `Context` and `Scrubbed` records.
    Context = 5,
    Compacted = 6,
    Usage = 7,
    Plan = 8,
    Receipt = 9,
}

impl Record {
    pub fn kind(&self) -> Kind {
        match self {
            Self::TurnStarted { .. } => Kind::TurnStarted,
            Self::TurnEnded { .. } => Kind::TurnEnded,
            Self::ItemStarted(_) => Kind::ItemStarted,
            Self::Item { item: ThreadItem::UserMessage { .. } | ThreadItem::AgentMessage { .. }, .. } => Kind::Message,
            Self::Item { .. } => Kind::Activity,
            Self::Context(_) | Self::Scrubbed(_) => Kind::Context,
            Self::Compacted { .. } => Kind::Compacted,
            Self::Usage { .. } => Kind::Usage,
            Self::Plan { .. } => Kind::Plan,
            Self::Receipt { .. } => Kind::Receipt,
        }
    }

    /// The start of a user's message, which stands for the thread in lists.
    pub(crate) fn preview(&self) -> Option<String> {
        match self {
            Self::Item { item: item @ ThreadItem::UserMessage { .. }, .. } => {
                Some(item.message_text()?.trim().chars().take(200).collect())
            }
            _ => None,
        }
    }
}
