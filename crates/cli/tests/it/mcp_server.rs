//! `latigo mcp-server`, with the `initialize` handshake and without.

use latigo_testkit::*;

use crate::{doors::delegate, each, world};

struct Mcp {
    rpc: Client,
    /// What every call carries.
    meta: Value,
}

impl Mcp {
    fn connect(world: &World, capabilities: Value) -> Self {
        let mut rpc = Client::spawn(world.command(&["mcp-server"]));
        let host = json!({ "name": "test", "version": "1" });
        rpc.call(
            "initialize",
            json!({ "protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": host }),
        );
        rpc.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        Self { rpc, meta: json!({ "progressToken": "token" }) }
    }

    fn stateless(world: &World, capabilities: Value) -> Self {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": capabilities,
            "progressToken": "token",
        });
        let mut rpc = Client::spawn(world.command(&["mcp-server"]));
        let discovered = rpc.call("server/discover", json!({ "_meta": meta }));
        assert!(discovered["supportedVersions"].as_array().unwrap().contains(&json!("2026-07-28")));
        Self { rpc, meta }
    }

    fn post(&mut self, name: &str, arguments: Value) -> u64 {
        self.rpc.post("tools/call", json!({ "name": name, "arguments": arguments, "_meta": self.meta }))
    }

    fn tool(&mut self, name: &str, arguments: Value) -> Value {
        let id = self.post(name, arguments);
        self.rpc.response(id).unwrap()
    }

    /// Repeats a call that returned `input_required`.
    fn retry(&mut self, asked: &Value, answer: Value) -> Value {
        let name = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
        let params = json!({
            "name": "codex", "arguments": go(), "_meta": self.meta,
            "requestState": asked["requestState"], "inputResponses": { name: answer },
        });
        self.rpc.call("tools/call", params)
    }

    fn cancel(&mut self, id: u64) {
        self.rpc.send(&json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } }));
    }

    /// The thread that the first progress names.
    fn thread(&self) -> String {
        self.rpc.seen("notifications/progress")[0]["message"].as_str().unwrap().rsplit(' ').next().unwrap().into()
    }
}

fn go() -> Value {
    json!({ "prompt": "go" })
}

fn can_ask() -> Value {
    json!({ "elicitation": {} })
}

#[test]
fn the_mcp_server_starts_a_thread_and_goes_on_with_it_after_a_restart() {
    let world = world();
    world.model.then([shell("touch made"), escalated("touch ../outside")]).then(say("APPLE")).then(say("BANANA"));
    let mut mcp = Mcp::connect(&world, json!({}));
    assert_eq!(
        each(mcp.rpc.call("tools/list", json!({}))["tools"].as_array().unwrap(), "name"),
        ["codex", "codex-reply"]
    );
    let first =
        mcp.tool("codex", json!({ "prompt": "one", "sandbox": "workspace-write", "approval-policy": "on-request" }));
    assert!(first["content"][0]["text"] == "APPLE" && world.exists("made") && !world.exists("../outside"));
    assert_eq!(mcp.rpc.stop(), Some(0));

    let (mut mcp, thread) = (Mcp::connect(&world, json!({})), &first["structuredContent"]["threadId"]);
    let second = mcp.tool("codex-reply", json!({ "prompt": "two", "threadId": thread }));
    assert_eq!(second["structuredContent"], json!({ "threadId": thread, "content": "BANANA" }));
    world.model.then(refuse(400, "bad", "no such widget"));
    for (name, arguments) in [
        ("codex", json!({ "prompt": "x" })),
        ("codex", json!({ "prompt": "x", "sandbx": "read-only" })),
        ("codex-reply", json!({ "prompt": "x", "threadId": "x" })),
    ] {
        assert_eq!(mcp.tool(name, arguments)["isError"], true);
    }
}

#[test]
fn every_argument_reaches_the_thread() {
    let world = world();
    world.configure("profiles.deep.model_reasoning_effort = 'high'");
    world.write("inner/x", "");
    let arguments = json!({
        "prompt": "go", "model": "other", "profile": "deep", "cwd": "inner", "approval-policy": "never",
        "base-instructions": "BASE", "developer-instructions": "DEVELOPER", "compact-prompt": "SHORTEN",
        "config": { "model_auto_compact_token_limit": 5000 },
    });
    world.model.then(Reply::Events(render(&[shell("true")], Some(6000))));
    Mcp::connect(&world, json!({})).tool("codex", arguments);
    let requests = world.model.requests();
    let Request { body, text, .. } = &*requests[0];
    assert_eq!(
        json!([body["model"], body["reasoning"]["effort"], body["instructions"]]),
        json!(["other", "high", "BASE"])
    );
    assert!(["DEVELOPER", "work/inner", "nobody can be asked"].iter().all(|words| text.contains(words)));
    assert!(requests[1].text.contains("SHORTEN"));
}

#[test]
fn approvals_take_the_answers_of_mcp_and_of_codex_and_either_can_refuse() {
    let world = world();
    let mut mcp = Mcp::connect(&world, can_ask());
    for (answer, runs, questions) in [
        (json!({ "action": "accept" }), true, 2),
        (json!({ "action": "accept", "content": { "for_session": true } }), true, 1),
        (json!({ "decision": "approved" }), true, 2),
        (json!({ "action": "accept", "decision": "approved_for_session" }), true, 1),
        (json!({ "action": "accept", "decision": "denied" }), false, 2),
        (json!({ "action": "accept", "content": { "decision": "denied" } }), false, 2),
        (json!({ "action": "decline", "decision": "approved" }), false, 2),
        (json!({ "action": "cancel" }), false, 2),
        (json!({ "decision": "abort" }), false, 1),
        (json!({}), false, 2),
        (json!(null), false, 2),
    ] {
        let twice = || escalated("touch ../outside");
        world.model.otherwise(move |request| if request.outputs().len() < 2 { twice() } else { say("done") }.into());
        (mcp.rpc.answer, mcp.rpc.log) = (Some(answer.clone()), Vec::new());
        mcp.tool("codex", go());
        let asked = mcp.rpc.seen("elicitation/create");
        assert_eq!(
            (std::fs::remove_file(world.path("../outside")).is_ok(), asked.len()),
            (runs, questions),
            "{answer}"
        );
        assert!(asked[0]["message"].as_str().unwrap().contains("touch ../outside\n\nit must"));
        assert_eq!(asked[0]["codex_command"][2], "touch ../outside");
    }
}

#[test]
fn the_agents_questions_and_patches_are_put_to_the_host() {
    let world = world();
    let mut mcp = Mcp::connect(&world, can_ask());
    let question =
        json!({ "id": "colour", "header": "\x1b]0;Colour", "question": "Which?", "options": [{ "label": "red" }] });
    world
        .model
        .then(patch("*** Add File: a\n+\x1b[;./1 #mCONTENT"))
        .then(call("request_user_input", json!({ "questions": [question] })));
    mcp.rpc.answer = Some(json!({ "action": "accept", "content": { "colour": "MAUVE" } }));
    mcp.tool("codex", go());
    let asked = mcp.rpc.seen("elicitation/create");
    assert!(asked[0]["message"].as_str().unwrap().contains("␛[;./1 #mCONTENT") && world.exists("a"));
    assert_eq!(asked[1]["requestedSchema"]["properties"]["colour"]["title"], "␛]0;Colour");
    assert!(
        asked[1]["requestedSchema"]["properties"]["colour"]["type"] == "string"
            && world.model.last_output().contains("MAUVE")
    );
}

#[test]
fn without_a_handshake_a_question_is_returned_and_the_call_repeated_with_its_answer() {
    let world = world();
    let mut mcp = Mcp::stateless(&world, json!({ "elicitation": { "form": {} } }));
    world.model.then(escalated("echo once >> ../log")).then(escalated("touch ../refused")).then(say("APPLE"));
    let first = mcp.tool("codex", go());
    assert!(
        first["resultType"] == "input_required" && first.to_string().contains("echo once") && !world.exists("../log")
    );
    let second = mcp.retry(&first, json!({ "action": "accept" }));
    assert_eq!(mcp.retry(&first, json!({ "action": "accept" }))["isError"], true, "an answer counts once");
    assert_eq!(mcp.retry(&second, json!({ "action": "decline" }))["structuredContent"]["content"], "APPLE");
    assert!(
        world.read("../log") == "once\n"
            && !world.exists("../refused")
            && mcp.rpc.seen("elicitation/create").is_empty()
    );

    world.model.then(escalated("touch ../refused")).then(say("BANANA"));
    let reply = json!({ "prompt": "more", "threadId": mcp.thread() });
    let abandoned = mcp.tool("codex-reply", reply.clone());
    assert_eq!(mcp.tool("codex-reply", reply)["structuredContent"]["content"], "BANANA");
    assert!(mcp.retry(&abandoned, json!({ "action": "accept" }))["isError"] == true && !world.exists("../refused"));

    world.model.then(escalated("touch ../refused"));
    let declined = Mcp::stateless(&world, json!({})).tool("codex", go());
    assert!(declined["structuredContent"]["content"] == "done" && !world.exists("../refused"));
}

#[test]
fn calls_run_at_once_report_progress_and_can_be_cancelled() {
    for connect in [Mcp::connect, Mcp::stateless] {
        let (world, sleep) = (world(), unique_sleep());
        let mut mcp = connect(&world, json!({}));
        world.model.then(shell(&sleep)).then(say("APPLE")).then(say("BANANA"));
        let slow = mcp.post("codex", go());
        let progress = mcp.rpc.next_where(|message| message["params"]["message"] == sleep);
        assert_eq!(json!([progress["params"]["progressToken"], progress["params"]["progress"]]), json!(["token", 2.0]));
        wait_until("the command runs", || is_running(&sleep));

        let queued = mcp.post("codex-reply", json!({ "prompt": "next", "threadId": mcp.thread() }));
        assert_eq!(mcp.tool("codex", go())["content"][0]["text"], "APPLE");
        mcp.cancel(slow);
        assert_eq!(mcp.rpc.response(queued).unwrap()["content"][0]["text"], "BANANA");
        assert!(!is_running(&sleep) && world.model.last_request().text.contains("interrupted"));
    }
}

#[test]
fn cancelling_a_call_takes_its_question_down() {
    let world = world();
    let mut mcp = Mcp::connect(&world, can_ask());
    world.model.then(escalated("touch ../outside"));
    mcp.rpc.answer = None;
    let call = mcp.post("codex", go());
    let asked = mcp.rpc.next_where(|message| message["method"] == "elicitation/create");
    mcp.cancel(call);
    assert_eq!(mcp.rpc.next("notifications/cancelled")["requestId"], asked["id"]);
    mcp.rpc.send(&json!({ "jsonrpc": "2.0", "id": asked["id"], "result": { "action": "accept" } }));
    assert!(mcp.rpc.stop() == Some(0) && !world.exists("../outside"));
}

#[test]
fn the_end_of_input_interrupts_a_call_which_is_still_answered() {
    let (world, sleep) = (world(), unique_sleep());
    let mut mcp = Mcp::connect(&world, json!({}));
    world.model.then(shell(&sleep));
    let call = mcp.post("codex", go());
    wait_until("the command runs", || is_running(&sleep));
    assert!(mcp.rpc.stop() == Some(0) && !is_running(&sleep));
    assert_eq!(mcp.rpc.response(call).unwrap()["content"][0]["text"], "the turn was interrupted");
    assert_eq!(world.run(&["mcp-server"]).ok(), "");
}

#[test]
fn a_broken_message_is_refused_and_the_server_goes_on() {
    let world = world();
    let mut mcp = Mcp::connect(&world, json!({}));
    mcp.rpc.send_bytes(b"not JSON\r\n");
    assert_eq!(mcp.rpc.next_where(|_| true)["error"]["code"], -32700);
    assert!(mcp.rpc.refusal("tools/call", json!({ "name": "other" })).contains("unknown tool"));
    assert!(!mcp.rpc.refusal("tools/call", json!([1])).is_empty());
    assert_eq!(mcp.tool("codex", go())["content"][0]["text"], "done");
}

#[test]
fn a_sub_agent_asks_through_its_parents_call() {
    let world = world();
    delegate(&world, escalated("touch ../outside"));
    let mut mcp = Mcp::connect(&world, can_ask());
    mcp.rpc.answer = Some(json!({ "action": "accept" }));
    assert!(mcp.tool("codex", go())["content"][0]["text"] == "PARENT SAYS" && world.exists("../outside"));
}

#[test]
fn the_agents_own_mcp_servers_ask_through_the_host() {
    let (world, server) = (world(), McpServer::start([json!({ "name": "ask", "inputSchema": { "type": "object" } })]));
    world.configure(&format!("[mcp_servers.inner]\nrequired = true\n{}", server.stdio_keys("")));
    let form = json!({ "type": "object", "properties": { "name": { "type": "string" } } });
    world.model.then(call("mcp__inner__ask", json!({ "message": "Who?", "requestedSchema": form })));
    let mut mcp = Mcp::connect(&world, can_ask());
    mcp.rpc.answer = Some(json!({ "action": "accept", "content": { "name": "ADA" } }));
    mcp.tool("codex", go());
    let asked = each(mcp.rpc.seen("elicitation/create"), "message");
    assert!(asked[0].contains("Call ask of inner") && asked[1] == "The MCP server inner asks: Who?", "{asked:?}");
    assert!(world.model.last_output().contains("ADA"));
}

#[test]
fn a_reply_refuses_a_setting_that_it_would_not_apply() {
    let world = world();
    let mut mcp = Mcp::connect(&world, can_ask());
    let thread = mcp.tool("codex", go())["structuredContent"]["threadId"].take();
    let refused = mcp.tool("codex-reply", json!({ "prompt": "more", "threadId": thread, "sandbox": "read-only" }));
    assert!(refused["isError"] == true && refused["content"][0]["text"].as_str().unwrap().contains("`sandbox`"));
}

#[test]
fn a_call_says_what_its_turn_has_cost() {
    let world = world();
    world.configure("model_prices.'gpt-5.5' = { input = 10000, output = 0 }");
    world.model.then(shell("true"));
    let mut mcp = Mcp::connect(&world, json!({}));
    let usage = mcp.tool("codex", go())["_meta"]["latigo/usage"].take();
    assert!(usage["inputTokens"] == 200 && usage["cachedInputTokens"].is_u64() && usage["costUsd"] == 2.0, "{usage}");
    let last = each(mcp.rpc.seen("notifications/progress"), "message").pop().unwrap();
    assert!(last.starts_with("Used ") && last.ends_with("$2.00"), "{last}");
}
