//! What the scripted model says and does. It plays fixed moves, and reports honestly how they came out.

use std::{cmp::Ordering, path::Path};

use latigo_protocol::{
    ItemId,
    context::{ContextItem, Role, ToolCall, plain_text},
};
use serde_json::{Value, json};

const FIX: &str = "@@ is_leap_year() {
-  [ $(($1 % 4)) -eq 0 ] && [ $(($1 % 100)) -ne 0 ]
+  [ $(($1 % 4)) -eq 0 ] && { [ $(($1 % 100)) -ne 0 ] || [ $(($1 % 400)) -eq 0 ]; }";
const PLAN: [&str; 3] = ["Find the failing test", "Fix the leap-year rule", "Check the fix and install it"];

const RUNNING: &str = "I'll run the tests to see what fails.";
const READING: &str = "Only the year 2000 is wrong. I'll read the leap-year rule.";
const FIXING: &str = "It treats no century as a leap year, but every fourth one is.";
const CHECKING: &str = "Now the tests again.";
const INSTALLING: &str = "They pass. The installed copy is outside the sandbox, so I need your approval.";
const DONE: &str = "That was the last step.";
const FIXED: &str =
    "Fixed calendar.sh:2. Years divisible by 400 are leap years, and the rule left them out. All four tests pass.";
const STILL_FAILING: &str = "The tests still fail, and this script knows no other move.";
const NOT_INSTALLED: &str = "The fix is in `calendar.sh` and all four tests pass. It has **not** been installed.";
const OVER: &str = "I am only a script, and it has come to its end. Start a new thread to see it again, or run \
                    Latigo without the demo to work with a real model.";
const INSTALLED: &str = r#"Fixed and installed. The rule left out that **every fourth century is a leap year**:

```sh
is_leap_year() {
  [ $(($1 % 4)) -eq 0 ] && { [ $(($1 % 100)) -ne 0 ] || [ $(($1 % 400)) -eq 0 ]; }
}
```

| February | Before | Now |
|---|---|---|
| 1900 | 28 days | 28 days |
| 2000 | 28 days | **29 days** |

All four tests in `test.sh` pass."#;

#[derive(Clone, Copy)]
pub(super) enum Script {
    /// Needs nobody to answer anything.
    Short,
    /// For a client to show: it also reasons, keeps a plan, and asks for an approval.
    Tour,
}

#[derive(Default)]
pub(super) struct Move {
    pub(super) thought: &'static str,
    pub(super) words: &'static str,
    pub(super) calls: Vec<ToolCall>,
}

impl Script {
    /// Every move names `project`, so that a thread in some other folder leaves that folder alone.
    pub(super) fn next_move(self, history: &[&ContextItem], project: &Path) -> Move {
        let is_output = |item: &ContextItem| matches!(item, ContextItem::Output(_));
        let outputs: Vec<_> = history.iter().filter(|item| is_output(item)).map(|item| item.parts()).collect();
        let outputs: Vec<_> = outputs.into_iter().map(plain_text).collect();
        let mut commands = outputs.iter().filter(|output| !output.starts_with("Plan updated"));
        let has_worked = commands.next_back().is_some_and(|last| last.contains("exited with code 0"));
        let mut since_last_output = history.iter().rev().take_while(|item| !is_output(item));
        let has_answered = since_last_output
            .any(|item| matches!(item, ContextItem::Message(message) if message.role == Role::Assistant));

        let mut calls_made = 0;
        let next = self.moves(project).into_iter().find(|next| {
            calls_made += next.calls.len();
            calls_made > outputs.len()
        });
        let words = match (self, next, has_worked) {
            (_, Some(next), false) if next.words == INSTALLING => STILL_FAILING,
            (_, Some(next), false) if next.words == DONE => NOT_INSTALLED,
            (_, Some(next), _) => return next,
            _ if has_answered => OVER,
            (Self::Short, None, true) => FIXED,
            (Self::Short, None, false) => STILL_FAILING,
            (Self::Tour, None, _) => INSTALLED,
        };
        Move { words, ..Move::default() }
    }

    fn moves(self, project: &Path) -> Vec<Move> {
        let run = |script: &str| call("exec_command", json!({ "cmd": script, "workdir": project }));
        let file = project.join("calendar.sh");
        let patch = format!("*** Begin Patch\n*** Update File: {}\n{FIX}\n*** End Patch", file.display());
        let fix = call("apply_patch", json!({ "input": patch }));
        let step = |thought, words, calls| Move { thought, words, calls };
        match self {
            Self::Short => vec![
                step("", RUNNING, vec![run("sh test.sh")]),
                step("", READING, vec![run("cat calendar.sh")]),
                step("", FIXING, vec![fix]),
                step("", CHECKING, vec![run("sh test.sh")]),
            ],
            Self::Tour => vec![
                step(
                    "**Starting from the tests**\n\nI am the demo's script, so I do the same whatever I am asked. The \
                     sandbox, the commands and the patch are real.",
                    RUNNING,
                    vec![plan(0), run("sh test.sh")],
                ),
                step("", READING, vec![run("cat calendar.sh")]),
                step(
                    "**Comparing with the Gregorian rule**\n\nA year is a leap year if 4 divides it, unless 100 does, \
                     unless 400 does. The last exception is missing, which is why 1900 passes and 2000 does not.",
                    FIXING,
                    vec![plan(1), fix],
                ),
                step("", CHECKING, vec![plan(2), run("sh test.sh")]),
                step("", INSTALLING, vec![install(project)]),
                step("", DONE, vec![plan(3)]),
            ],
        }
    }
}

fn install(project: &Path) -> ToolCall {
    let arguments = json!({
        "cmd": "cp calendar.sh ../installed/",
        "workdir": project,
        "sandbox_permissions": "require_escalated",
        "justification": "Replace the installed calendar.sh with the fixed one.",
        "prefix_rule": ["cp", "calendar.sh"],
    });
    call("exec_command", arguments)
}

fn plan(steps_done: usize) -> ToolCall {
    let status = |index: usize| match index.cmp(&steps_done) {
        Ordering::Less => "completed",
        Ordering::Equal => "in_progress",
        Ordering::Greater => "pending",
    };
    let steps = PLAN.iter().enumerate().map(|(index, step)| json!({ "step": step, "status": status(index) }));
    call("update_plan", json!({ "plan": steps.collect::<Value>() }))
}

fn call(name: &str, arguments: Value) -> ToolCall {
    ToolCall { id: ItemId::generate(), name: name.into(), input: arguments.to_string(), extra: None, freeform: false }
}
