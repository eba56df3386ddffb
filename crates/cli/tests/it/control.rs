//! Steering and interrupting a turn.

use latigo_testkit::*;

use crate::{assert_all_ended, each, world};

fn started(world: &World, params: Value) -> (Client, String, String) {
    let mut client = world.connect();
    client.answer = None;
    let thread = client.thread(params);
    let turn = client.begin(&thread, "go");
    (client, thread, turn)
}

#[test]
fn steering_and_a_second_start_reach_the_model_within_the_turn() {
    let world = world();
    world.model.then(shell("touch started; until [ -e go ]; do sleep 0.02; done"));
    let (mut client, thread, turn) = started(&world, json!({}));
    wait_until("the command runs", || world.exists("started"));
    let steer = |expected: &str| json!({ "threadId": thread, "expectedTurnId": expected, "input": [{ "type": "text", "text": "USE-TABS" }] });
    assert_eq!(client.refusal("turn/steer", steer("other")), format!("expected active turn id other but found {turn}"));
    client.call("turn/steer", steer(&turn));
    assert_eq!(client.begin(&thread, "AND-HURRY"), turn);
    world.write("go", "");
    client.finish(&turn);

    let request = world.model.last_request();
    assert_eq!(each(&request.input()[2..], "type"), ["function_call", "function_call_output", "message", "message"]);
    assert!(request.text.contains("USE-TABS") && request.text.contains("AND-HURRY"));
    assert_eq!(client.refusal("turn/steer", steer(&turn)), "no active turn to steer");
    assert_eq!(
        client.refusal("turn/interrupt", json!({ "threadId": thread, "turnId": turn })),
        "no active turn to interrupt"
    );
}

#[test]
fn an_interrupt_keeps_partial_text_and_a_message_that_came_too_late() {
    let world = world();
    world.model.then(Reply::Stall(render(&[think("hm"), say("half an ans")], None)));
    let (mut client, thread, turn) = started(&world, json!({}));
    client.next("item/agentMessage/delta");
    assert_eq!(client.history(&thread)[0]["items"][2]["text"], "half an ans", "a snapshot has the text so far");
    client.begin(&thread, "TOO-LATE");
    client.call("turn/interrupt", json!({ "threadId": thread, "turnId": turn }));
    assert_eq!(client.finish(&turn)["status"], "interrupted");
    assert_eq!(client.items("agentMessage")[0]["text"], "half an ans");

    client.turn(&thread, "go on");
    let text = &world.model.last_request().text;
    assert!(text.contains("half an ans") && text.contains("TOO-LATE") && !text.contains("sealed hm"));
    assert_all_ended(&client);
}

#[test]
fn an_interrupt_ends_the_command_with_all_that_it_started() {
    for sandbox in ["workspace-write", "danger-full-access"] {
        let (world, sleeps) = (world(), [unique_sleep(), unique_sleep()]);
        // With job control, each job has a process group of its own.
        world.model.then([
            shell(&format!("set -m; trap '' TERM; echo so far; {} & {}; true", sleeps[0], sleeps[1])),
            patch("*** Add File: x\n+x"),
        ]);
        let (mut client, thread, turn) = started(&world, json!({ "sandbox": sandbox }));
        wait_until("the commands run", || sleeps.iter().all(|sleep| is_running(sleep)));
        client.call("turn/interrupt", json!({ "threadId": thread, "turnId": turn }));
        assert_eq!(client.finish(&turn)["status"], "interrupted");
        wait_until("the commands end", || !sleeps.iter().any(|sleep| is_running(sleep)));
        let item = &client.items("commandExecution")[0];
        assert!(
            item["status"] == "failed"
                && item["aggregatedOutput"].as_str().unwrap().starts_with("so far\n")
                && !world.exists("x")
        );
        assert_eq!(client.turn(&thread, "again")["status"], "completed");
    }
}

#[test]
fn an_interrupt_clears_a_pending_approval_and_a_late_answer_does_nothing() {
    let world = world();
    world.model.then(escalated("touch ../late"));
    let (mut client, thread, turn) = started(&world, json!({ "approvalPolicy": "on-request" }));
    let asked = client.next_where(|message| message["method"] == "item/commandExecution/requestApproval");
    client.call("turn/interrupt", json!({ "threadId": thread, "turnId": turn }));
    client.finish(&turn);
    client.send(&json!({ "id": asked["id"], "result": { "decision": "accept" } }));
    client.turn(&thread, "again");
    assert_eq!(client.seen("serverRequest/resolved")[0]["requestId"], asked["id"]);
    assert!(!world.exists("../late"));
    assert_all_ended(&client);
}

#[test]
fn a_turn_runs_on_without_its_client_and_asks_again_when_it_is_back() {
    let world = world();
    world.model.then(escalated("touch ../allowed"));
    let (mut client, thread, turn) = started(&world, json!({ "approvalPolicy": "on-request" }));
    client.next("item/commandExecution/requestApproval");
    client.call("thread/unsubscribe", json!({ "threadId": thread }));
    client.answer = Some(json!({ "decision": "accept" }));
    let resumed = client.call("thread/resume", json!({ "threadId": thread }));
    assert_eq!(resumed["thread"]["status"], json!({ "type": "active", "activeFlags": ["waitingOnApproval"] }));
    assert_eq!(resumed["thread"]["turns"][0]["items"][1]["status"], "inProgress");
    assert!(client.finish(&turn)["status"] == "completed" && world.exists("../allowed"));
}

#[test]
fn a_narrower_sandbox_applies_from_the_next_step() {
    let world = world();
    world.model.then(shell("touch started; until [ -e go ]; do sleep 0.02; done")).then(shell("touch second"));
    let (mut client, thread, turn) = started(&world, json!({}));
    wait_until("the command runs", || world.exists("started"));
    client.call("thread/settings/update", json!({ "threadId": thread, "sandboxPolicy": { "type": "readOnly" } }));
    assert!(client.refusal("thread/rollback", json!({ "threadId": thread, "numTurns": 1 })).contains("still running"));
    world.write("go", "");
    client.finish(&turn);
    assert!(!world.exists("second"));
}

#[test]
fn a_narrower_sandbox_covers_the_calls_of_a_reply_that_is_already_under_way() {
    let world = world();
    let go = world.path("go");
    world.model.otherwise(move |request| {
        wait_until("the settings have changed", || go.exists());
        if request.outputs().is_empty() { shell("touch made").into() } else { say("done").into() }
    });
    let (mut client, thread, turn) = started(&world, json!({}));
    wait_until("the model is asked", || !world.model.requests().is_empty());
    client.call("thread/settings/update", json!({ "threadId": thread, "sandboxPolicy": { "type": "readOnly" } }));
    world.write("go", "");
    client.finish(&turn);
    assert!(!world.exists("made") && world.model.last_request().text.contains("read files but not write"));
}

#[test]
fn no_event_of_a_turn_follows_the_response_to_unsubscribe() {
    let world = world();
    world.model.then(shell("while :; do printf x; for _ in {1..20}; do :; done; done"));
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    client.begin(&thread, "chatter");
    client.next("item/commandExecution/outputDelta");
    for _ in 0..100 {
        client.call("thread/unsubscribe", json!({ "threadId": thread }));
        client.log.clear();
        client.call("thread/loaded/list", json!({}));
        assert!(client.log.iter().all(|message| message["params"]["turnId"].is_null()), "{:?}", client.log);
        client.call("thread/resume", json!({ "threadId": thread, "excludeTurns": true }));
    }
}
