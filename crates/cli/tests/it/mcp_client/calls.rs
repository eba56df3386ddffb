//! A call from the model to a server and back.

use latigo_testkit::{call, json, wait_until};

use super::{configure, in_every_dialect, offered, play_answering, world_with};
use crate::{assert_all_ended, each};

const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==";

#[test]
fn a_call_reports_progress_and_returns_its_result() {
    in_every_dialect(&["count"], |world, server| {
        world.model.then(call("mcp__s__count", json!({ "to": 2 })));
        let (mut client, thread) = world.play(json!({}));
        assert_eq!(world.model.last_output(), "counted");
        assert_eq!(server.received("tools/call")[0]["arguments"], json!({ "to": 2 }));
        assert_eq!(each(client.seen("item/mcpToolCall/progress"), "message"), ["1 of 2", "2 of 2"]);
        let item = client.items("mcpToolCall").remove(0);
        assert_eq!([&item["server"], &item["tool"], &item["status"]], ["s", "count", "completed"]);
        assert_eq!(client.history(&thread)[0]["items"][1], item);
        assert_eq!(server.received("initialize").is_empty(), server.state().is_stateless);
        assert!(world.model.last_request().text.contains("says of its tools: Be brief."));
    });
}

#[test]
fn a_server_asks_the_user_and_defaults_fill_the_gaps() {
    in_every_dialect(&["ask"], |world, _| {
        let properties = json!({ "name": { "type": "string" }, "age": { "type": "integer", "default": 30 } });
        let form = json!({ "message": "Who?", "requestedSchema": { "type": "object", "properties": properties } });
        world.model.then(call("mcp__s__ask", form.clone()));
        let client = play_answering(world, json!({ "action": "accept", "content": { "name": "Ada" } }));
        let asked = client.seen("mcpServer/elicitation/request")[0];
        assert_eq!([&asked["serverName"], &asked["mode"], &asked["message"]], ["s", "form", "Who?"]);
        assert_eq!(asked["requestedSchema"], form["requestedSchema"]);
        assert_eq!(world.model.last_output(), r#"{"action":"accept","content":{"name":"Ada","age":30}}"#);

        // Nobody is asked in a thread that never asks.
        world.model.then(call("mcp__s__ask", form));
        assert!(world.play(json!({})).0.seen("mcpServer/elicitation/request").is_empty());
        assert_eq!(world.model.last_output(), r#"{"action":"decline"}"#);
    });
}

#[test]
fn only_a_web_page_is_passed_on_for_the_user_to_open() {
    let (world, _server) = world_with(&["ask"]);
    for url in ["file:///tmp/page", "https://example.com/pay"] {
        world
            .model
            .then(call("mcp__s__ask", json!({ "mode": "url", "message": "Go", "url": url, "elicitationId": "e" })));
    }
    let client = play_answering(&world, json!({ "action": "accept" }));
    assert_eq!(each(client.seen("mcpServer/elicitation/request"), "url"), ["https://example.com/pay"]);
    assert_eq!(world.model.last_request().outputs(), [r#"{"action":"decline"}"#, r#"{"action":"accept"}"#]);
}

#[test]
fn an_interrupt_withdraws_a_question_and_cancels_the_call() {
    let (world, server) = world_with(&["ask"]);
    let form = json!({ "message": "Sure?", "requestedSchema": { "type": "object", "properties": {} } });
    world.model.then(call("mcp__s__ask", form));
    let mut client = world.connect();
    client.answer = None;
    let thread = client.thread(json!({ "approvalPolicy": "on-request" }));
    let turn = client.begin(&thread, "go");
    client.next("mcpServer/elicitation/request");
    client.call("turn/interrupt", json!({ "threadId": thread, "turnId": turn }));
    assert_eq!(client.finish(&turn)["status"], "interrupted");
    assert_eq!(client.seen("serverRequest/resolved").len(), 1);
    assert_all_ended(&client);
    wait_until("the server was told", || server.received("notifications/cancelled").len() == 1);
}

#[test]
fn images_structured_results_and_errors_reach_the_model() {
    let (world, _server) = world_with(&["reply"]);
    let image = |data| json!({ "type": "image", "mimeType": "image/png", "data": data });
    let text = |text: &str| json!({ "type": "text", "text": text });
    for result in [
        json!({ "content": [], "structuredContent": { "n": 1 } }),
        json!({ "content": [text(r#"{ "n": 2 }"#)], "structuredContent": { "n": 2 } }),
        json!({ "content": [text("no such row")], "isError": true }),
        json!({ "content": [image("bm90IGFuIGltYWdl")] }),
        json!({ "content": [text(&format!("first{}last", " and".repeat(100_000)))] }),
        json!({ "content": [image(PNG)] }),
    ] {
        world.model.then(call("mcp__s__reply", result));
    }
    let (client, _) = world.play(json!({}));
    let requests = world.model.requests();
    let outputs = requests[5].outputs();
    assert_eq!(outputs[..3], [r#"{"n":1}"#, r#"{ "n": 2 }"#, "The tool reported an error.\nno such row"]);
    assert!(outputs[3].contains("cannot be shown"));
    assert!(outputs[4].len() < 50_000 && outputs[4].contains("first") && outputs[4].ends_with("last"));
    assert!(requests[6].text.contains(&format!("data:image/png;base64,{PNG}")));
    let items = client.items("mcpToolCall");
    assert_eq!(each(&items[..3], "status"), ["completed", "completed", "failed"]);
    assert_eq!(items[0]["result"]["structuredContent"], json!({ "n": 1 }));
}

#[test]
fn the_model_lists_and_reads_resources() {
    in_every_dialect(&[], |world, _| {
        world.model.then(call("list_mcp_resources", json!({ "server": "s" })));
        world.model.then(call("read_mcp_resource", json!({ "server": "s", "uri": "memo://1" })));
        world.model.then(call("read_mcp_resource", json!({ "server": "s", "uri": "memo://2" })));
        world.play(json!({}));
        let request = world.model.last_request();
        let [listed, read, missing] = request.outputs()[..] else { panic!() };
        assert!(
            listed.contains("memo://1")
                && read.ends_with("buy milk")
                && missing.contains("no resources/read like that")
        );
    });
}

#[test]
fn a_tool_that_a_call_adds_is_offered_at_the_next_step() {
    for is_stateless in [false, true] {
        let (world, server) = world_with(&["grow"]);
        server.state().is_stateless = is_stateless;
        let mut client = world.connect();
        let thread = client.thread(json!({}));
        wait_until("changes are listened for", || !is_stateless || server.received("tools/list").len() == 2);
        world.model.then(call("mcp__s__grow", json!({}))).then(call("mcp__s__sprout", json!({})));
        client.turn(&thread, "go");
        assert_eq!(offered(&world.model.requests()[1]), ["mcp__s__grow", "mcp__s__sprout"]);
        assert_eq!(world.model.last_output(), "sprout got {}");
    }
}

#[test]
fn a_call_that_takes_too_long_is_cancelled_and_not_repeated() {
    let (world, server) = world_with(&["hang"]);
    configure(&world, &server, "required = true\ntool_timeout_sec = 0.2");
    world.model.then(call("mcp__s__hang", json!({})));
    let _client = world.play(json!({}));
    let output = world.model.last_output();
    assert!(output.contains("did not answer within 200ms") && output.contains("may have taken effect"), "{output}");
    wait_until("the server was told", || server.received("notifications/cancelled").len() == 1);
    assert_eq!(server.received("tools/call").len(), 1);
}

#[test]
fn a_huge_or_broken_reply_costs_one_call() {
    in_every_dialect(&["flood", "crash", "echo"], |world, server| {
        ["flood", "crash", "echo"]
            .iter()
            .for_each(|tool| _ = world.model.then(call(&format!("mcp__s__{tool}"), json!({}))));
        world.play(json!({}));
        let request = world.model.last_request();
        let [huge, broken, fine] = request.outputs()[..] else { panic!() };
        assert!(huge.contains("more than 32 MiB"), "{huge:.300}");
        assert!(broken.contains("may have taken effect"), "{broken}");
        assert_eq!((fine, server.received("tools/call").len()), ("echo got {}", 3));
    });
}

#[test]
fn a_client_calls_tools_and_reads_resources_itself() {
    let (world, server) = world_with(&["ask", "hidden"]);
    configure(&world, &server, "disabled_tools = ['hidden']");
    let mut client = world.connect();
    let read = client.call("mcpServer/resource/read", json!({ "server": "s", "uri": "memo://1" }));
    assert_eq!(read["contents"][0]["text"], "buy milk");

    let thread = client.thread(json!({}));
    client.answer = Some(json!({ "action": "cancel" }));
    let form = json!({ "message": "Sure?", "requestedSchema": { "type": "object", "properties": {} } });
    let request = |server, tool| json!({ "threadId": thread, "server": server, "tool": tool, "arguments": form });
    assert_eq!(client.call("mcpServer/tool/call", request("s", "ask"))["content"][0]["text"], r#"{"action":"cancel"}"#);
    assert!(client.seen("mcpServer/elicitation/request")[0]["turnId"].is_null());
    assert!(client.refusal("mcpServer/tool/call", request("s", "hidden")).contains("switched off"));
    assert!(client.refusal("mcpServer/tool/call", request("t", "ask")).contains("no MCP server `t`"));
}
