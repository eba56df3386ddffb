//! Which calls the user is asked about.

use latigo_testkit::{McpServer, World, call, json};

use super::{configure, offered, play_answering, world_with};
use crate::each;

const TOOLS: [&str; 3] = ["read", "tidy", "send"];

/// `read` is read-only, `tidy` is harmless by its annotations, and `send` has none.
fn world_with_three(keys: &str) -> (World, McpServer) {
    let (world, server) = world_with(&["read"]);
    let harmless = json!({ "destructiveHint": false, "openWorldHint": false });
    server.state().tools.push(json!({ "name": "tidy", "inputSchema": {}, "annotations": harmless }));
    server.state().tools.push(json!({ "name": "send", "inputSchema": {} }));
    configure(&world, &server, &format!("required = true\n{keys}"));
    (world, server)
}

fn script(world: &World, tools: &[&str]) {
    tools.iter().for_each(|tool| _ = world.model.then(call(&format!("mcp__s__{tool}"), json!({ "to": "you" }))));
}

fn called(server: &McpServer) -> Vec<String> {
    each(&server.received("tools/call"), "name").into_iter().map(Into::into).collect()
}

#[test]
fn annotations_and_settings_decide_what_runs_unasked() {
    for (keys, unasked) in [
        ("", &["read", "tidy"][..]),
        ("default_tools_approval_mode = 'writes'", &["read"]),
        ("default_tools_approval_mode = 'approve'", &TOOLS),
        ("default_tools_approval_mode = 'prompt'\ntools.send.approval_mode = 'approve'", &["send"]),
    ] {
        let (world, server) = world_with_three(keys);
        script(&world, &TOOLS);
        let client = play_answering(&world, json!({ "action": "decline" }));
        assert_eq!(called(&server), unasked, "{keys}");
        assert_eq!(client.seen("mcpServer/elicitation/request").len(), TOOLS.len() - unasked.len());
        let failed = client.items("mcpToolCall").into_iter().filter(|item| item["status"] == "failed");
        failed.for_each(|item| assert_eq!(item["error"]["message"], "user rejected MCP tool call"));
    }
}

#[test]
fn an_approval_lasts_for_a_call_a_session_or_for_good() {
    for (span, questions, is_kept) in [("once", 2, false), ("session", 1, false), ("always", 1, true)] {
        let (world, server) = world_with_three("");
        script(&world, &["send", "send"]);
        let client = play_answering(&world, json!({ "action": "accept", "_meta": { "persist": span } }));
        let asked = client.seen("mcpServer/elicitation/request");
        assert_eq!((asked.len(), called(&server).len()), (questions, 2));
        let meta = &asked[0]["_meta"];
        assert_eq!(
            [&meta["codex_approval_kind"], &meta["tool_name"], &meta["tool_params"]["to"]],
            ["mcp_tool_call", "send", "you"]
        );

        script(&world, &["send"]);
        world.play(json!({}));
        assert_eq!(called(&server).len(), 2 + usize::from(is_kept));
    }
}

#[test]
fn exec_refuses_what_would_ask_and_says_how_to_allow_it() {
    let (world, server) = world_with_three("");
    script(&world, &["read", "send"]);
    world.run(&["exec", "go"]).ok();
    assert!(world.model.last_output().contains("[mcp_servers.s.tools.send]"));
    assert_eq!(called(&server), ["read"]);
    for flags in [&["-c", "mcp_servers.s.tools.send.approval_mode=approve"][..], &["--yolo"]] {
        script(&world, &["send"]);
        world.run(&[&["exec", "go"], flags].concat()).ok();
        assert_eq!(world.model.last_output(), r#"send got {"to":"you"}"#);
    }
}

#[test]
fn in_plan_mode_only_read_only_tools_run() {
    let (world, server) = world_with_three("default_tools_approval_mode = 'approve'");
    script(&world, &TOOLS);
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    let mode = json!({ "mode": "plan", "settings": { "model": "gpt-5.5" } });
    let input = json!([{ "type": "text", "text": "plan" }]);
    client.call("turn/start", json!({ "threadId": thread, "input": input, "collaborationMode": mode }));
    client.next("turn/completed");
    assert_eq!(called(&server), ["read"]);
    assert!(world.model.last_output().contains("plan mode"));
}

#[test]
fn a_tool_that_a_thread_was_denied_stays_denied_after_a_restart() {
    let (world, server) = world_with_three("default_tools_approval_mode = 'approve'\ndisabled_tools = ['tidy']");
    let config = json!({ "mcp_servers.s": { "enabled_tools": ["read", "tidy"], "env": { "KEY": "SECRET" } } });
    let (mut client, thread) = world.play(json!({ "config": config }));
    client.stop();
    assert!(!world.run(&["threads", "export", &thread]).ok().contains("SECRET"));

    script(&world, &TOOLS);
    let mut client = world.connect();
    client.call("thread/resume", json!({ "threadId": thread }));
    client.turn(&thread, "again");
    assert_eq!(offered(&world.model.last_request()), ["mcp__s__read"]);
    assert_eq!(called(&server), ["read"]);
}

#[test]
fn hooks_can_block_a_call_answer_its_approval_or_have_the_user_asked_once() {
    let denies = json!({ "hookEventName": "PreToolUse", "permissionDecision": "deny" });
    let asks = json!({ "hookEventName": "PreToolUse", "permissionDecision": "ask" });
    let allows = json!({ "hookEventName": "PermissionRequest", "decision": { "behavior": "allow" } });
    for (output, questions, calls) in [(denies, 0, 0), (allows, 0, 1), (asks, 1, 1)] {
        let (world, server) = world_with_three("");
        let hook =
            json!({ "type": "command", "command": format!("echo '{}'", json!({ "hookSpecificOutput": output })) });
        let event = output["hookEventName"].as_str().unwrap();
        let file = json!({ "hooks": { event: [{ "matcher": "mcp__s__.*", "hooks": [hook] }] } });
        world.write(world.home.join("hooks.json"), file.to_string());
        script(&world, &["send"]);
        let client = play_answering(&world, json!({ "decision": "accept" }));
        assert_eq!(
            (client.seen("serverRequest/resolved").len(), called(&server).len()),
            (questions, calls),
            "{output}"
        );
    }
}
