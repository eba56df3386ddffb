//! A model service that fails, in each way that it does.

use std::time::Duration;

use latigo_testkit::*;

use crate::{assert_all_ended, each, world};

fn in_stream(event: Value) -> Reply {
    Reply::Events(format!("data: {event}\n\n"))
}

fn ending(client: &Client) -> (&str, &str) {
    let turn = &client.seen("turn/completed").pop().unwrap()["turn"];
    (turn["status"].as_str().unwrap(), turn["error"]["message"].as_str().unwrap_or_default())
}

fn retries(client: &Client) -> Vec<bool> {
    client.seen("error").iter().map(|error| error["willRetry"] == true).collect()
}

#[test]
fn the_delay_that_the_service_asks_for_is_kept_whether_in_a_header_or_in_the_stream() {
    let world = world();
    let failed = json!({ "type": "response.failed", "response": { "error": { "code": "rate_limit_exceeded", "message": "Try again in 0.9s." } } });
    world.model.then(refuse(429, "slow_down", "later").with_header("retry-after", "1"));
    world
        .model
        .then(refuse(503, "server_is_overloaded", "later").with_header("retry-after-ms", "900"))
        .then(in_stream(failed));
    let (client, _) = world.play(json!({}));
    assert_eq!((ending(&client).0, retries(&client)), ("completed", vec![true; 3]));
    assert!(world.model.requests().windows(2).all(|pair| pair[1].at - pair[0].at >= Duration::from_millis(900)));
}

#[test]
fn what_would_fail_again_is_not_retried() {
    let call = json!({ "type": "response.output_item.done", "item": { "type": "function_call", "name": "f" } });
    let cases = [
        (refuse(429, "insufficient_quota", "top up"), "top up"),
        (
            in_stream(json!({ "type": "error", "error": { "type": "insufficient_quota", "message": "top up" } })),
            "top up",
        ),
        (refuse(429, "rate_limit_exceeded", "later").with_header("retry-after", "3600"), "3600 seconds"),
        (refuse(500, "server_error", "broken").with_header("x-should-retry", "false"), "broken"),
        (refuse(401, "invalid_api_key", &format!("bad key {API_KEY}")), "bad key [redacted]"),
        (refuse(307, "", "moved").with_header("location", "/v1/elsewhere"), "base_url"),
        (
            in_stream(
                json!({ "type": "response.incomplete", "response": { "incomplete_details": { "reason": "content_filter" } } }),
            ),
            "content_filter",
        ),
        (Reply::Events(format!("data: \"{}", "x".repeat(40 << 20))), "over 32 MiB"),
        (Reply::Events(format!("data: {call}\n\n").repeat(2001)), "over 2000 items"),
    ];
    for (reply, words) in cases {
        let world = world();
        world.model.then(reply);
        let (mut client, thread) = world.play(json!({}));
        assert!(ending(&client).0 == "failed" && ending(&client).1.contains(words), "{:?}", ending(&client));
        assert_eq!((world.model.requests().len(), retries(&client)), (1, vec![false]));
        assert_eq!(client.turn(&thread, "again")["status"], "completed");
    }
}

#[test]
fn a_reply_that_breaks_off_or_falls_silent_is_retried_and_none_of_its_calls_run() {
    let world = world();
    world.configure("model_providers.scripted.stream_idle_timeout_ms = 1500");
    world.model.then(Reply::Events(render(&[shell("touch early"), say("half")], None)));
    world.model.then(Reply::Stall(render(&[think("hm")], None))).then(say("whole"));
    let (client, _) = world.play(json!({}));
    assert_eq!((ending(&client).0, retries(&client)), ("completed", vec![true; 2]));
    assert_eq!(each(&client.items("agentMessage"), "phase"), ["commentary", "-"]);
    assert!(!world.exists("early") && !world.model.last_request().text.contains("half"));
    assert_all_ended(&client);
}

#[test]
fn retries_run_out() {
    let world = world();
    world.configure("model_providers.scripted.request_max_retries = 2");
    world.model.otherwise(|_| refuse(500, "server_error", "broken"));
    let (client, _) = world.play(json!({}));
    assert_eq!((ending(&client).0, retries(&client)), ("failed", vec![true, true, false]));
}

#[test]
fn a_history_item_that_the_service_refuses_is_dropped_for_good() {
    let world = world();
    world.model.then([think("foreign"), say("one")]);
    let (mut client, thread) = world.play(json!({}));
    world.model.otherwise(|request| match request.text.as_str() {
        text if text.contains("sealed foreign") => refuse(400, "invalid_encrypted_content", "cannot decrypt"),
        text if text.contains("data:image") => refuse(400, "invalid_image", "cannot decode"),
        _ => say("fine").into(),
    });
    let turn = client.call(
        "turn/start",
        json!({ "threadId": thread, "input": [{ "type": "image", "url": "data:image/png;base64,AAAA" }] }),
    );
    assert_eq!(client.finish(turn["turn"]["id"].as_str().unwrap())["status"], "completed");
    world.model.forget_requests();
    world.connect().turn(&thread, "after a restart");
    assert_eq!(world.model.requests().len(), 1);
}

#[test]
fn summaries_are_left_out_once_the_service_refuses_them() {
    let world = world();
    let body = json!({ "error": { "param": "reasoning.summary", "message": "verify your organisation" } }).to_string();
    world.model.then(Reply::Status { status: 400, headers: Vec::new(), body }).then(shell("true"));
    world.play(json!({}));
    let asked: Vec<bool> =
        world.model.requests().iter().map(|request| request.body["reasoning"]["summary"] == "auto").collect();
    assert_eq!(asked, [true, false, false]);
}

#[test]
fn an_entry_that_the_service_refuses_for_any_other_reason_is_summarised_away() {
    let world = world();
    world.model.otherwise(|request| match request.text.contains("POISON") && request.body.get("tools").is_some() {
        true => refuse(400, "string_above_max_length", "Invalid 'input[2].output': string too long."),
        false => say("fine").into(),
    });
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    assert!(client.turn(&thread, "POISON")["error"]["message"].as_str().unwrap().contains("string too long"));
    assert_eq!(client.turn(&thread, "something else")["status"], "completed");
    world.model.then(shell("echo POI''SON"));
    assert_eq!(client.turn(&thread, "run it")["status"], "completed");
}
