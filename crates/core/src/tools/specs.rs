//! The tools as the model is told of them. Names and parameters are those that models are trained on.

use std::sync::LazyLock;

use latigo_config::Keys;
use latigo_model::ToolSpec;
use serde_json::{Value, json};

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

/// The list and its order never change within a thread, which keeps the provider's prompt cache valid.
pub(crate) fn specs(keys: &Keys) -> Vec<ToolSpec> {
    static ALL: LazyLock<Vec<ToolSpec>> = LazyLock::new(all);
    let is_offered = |spec: &&ToolSpec| match spec.name.as_str() {
        "exec_command" | "write_stdin" => keys.offers_shell(),
        "view_image" => keys.offers_view_image(),
        _ => true,
    };
    ALL.iter().filter(is_offered).cloned().collect()
}

fn all() -> Vec<ToolSpec> {
    let max_output_tokens = field("number", "Longer output keeps its start and end. Default 10000.");
    let paths = json!({ "type": "array", "items": { "type": "string" } });
    let step = object(
        json!({ "step": { "type": "string" }, "status": { "type": "string", "enum": ["pending", "in_progress", "completed"] } }),
        &["step", "status"],
    );
    vec![
        tool(
            "exec_command",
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
        ToolSpec {
            grammar: Some(latigo_tools::patch::GRAMMAR.into()),
            ..tool("apply_patch", PATCH_FORMAT, json!({ "input": field("string", "The whole patch.") }), &["input"])
        },
        tool(
            PLAN_TOOL,
            "Show the user your plan. Send all of it each time, with at most one step in progress.",
            json!({ "explanation": { "type": "string" }, "plan": { "type": "array", "items": step } }),
            &["plan"],
        ),
        tool(
            "view_image",
            "Look at a PNG, JPEG, GIF or WebP file.",
            json!({ "path": { "type": "string" } }),
            &["path"],
        ),
        tool(
            "request_permissions",
            "Ask the user to widen the sandbox for your next commands: the network, or existing paths to read or write.",
            json!({
                "reason": field("string", "Why, in one sentence for the user."),
                "permissions": object(json!({
                    "network": object(json!({ "enabled": { "type": "boolean" } }), &[]),
                    "file_system": object(json!({ "read": paths, "write": paths }), &[]),
                }), &[]),
            }),
            &["permissions"],
        ),
    ]
}

fn tool(name: &str, description: &str, properties: Value, required: &[&str]) -> ToolSpec {
    ToolSpec {
        name: name.into(),
        description: description.into(),
        parameters: object(properties, required),
        grammar: None,
    }
}

fn object(properties: Value, required: &[&str]) -> Value {
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

fn field(kind: &str, description: &str) -> Value {
    json!({ "type": kind, "description": description })
}
