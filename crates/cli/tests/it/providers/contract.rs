//! What holds for every wire format. Each test here runs three times.

use latigo_testkit::{API_KEY, Reply, World, json, refuse};

use super::{
    wire::Piece::{Call, Say, Think},
    *,
};

macro_rules! on_every_wire {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn responses() { super::$test(super::Wire::Responses) }
            #[test]
            fn chat() { super::$test(super::Wire::Chat) }
            #[test]
            fn anthropic() { super::$test(super::Wire::Anthropic) }
        }
    )*};
}

on_every_wire! {
    an_answer_is_streamed_and_counted,
    reasoning_remarks_and_calls_go_back_in_order,
    the_patch_tool_is_a_plain_function,
    broken_calls_go_back_in_a_form_that_is_taken,
    images_come_from_the_user_and_from_tools,
    a_refused_image_is_taken_out,
    an_output_schema_is_sent,
    a_reply_that_breaks_off_is_tried_again_and_runs_nothing,
    a_silent_stream_times_out,
    an_error_inside_the_stream_is_sorted_by_its_code,
    a_rejected_key_is_not_repeated,
    an_overflow_compacts_and_teaches_the_window,
    an_interrupted_reply_leaves_a_history_that_is_taken,
    a_thread_moves_to_each_other_format,
    headers_and_query_are_sent,
}

const PNG_URL: &str = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

fn world(wire: Wire, more: &str) -> World {
    let world = world_on(wire, "some-model", more);
    world.model.otherwise(move |_| wire.say("done"));
    world
}

fn an_answer_is_streamed_and_counted(wire: Wire) {
    let world = world(wire, "");
    world.model.then(wire.say("Grüße, \"world\"\n"));
    let (client, _) = world.play(json!({}));
    assert_eq!(answer(&client), "Grüße, \"world\"\n");
    assert_eq!(client.streamed("item/agentMessage/delta"), answer(&client));
    let usage = &last_usage(&client)["last"];
    assert_eq!([&usage["inputTokens"], &usage["outputTokens"], &usage["totalTokens"]], [100, 10, 110]);
    assert_eq!(warnings(&client), [""; 0]);
}

fn reasoning_remarks_and_calls_go_back_in_order(wire: Wire) {
    let world = world(wire, "");
    let (slow, quick) = (r#"{"cmd":"sleep 0.2; echo one"}"#, r#"{"cmd":"echo two"}"#);
    world.model.then(wire.reply(&[
        Think("hm"),
        Say("Looking."),
        Call("a", "exec_command", slow),
        Call("b", "exec_command", quick),
    ]));
    let (mut client, thread) = world.play(json!({}));
    let kinds: Vec<_> = client.items("").iter().map(|item| item["type"].clone()).collect();
    assert_eq!(
        kinds,
        ["userMessage", "reasoning", "agentMessage", "commandExecution", "commandExecution", "agentMessage"]
    );
    let mut expected = vec![
        "user: do the work".to_owned(),
        "thought hm".into(),
        "assistant: Looking.".into(),
        format!("call exec_command {slow}"),
        format!("call exec_command {quick}"),
        "output one".into(),
        "output two".into(),
    ];
    assert_eq!(wire.history(&world.model.last_request()), expected);

    // The request only grows, across a restart too.
    client.stop();
    let mut client = world.connect();
    client.call("thread/resume", json!({ "threadId": thread }));
    client.turn(&thread, "more");
    expected.extend(["assistant: done".into(), "user: more".into()]);
    assert_eq!(wire.history(&world.model.last_request()), expected);
}

fn the_patch_tool_is_a_plain_function(wire: Wire) {
    let world = world(wire, "");
    let input = json!({ "input": "*** Begin Patch\n*** Add File: new\n+text\n*** End Patch" }).to_string();
    world.model.then(wire.reply(&[Call("a", "apply_patch", &input)]));
    world.play(json!({}));
    assert_eq!(world.read("new"), "text\n");
    let tools = world.model.last_request().body["tools"].to_string();
    assert!(tools.contains(r#""name":"apply_patch""#) && !tools.contains("lark") && !tools.contains("web_search"));
}

fn broken_calls_go_back_in_a_form_that_is_taken(wire: Wire) {
    let world = world(wire, "");
    world.model.then(wire.reply(&[
        Call("a", "exec_command", "{\"cmd\": "),
        Call("a", "no such.tool", ""),
        Call("", "view_image", "[]"),
    ]));
    let (client, _) = world.play(json!({}));
    assert_eq!(answer(&client), "done");
    let history = wire.history(&world.model.last_request());
    assert_eq!(
        history[1..4],
        [r#"call exec_command {"input":"{\"cmd\": "}"#, "call no_such_tool {}", r#"call view_image {"input":"[]"}"#]
    );
    assert_eq!(history.iter().filter(|line| line.starts_with("output ")).count(), 3);
}

fn images_come_from_the_user_and_from_tools(wire: Wire) {
    let world = world(wire, "");
    let bytes: latigo_protocol::Base64 = serde_json::from_value(PNG_URL.split_once(',').unwrap().1.into()).unwrap();
    world.write("dot.png", bytes.0);
    world.model.then(
        wire.reply(&[
            Call("a", "view_image", r#"{"path":"dot.png"}"#),
            Call("b", "exec_command", r#"{"cmd":"echo b"}"#),
        ]),
    );
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    turn_with(
        &mut client,
        &thread,
        json!({ "input": [{ "type": "text", "text": "look" }, { "type": "image", "url": PNG_URL }] }),
    );
    let (history, image) = (wire.history(&world.model.last_request()), format!("image {PNG_URL}"));
    assert_eq!(history[..2], ["user: look", &image]);
    assert_eq!(history.iter().filter(|line| **line == image).count(), 2);
    let mut outputs =
        history.iter().skip_while(|line| !line.starts_with("output ")).take_while(|line| !line.starts_with("user"));
    assert!(outputs.any(|line| line == "output b"), "nothing may come between the outputs: {history:?}");
}

fn a_refused_image_is_taken_out(wire: Wire) {
    let world = world(wire, "");
    world.model.then(failure(500, json!({ "error": { "code": 500, "message": "image input is not supported" } })));
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    turn_with(&mut client, &thread, json!({ "input": [{ "type": "image", "url": PNG_URL }] }));
    assert_eq!(answer(&client), "done");
    assert!(!world.model.last_request().text.contains("iVBOR"));
}

fn an_output_schema_is_sent(wire: Wire) {
    let world = world(wire, "");
    let properties = json!({ "why": { "type": "string" }, "answer": { "type": "string" } });
    let schema = json!({ "type": "object", "properties": properties, "required": ["why", "answer"], "additionalProperties": false });
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    turn_with(&mut client, &thread, json!({ "outputSchema": schema }));
    assert_eq!(wire.output_schema(&world.model.last_request()).to_string(), schema.to_string());
    client.turn(&thread, "and now freely");
    assert!(wire.output_schema(&world.model.last_request()).is_null());
}

fn a_reply_that_breaks_off_is_tried_again_and_runs_nothing(wire: Wire) {
    let world = world(wire, "");
    world
        .model
        .then(Reply::Events(wire.events(&[Think("hm"), Call("a", "exec_command", r#"{"cmd":"touch ran"}"#)], None)));
    let (client, _) = world.play(json!({}));
    assert_eq!((answer(&client), world.exists("ran")), ("done", false));
    assert_eq!(wire.history(&world.model.last_request()), ["user: do the work"]);
    assert_eq!(client.seen("item/started").len(), client.items("").len());
}

fn a_silent_stream_times_out(wire: Wire) {
    let world = world(wire, "model_providers.scripted.stream_idle_timeout_ms = 500");
    world.model.then(Reply::Stall(wire.events(&[Say("half")], None)));
    let (client, _) = world.play(json!({}));
    assert_eq!(answer(&client), "done");
    assert!(client.seen("error")[0]["error"]["message"].as_str().unwrap().contains("fell silent"));
}

fn an_error_inside_the_stream_is_sorted_by_its_code(wire: Wire) {
    let world = world(wire, "");
    let error =
        |kind| Reply::Events(events([json!({ "type": "error", "error": { "type": kind, "message": "not now" } })]));
    world.model.then(error("overloaded_error")).then(error("billing_error"));
    let (client, _) = world.play(json!({}));
    assert_eq!(last_turn(&client)["error"]["codexErrorInfo"], "usageLimitExceeded");
    assert_eq!(world.model.requests().len(), 2);
}

fn a_rejected_key_is_not_repeated(wire: Wire) {
    let world = world(wire, "");
    world.model.then(refuse(401, "invalid_api_key", &format!("{API_KEY} is no good.")));
    let (client, _) = world.play(json!({}));
    assert!(complaint(&client).ends_with("[redacted] is no good. Check the provider's API key."));
    assert!(!json!(client.log).to_string().contains(API_KEY));
}

fn an_overflow_compacts_and_teaches_the_window(wire: Wire) {
    let world = world(wire, "");
    let (mut client, thread) = world.play(json!({}));
    let error = json!({ "code": 400, "type": "exceed_context_size_error", "message": "too much", "n_ctx": 6144 });
    world.model.then(failure(400, json!({ "error": error }))).then(wire.say("the gist"));
    client.turn(&thread, "more");
    assert_eq!((answer(&client), client.items("contextCompaction").len()), ("done", 1));
    assert!(world.model.last_request().text.contains("the gist"));
    assert_eq!(last_usage(&client)["modelContextWindow"], 6144);
}

fn an_interrupted_reply_leaves_a_history_that_is_taken(wire: Wire) {
    let world = world(wire, "");
    world.model.then(Reply::Stall(wire.events(&[Think("hm"), Say("ab")], None)));
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    let turn = client.begin(&thread, "first");
    client.next_where(|message| message["method"] == "item/agentMessage/delta" && message["params"]["delta"] == "b");
    client.call("turn/interrupt", json!({ "threadId": thread, "turnId": turn }));
    client.finish(&turn);
    client.turn(&thread, "second");
    let history = wire.history(&world.model.last_request());
    assert_eq!([&history[0], &history[1], &history[3]], ["user: first", "assistant: ab", "user: second"]);
}

fn a_thread_moves_to_each_other_format(wire: Wire) {
    let world = world(wire, "");
    world.model.then(wire.reply(&[Think("private"), Call("call.1:x", "exec_command", r#"{"cmd":"echo found"}"#)]));
    let (mut client, thread) = world.play(json!({}));
    let mut expected =
        vec!["user: do the work", r#"call exec_command {"cmd":"echo found"}"#, "output found", "assistant: done"];
    for other in Wire::ALL.into_iter().filter(|other| *other != wire) {
        // The provider keeps its name, which is the harder case: nothing but the format tells the two apart.
        configure(&world, other, "some-model", "");
        world.model.then(other.say("moved"));
        client.turn(&thread, "go on");
        expected.push("user: go on");
        let request = world.model.last_request();
        assert_eq!(other.history(&request), expected);
        assert_eq!(request.text.contains("call.1:x"), other != Wire::Anthropic);
        expected.push("assistant: moved");
    }
    configure(&world, wire, "some-model", "");
    client.turn(&thread, "come back");
    assert_eq!(wire.history(&world.model.last_request())[1], "thought private");
}

fn headers_and_query_are_sent(wire: Wire) {
    let more = r#"model_providers.scripted.http_headers = { x-team = "blue" }
model_providers.scripted.query_params = { api-version = "1" }"#;
    let world = world(wire, more);
    world.play(json!({}));
    let request = world.model.last_request();
    let (path, key_header, key) = match wire {
        Wire::Responses => ("responses", "authorization", format!("Bearer {API_KEY}")),
        Wire::Chat => ("chat/completions", "authorization", format!("Bearer {API_KEY}")),
        Wire::Anthropic => ("messages", "x-api-key", API_KEY.into()),
    };
    assert_eq!(request.path, format!("/v1/{path}?api-version=1"));
    assert_eq!((&request.headers[key_header], request.headers["x-team"].as_str()), (&key, "blue"));
    assert_eq!(request.headers.values().filter(|value| value.contains(API_KEY)).count(), 1);
}
