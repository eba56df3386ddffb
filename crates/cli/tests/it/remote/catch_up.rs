//! Cursors, and messages that are sent twice.

use latigo_testkit::*;

use crate::{each, world};

/// The events that carry a cursor, less the time of each item, which is not stored.
fn durable(client: &Client) -> Vec<Value> {
    let events = client.log.iter().filter(|message| message["params"]["cursor"].is_string());
    let mut events = Vec::from_iter(events.cloned());
    events.iter_mut().for_each(|event| event["params"]["completedAtMs"] = Value::Null);
    events
}

fn catch_up(world: &World, thread: &str, cursor: &Value) -> Client {
    let mut client = world.connect();
    client.call("latigo/thread/catchUp", json!({ "threadId": thread, "cursor": cursor }));
    client.stop();
    client
}

#[test]
fn from_any_cursor_a_new_server_tells_exactly_what_came_after() {
    let world = world();
    let plan = call("update_plan", json!({ "plan": [{ "step": "look", "status": "in_progress" }] }));
    world.model.then([think("hm"), plan, shell("echo hi")]).then(patch("*** Add File: x\n+x")).then(say("one"));
    let (mut live, thread) = world.play(json!({}));
    world.model.then(refuse(400, "bad", "no such widget"));
    live.turn(&thread, "again");
    live.stop();

    let all = durable(&live);
    assert_eq!(durable(&catch_up(&world, &thread, &live.log[1]["result"]["cursor"])), all);
    for (index, event) in all.iter().enumerate() {
        assert_eq!(durable(&catch_up(&world, &thread, &event["params"]["cursor"])), all[index + 1..]);
    }
    let nonsense = json!({ "threadId": thread, "cursor": "yesterday" });
    assert!(world.connect().refusal("latigo/thread/catchUp", nonsense).contains("not a cursor"));
}

#[test]
fn a_cursor_into_a_turn_that_was_reverted_says_so() {
    let world = world();
    let (mut client, thread) = world.play(json!({}));
    let erased = client.turn(&thread, "erased")["id"].take();
    let cursor = durable(&client).pop().unwrap()["params"]["cursor"].take();
    client.call("thread/revert", json!({ "threadId": thread, "beforeTurnId": erased }));
    let later = [(); 2].map(|()| client.turn(&thread, "later")["id"].take());

    let back = catch_up(&world, &thread, &cursor);
    assert_eq!(each(&durable(&back), "method")[..2], ["thread/reverted", "turn/started"]);
    assert_eq!(Vec::from_iter(back.seen("turn/completed").iter().map(|ended| ended["turn"]["id"].clone())), later);
}

#[test]
fn a_message_that_is_sent_again_starts_one_turn_also_after_a_restart() {
    let world = world();
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    world.model.then(shell("until [ -e go ]; do sleep 0.02; done"));
    let message =
        |id: &str| json!({ "threadId": thread, "clientUserMessageId": id, "input": [{ "type": "text", "text": id }] });
    let ids = ["first", "first", "steering", "steering"]
        .map(|id| client.call("turn/start", message(id))["turn"]["id"].take());
    assert!(ids.iter().all(|id| *id == ids[0]));
    world.write("go", "");
    client.finish(ids[0].as_str().unwrap());
    client.kill();

    let mut client = world.connect();
    for id in ["first", "steering"] {
        let turn = &client.call("turn/start", message(id))["turn"];
        assert_eq!((&turn["id"], turn["status"].as_str()), (&ids[0], Some("completed")));
    }
    let [turn] = &client.history(&thread)[..] else { panic!("there should be one turn") };
    let messages = turn["items"].as_array().unwrap().iter().filter(|item| item["type"] == "userMessage");
    assert_eq!(each(messages, "clientId"), ["first", "steering"]);
}
