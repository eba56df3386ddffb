//! Which tools the model is offered, and under what names and schemas.

use std::collections::HashSet;

use latigo_testkit::{Value, call, json, mcp_tool, refuse, say, wait_until};

use super::{configure, offered, world_with};
use crate::each;

#[test]
fn names_fit_every_provider_and_lead_to_the_right_tool() {
    let long = "x".repeat(120);
    let tools = ["a.b", "a_b", "a b", "größe", &format!("{long}1"), &format!("{long}2")];
    let (world, server) = world_with(&tools);
    world.model.otherwise(|request| match offered(request).get(request.outputs().len()) {
        Some(name) => call(name, json!({})).into(),
        None => say("done").into(),
    });
    world.play(json!({}));
    let request = world.model.last_request();
    let fits = |name: &&str| name.len() <= 64 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    assert_eq!(offered(&request).into_iter().filter(fits).collect::<HashSet<_>>().len(), tools.len());
    assert_eq!(each(&server.received("tools/call"), "name"), tools);
}

#[test]
fn one_bad_schema_costs_one_tool_and_common_slips_are_mended() {
    let (world, server) = world_with(&[]);
    let text = json!({ "type": "string" });
    let schemas = [
        ("list", json!({ "type": "array" })),
        ("typo", json!({ "properties": { "a": { "type": "str" } } })),
        ("remote", json!({ "properties": { "a": { "$ref": "https://example.com/a.json" } } })),
        ("prose", json!("any")),
        ("bare", Value::Null),
        (
            "linked",
            json!({
                "properties": { "a": { "$ref": "#/$defs/A%3CB%3E" }, "b": { "$ref": "#b" } },
                "$defs": { "A<B>": { "$anchor": "b" } },
            }),
        ),
        ("old", json!({ "properties": { "a": { "type": "array", "required": true, "description": null } } })),
        (
            "either",
            json!({
                "oneOf": [{ "properties": { "a": text } }, { "$ref": "#/$defs/b" }],
                "$defs": { "b": { "properties": { "b": text } } },
            }),
        ),
    ];
    server.state().tools.extend(schemas.map(|(name, schema)| json!({ "name": name, "inputSchema": schema })));
    server.state().tools.push(json!({ "description": "It has no name." }));
    let (client, _) = world.play(json!({}));
    let request = world.model.last_request();
    assert_eq!(offered(&request), ["mcp__s__bare", "mcp__s__linked", "mcp__s__old", "mcp__s__either"]);
    let tools = request.body["tools"].as_array().unwrap();
    let schema = |name: &str| &tools.iter().find(|tool| tool["name"] == name).unwrap()["parameters"];
    assert_eq!(*schema("mcp__s__bare"), json!({ "type": "object", "properties": {} }));
    assert_eq!(schema("mcp__s__old")["properties"]["a"], json!({ "type": "array", "items": {} }));
    assert_eq!(schema("mcp__s__either")["properties"], json!({ "a": text, "b": text }));
    assert!(schema("mcp__s__either").get("oneOf").is_none());
    let warnings = each(client.seen("warning"), "message").join("\n");
    assert!(["`list`", "`typo`", "`remote`", "`prose`"].iter().all(|name| warnings.contains(name)), "{warnings}");
}

#[test]
fn with_hundreds_of_tools_the_model_searches_and_the_list_only_grows() {
    let (world, server) = world_with(&[]);
    server.state().tools.extend((0..400).map(|n| mcp_tool(&format!("report_{n}"))));
    let mut wanted = mcp_tool("fileTicket");
    wanted["description"] = "Opens an issue in the tracker.".into();
    server.state().tools.push(wanted);
    world.model.then(call("tool_search", json!({ "query": "open issues" })));
    world.model.then(call("mcp__s__fileTicket", json!({})));
    world.model.then(call("tool_search", json!({ "query": "report_7" })));
    world.play(json!({}));

    let requests = world.model.requests();
    assert_eq!(offered(&requests[0]), ["tool_search"]);
    assert_eq!(offered(&requests[1]), ["tool_search", "mcp__s__fileTicket"]);
    assert_eq!(requests[2].outputs()[1], "fileTicket got {}");
    assert_eq!(offered(&requests[3])[2], "mcp__s__report_7");
    let tools = |at: usize| requests[at].body["tools"].as_array().unwrap();
    assert!((1..4).all(|at| tools(at).starts_with(tools(at - 1))));
}

#[test]
fn searches_never_take_the_list_past_what_providers_allow() {
    let (world, server) = world_with(&[]);
    server.state().tools.extend((0..160).map(|n| mcp_tool(&format!("group{}_{n}", n / 8))));
    (0..20).for_each(|group| _ = world.model.then(call("tool_search", json!({ "query": format!("group{group}") }))));
    world.model.then(call("mcp__s__group0_0", json!({})));
    world.play(json!({}));
    let request = world.model.last_request();
    assert!(
        request.body["tools"].as_array().unwrap().len() <= 128 && offered(&request).contains(&"mcp__s__group19_159")
    );
    assert_eq!(world.model.last_output(), "group0_0 got {}");
}

#[test]
fn exec_does_not_wait_for_an_optional_server_but_a_search_does() {
    let (world, server) = world_with(&["echo"]);
    configure(&world, &server, "");
    server.state().is_held = true;
    world.model.then(call("tool_search", json!({ "query": "echo" }))).then(call("mcp__s__echo", json!({})));
    std::thread::scope(|scope| {
        let exec = scope.spawn(|| world.run(&["exec", "go"]).ok());
        wait_until("the model was asked", || !world.model.requests().is_empty());
        server.state().is_held = false;
        exec.join().unwrap();
    });
    let first = &world.model.requests()[0];
    assert!(offered(first) == ["tool_search"] && first.text.contains("callable: s."));
    assert_eq!(world.model.last_output(), "echo got {}");
}

#[test]
fn what_is_offered_depends_on_what_the_model_can_take() {
    let (world, server) = world_with(&[]);
    let mut tool = mcp_tool("query");
    (tool["description"], tool["inputSchema"]["properties"]) = ("word ".repeat(700).into(), json!({ "$top": {} }));
    server.state().tools.push(tool);
    for (setting, expected) in [
        ("model_context_window=200000", &["mcp__s__query"][..]),
        ("model_context_window=8000", &["tool_search"]),
        ("model_providers.scripted.wire_api=anthropic", &[]),
    ] {
        world.model.forget_requests();
        world.model.otherwise(|_| refuse(400, "enough", "only the request matters"));
        world.run(&["exec", "-c", setting, "go"]);
        assert_eq!(offered(&world.model.requests()[0]), expected);
    }
}
