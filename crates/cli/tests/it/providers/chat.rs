//! The ways in which servers of Chat Completions differ.

use latigo_testkit::{Reply, Value, World, json};

use super::{
    wire::{Piece, chunk, finish},
    *,
};

/// A world whose provider has this name, and so that server's dialect.
fn world_of(provider: &str, more: &str) -> World {
    let world = world_on(Wire::Chat, "some-model", more);
    let file = world.home.join("config.toml");
    world.write(&file, world.read(&file).replace("scripted", provider));
    world.model.otherwise(|_| Wire::Chat.say("done"));
    world
}

fn reply(deltas: impl IntoIterator<Item = Value>, reason: &str) -> Reply {
    Reply::Events(events(deltas.into_iter().map(chunk).chain([finish(reason)])))
}

fn fragment(fragment: Value) -> Value {
    json!({ "tool_calls": [fragment] })
}

fn touch(name: &str) -> Value {
    json!({ "name": "exec_command", "arguments": format!(r#"{{"cmd":"touch {name}"}}"#) })
}

fn assistant_messages(world: &World) -> Vec<Value> {
    let request = world.model.last_request();
    request.body["messages"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|message| message["role"] == "assistant")
        .cloned()
        .collect()
}

#[test]
fn calls_are_put_together_however_they_are_numbered() {
    let (head, tail) = (
        json!({ "name": "exec_command", "arguments": "{\"cmd\":\"touch " }),
        |name| json!({ "name": "", "arguments": format!("{name}\"}}") }),
    );
    let interleaved = vec![
        json!({ "index": 0, "id": "1", "function": head }),
        json!({ "index": 1, "id": "2", "function": head }),
        json!({ "index": 0, "id": "", "function": tail("a") }),
        json!({ "index": 1, "id": null, "function": tail("b") }),
    ];
    let one_index = vec![
        json!({ "index": 0, "id": "1", "function": touch("a") }),
        json!({ "index": 0, "id": "2", "function": touch("b") }),
    ];
    let repeated_id = vec![
        json!({ "id": "1", "function": head }),
        json!({ "id": "1", "function": tail("a") }),
        json!({ "id": "2", "function": touch("b") }),
    ];
    let unnumbered =
        vec![json!({ "function": head }), json!({ "function": tail("a") }), json!({ "function": touch("b") })];
    let objects = ["a", "b"]
        .map(|name| json!({ "function": { "name": "exec_command", "arguments": { "cmd": format!("touch {name}") } } }));
    for fragments in [interleaved, one_index, repeated_id, unnumbered, objects.into()] {
        let world = world_of("any", "");
        world.model.then(reply(fragments.iter().cloned().map(fragment), "stop"));
        let (client, _) = world.play(json!({}));
        assert!(world.exists("a") && world.exists("b"), "{fragments:?}");
        assert_eq!(client.items("commandExecution").len(), 2);
    }
}

#[test]
fn no_call_runs_after_the_limit_or_an_error() {
    for (reason, requests) in [("length", 1), ("content_filter", 1), ("error", 2)] {
        let world = world_of("any", "");
        world.model.then(reply([fragment(json!({ "id": "1", "function": touch("a") }))], reason));
        let (client, _) = world.play(json!({}));
        assert_eq!((world.exists("a"), world.model.requests().len()), (false, requests));
        assert_eq!(last_turn(&client)["status"] == "failed", requests == 1);
    }
}

#[test]
fn a_reply_counts_once_it_has_a_reason_or_its_end_mark() {
    let text = events([chunk(json!({ "role": null, "content": "all" }))]);
    let mut counted_finish = finish("stop");
    counted_finish["usage"] = json!({ "prompt_tokens": 50, "completion_tokens": 5, "prompt_cache_hit_tokens": 40 });
    let stopped = format!(": PROCESSING\n\n{text}{}", events([counted_finish]));
    for (reply, cached) in [
        (Reply::Events(stopped.clone()), 40),
        (Reply::Stall(stopped), 40),
        (Reply::Events(text + "data: [DONE]\n\n"), 0),
    ] {
        let world = world_of("any", "");
        world.model.then(reply);
        let (client, _) = world.play(json!({}));
        assert_eq!(answer(&client), "all");
        assert!(cached == 0 || last_usage(&client)["last"]["cachedInputTokens"] == cached);
    }
}

#[test]
fn errors_are_read_in_every_shape() {
    let in_chunk = json!({ "error": { "code": 403, "message": "flagged" }, "choices": [{ "finish_reason": "error" }] });
    let behind_router = json!({ "error": { "message": "Provider returned error", "metadata": { "raw": "flagged" } } });
    let in_array = json!([{ "error": { "code": 400, "message": "flagged" } }]);
    let as_string = json!({ "error": "flagged" });
    for reply in [
        Reply::Events(events([in_chunk])),
        failure(400, behind_router),
        failure(400, in_array),
        failure(200, as_string),
    ] {
        let world = world_of("any", "");
        world.model.then(reply);
        assert!(complaint(&world.play(json!({})).0).contains("flagged"));
    }
}

#[test]
fn an_overflow_is_known_by_its_wording() {
    for (message, window) in [
        ("This model's maximum context length is 32768 tokens. However, you requested more", json!(32768)),
        ("The input token count (9) exceeds the maximum number of tokens allowed (131072).", json!(131_072)),
        ("prompt is too long: 210000 tokens > 200000 maximum", json!(200_000)),
        ("The number of tokens to keep is greater than the context length", json!(null)),
    ] {
        let world = world_of("any", "");
        let (mut client, thread) = world.play(json!({}));
        world.model.then(bad_request(message));
        client.turn(&thread, "more");
        assert_eq!((client.items("contextCompaction").len(), &last_usage(&client)["modelContextWindow"]), (1, &window));
    }
}

#[test]
fn a_request_holds_one_system_message_and_nothing_optional() {
    let world = world_of("any", "developer_instructions = 'be brief'");
    world.model.then(reply(
        [json!({ "content": "\n\n" }), fragment(json!({ "id": "1", "function": touch("a") }))],
        "tool_calls",
    ));
    let (client, _) = world.play(json!({}));
    let request = world.model.last_request();
    assert_eq!(
        Vec::from_iter(request.body.as_object().unwrap().keys()),
        ["model", "stream", "stream_options", "tools", "messages"]
    );
    assert_eq!(
        (&request.body["messages"][0]["role"], &request.body["messages"][1]),
        (&json!("system"), &json!({ "role": "user", "content": "be brief" }))
    );
    assert_eq!(assistant_messages(&world)[0]["content"], Value::Null);
    assert_eq!(client.items("agentMessage").len(), 1, "white space is no message");
}

#[test]
fn reasoning_goes_back_under_the_name_that_it_came_by() {
    let world = world_of("ollama", "");
    world.model.then(reply(
        [json!({ "reasoning": "h" }), json!({ "reasoning": "m", "content": "" }), json!({ "content": "so" })],
        "stop",
    ));
    let (mut client, thread) = world.play(json!({}));
    client.turn(&thread, "more");
    assert_eq!(client.items("reasoning")[0]["content"], json!(["hm"]));
    assert_eq!(assistant_messages(&world), [json!({ "role": "assistant", "content": "so", "reasoning": "hm" })]);
}

#[test]
fn deepseek_gets_a_reasoning_field_on_every_message() {
    let world = world_of("deepseek", "");
    let (mut client, thread) = world.play(json!({}));
    client.turn(&thread, "more");
    assert_eq!(assistant_messages(&world)[0]["reasoning_content"], "");
}

#[test]
fn openrouter_gets_its_blocks_back_whole_and_its_own_form_of_effort() {
    let world = world_of("openrouter", "model_reasoning_effort = 'high'");
    let text = |text, signature| json!({ "type": "reasoning.text", "index": 0, "text": text, "signature": signature });
    let sealed = json!({ "type": "reasoning.encrypted", "index": 0, "data": "xyz" });
    let details = |detail: &Value| json!({ "reasoning_details": [detail] });
    let deltas = [details(&text("h", "")), details(&text("m", "SIGNED")), json!({ "content": "so" }), details(&sealed)];
    world.model.then(reply(deltas, "stop"));
    let (mut client, thread) = world.play(json!({}));
    client.turn(&thread, "more");
    assert_eq!(assistant_messages(&world)[0]["reasoning_details"], json!([text("hm", "SIGNED"), sealed]));
    assert_eq!(world.model.last_request().body["reasoning"], json!({ "effort": "high" }));
}

#[test]
fn gemini_gets_its_signature_back_and_a_placeholder_for_another_models_call() {
    let world = world_of("gemini", "");
    let signature = |text| json!({ "google": { "thought_signature": text } });
    let fragments = [
        json!({ "id": "1", "function": touch("a") }),
        json!({ "extra_content": signature("SIGNED") }),
        json!({ "id": "2", "function": touch("b") }),
    ];
    world.model.then(reply(fragments.map(fragment), "stop"));
    let (mut client, thread) = world.play(json!({}));
    let signatures = || [0, 1].map(|call| assistant_messages(&world)[0]["tool_calls"][call]["extra_content"].clone());
    assert_eq!(signatures(), [signature("SIGNED"), Value::Null]);
    turn_with(&mut client, &thread, json!({ "model": "another-model" }));
    assert_eq!(signatures(), ["skip_thought_signature_validator"; 2].map(signature));
}

#[test]
fn what_a_server_refuses_is_left_out_from_then_on() {
    let world = world_of("any", "model_reasoning_effort = 'high'\nmodel_max_output_tokens = 99");
    world.model.then(bad_request("Unknown name \"stream_options\""));
    world.model.then(bad_request("\"some-model\" does not support thinking"));
    world.model.then(bad_request("'max_tokens' is not supported. Use 'max_completion_tokens' instead."));
    world.model.then(bad_request("This response_format type is unavailable now"));
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    for _ in 0..2 {
        turn_with(&mut client, &thread, json!({ "outputSchema": { "type": "object", "title": "Verdict" } }));
    }
    let (requests, body) = (world.model.requests(), &world.model.last_request().body);
    assert_eq!((&requests[0].body["reasoning_effort"], &requests[0].body["max_tokens"]), (&json!("high"), &json!(99)));
    assert_eq!(
        Vec::from_iter(body.as_object().unwrap().keys()),
        ["model", "stream", "tools", "max_completion_tokens", "messages"]
    );
    assert!(body["messages"][0]["content"].as_str().unwrap().contains("Verdict"));
    assert_eq!((requests.len(), warnings(&client).len()), (6, 2));
}

#[test]
fn a_refusal_that_leaving_out_does_not_cure_is_reported() {
    let world = world_of("any", "");
    world.model.otherwise(|_| bad_request("stream_options and much else are wrong"));
    assert!(complaint(&world.play(json!({})).0).contains("much else"));
    assert_eq!(world.model.requests().len(), 2);
}

#[test]
fn a_prompt_that_was_cut_in_silence_is_noticed() {
    let world = world_of("ollama", "");
    let counted = |tokens| Reply::Events(Wire::Chat.events(&[Piece::Say("ok")], Some(tokens)));
    world.model.then(counted(9000)).then(counted(4096));
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    client.turn(&thread, &"word ".repeat(8000));
    assert_eq!(warnings(&client), [""; 0]);
    client.turn(&thread, "more");
    assert!(warnings(&client)[0].contains("OLLAMA_CONTEXT_LENGTH"));
}
