//! The status of a tool's item. The protocol has one type for commands and patches, and another for the rest.

use latigo_protocol::{
    CallStatus, CollabAgentToolCall, CommandExecution, DynamicToolCall, ItemStatus, McpToolCall, ThreadItem,
};

/// An item that has no status cannot fail.
pub(crate) fn status_of(item: &ThreadItem) -> ItemStatus {
    match item {
        ThreadItem::CommandExecution(CommandExecution { status, .. }) | ThreadItem::FileChange { status, .. } => {
            *status
        }
        ThreadItem::McpToolCall(McpToolCall { status, .. })
        | ThreadItem::DynamicToolCall(DynamicToolCall { status, .. })
        | ThreadItem::CollabAgentToolCall(CollabAgentToolCall { status, .. }) => widened(*status),
        _ => ItemStatus::Completed,
    }
}

/// An item as it ends when its work never reported back.
pub(crate) fn cut_short(item: ThreadItem) -> ThreadItem {
    with_status(item, CallStatus::Failed)
}

/// A completed item as it was while open. A command's stored output may be cut, so it is not what was streamed.
pub(crate) fn reopened(mut item: ThreadItem) -> ThreadItem {
    if let ThreadItem::CommandExecution(command) = &mut item {
        (command.aggregated_output, command.exit_code, command.duration_ms) = (None, None, None);
    }
    with_status(item, CallStatus::InProgress)
}

fn with_status(mut item: ThreadItem, new: CallStatus) -> ThreadItem {
    match &mut item {
        ThreadItem::CommandExecution(CommandExecution { status, .. }) | ThreadItem::FileChange { status, .. } => {
            *status = widened(new)
        }
        ThreadItem::McpToolCall(McpToolCall { status, .. })
        | ThreadItem::DynamicToolCall(DynamicToolCall { status, .. })
        | ThreadItem::CollabAgentToolCall(CollabAgentToolCall { status, .. }) => *status = new,
        _ => {}
    }
    item
}

fn widened(status: CallStatus) -> ItemStatus {
    match status {
        CallStatus::InProgress => ItemStatus::InProgress,
        CallStatus::Completed => ItemStatus::Completed,
        CallStatus::Failed => ItemStatus::Failed,
    }
}
