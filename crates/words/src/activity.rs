//! What the agent is doing, in words for a person. Every front door that is not the app server says it this way.

use std::path::Path;

use latigo_protocol::{
    CallStatus, ChangeKind, CollabAgentTool, CollabAgentToolCall, FileUpdateChange, HookEntryKind, HookRun, HookStatus,
    ItemStatus, McpToolCall, Permissions, ServerNotification, ThreadItem, ToolContent,
};

/// An item that is work rather than talk. None of its text is safe for a terminal yet.
pub struct Activity {
    pub title: String,
    /// `None` for work that cannot fail, and so is over when its item completes.
    pub status: Option<ItemStatus>,
    /// What came of it, so far.
    pub output: String,
}

impl Activity {
    /// Paths are given from `cwd`.
    pub fn of(item: &ThreadItem, cwd: &Path) -> Option<Self> {
        let plain = |title: String| Self { title, status: None, output: String::new() };
        let call = |title, status, output| Self { title, status: Some(item_status(status)), output };
        Some(match item {
            ThreadItem::CommandExecution(command) => Self {
                title: script_of(&command.command),
                status: Some(command.status),
                output: command.aggregated_output.clone().unwrap_or_default(),
            },
            ThreadItem::FileChange { changes, status, .. } => {
                let titles: Vec<String> = changes.iter().map(|change| change_title(change, cwd)).collect();
                Self { status: Some(*status), ..plain(titles.join(", ")) }
            }
            ThreadItem::ImageView { path, .. } => plain(format!("Look at {}", short(path, cwd))),
            ThreadItem::WebSearch { query, .. } => plain(format!("Search the web: {query}")),
            ThreadItem::ContextCompaction { .. } => plain("Summarise the conversation to make room".into()),
            ThreadItem::McpToolCall(tool) => {
                call(format!("Call {} of {}", tool.tool, tool.server), tool.status, mcp_output(tool))
            }
            ThreadItem::DynamicToolCall(tool) => {
                let texts = tool.content_items.iter().flatten().filter_map(|content| match content {
                    ToolContent::InputText { text } => Some(text.as_str()),
                    _ => None,
                });
                call(format!("Call {}", tool.tool), tool.status, lines(texts))
            }
            ThreadItem::CollabAgentToolCall(tool) => {
                let messages = tool.agents_states.values().filter_map(|state| state.message.as_deref());
                call(sub_agent_title(tool), tool.status, lines(messages))
            }
            ThreadItem::HookPrompt { fragments, .. } => Self {
                output: lines(fragments.iter().map(|fragment| fragment.text.as_str())),
                ..plain("A hook sends the agent back to work".into())
            },
            ThreadItem::EnteredReviewMode { review, .. } => plain(format!("Review {review}")),
            ThreadItem::UserMessage { .. }
            | ThreadItem::AgentMessage { .. }
            | ThreadItem::Reasoning { .. }
            | ThreadItem::Plan { .. }
            | ThreadItem::ExitedReviewMode { .. } => return None,
        })
    }
}

/// A command as the model wrote it, without the shell that runs it. A shell of the model's choosing stays in sight.
pub fn script_of(command: &str) -> String {
    const SHELLS: [&str; 2] = ["/bin/bash", "/usr/bin/bash"];
    let words = shlex::split(command);
    let script = match words.as_deref() {
        Some([shell, flag, script]) if SHELLS.contains(&shell.as_str()) && (flag == "-c" || flag == "-lc") => script,
        _ => command,
    };
    crate::text::with_visible_escapes(script)
}

pub fn change_title(change: &FileUpdateChange, cwd: &Path) -> String {
    let path = short(&change.path, cwd);
    match &change.kind {
        ChangeKind::Add => format!("Add {path}"),
        ChangeKind::Delete => format!("Delete {path}"),
        ChangeKind::Update { move_path: None } => format!("Edit {path}"),
        ChangeKind::Update { move_path: Some(to) } => format!("Move {path} to {}", short(to, cwd)),
    }
}

pub fn permissions_title(permissions: &Permissions) -> String {
    let files = &permissions.file_system;
    let paths = [("read", &files.read), ("write", &files.write)]
        .into_iter()
        .flat_map(|(verb, paths)| paths.iter().map(move |path| format!("{verb} {}", path.display())));
    let rights: Vec<String> =
        permissions.network.enabled.then(|| "use the network".into()).into_iter().chain(paths).collect();
    format!("Let commands {}", rights.join(", "))
}

/// What the user should hear of, although the turn goes on: a warning, or a hook that objected or broke.
pub fn warning_in(notification: &ServerNotification) -> Option<String> {
    match notification {
        ServerNotification::Warning(warning) => Some(warning.message.clone()),
        ServerNotification::HookCompleted(completed) => hook_warning(&completed.run),
        ServerNotification::ConnectionChanged(change) => {
            change.cause.as_ref().map(|cause| format!("the connection to the server is lost ({cause}); reconnecting"))
        }
        _ => None,
    }
}

/// Why the model is being asked again, if it is.
pub fn retry_in(notification: &ServerNotification) -> Option<String> {
    let ServerNotification::Error(failed) = notification else { return None };
    let details = failed.error.additional_details.as_deref().unwrap_or("trying again");
    failed.will_retry.then(|| format!("{} ({details})", failed.error.message))
}

fn hook_warning(run: &HookRun) -> Option<String> {
    let said = lines(run.entries.iter().filter(|entry| entry.kind != HookEntryKind::Context).map(|entry| &*entry.text));
    let verb = match run.status {
        HookStatus::Failed => "failed",
        HookStatus::Blocked => "objected",
        HookStatus::Stopped => "stopped the work",
        HookStatus::Running | HookStatus::Completed if said.is_empty() => return None,
        HookStatus::Running | HookStatus::Completed => "says",
    };
    let colon = if said.is_empty() { "" } else { ": " };
    Some(format!("a {:?} hook in {} {verb}{colon}{said}", run.event_name, run.source_path.display()))
}

fn item_status(status: CallStatus) -> ItemStatus {
    match status {
        CallStatus::InProgress => ItemStatus::InProgress,
        CallStatus::Completed => ItemStatus::Completed,
        CallStatus::Failed => ItemStatus::Failed,
    }
}

fn mcp_output(call: &McpToolCall) -> String {
    let blocks = call.result.iter().flat_map(|result| &result.content);
    let texts = lines(blocks.filter_map(|block| block["text"].as_str()));
    call.error.as_ref().filter(|_| texts.is_empty()).map_or(texts, |error| error.message.clone())
}

fn sub_agent_title(call: &CollabAgentToolCall) -> String {
    let prompt = call.prompt.as_deref().and_then(|prompt| prompt.lines().next()).unwrap_or_default();
    match call.tool {
        CollabAgentTool::SpawnAgent => format!("Start a sub-agent: {prompt:.200}"),
        CollabAgentTool::SendInput => format!("Tell a sub-agent: {prompt:.200}"),
        CollabAgentTool::Wait => "Wait for sub-agents".into(),
        CollabAgentTool::CloseAgent => "Close a sub-agent".into(),
    }
}

fn short(path: &Path, cwd: &Path) -> String {
    path.strip_prefix(cwd).unwrap_or(path).display().to_string()
}

fn lines<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    texts.collect::<Vec<_>>().join("\n")
}
