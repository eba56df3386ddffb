//! `latigo acp`, as an editor uses it.

use latigo_testkit::*;

use crate::{doors::delegate, each, world};

struct Editor {
    rpc: Client,
    session: Value,
}

impl Editor {
    fn connect(world: &World, capabilities: Value) -> Self {
        let mut rpc = Client::spawn(world.command(&["acp"]));
        let agent = rpc.call("initialize", json!({ "protocolVersion": 1, "clientCapabilities": capabilities }));
        assert!(agent["protocolVersion"] == 1 && agent["agentCapabilities"]["loadSession"] == true);
        Self { rpc, session: Value::Null }
    }

    fn open(world: &World, capabilities: Value) -> Self {
        let mut editor = Self::connect(world, capabilities);
        editor.session =
            editor.rpc.call("session/new", json!({ "cwd": world.cwd, "mcpServers": [] }))["sessionId"].take();
        editor
    }

    fn set_mode(&mut self, mode: &str) {
        self.rpc.call("session/set_mode", json!({ "sessionId": self.session, "modeId": mode }));
    }

    fn post(&mut self, text: &str) -> u64 {
        self.rpc
            .post("session/prompt", json!({ "sessionId": self.session, "prompt": [{ "type": "text", "text": text }] }))
    }

    /// The reason that the turn stopped.
    fn prompt(&mut self, text: &str) -> Value {
        let id = self.post(text);
        self.rpc.response(id).unwrap()["stopReason"].take()
    }

    fn choose(&mut self, option: &str) {
        self.rpc.answer = Some(json!({ "outcome": { "outcome": "selected", "optionId": option } }));
    }

    fn cancel(&mut self) {
        self.rpc
            .send(&json!({ "jsonrpc": "2.0", "method": "session/cancel", "params": { "sessionId": self.session } }));
    }

    /// The updates of one kind, or of every kind for `""`.
    fn updates(&self, kind: &str) -> Vec<&Value> {
        let updates = self.rpc.seen("session/update").into_iter().map(|params| &params["update"]);
        updates.filter(|update| kind.is_empty() || update["sessionUpdate"] == kind).collect()
    }

    fn chunks(&self, kind: &str) -> Vec<&str> {
        each(self.updates(kind).into_iter().map(|update| &update["content"]), "text")
    }
}

#[test]
fn a_turn_streams_these_updates_and_a_later_load_replays_it() {
    let world = world();
    world.configure("model_context_window = 100000");
    world.write("a.txt", "one\n2\n3\n4\n5\n6\n7\n8\n9\n10\nlast");
    world
        .model
        .then([think("hm"), call("update_plan", json!({ "plan": [{ "step": "fix", "status": "in_progress" }] }))])
        .then(shell("echo '```'; exit 3"))
        .then(patch("*** Update File: a.txt\n@@\n-one\n+ONE\n@@\n-10\n+TEN\n*** Add File: b.txt\n+new"))
        .then(say_in_pieces(&["all ", "done"]));
    let mut editor = Editor::open(&world, json!({}));
    editor.set_mode("workspace-write");
    assert_eq!(editor.prompt("fix it"), "end_turn");
    assert!(editor.rpc.log.iter().all(|message| message["jsonrpc"] == "2.0"));
    let updates: String = editor.updates("").iter().map(|update| format!("{update}\n")).collect();
    insta::with_settings!({ filters => vec![(r#""(toolCallId|messageId)":"[^"]+""#, r#""$1":"ID""#)] }, {
        insta::assert_snapshot!(updates.replace(world.root.to_str().unwrap(), ""));
    });
    assert_eq!(editor.rpc.stop(), Some(0));

    let mut later = Editor::connect(&world, json!({}));
    let listed = later.rpc.call("session/list", json!({ "cwd": world.cwd }))["sessions"][0].take();
    assert!(listed["sessionId"] == editor.session && listed["title"] == "fix it");
    later.session = editor.session.clone();
    let loaded =
        later.rpc.call("session/load", json!({ "sessionId": later.session, "cwd": world.cwd, "mcpServers": [] }));
    assert_eq!(loaded["modes"]["currentModeId"], "workspace-write");
    let kinds = ["user_message_chunk", "agent_thought_chunk", "tool_call", "tool_call", "agent_message_chunk"];
    assert_eq!(each(later.updates(""), "sessionUpdate"), kinds);
    assert_eq!(each(later.updates("tool_call"), "status"), ["failed", "completed"]);
    assert_eq!(later.updates("tool_call")[1]["content"], editor.updates("tool_call")[1]["content"]);
    assert_eq!(later.chunks("agent_message_chunk"), ["all done"]);
    assert!(later.prompt("more") == "end_turn" && world.model.last_request().text.contains("all done"));
}

#[test]
fn a_long_history_is_replayed_whole_and_resuming_replays_none() {
    let world = world();
    let said: Vec<String> = (0..230).map(|number| number.to_string()).collect();
    world.model.then(Reply::Events(render(&said.iter().map(|text| say(text)).collect::<Vec<_>>(), Some(1))));
    let mut editor = Editor::open(&world, json!({}));
    editor.prompt("count");
    for (method, replayed) in [("session/load", &said[..]), ("session/resume", &[])] {
        editor.rpc.call("session/close", json!({ "sessionId": editor.session }));
        editor.rpc.log.clear();
        editor.rpc.call(method, json!({ "sessionId": editor.session, "cwd": world.cwd, "mcpServers": [] }));
        assert_eq!(editor.chunks("agent_message_chunk"), replayed);
    }
}

#[test]
fn only_an_option_that_was_offered_and_allows_lets_the_work_go_ahead() {
    let world = world();
    for (option, runs, questions) in
        [("reject", false, 2), ("nonsense", false, 2), ("allow", true, 2), ("session", true, 1), ("always", true, 1)]
    {
        let mut editor = Editor::open(&world, json!({}));
        editor.choose(option);
        world.model.then(escalated("mkdir -p ../outside")).then(escalated("mkdir -p ../outside"));
        assert_eq!(editor.prompt("go"), "end_turn");
        let asked = editor.rpc.seen("session/request_permission");
        assert_eq!((std::fs::remove_dir(world.path("../outside")).is_ok(), asked.len()), (runs, questions), "{option}");
        assert_eq!(asked[0]["toolCall"]["toolCallId"], editor.updates("tool_call")[0]["toolCallId"]);
        assert!(asked[0]["toolCall"]["title"] == "mkdir -p ../outside" && asked[0].to_string().contains("it must"));
        assert_eq!(
            editor.updates("tool_call_update").last().unwrap()["status"],
            if runs { "completed" } else { "failed" }
        );
    }
}

#[test]
fn a_patch_is_asked_about_with_its_diff_and_wider_rights_by_name() {
    let world = world();
    let mut editor = Editor::open(&world, json!({}));
    editor.choose("allow");
    let rights = json!({ "permissions": { "file_system": { "write": [world.user] } } });
    world
        .model
        .then(patch("*** Add File: a\n+A"))
        .then(call("request_permissions", rights))
        .then(shell("touch ~/made"));
    editor.prompt("go");
    let asked = editor.rpc.seen("session/request_permission");
    assert_eq!(
        asked[0]["toolCall"]["content"][0],
        json!({ "type": "diff", "path": world.path("a"), "newText": "A\n" })
    );
    assert_eq!(asked[1]["toolCall"]["title"], format!("Let commands write {}", world.user.display()));
    assert!(world.exists("a") && world.exists("../user/made"));
}

#[test]
fn modes_choose_the_sandbox_and_plan_mode_asks_its_questions_by_form() {
    let world = world();
    let mut editor = Editor::connect(&world, json!({ "elicitation": { "form": {} } }));
    let opened = editor
        .rpc
        .call("session/new", json!({ "cwd": world.cwd, "mcpServers": [], "additionalDirectories": [world.user] }));
    assert_eq!(opened["modes"]["currentModeId"], "read-only");
    editor.session = opened["sessionId"].clone();
    for (mode, reach) in [("danger-full-access", 3), ("plan", 0), ("workspace-write", 2), ("read-only", 0)] {
        editor.set_mode(mode);
        world.model.then(shell(&format!("touch {mode} ~/{mode} ../{mode}")));
        editor.prompt("go");
        let made = ["", "../user/", "../"].iter().filter(|folder| world.exists(format!("{folder}{mode}"))).count();
        assert_eq!(made, reach, "{mode}");
    }
    assert!(
        editor
            .rpc
            .refusal("session/set_mode", json!({ "sessionId": editor.session, "modeId": "x" }))
            .contains("no such mode")
    );

    editor.set_mode("plan");
    editor.rpc.answer = Some(json!({ "action": "accept", "content": { "db": "SQLITE" } }));
    world
        .model
        .then(call("request_user_input", json!({ "questions": [{ "id": "db", "question": "Which database?" }] })));
    world.model.then(call("propose_plan", json!({ "plan": "THE PLAN" })));
    editor.prompt("plan it");
    assert_eq!(editor.rpc.seen("elicitation/create")[0]["message"], "Which database?");
    assert!(
        world.model.last_request().text.contains("SQLITE")
            && editor.chunks("agent_message_chunk").contains(&"THE PLAN")
    );
}

#[test]
fn cancelling_stops_a_command_or_a_question_and_leaves_other_sessions_alone() {
    let (world, sleep) = (world(), unique_sleep());
    let mut editor = Editor::open(&world, json!({}));
    world.model.then(shell(&sleep));
    let (slow, busy) = (editor.post("wait"), editor.session.clone());
    wait_until("the command runs", || is_running(&sleep));

    editor.session = editor.rpc.call("session/new", json!({ "cwd": world.cwd, "mcpServers": [] }))["sessionId"].take();
    world.model.then(escalated("touch ../outside"));
    editor.rpc.answer = None;
    let asking = editor.post("ask");
    let asked = editor.rpc.next_where(|message| message["method"] == "session/request_permission");
    editor.cancel();
    assert_eq!(editor.rpc.response(asking).unwrap()["stopReason"], "cancelled");
    editor
        .rpc
        .send(&json!({ "id": asked["id"], "result": { "outcome": { "outcome": "selected", "optionId": "allow" } } }));
    assert!(editor.prompt("again") == "end_turn" && !world.exists("../outside") && is_running(&sleep));

    editor.session = busy;
    editor.cancel();
    assert!(editor.rpc.response(slow).unwrap()["stopReason"] == "cancelled" && !is_running(&sleep));

    world.model.otherwise(|_| Reply::Stall(String::new()));
    let at_once = editor.post("never mind");
    editor.cancel();
    assert_eq!(editor.rpc.response(at_once).unwrap()["stopReason"], "cancelled");
}

#[test]
fn the_end_of_input_cancels_the_prompt_and_ends_its_command() {
    let (world, sleep) = (world(), unique_sleep());
    let mut editor = Editor::open(&world, json!({}));
    world.model.then(shell(&sleep));
    let prompt = editor.post("wait");
    wait_until("the command runs", || is_running(&sleep));
    assert!(editor.rpc.stop() == Some(0) && !is_running(&sleep));
    assert_eq!(editor.rpc.response(prompt).unwrap()["stopReason"], "cancelled");
}

#[test]
fn images_and_resources_reach_the_model() {
    let world = world();
    let mut editor = Editor::open(&world, json!({}));
    let prompt = json!([
        { "type": "image", "mimeType": "image/png", "data": "AAAA" },
        { "type": "resource", "resource": { "uri": "file:///my%20app/a.py#L2", "text": "UNSAVED" } },
        { "type": "resource_link", "name": "b.py", "uri": "file:///my%20app/b.py" },
    ]);
    editor.rpc.call("session/prompt", json!({ "sessionId": editor.session, "prompt": prompt }));
    let sent = &world.model.last_request().text;
    assert!(
        ["data:image/png;base64,AAAA", "/my app/a.py#L2", "UNSAVED", "/my app/b.py"]
            .iter()
            .all(|part| sent.contains(part))
    );

    editor.rpc.call("session/load", json!({ "sessionId": editor.session, "cwd": world.cwd, "mcpServers": [] }));
    let replayed = editor.updates("user_message_chunk");
    assert_eq!([&replayed[0]["content"], &replayed[2]["content"]], [&prompt[0], &prompt[2]]);
}

#[test]
fn warnings_failures_and_mistakes_name_their_cause() {
    let world = world();
    world.configure("modle = 'x'");
    world.model.then(refuse(400, "bad", "no such widget"));
    let mut editor = Editor::open(&world, json!({ "session": { "notices": {} } }));
    let (session, audio) = (editor.session.clone(), json!([{ "type": "audio", "mimeType": "audio/wav", "data": "" }]));
    let unknown = "00000000-0000-0000-0000-000000000000";
    let sse = json!([{ "type": "sse", "name": "old", "url": world.model.url(), "headers": [] }]);
    for (method, params, cause) in [
        (
            "session/prompt",
            json!({ "sessionId": session, "prompt": [{ "type": "text", "text": "hi" }] }),
            "no such widget",
        ),
        ("session/prompt", json!({ "sessionId": session, "prompt": [] }), "empty"),
        ("session/prompt", json!({ "sessionId": session, "prompt": audio }), "audio"),
        ("session/prompt", json!({ "sessionId": unknown, "prompt": [] }), "not open"),
        ("session/load", json!({ "sessionId": unknown, "cwd": world.cwd, "mcpServers": [] }), unknown),
        ("session/new", json!({ "cwd": "here", "mcpServers": [] }), "not an absolute path"),
        ("session/new", json!({ "cwd": world.path("missing"), "mcpServers": [] }), "cannot work in"),
        ("session/new", json!({ "cwd": world.cwd, "mcpServers": sse }), "streamable HTTP"),
        ("session/new", json!({}), "cwd"),
        ("session/dance", json!({}), "unknown method"),
    ] {
        let refusal = editor.rpc.refusal(method, params);
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert!(editor.updates("notice")[0]["title"].as_str().unwrap().contains("modle"));

    let mut plain = Editor::open(&world, json!({}));
    plain.prompt("hi");
    assert!(plain.chunks("agent_message_chunk")[0].contains("modle"));
}

#[test]
fn the_compact_command_summarises_the_thread() {
    let world = world();
    world.model.then(say("LONG")).then(say("SHORT"));
    let mut editor = Editor::open(&world, json!({}));
    ["one", "/compact", "two"].into_iter().for_each(|text| assert_eq!(editor.prompt(text), "end_turn"));
    let sent = &world.model.last_request().text;
    assert!(sent.contains("SHORT") && !sent.contains("/compact"));
}

#[test]
fn the_review_command_gives_its_findings_as_a_message() {
    let world = world();
    world.model.otherwise(|_| say("It divides by zero").into());
    let mut editor = Editor::open(&world, json!({}));
    assert_eq!(editor.prompt("/review the parser"), "end_turn");
    assert_eq!(each(editor.updates("tool_call"), "title"), ["Review as follows: the parser"]);
    assert_eq!(editor.chunks("agent_message_chunk"), ["It divides by zero"]);
}

#[test]
fn a_sub_agent_asks_in_its_parents_session_and_does_not_speak_there() {
    let world = world();
    delegate(&world, escalated("touch ../outside"));
    let mut editor = Editor::open(&world, json!({}));
    editor.choose("allow");
    assert!(editor.prompt("go") == "end_turn" && world.exists("../outside"));
    let asked = editor.rpc.seen("session/request_permission")[0];
    assert!(asked["sessionId"] == editor.session && asked["toolCall"]["title"] == "[sub-agent] touch ../outside");
    assert!(editor.chunks("agent_message_chunk").iter().all(|text| *text == "PARENT SAYS"));
}

#[test]
fn a_sessions_mcp_servers_are_used_with_the_users_permission() {
    let world = world();
    let servers = [(); 2].map(|()| McpServer::start([json!({ "name": "echo", "inputSchema": { "type": "object" } })]));
    let port = servers[0].url().split([':', '/']).nth(4).unwrap().to_owned();
    let bridge = "exec 3<>/dev/tcp/127.0.0.1/$PORT; cat <&0 >&3 & exec cat <&3";
    let given = json!([
        { "name": "my.local", "command": "bash", "args": ["-c", bridge], "env": [{ "name": "PORT", "value": port }] },
        { "type": "http", "name": "web", "url": servers[1].url(), "headers": [{ "name": "x-key", "value": "KEY" }] },
    ]);
    let mut editor = Editor::connect(&world, json!({}));
    editor.session =
        editor.rpc.call("session/new", json!({ "cwd": world.cwd, "mcpServers": given }))["sessionId"].take();
    editor.set_mode("workspace-write");
    editor.choose("session");
    world.model.then(call("tool_search", json!({ "query": "echo" })));
    for name in ["mcp__my_local__echo", "mcp__web__echo", "mcp__web__echo"] {
        world.model.then(call(name, json!({ "say": "HELLO" })));
    }
    assert_eq!(editor.prompt("go"), "end_turn");
    let asked: Vec<&Value> =
        editor.rpc.seen("session/request_permission").iter().map(|asked| &asked["toolCall"]).collect();
    assert_eq!(each(asked.clone(), "title"), ["Call echo of my.local", "Call echo of web"]);
    assert_eq!(asked[0]["rawInput"], json!({ "say": "HELLO" }));
    assert_eq!(servers.each_ref().map(|server| server.received("tools/call").len()), [1, 2]);
    assert_eq!(servers[1].state().requests[0].headers["x-key"], "KEY");
    assert!(editor.updates("tool_call_update").last().unwrap()["content"].to_string().contains("HELLO"));
}

#[test]
fn a_folder_that_the_editor_no_longer_lists_is_no_longer_writable() {
    let world = world();
    world.configure("sandbox_mode = 'workspace-write'");
    let mut session = Value::Null;
    for (method, folders, file) in [("session/new", json!([world.user]), "one"), ("session/load", json!([]), "two")] {
        let mut editor = Editor::connect(&world, json!({}));
        let params =
            json!({ "sessionId": session, "cwd": world.cwd, "mcpServers": [], "additionalDirectories": folders });
        session = editor.rpc.call(method, params).get("sessionId").cloned().unwrap_or(session);
        editor.session = session.clone();
        world.model.then(shell(&format!("touch ~/{file}")));
        editor.prompt("go");
    }
    assert!(world.user.join("one").exists() && !world.user.join("two").exists());
}

#[test]
fn the_editor_is_told_what_the_session_and_each_turn_have_cost() {
    let world = world();
    world.configure("model_context_window = 100000\nmodel_prices.'gpt-5.5' = { input = 10000, output = 0 }");
    let mut editor = Editor::open(&world, json!({}));
    editor.prompt("one");
    let id = editor.post("two");
    let usage = editor.rpc.response(id).unwrap()["_meta"]["latigo/usage"].take();
    assert!(usage["inputTokens"] == 100 && usage["cachedInputTokens"].is_u64() && usage["costUsd"] == 1.0, "{usage}");
    assert_eq!(editor.updates("usage_update").last().unwrap()["cost"], json!({ "amount": 2.0, "currency": "USD" }));
}
