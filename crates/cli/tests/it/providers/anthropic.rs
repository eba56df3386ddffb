//! Thinking, caching and server tools of the Messages API.

use latigo_testkit::{Reply, Value, World, json};

use super::{
    wire::{
        Piece::{Call, Say, Think},
        message,
    },
    *,
};

const WIRE: Wire = Wire::Anthropic;

fn world(model: &str, more: &str) -> World {
    let world = world_on(WIRE, model, more);
    world.model.otherwise(|_| WIRE.say("done"));
    world
}

fn reply(blocks: impl IntoIterator<Item = Value>, stop: &str) -> Reply {
    Reply::Events(message(
        json!({ "input_tokens": 5 }),
        blocks.into_iter().map(|block| (block, Vec::new())),
        Some(stop),
    ))
}

#[test]
fn each_generation_is_asked_to_think_in_its_own_way() {
    let adaptive = json!({ "type": "adaptive", "display": "summarized" });
    let budget = |tokens| json!({ "type": "enabled", "budget_tokens": tokens });
    for (model, more, thinking, effort) in [
        ("claude-sonnet-5-5", "", adaptive.clone(), None),
        ("claude-opus-4-7", "model_reasoning_effort = 'xhigh'", adaptive, Some("xhigh")),
        ("claude-opus-5-5", "model_reasoning_effort = 'none'", Value::Null, None),
        ("claude-sonnet-4-20250514", "model_reasoning_effort = 'low'", budget(4000), None),
        ("claude-haiku-4-5", "model_max_output_tokens = 2000", budget(1500), None),
        ("claude-3-5-haiku-latest", "", Value::Null, None),
        ("some-model", "", Value::Null, None),
    ] {
        let world = world(model, more);
        world.play(json!({}));
        let body = &world.model.last_request().body;
        assert_eq!((&body["thinking"], body["output_config"]["effort"].as_str()), (&thinking, effort), "{model}");
        assert!(body["max_tokens"].as_u64() > thinking["budget_tokens"].as_u64());
    }
}

#[test]
fn a_refused_kind_of_thinking_gives_way_to_the_next() {
    let world = world("behind-a-gateway", "model_reasoning_effort = 'low'");
    world.model.then(bad_request("adaptive thinking is not supported on this model"));
    let (mut client, thread) = world.play(json!({}));
    client.turn(&thread, "more");
    let kinds: Vec<_> = world.model.requests().iter().map(|request| request.body["thinking"]["type"].clone()).collect();
    assert_eq!(kinds, ["adaptive", "enabled", "enabled"]);
}

#[test]
fn a_call_is_not_lost_to_a_block_with_the_same_index() {
    let world = world("claude-opus-5-5", "");
    let calls = ["a", "b"]
        .map(|id| json!({ "type": "tool_use", "id": id, "name": "exec_command", "input": { "cmd": "true" } }));
    let starts = calls.iter().map(|call| json!({ "type": "content_block_start", "content_block": call }));
    let events = starts.chain([json!({ "type": "message_stop" })]);
    world.model.then(Reply::Events(events.map(|event| format!("data: {event}\n\n")).collect()));
    world.play(json!({}));
    assert_eq!(world.model.last_request().body["messages"][1]["content"], json!(calls));
}

#[test]
fn empty_and_redacted_thinking_go_back_in_place() {
    let world = world("claude-opus-5-5", "");
    let blocks = [
        json!({ "type": "thinking", "thinking": "", "signature": "SIGNED" }),
        json!({ "type": "redacted_thinking", "data": "xyz" }),
        json!({ "type": "tool_use", "id": "toolu_1", "name": "exec_command", "input": { "cmd": "true" } }),
    ];
    world.model.then(reply([json!({ "type": "text", "text": " " })].into_iter().chain(blocks.clone()), "tool_use"));
    world.play(json!({}));
    assert_eq!(world.model.last_request().body["messages"][1]["content"], json!(blocks));
}

#[test]
fn thinking_that_is_bound_to_another_prefix_is_dropped_for_good() {
    let world = world("claude-opus-5-5", "");
    world.model.then(WIRE.reply(&[Think("old"), Say("first")]));
    let (mut client, thread) = world.play(json!({}));
    world.model.then(bad_request("messages.1.content.0: this `thinking` block is bound to a different conversation"));
    world.model.then(WIRE.reply(&[Think("new"), Say("second")]));
    client.turn(&thread, "more");
    client.stop();
    let mut client = world.connect();
    client.call("thread/resume", json!({ "threadId": thread }));
    client.turn(&thread, "again");
    let request = world.model.last_request();
    let thoughts: Vec<_> = WIRE.history(&request).into_iter().filter(|line| line.starts_with("thought")).collect();
    assert_eq!((thoughts, &request.body["thinking"]["type"]), (vec!["thought new".into()], &json!("adaptive")));
}

#[test]
fn cache_marks_move_along_and_change_nothing_else() {
    let world = world("claude-opus-5-5", "");
    for id in ["a", "b", "c"] {
        world.model.then(WIRE.reply(&[Think(id), Call(id, "exec_command", r#"{"cmd":"true"}"#)]));
    }
    let usage = json!({ "input_tokens": 5, "cache_read_input_tokens": 80, "cache_creation_input_tokens": 15 });
    world.model.then(Reply::Events(message(usage, [], Some("end_turn"))));
    let (client, _) = world.play(json!({}));

    let requests = world.model.requests();
    let unmarked = |text: &str| text.replace(r#","cache_control":{"type":"ephemeral"}"#, "");
    for pair in requests.windows(2) {
        assert!(unmarked(&pair[1].text).starts_with(unmarked(&pair[0].text).strip_suffix("]}").unwrap()));
    }
    let body = &requests[3].body;
    let marked = |index: &usize| body["messages"][index].to_string().contains("cache_control");
    assert_eq!(Vec::from_iter((0..7).filter(marked)), [4, 6]);
    assert_eq!(body["system"][0]["cache_control"]["type"], "ephemeral");
    let usage = &last_usage(&client)["last"];
    assert_eq!([&usage["inputTokens"], &usage["cachedInputTokens"], &usage["cacheWriteInputTokens"]], [100, 80, 15]);
}

#[test]
fn a_message_that_did_not_end_well_runs_no_call() {
    for (stop, error) in
        [("max_tokens", Some("limit of tokens")), ("refusal", Some("refused")), ("schema_enforcement_failed", None)]
    {
        let world = world("claude-opus-5-5", "");
        world.model.then(reply(
            [json!({ "type": "tool_use", "id": "a", "name": "exec_command", "input": { "cmd": "touch a" } })],
            stop,
        ));
        let (client, _) = world.play(json!({}));
        assert!(!world.exists("a"));
        assert!(error.map_or_else(|| answer(&client) == "done", |words| complaint(&client).contains(words)), "{stop}");
    }
}

#[test]
fn a_retry_never_ends_in_the_models_own_words() {
    let world = world("claude-opus-5-5", "");
    world.model.then(Reply::Events(WIRE.events(&[Say("Looking."), Call("a", "exec_command", "{}")], None)));
    world.play(json!({}));
    assert_eq!(WIRE.history(&world.model.last_request()), ["user: do the work", "assistant: Looking.", "user: Go on."]);
}

#[test]
fn a_paused_search_goes_on_and_its_cited_answer_is_one_message() {
    let world = world("claude-opus-5-5", "web_search = 'live'");
    let search =
        json!({ "type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": { "query": "tides" } });
    let found = json!({ "type": "web_search_tool_result", "tool_use_id": "srv_1", "content": [{ "encrypted_content": "xyz" }] });
    let text = |text| json!({ "type": "text", "text": text });
    world.model.then(reply([search.clone()], "pause_turn"));
    world.model.then(reply([found.clone(), text("High tide is "), text("at noon"), text(".")], "end_turn"));
    let (mut client, thread) = world.play(json!({}));
    assert_eq!((answer(&client), &client.items("webSearch")[0]["query"]), ("High tide is at noon.", &json!("tides")));
    let body = &world.model.last_request().body;
    assert_eq!(body["tools"].as_array().unwrap().last().unwrap()["name"], "web_search");
    assert_eq!(body["messages"].as_array().unwrap()[1..], [json!({ "role": "assistant", "content": [search] })]);
    client.turn(&thread, "more");
    assert_eq!(world.model.last_request().body["messages"][1]["content"][1], found);
}

#[test]
fn a_search_that_cannot_be_kept_to_cached_pages_is_not_offered() {
    let world = world("claude-opus-5-5", "web_search = 'cached'");
    let (client, _) = world.play(json!({}));
    assert!(
        warnings(&client)[0].starts_with("web search is off")
            && !world.model.last_request().text.contains("web_search")
    );
}

#[test]
fn an_output_schema_is_fitted_to_what_the_service_enforces() {
    let world = world("claude-opus-5-5", "");
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    let score = json!({ "oneOf": [{ "type": "integer", "minimum": 1, "description": "Stars" }, { "type": "null" }] });
    turn_with(
        &mut client,
        &thread,
        json!({ "outputSchema": { "type": "object", "properties": { "minimum": score } } }),
    );
    let score = json!({ "anyOf": [{ "type": "integer", "description": "Stars (minimum: 1)" }, { "type": "null" }] });
    let fitted = json!({ "type": "object", "properties": { "minimum": score }, "additionalProperties": false });
    assert_eq!(WIRE.output_schema(&world.model.last_request()), &fitted);
}

#[test]
fn a_spend_limit_is_not_waited_for() {
    let world = world("claude-opus-5-5", "");
    let error = json!({ "type": "rate_limit_error", "message": "no more", "details": { "error_code": "enforced_spend_limit_reached" } });
    world.model.then(failure(429, json!({ "type": "error", "error": error })));
    assert_eq!(last_turn(&world.play(json!({})).0)["error"]["codexErrorInfo"], "usageLimitExceeded");
}

#[test]
fn the_version_and_the_keys_header_can_be_set() {
    let more = "model_providers.scripted.key_header = 'Authorization'\nmodel_providers.scripted.http_headers.anthropic-version = '2030-01-01'";
    let world = world("some-model", more);
    world.play(json!({}));
    let headers = &world.model.last_request().headers;
    assert!(headers["authorization"].starts_with("Bearer sk-") && !headers.contains_key("x-api-key"));
    assert_eq!(headers["anthropic-version"], "2030-01-01");
}
