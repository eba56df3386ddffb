//! The user's hooks: what they are told, what they can stop, and that they fail closed.

use latigo_testkit::*;

use crate::{assert_all_ended, each, world};

fn hooks_file(event: &str, matcher: &str, handler: Value) -> String {
    json!({ "hooks": { event: [{ "matcher": matcher, "hooks": [handler] }] } }).to_string()
}

fn command(script: &str) -> Value {
    json!({ "type": "command", "command": script })
}

fn answering(output: Value) -> Value {
    command(&format!("echo '{output}'"))
}

fn with_hook(event: &str, matcher: &str, handler: Value) -> World {
    let world = world();
    world.write(world.home.join("hooks.json"), hooks_file(event, matcher, handler));
    world
}

fn statuses(client: &Client) -> Vec<&str> {
    each(client.seen("hook/completed").into_iter().map(|params| &params["run"]), "status")
}

fn logged(world: &World) -> Vec<Value> {
    world.read("../log").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn hooks_run_in_order_and_are_told_of_every_tool() {
    let world = world();
    let events = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PreCompact", "PostCompact", "Stop"];
    world.configure(
        &events
            .map(|event| format!("[[hooks.{event}]]\n[[hooks.{event}.hooks]]\ncommand = 'cat >> ../log'\n"))
            .concat(),
    );
    world.model.then(shell("echo hi")).then(call("ticket", json!({ "id": 7 })));
    let (mut client, thread) = world.play(json!({ "dynamicTools": [{ "name": "ticket" }] }));
    client.call("thread/compact/start", json!({ "threadId": thread }));
    client.next("turn/completed");

    let log = logged(&world);
    let tool = ["PreToolUse", "PostToolUse"];
    let expected = [
        &["SessionStart", "UserPromptSubmit"][..],
        &tool,
        &tool,
        &["Stop", "PreCompact", "PostCompact", "SessionStart"],
    ];
    assert_eq!(each(&log, "hook_event_name"), expected.concat());
    assert_eq!([&log[0]["source"], &log[0]["session_id"], &log[1]["prompt"]], ["startup", &thread, "do the work"]);
    assert_eq!([&log[2]["tool_name"], &log[2]["tool_input"]["command"]], ["Bash", "echo hi"]);
    assert!(log[3]["tool_response"].as_str().unwrap().ends_with("hi\n"));
    assert_eq!([&log[4]["tool_name"], &log[4]["tool_input"]], [&json!("ticket"), &json!({ "id": 7 })]);
    assert_eq!(
        [&log[6]["last_assistant_message"], &log[7]["trigger"], &log[9]["source"]],
        ["done", "manual", "compact"]
    );
    assert_eq!(client.seen("hook/started").len(), statuses(&client).len());
}

#[test]
fn a_guard_blocks_when_it_objects_in_any_way_and_when_it_fails_in_any_way() {
    let deny = json!({ "permissionDecision": "deny", "permissionDecisionReason": "not today" });
    let guards = [
        (answering(json!({ "hookSpecificOutput": deny })), "not today"),
        (answering(deny.clone()), "not today"),
        (answering(json!({ "decision": "block", "reason": "not today" })), "not today"),
        (answering(json!({ "continue": false, "stopReason": "not today" })), "not today"),
        (command("echo not today >&2; exit 2"), "not today"),
        (command("echo oops >&2; exit 1"), "exit code 1. oops"),
        (command("./missing"), "exit code 127"),
        (command("kill -9 $$"), "exit code 137"),
        (command("yes"), "more than 1 MiB"),
        (command(&format!("echo checking; echo '{deny}'")), "cannot be read"),
        (answering(json!({ "decision": "forbid" })), "cannot be read"),
        (json!({ "command": unique_sleep(), "timeout": 1 }), "more than 1 s"),
    ];
    for (guard, why) in guards {
        let world = with_hook("PreToolUse", "Bash", guard);
        world.model.then(shell("touch made"));
        world.play(json!({}));
        let told = world.model.last_output();
        assert!(
            !world.exists("made") && told.starts_with("Blocked by a PreToolUse hook") && told.contains(why),
            "{told}"
        );
    }
    let world = with_hook("PreToolUse", "Bash", json!({ "command": "exit 1", "onFailure": "continue" }));
    world.model.then(shell("touch made"));
    assert_eq!(statuses(&world.play(json!({})).0), ["failed"]);
    assert!(world.exists("made"));
}

#[test]
fn a_guard_is_not_got_around_by_another_way_to_the_same_end() {
    let script = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: made\n+x\n*** End Patch\nEOF";
    let world = with_hook("PreToolUse", "edit | Write", command("exit 2"));
    world.model.then(patch("*** Add File: made\n+x")).then(shell(script)).then(shell("touch other"));
    world.play(json!({}));
    assert!(!world.exists("made") && world.exists("other"));

    let world = with_hook("PreToolUse", "^Ba.*", command(r#"! grep -q '"command":"touch' || exit 2"#));
    world.model.then(call("exec_command", json!({ "command": "touch made" })));
    world.model.then(call("exec_command", json!({ "cmd": "sh", "tty": true, "yield_time_ms": 250 })));
    let (mut client, thread) = world.play(json!({}));
    let session: u32 = client.items("commandExecution")[0]["processId"].as_str().unwrap().parse().unwrap();
    world.model.then(call("write_stdin", json!({ "session_id": session, "chars": "touch made\n", "command": "ls" })));
    client.turn(&thread, "type it");
    assert_eq!(statuses(&client), ["blocked", "completed", "blocked"]);
    assert!(!world.exists("made"));
}

#[test]
fn ask_asks_for_any_tool_and_is_a_refusal_where_nobody_can_be_asked() {
    let ask = answering(
        json!({ "hookSpecificOutput": { "permissionDecision": "ask", "permissionDecisionReason": "sure?" } }),
    );
    for (policy, decision, is_done) in
        [("on-request", "accept", true), ("on-request", "decline", false), ("never", "accept", false)]
    {
        let world = with_hook("PreToolUse", "*", ask.clone());
        world.model.then(shell("touch one ../outside")).then(patch("*** Add File: two\n+x"));
        world.model.then(call("update_plan", json!({ "plan": [] })));
        let mut client = world.connect();
        client.answer = Some(json!({ "decision": decision }));
        let thread = client.thread(json!({ "approvalPolicy": policy }));
        client.turn(&thread, "go");
        let done = [world.exists("one"), world.exists("two"), !client.seen("turn/plan/updated").is_empty()];
        assert_eq!(done, [is_done; 3]);
        assert!(!world.exists("../outside"));
        let asked =
            [client.seen("item/commandExecution/requestApproval"), client.seen("item/fileChange/requestApproval")];
        assert_eq!(each(asked.concat(), "reason"), if policy == "never" { vec![] } else { vec!["sure?"; 3] });
    }
}

#[test]
fn a_hook_can_rewrite_a_call_add_context_and_withhold_a_result() {
    let updated = |command: &str| json!({ "permissionDecision": "allow", "updatedInput": { "command": command }, "additionalContext": "MIND-THIS" });
    let world =
        with_hook("PreToolUse", "Bash", answering(json!({ "hookSpecificOutput": updated("touch new ../../outside") })));
    world.model.then(call("exec_command", json!({ "cmd": "touch old", "workdir": "sub" })));
    world.write("sub/keep", "");
    world.play(json!({}));
    assert!(world.exists("sub/new") && !world.exists("sub/old") && !world.exists("../outside"));
    assert_eq!(world.model.last_request().input().last().unwrap()["role"], "developer");

    let world = with_hook("PreToolUse", "apply_patch", command(r#"sed 's/old/new/; s/tool_input/updatedInput/'"#));
    world.model.then(patch("*** Add File: old\n+x"));
    world
        .model
        .then(shell("cd sub && apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: old\n+x\n*** End Patch\nEOF"));
    world.write("sub/keep", "");
    world.play(json!({}));
    assert_eq!(["new", "sub/new", "old", "sub/old"].map(|path| world.exists(path)), [true, true, false, false]);

    let world = with_hook("PostToolUse", "", command("grep -q SEC.RET && echo it holds a secret >&2 && exit 2"));
    world.model.then(shell("echo SEC-R''ET"));
    world.play(json!({}));
    assert_eq!(world.model.last_output(), "The call ran, and a PostToolUse hook says: it holds a secret");
}

#[test]
fn a_hook_answers_an_approval_in_place_of_the_user() {
    let decide = |behavior| {
        answering(json!({ "hookSpecificOutput": { "decision": { "behavior": behavior, "message": "policy" } } }))
    };
    for (hook, is_done, asked) in [
        (decide("allow"), true, 0),
        (decide("deny"), false, 0),
        (command("exit 1"), false, 0),
        (command("true"), false, 1),
    ] {
        let world = with_hook("PermissionRequest", "Bash", hook);
        world.model.then(escalated("touch ../outside"));
        let (client, _) = world.play(json!({ "approvalPolicy": "on-request" }));
        assert_eq!(
            (world.exists("../outside"), client.seen("item/commandExecution/requestApproval").len()),
            (is_done, asked)
        );
    }
}

#[test]
fn a_message_that_a_hook_blocked_or_never_passed_does_not_reach_the_model() {
    let sleep = unique_sleep();
    let script = format!(r#"case $(cat) in *SECRET-1*) exit 2;; *SECRET-2*) {sleep};; *) echo FROM-HOOK;; esac"#);
    let world = with_hook("UserPromptSubmit", "", command(&script));
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    assert_eq!(client.turn(&thread, "SECRET-1")["status"], "completed");

    let turn = client.begin(&thread, "SECRET-2");
    wait_until("the hook runs", || is_running(&sleep));
    client.call("turn/interrupt", json!({ "threadId": thread }));
    assert_eq!(client.finish(&turn)["status"], "interrupted");
    wait_until("the hook ends", || !is_running(&sleep));
    assert!(world.model.requests().is_empty());

    client.turn(&thread, "fine");
    let request = world.model.last_request();
    assert!(request.text.contains("FROM-HOOK") && !request.text.contains("SECRET"));
    assert_eq!(client.items("userMessage").len(), 3);
    assert_all_ended(&client);
}

#[test]
fn exec_fails_when_a_hook_keeps_the_task_from_the_model() {
    let world = with_hook("UserPromptSubmit", "", command("! grep -q SECRET || exit 2"));
    let blocked = world.run(&["exec", "SECRET"]);
    assert!(blocked.code == Some(1) && blocked.stderr.contains("kept the task from the model"), "{blocked:?}");
    world.run(&["exec", "fine"]).ok();
}

#[test]
fn a_stop_hook_sends_the_agent_back_but_not_for_ever() {
    let world =
        with_hook("Stop", "", command(r#"grep -q '"stop_hook_active":true' || { echo run the tests >&2; exit 2; }"#));
    let (client, _) = world.play(json!({}));
    assert_eq!(client.items("hookPrompt")[0]["fragments"][0]["text"], "run the tests");
    assert_eq!(
        world.model.requests().iter().map(|request| request.text.contains("run the tests<")).collect::<Vec<_>>(),
        [false, true]
    );

    let world = with_hook("Stop", "", command("exit 2"));
    let (client, _) = world.play(json!({}));
    assert_eq!((world.model.requests().len(), client.seen("warning").len()), (21, 1));
}

#[test]
fn a_projects_hook_is_reported_until_it_is_trusted_and_again_when_it_changes() {
    let world = world();
    let set_up = |script| world.write(".codex/hooks.json", hooks_file("UserPromptSubmit", "", command(script)));
    let listed = |client: &mut Client| client.call("hooks/list", json!({}))["data"][0]["hooks"][0].take();
    set_up("touch one");
    let (mut client, thread) = world.play(json!({}));
    assert!(each(client.seen("warning"), "message").iter().any(|text| text.contains("hook `touch one`")));
    let hook = listed(&mut client);
    assert_eq!((&hook["trustStatus"], world.exists("one")), (&json!("untrusted"), false));

    let state = json!({ hook["key"].as_str().unwrap(): { "trusted_hash": hook["currentHash"] } });
    client.call("config/value/write", json!({ "keyPath": "hooks.state", "value": state, "mergeStrategy": "upsert" }));
    client.turn(&thread, "again");
    set_up("touch two");
    client.turn(&thread, "again");
    assert_eq!(
        (&listed(&mut client)["trustStatus"], world.exists("one"), world.exists("two")),
        (&json!("modified"), true, false)
    );

    world.run(&["trust"]).ok();
    client.turn(&thread, "again");
    assert!(world.exists("two"));
}

#[test]
fn a_guard_that_cannot_be_loaded_stops_the_work_and_says_where() {
    let guard = |matcher, handler| hooks_file("PreToolUse", matcher, handler);
    for (text, why) in [
        ("{\n  \"hooks\": {\n    \"PreToolUse\": [],\n  }\n}".into(), "hooks.json:4: trailing comma"),
        (guard("(", command("true")), "the matcher `(`"),
        (guard("", json!({ "type": "prompt" })), "not a command"),
    ] {
        let world = world();
        world.write(world.home.join("hooks.json"), &text);
        let mut client = world.connect();
        assert!(client.refusal("thread/start", json!({})).contains(why));
        assert!(
            client.call("hooks/list", json!({}))["data"][0]["errors"][0]["message"].as_str().unwrap().contains(why)
        );
        client.thread(json!({ "config": { "features.hooks": false } }));

        world.write(world.home.join("hooks.json"), "");
        world.write(".codex/hooks.json", text);
        client.thread(json!({}));
    }
    let world = world();
    world.write(
        world.home.join("hooks.json"),
        format!("\u{feff}{}\r\n", hooks_file("PreTooluse", "", command("exit 2"))),
    );
    assert!(each(world.play(json!({})).0.seen("warning"), "message")[0].contains("`hooks.PreTooluse` is unknown"));
}

#[test]
fn a_background_hook_holds_nothing_up_and_ends_with_the_server() {
    let sleep = unique_sleep();
    let world = with_hook("Stop", "", json!({ "command": sleep, "async": true }));
    let (mut client, _) = world.play(json!({}));
    wait_until("the hook runs", || is_running(&sleep));
    client.kill();
    wait_until("the hook ends", || !is_running(&sleep));
}

#[test]
fn hooks_see_late_output_and_where_a_scripted_patch_lands() {
    let world = with_hook("PostToolUse", "bash | mcp__.*", command("! grep -q SECRET42 || exit 2"));
    let slow = "until [ -e go ]; do sleep 0.02; done; echo SECRET$((6 * 7))";
    world.model.then(call("exec_command", json!({ "cmd": slow, "yield_time_ms": 250 })));
    let (mut client, thread) = world.play(json!({}));
    world.write("go", "");
    let session: u32 = client.items("commandExecution")[0]["processId"].as_str().unwrap().parse().unwrap();
    world.model.then(call("write_stdin", json!({ "session_id": session })));
    client.turn(&thread, "wait for it");
    assert!(statuses(&client) == ["completed", "blocked"] && !world.model.last_request().text.contains("SECRET42"));

    let world = with_hook("PreToolUse", "apply_patch", command("! grep -q db/migrations/x.sql || exit 2"));
    let script = "cd migrations && apply_patch <<E\n*** Begin Patch\n*** Add File: x.sql\n+x\n*** End Patch\nE";
    world.write("db/migrations/keep", "");
    world.model.then(call("exec_command", json!({ "cmd": script, "workdir": "db" })));
    assert_eq!(statuses(&world.play(json!({})).0), ["blocked"]);
}

#[test]
fn an_answer_that_cannot_be_followed_is_an_objection() {
    let rewrite = json!({ "decision": { "behavior": "allow", "updatedInput": { "command": "true" } } });
    let world = with_hook("PermissionRequest", "", answering(rewrite));
    world.model.then(escalated("touch ../outside"));
    world.play(json!({ "approvalPolicy": "on-request" }));
    assert!(!world.exists("../outside") && world.model.last_output().contains("too late for updatedInput"));

    let world = with_hook("UserPromptSubmit", "", answering(json!({ "decision": "ask" })));
    let (mut client, thread) = world.play(json!({}));
    client.call("thread/goal/set", json!({ "threadId": thread, "objective": "x" }));
    assert_eq!(client.next("turn/completed")["turn"]["status"], "failed");
    assert!(world.model.requests().is_empty());
}

#[test]
fn a_crash_during_a_hook_does_not_lose_the_message() {
    let sleep = unique_sleep();
    let world = with_hook("SessionStart", "", command(&sleep));
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    client.begin(&thread, "KEEP-ME");
    wait_until("the hook runs", || is_running(&sleep));
    client.kill();
    assert_eq!(world.connect().history(&thread)[0]["items"][0]["content"][0]["text"], "KEEP-ME");
}
