//! A thread as a document to read.

use latigo_protocol::{
    CallStatus, ChangeKind, DynamicToolCall, FileUpdateChange, ItemStatus, McpToolCall, Thread, ThreadItem,
    ToolContent, Turn, TurnStatus, UserInput,
};
use serde_json::Value;

use super::{one_line, time, title};

pub(super) fn render(thread: &Thread) -> String {
    let facts = format!(
        "- Thread: {}\n- Started: {}\n- Folder: {}\n- Model: {}",
        thread.id,
        time(thread.created_at),
        one_line(&thread.cwd.to_string_lossy()),
        one_line(&thread.model),
    );
    let turns = thread.turns.iter().flat_map(|turn| turn.items.iter().flat_map(blocks).chain(ending(turn)));
    [format!("# {:.100}", title(thread)), facts].into_iter().chain(turns).collect::<Vec<_>>().join("\n\n") + "\n"
}

fn blocks(item: &ThreadItem) -> Vec<String> {
    match item {
        ThreadItem::UserMessage { content, .. } => {
            ["## User".into()].into_iter().chain(content.iter().map(input)).collect()
        }
        ThreadItem::AgentMessage { text, .. } => vec!["## Agent".into(), text.trim().into()],
        ThreadItem::Reasoning { summary, .. } => {
            summary.iter().map(|part| format!("> {}", part.trim().replace('\n', "\n> "))).collect()
        }
        ThreadItem::CommandExecution(command) => {
            let output = command.aggregated_output.as_deref().unwrap_or_default();
            let result = command
                .exit_code
                .filter(|code| *code != 0)
                .map(|code| format!("Exit code {code}."))
                .or(unless_done(command.status));
            [fenced("console", &format!("$ {}\n{output}", command.command))].into_iter().chain(result).collect()
        }
        ThreadItem::FileChange { changes, status, .. } => {
            changes.iter().map(change).chain(unless_done(*status)).collect()
        }
        ThreadItem::ImageView { path, .. } => vec![format!("Looked at {}.", one_line(&path.to_string_lossy()))],
        ThreadItem::WebSearch { query, .. } => vec![format!("Searched the web: {}", one_line(query))],
        ThreadItem::ContextCompaction { .. } => vec!["*The conversation was summarised here, to make room.*".into()],
        ThreadItem::McpToolCall(McpToolCall { server, tool, arguments, status, result, error, .. }) => {
            let texts = result.iter().flat_map(|result| &result.content).filter_map(|block| block["text"].as_str());
            tool_call(
                &format!("{server}.{tool}"),
                arguments,
                *status,
                texts.chain(error.as_ref().map(|error| &*error.message)),
            )
        }
        ThreadItem::DynamicToolCall(DynamicToolCall { tool, arguments, status, content_items, .. }) => {
            let texts = content_items.iter().flatten().filter_map(|content| match content {
                ToolContent::InputText { text } => Some(&**text),
                _ => None,
            });
            tool_call(tool, arguments, *status, texts)
        }
        ThreadItem::CollabAgentToolCall(call) => {
            let states = call.agents_states.iter().map(|(id, state)| format!("Sub-agent {id}: {:?}.", state.status));
            call.prompt.iter().map(|prompt| fenced("text", prompt)).chain(states).collect()
        }
        ThreadItem::Plan { text, .. } => vec!["## Plan".into(), text.trim().into()],
        ThreadItem::HookPrompt { fragments, .. } => {
            fragments.iter().map(|fragment| format!("*A hook said:* {}", one_line(&fragment.text))).collect()
        }
        ThreadItem::EnteredReviewMode { review, .. } => vec![format!("## Review: {}", one_line(review))],
        // The message that follows says the same.
        ThreadItem::ExitedReviewMode { .. } => Vec::new(),
    }
}

fn tool_call<'a>(
    name: &str,
    arguments: &Value,
    status: CallStatus,
    texts: impl Iterator<Item = &'a str>,
) -> Vec<String> {
    let shown = fenced("text", &format!("{name} {arguments}\n{}", texts.collect::<Vec<_>>().join("\n")));
    [shown].into_iter().chain((status == CallStatus::Failed).then(|| "Failed.".into())).collect()
}

fn input(input: &UserInput) -> String {
    match input {
        UserInput::Text { text, .. } => text.trim().into(),
        UserInput::Image { .. } => "*An image.*".into(),
        UserInput::LocalImage { path } => format!("*The image {}.*", one_line(&path.to_string_lossy())),
        UserInput::Skill { name, .. } | UserInput::Mention { name, .. } => format!("*{}*", one_line(name)),
    }
}

fn change(FileUpdateChange { path, kind, diff }: &FileUpdateChange) -> String {
    let marked = |mark| diff.lines().map(|line| format!("{mark}{line}\n")).collect();
    let (from, to, lines): (_, _, String) = match kind {
        ChangeKind::Add => ("/dev/null".as_ref(), path.as_path(), marked('+')),
        ChangeKind::Delete => (path.as_path(), "/dev/null".as_ref(), marked('-')),
        ChangeKind::Update { move_path } => (path.as_path(), move_path.as_deref().unwrap_or(path), diff.clone()),
    };
    fenced("diff", &format!("--- {}\n+++ {}\n{lines}", from.display(), to.display()))
}

fn unless_done(status: ItemStatus) -> Option<String> {
    match status {
        ItemStatus::Completed => None,
        ItemStatus::InProgress => Some("In progress.".into()),
        ItemStatus::Failed => Some("Failed.".into()),
        ItemStatus::Declined => Some("Declined.".into()),
    }
}

fn ending(turn: &Turn) -> Option<String> {
    let failure = turn.error.as_ref().map(|error| format!("*The turn failed:* {}", one_line(&error.message)));
    failure.or((turn.status == TurnStatus::Interrupted).then(|| "*The turn was interrupted.*".into()))
}

/// The fence is longer than any run of backticks inside, so that the text cannot close it.
fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}
