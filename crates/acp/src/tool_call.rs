//! The agent's work as ACP's tool calls.

use std::path::Path;

use agent_client_protocol_schema::v1::{
    Diff, ToolCall, ToolCallContent, ToolCallId, ToolCallLocation, ToolCallStatus, ToolCallUpdate,
    ToolCallUpdateFields, ToolKind,
};
use latigo_launch::{Activity, printable};
use latigo_protocol::{ChangeKind, CommandAction, FileUpdateChange, ItemId, ItemStatus, ThreadId, ThreadItem};
use serde_json::json;

/// Where an item belongs.
#[derive(Clone, Copy)]
pub(crate) struct Origin<'a> {
    pub(crate) cwd: &'a Path,
    /// Set if the item is not the session's own, but that of this sub-agent.
    pub(crate) sub_agent: Option<ThreadId>,
}

impl Origin<'_> {
    /// Models choose the ids of their calls, so a sub-agent's may be the same as its parent's.
    pub(crate) fn id(self, item: &ItemId) -> ToolCallId {
        ToolCallId::new(self.sub_agent.map_or(item.to_string(), |thread| format!("{thread}/{item}")))
    }

    pub(crate) fn title(self, title: &str) -> String {
        format!("{}{}", self.sub_agent.map_or("", |_| "[sub-agent] "), printable(title))
    }
}

/// `None` for an item that is not work.
pub(crate) fn describe(item: &ThreadItem, origin: Origin<'_>, has_ended: bool) -> Option<ToolCall> {
    let Activity { title, status, output } = Activity::of(item, origin.cwd)?;
    let mut call = ToolCall::new(origin.id(item.id()), origin.title(&title)).status(match status {
        _ if !has_ended => ToolCallStatus::InProgress,
        Some(ItemStatus::Failed | ItemStatus::Declined) => ToolCallStatus::Failed,
        _ => ToolCallStatus::Completed,
    });
    call.content.extend((!output.is_empty()).then(|| verbatim(&output)));
    match item {
        ThreadItem::CommandExecution(command) => {
            call.kind = match &command.command_actions[..] {
                [CommandAction::Read { .. }] => ToolKind::Read,
                [CommandAction::Search { .. } | CommandAction::ListFiles { .. }] => ToolKind::Search,
                _ => ToolKind::Execute,
            };
            call.locations.extend(command.command_actions.iter().filter_map(|action| match action {
                CommandAction::Read { path, .. } => Some(ToolCallLocation::new(path)),
                _ => None,
            }));
            call.raw_input = Some(json!({ "command": title, "cwd": command.cwd.to_string_lossy() }));
            call.raw_output = command.exit_code.map(|code| json!({ "exitCode": code }));
        }
        ThreadItem::FileChange { changes, .. } => {
            let only_deletes = changes.iter().all(|change| change.kind == ChangeKind::Delete);
            call.kind = if only_deletes { ToolKind::Delete } else { ToolKind::Edit };
            for (diff, line) in changes.iter().flat_map(diffs) {
                call.locations.push(ToolCallLocation::new(&diff.path).line(line));
                call.content.push(diff.into());
            }
        }
        ThreadItem::ImageView { path, .. } => {
            call.kind = ToolKind::Read;
            call.locations = vec![ToolCallLocation::new(path)];
        }
        ThreadItem::WebSearch { .. } => call.kind = ToolKind::Fetch,
        ThreadItem::McpToolCall(tool) => {
            call.raw_input = Some(tool.arguments.clone());
            call.raw_output = tool.result.as_ref().and_then(|result| result.structured_content.clone());
        }
        ThreadItem::DynamicToolCall(tool) => call.raw_input = Some(tool.arguments.clone()),
        _ => call.kind = ToolKind::Think,
    }
    Some(call)
}

pub(crate) fn update(
    id: ToolCallId,
    fields: impl FnOnce(ToolCallUpdateFields) -> ToolCallUpdateFields,
) -> ToolCallUpdate {
    ToolCallUpdate::new(id, fields(ToolCallUpdateFields::new()))
}

/// Editors render text as Markdown, so output goes in a code block that nothing in it can close.
pub(crate) fn verbatim(text: &str) -> ToolCallContent {
    let text = printable(text);
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end()).into()
}

/// ACP wants the text before and after. Each hunk gives its own, with the line that it starts at, so no file is read
/// and an old change looks the same whatever has become of its file.
fn diffs(FileUpdateChange { path, kind, diff }: &FileUpdateChange) -> Vec<(Diff, Option<u32>)> {
    let path = match kind {
        ChangeKind::Add => return vec![(Diff::new(path, diff), None)],
        ChangeKind::Delete => return vec![(Diff::new(path, "").old_text(diff.clone()), None)],
        ChangeKind::Update { move_path } => move_path.as_ref().unwrap_or(path),
    };
    let (mut hunks, mut lines) = (Vec::new(), diff.split_inclusive('\n').peekable());
    while let Some(header) = lines.next() {
        let (mut old, mut new) = (String::new(), String::new());
        while let Some(line) = lines.next_if(|line| !line.starts_with("@@")) {
            let lacks_newline = lines.next_if(|next| next.starts_with('\\')).is_some();
            let text = line.get(1..line.len() - usize::from(lacks_newline)).unwrap_or_default();
            if !line.starts_with('+') {
                old.push_str(text);
            }
            if !line.starts_with('-') {
                new.push_str(text);
            }
        }
        let start = header.split_once('+').and_then(|(_, range)| range.split([',', ' ']).next()?.parse().ok());
        hunks.push((Diff::new(path, new).old_text(old), start));
    }
    hunks
}
