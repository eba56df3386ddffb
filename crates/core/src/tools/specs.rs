//! The tools as the model is told of them. Names and parameters are those that models are trained on.

use std::sync::LazyLock;

use latigo_model::ToolSpec;
use latigo_protocol::CollabAgentTool;
use serde_json::{Value, json};

use super::Handler;

pub(super) const COMMAND_TOOL: &str = "exec_command";
pub(crate) const PLAN_TOOL: &str = "update_plan";

const PATCH_FORMAT: &str = "\
Add, change, move or delete files. The whole patch applies, or none of it. Paths are relative to the working directory.

*** Begin Patch
*** Add File: new.txt
+each line starts with a plus
*** Update File: src/app.py
*** Move to: src/main.py
@@ def greet():
 unchanged line
-old line
+new line
*** Delete File: old.txt
*** End Patch

`*** Move to:` is optional. Each hunk starts with `@@`, optionally followed by a whole line that stands above the change. \
Give about three unchanged lines on each side, and keep hunks in file order.";

pub(super) static BUILT_IN: LazyLock<Vec<(Handler, ToolSpec)>> = LazyLock::new(built_in);

fn built_in() -> Vec<(Handler, ToolSpec)> {
    let max_output_tokens = field("number", "Longer output keeps its start and end. Default 10000.");
    let texts = json!({ "type": "array", "items": { "type": "string" } });
    let step = object(
        json!({ "step": { "type": "string" }, "status": { "type": "string", "enum": ["pending", "in_progress", "completed"] } }),
        &["step", "status"],
    );
    let mut patch = tool(
        Handler::Patch,
        "apply_patch",
        PATCH_FORMAT,
        json!({ "input": field("string", "The whole patch.") }),
        &["input"],
    );
    patch.1.grammar = Some(latigo_tools::patch::GRAMMAR.into());
    let text = json!({ "type": "string" });
    let option = object(json!({ "label": text, "description": text }), &["label"]);
    let question = json!({
        "id": text,
        "header": field("string", "A word or two."),
        "question": text,
        "options": { "type": "array", "items": option },
    });
    vec![
        tool(
            Handler::Command,
            COMMAND_TOOL,
            "Run a bash command. If it is still running after yield_time_ms, it goes on in the background and you get a session ID for write_stdin.",
            json!({
                "cmd": field("string", "The command."),
                "workdir": field("string", "Where to run it. Default: the working directory."),
                "shell": field("string", "Another shell than bash."),
                "login": field("boolean", "Use a login shell. Default false."),
                "tty": field("boolean", "Give it a terminal, which it needs to take input. Default false."),
                "yield_time_ms": field("number", "How long to wait, up to 30000. Default 10000."),
                "max_output_tokens": max_output_tokens,
                "sandbox_permissions": {
                    "type": "string", "enum": ["use_default", "require_escalated"],
                    "description": "require_escalated asks the user to let it run outside the sandbox.",
                },
                "justification": field("string", "With require_escalated: why, in one sentence for the user."),
                "prefix_rule": {
                    "type": "array", "items": { "type": "string" },
                    "description": "With require_escalated: leading words that the user may allow for good, such as [\"npm\", \"install\"].",
                },
            }),
            &["cmd"],
        ),
        tool(
            Handler::Typing,
            "write_stdin",
            "Type into a running session, or wait for more of its output.",
            json!({
                "session_id": field("number", "From exec_command."),
                "chars": field("string", "What to type. Empty only waits. \\u0003 stops the command."),
                "yield_time_ms": field("number", "How long to wait for it to exit, up to 300000 when only waiting."),
                "max_output_tokens": max_output_tokens,
            }),
            &["session_id"],
        ),
        patch,
        tool(
            Handler::UpdatePlan,
            PLAN_TOOL,
            "Show the user your plan. Send all of it each time, with at most one step in progress.",
            json!({ "explanation": { "type": "string" }, "plan": { "type": "array", "items": step } }),
            &["plan"],
        ),
        tool(
            Handler::ViewImage,
            "view_image",
            "Look at a PNG, JPEG, GIF or WebP file.",
            json!({ "path": { "type": "string" } }),
            &["path"],
        ),
        tool(
            Handler::RequestPermissions,
            "request_permissions",
            "Ask the user to widen the sandbox for your next commands: the network, or existing paths to read or write.",
            json!({
                "reason": field("string", "Why, in one sentence for the user."),
                "permissions": object(json!({
                    "network": object(json!({ "enabled": { "type": "boolean" } }), &[]),
                    "file_system": object(json!({ "read": texts, "write": texts }), &[]),
                }), &[]),
            }),
            &["permissions"],
        ),
        tool(
            Handler::AskUser,
            "request_user_input",
            "Ask the user what you cannot find out and must not guess, and wait. Put the option that you recommend first.",
            json!({ "questions": { "type": "array", "items": object(question, &["id", "header", "question"]) } }),
            &["questions"],
        ),
        tool(
            Handler::ProposePlan,
            "propose_plan",
            "In plan mode only: hand the user your finished plan.",
            json!({ "plan": field("string", "Markdown.") }),
            &["plan"],
        ),
        tool(
            Handler::UpdateGoal,
            "update_goal",
            "Say that the user's goal is reached, or that you cannot go on without them.",
            json!({ "status": { "type": "string", "enum": ["complete", "blocked"] } }),
            &["status"],
        ),
        tool(
            Handler::SubAgents(CollabAgentTool::SpawnAgent),
            "spawn_agent",
            "Start a sub-agent on a large, separate task, in this folder. It sees only your message. You go on meanwhile, and are told its answer.",
            json!({
                "message": text,
                "read_only": { "type": "boolean" },
                "model": field("string", "This and the next two default to yours."),
                "provider": text,
                "reasoning_effort": text,
            }),
            &["message"],
        ),
        tool(
            Handler::SubAgents(CollabAgentTool::SendInput),
            "send_input",
            "Give a sub-agent another message.",
            json!({ "target": text, "message": text, "interrupt": { "type": "boolean" } }),
            &["target", "message"],
        ),
        tool(
            Handler::SubAgents(CollabAgentTool::Wait),
            "wait_agent",
            "Wait until one of these sub-agents, or any, has finished.",
            json!({ "targets": texts, "timeout_ms": { "type": "number" } }),
            &[],
        ),
        tool(
            Handler::SubAgents(CollabAgentTool::CloseAgent),
            "close_agent",
            "Stop a sub-agent that you no longer need.",
            json!({ "target": text }),
            &["target"],
        ),
    ]
}

fn tool(handler: Handler, name: &str, description: &str, properties: Value, required: &[&str]) -> (Handler, ToolSpec) {
    (handler, ToolSpec::new(name, description, object(properties, required)))
}

fn object(properties: Value, required: &[&str]) -> Value {
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

fn field(kind: &str, description: &str) -> Value {
    json!({ "type": kind, "description": description })
}
