//! The items that a person sees in a thread, from the three ways in which rollouts record them.

use std::path::{Path, PathBuf};

use latigo_protocol::{
    ChangeKind, CommandExecution, CommandSource, FileUpdateChange, ItemId, ItemStatus, MessagePhase, ThreadItem,
    UserInput, context::ToolCall,
};
use latigo_tools::shell::Script;
use serde::Deserialize;
use serde_json::Value;

/// From an `item_completed` event of a paginated file.
pub(super) fn completed(item: &Value, spare_id: ItemId, cwd: &Path) -> Option<ThreadItem> {
    let id = item["id"].as_str().map_or(spare_id, ItemId::from);
    Some(match item["type"].as_str()? {
        "UserMessage" => {
            ThreadItem::UserMessage { id, client_id: None, content: list(&item["content"]).filter_map(input).collect() }
        }
        "AgentMessage" => {
            let text = list(&item["content"]).filter_map(|part| part["text"].as_str()).collect();
            ThreadItem::AgentMessage { id, text, phase: MessagePhase::deserialize(&item["phase"]).ok() }
        }
        "Reasoning" => {
            ThreadItem::Reasoning { id, summary: texts(&item["summary_text"]), content: texts(&item["raw_content"]) }
        }
        "CommandExecution" => {
            let duration = std::time::Duration::deserialize(&item["duration"]).ok();
            ThreadItem::CommandExecution(CommandExecution {
                source: if item["source"] == "user_shell" { CommandSource::UserShell } else { CommandSource::Agent },
                status: status(&item["status"]),
                aggregated_output: text(&item["aggregated_output"]),
                exit_code: i32::deserialize(&item["exit_code"]).ok(),
                duration_ms: duration.and_then(|duration| duration.as_millis().try_into().ok()),
                ..command(id, &item["command"], path(&item["cwd"]).unwrap_or_else(|| cwd.into()))?
            })
        }
        "FileChange" => {
            ThreadItem::FileChange { id, changes: changes(&item["changes"]), status: status(&item["status"]) }
        }
        "ImageView" => ThreadItem::ImageView { id, path: path(&item["path"])? },
        "ContextCompaction" => ThreadItem::ContextCompaction { id },
        _ => return None,
    })
}

/// From an event of a legacy file. Most events show nothing.
pub(super) fn of_legacy_event(event: &Value, id: ItemId) -> Option<ThreadItem> {
    Some(match event["type"].as_str()? {
        "user_message" => {
            let words = text(&event["message"]).filter(|words| !words.is_empty()).map(UserInput::text);
            let images = list(&event["images"]).filter_map(text).map(|url| UserInput::Image { url });
            let files = list(&event["local_images"]).filter_map(path).map(|path| UserInput::LocalImage { path });
            ThreadItem::UserMessage {
                id,
                client_id: None,
                content: words.into_iter().chain(images).chain(files).collect(),
            }
        }
        "agent_message" => {
            let phase = MessagePhase::deserialize(&event["phase"]).ok();
            ThreadItem::AgentMessage { id, text: text(&event["message"])?, phase }
        }
        "agent_reasoning" => ThreadItem::Reasoning { id, summary: vec![text(&event["text"])?], content: Vec::new() },
        "patch_apply_end" => ThreadItem::FileChange {
            id: event["call_id"].as_str().map_or(id, ItemId::from),
            changes: changes(&event["changes"]),
            status: if event["success"] == true { ItemStatus::Completed } else { ItemStatus::Failed },
        },
        "context_compacted" => ThreadItem::ContextCompaction { id },
        _ => return None,
    })
}

/// From a tool call and its output, where a legacy file has nothing else.
pub(super) fn of_call(call: &ToolCall, output: &str, cwd: &Path) -> Option<ThreadItem> {
    let (id, arguments) = (call.id.clone(), serde_json::from_str::<Value>(&call.input).unwrap_or_default());
    let (output, exit_code) = outcome(output);
    Some(match call.name.as_str() {
        "exec_command" | "shell" | "shell_command" => ThreadItem::CommandExecution(CommandExecution {
            status: if exit_code.unwrap_or(0) == 0 { ItemStatus::Completed } else { ItemStatus::Failed },
            aggregated_output: Some(output),
            exit_code,
            ..command(
                id,
                arguments.get("cmd").or(arguments.get("command"))?,
                path(&arguments["workdir"]).map_or_else(|| cwd.into(), |folder| cwd.join(folder)),
            )?
        }),
        // The output names the files. What became of them is only in the model's history.
        "apply_patch" => {
            let change = |line: &str| {
                let (kind, name) = match line.split_once(' ')? {
                    ("A", name) => (ChangeKind::Add, name),
                    ("D", name) => (ChangeKind::Delete, name),
                    ("M", name) => (ChangeKind::Update { move_path: None }, name),
                    _ => return None,
                };
                Some(FileUpdateChange { path: cwd.join(name), kind, diff: String::new() })
            };
            let status = if exit_code == Some(0) { ItemStatus::Completed } else { ItemStatus::Failed };
            ThreadItem::FileChange { id, changes: output.lines().filter_map(change).collect(), status }
        }
        "view_image" => ThreadItem::ImageView { id, path: cwd.join(path(&arguments["path"])?) },
        _ => return None,
    })
}

/// What a program printed and its exit code, from the JSON or the lines of text that the model was given.
fn outcome(reply: &str) -> (String, Option<i32>) {
    let json: Value = serde_json::from_str(reply).unwrap_or_default();
    if let Some(output) = text(&json["output"]) {
        return (output, i32::deserialize(&json["metadata"]["exit_code"]).ok());
    }
    let (header, output) = reply.split_once("\nOutput:\n").unwrap_or(("", reply));
    let code =
        |line: &str| line.strip_prefix("Process exited with code ").or(line.strip_prefix("Exit code: "))?.parse().ok();
    (output.into(), header.lines().find_map(code))
}

/// `line` is a script, or a program and its arguments.
fn command(id: ItemId, line: &Value, cwd: PathBuf) -> Option<CommandExecution> {
    let words = texts(line);
    let command = text(line).or_else(|| shlex::try_join(words.iter().map(String::as_str)).ok())?;
    let script = match words.as_slice() {
        [shell, flag, script] if shell.ends_with("sh") && matches!(flag.as_str(), "-c" | "-lc") => script,
        _ => &command,
    };
    Some(CommandExecution {
        id,
        command_actions: Script::parse(script).actions(&cwd),
        command,
        cwd,
        process_id: None,
        source: CommandSource::Agent,
        status: ItemStatus::Completed,
        aggregated_output: None,
        exit_code: None,
        duration_ms: None,
    })
}

fn changes(by_path: &Value) -> Vec<FileUpdateChange> {
    let change = |(name, change): (&String, &Value)| {
        let (kind, diff) = match change["type"].as_str()? {
            "add" => (ChangeKind::Add, &change["content"]),
            "delete" => (ChangeKind::Delete, &change["content"]),
            _ => (ChangeKind::Update { move_path: path(&change["move_path"]) }, &change["unified_diff"]),
        };
        Some(FileUpdateChange { path: name.into(), kind, diff: text(diff).unwrap_or_default() })
    };
    let mut changes: Vec<_> = by_path.as_object().into_iter().flatten().filter_map(change).collect();
    changes.sort_by(|one, other| one.path.cmp(&other.path));
    changes
}

fn input(part: &Value) -> Option<UserInput> {
    match part["type"].as_str()? {
        "text" => text(&part["text"]).map(UserInput::text),
        "image" => text(&part["image_url"]).map(|url| UserInput::Image { url }),
        "local_image" => path(&part["path"]).map(|path| UserInput::LocalImage { path }),
        _ => UserInput::deserialize(part).ok(),
    }
}

fn status(status: &Value) -> ItemStatus {
    match status.as_str() {
        Some("failed") => ItemStatus::Failed,
        Some("declined") => ItemStatus::Declined,
        _ => ItemStatus::Completed,
    }
}

/// A path, or a `file:` URL.
pub(super) fn path(value: &Value) -> Option<PathBuf> {
    let name = value.as_str()?;
    let of_url = name.starts_with("file://").then(|| url::Url::parse(name).ok()?.to_file_path().ok()).flatten();
    // The log is JSON, and cannot hold a path that is not UTF-8.
    Some(of_url.filter(|path| path.to_str().is_some()).unwrap_or_else(|| name.into()))
}

pub(super) fn text(value: &Value) -> Option<String> {
    value.as_str().map(Into::into)
}

fn texts(value: &Value) -> Vec<String> {
    list(value).filter_map(text).collect()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
