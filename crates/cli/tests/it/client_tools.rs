//! Tools that the client supplies and runs.

use latigo_testkit::*;

use crate::{assert_all_ended, each, world};

fn tool(name: &str) -> Value {
    json!({ "type": "function", "name": name, "description": "Does it.", "inputSchema": { "type": "object" } })
}

fn offered(world: &World) -> Vec<String> {
    each(world.model.last_request().body["tools"].as_array().unwrap(), "name").into_iter().map(Into::into).collect()
}

#[test]
fn a_client_tool_is_called_by_its_own_name_and_is_still_there_after_a_restart() {
    let world = world();
    let tools = json!([{ "type": "namespace", "name": "desk", "description": "", "tools": [tool("look.up")] }]);
    let thread = world.connect().thread(json!({ "dynamicTools": tools }));

    let mut client = world.connect();
    let content = json!([{ "type": "inputText", "text": "open" }, { "type": "inputImage", "imageUrl": "data:image/png;base64,AA==" }]);
    client.answer = Some(json!({ "success": true, "contentItems": content }));
    world.model.then(call("desk__look_up", json!({ "id": 1 })));
    client.turn(&thread, "go");

    let asked = client.seen("item/tool/call")[0];
    assert_eq!(
        [&asked["namespace"], &asked["tool"], &asked["arguments"]],
        [&json!("desk"), &json!("look.up"), &json!({ "id": 1 })]
    );
    let item = &client.items("dynamicToolCall")[0];
    assert_eq!(
        [&item["id"], &item["status"], &item["contentItems"]],
        [&asked["callId"], &json!("completed"), &content]
    );
    let output = world.model.last_request().input().last().unwrap()["output"].clone();
    assert_eq!(each(output.as_array().unwrap(), "type"), ["input_text", "input_image"]);
}

#[test]
fn names_that_clash_or_that_a_provider_would_refuse_are_mapped_apart() {
    let (world, long) = (world(), "x".repeat(100));
    let names = ["exec_command", "a.b", "a b", "9é", &format!("{long}1"), &format!("{long}2")];
    let (mut client, thread) = world.play(json!({ "dynamicTools": names.map(tool) }));
    let offered = offered(&world);
    let mapped = &offered[offered.len() - names.len()..];
    assert!(mapped.iter().all(|name| name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')));

    for name in mapped {
        world.model.then(call(name, json!({})));
    }
    client.turn(&thread, "call them all");
    assert_eq!(each(client.seen("item/tool/call"), "tool"), names);
}

#[test]
fn a_failure_a_flood_and_an_interrupt_each_end_the_call() {
    let world = world();
    let mut client = world.connect();
    let thread = client.thread(json!({ "dynamicTools": [tool("work")] }));
    let answers = [
        json!(null),
        json!({ "success": false, "errorMessage": "no disk" }),
        json!({ "success": true, "structuredContent": "y".repeat(500_000) }),
    ];
    for (answer, told) in answers.into_iter().zip(["gave no result", "no disk", "bytes were left out"]) {
        client.answer = Some(answer);
        world.model.then(call("work", json!({})));
        client.turn(&thread, "go");
        assert!(world.model.last_output().contains(told) && world.model.last_output().len() < 41_000);
    }
    client.answer = None;
    world.model.then(call("work", json!({})));
    let turn = client.begin(&thread, "go");
    client.next("item/tool/call");
    client.call("turn/interrupt", json!({ "threadId": thread }));
    client.finish(&turn);
    assert_eq!(each(&client.items("dynamicToolCall"), "status"), ["failed", "failed", "completed", "failed"]);
    assert_all_ended(&client);
}

#[test]
fn a_list_that_cannot_work_is_refused_by_name() {
    let world = world();
    let mut client = world.connect();
    let many: Vec<_> = (0..101).map(|number| tool(&format!("t{number}"))).collect();
    for (tools, why) in [
        (json!([tool("twin"), tool("twin")]), "`twin` cannot be offered: there are two"),
        (json!([{ "name": "list", "inputSchema": { "type": "array" } }]), "must describe an object"),
        (json!(many), "at most 100"),
    ] {
        assert!(client.refusal("thread/start", json!({ "dynamicTools": tools })).contains(why));
    }
}
