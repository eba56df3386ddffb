//! Sub-agents: threads that another thread's agent starts and directs.

use std::collections::BTreeMap;

use macro_rules_attribute::apply;

use crate::{CallStatus, ItemId, ThreadId};

#[apply(wire!)]
#[derive(Copy, Eq)]
pub enum SubAgentSource {
    #[serde(rename = "thread_spawn")]
    ThreadSpawn {
        parent_thread_id: ThreadId,
        /// 1 for a child of the user's own thread.
        depth: u32,
    },
}

/// Something that an agent does with its sub-agents.
#[apply(wire!)]
pub struct CollabAgentToolCall {
    pub id: ItemId,
    pub tool: CollabAgentTool,
    pub status: CallStatus,
    pub sender_thread_id: ThreadId,
    pub receiver_thread_ids: Vec<ThreadId>,
    pub prompt: Option<String>,
    pub model: Option<String>,
    pub reasoning_effort: Option<String>,
    pub agents_states: BTreeMap<ThreadId, CollabAgentState>,
}

#[apply(wire!)]
#[derive(Copy)]
pub enum CollabAgentTool {
    SpawnAgent,
    SendInput,
    Wait,
    CloseAgent,
}

#[apply(wire!)]
pub struct CollabAgentState {
    pub status: CollabAgentStatus,
    /// Its answer, or why it failed.
    pub message: Option<String>,
}

#[apply(wire!)]
#[derive(Copy)]
pub enum CollabAgentStatus {
    Running,
    Interrupted,
    Completed,
    Errored,
    Shutdown,
}
