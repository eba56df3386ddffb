//! Sub-agents: real threads, with no more rights than their parent, that end with its turn.

use latigo_testkit::*;

use crate::{assert_all_ended, each, world};

/// A world whose sub-agents use the second model, so that each side has a script of its own.
fn two_models(config: &str) -> (World, Model) {
    let (world, helper) = (world(), Model::start());
    world.configure(&format!("model_providers.helper.base_url = '{}'\n{config}", helper.url()));
    (world, helper)
}

fn spawn(message: &str) -> Step {
    call("spawn_agent", json!({ "message": message, "provider": "helper", "model": "small" }))
}

fn children(client: &Client) -> Vec<String> {
    let started = client.seen("thread/started").into_iter().map(|params| &params["thread"]);
    each(started.filter(|thread| thread["parentThreadId"].is_string()), "id").into_iter().map(Into::into).collect()
}

fn listed(client: &mut Client, filter: Value) -> Vec<String> {
    each(client.call("thread/list", filter)["data"].as_array().unwrap(), "id").into_iter().map(Into::into).collect()
}

#[test]
fn a_sub_agent_is_a_thread_that_is_spawned_awaited_told_more_and_closed() {
    let (world, helper) = two_models("");
    helper.then(shell("sleep 0.2; touch made")).then(say("FIRST")).then(say("SECOND"));
    world.model.then([spawn("TASK"), call("wait_agent", json!({}))]);
    let (mut client, thread) = world.play(json!({}));
    let child = children(&client).remove(0);
    assert_eq!(
        world.model.last_output(),
        json!({ "agent_id": child, "status": "completed", "message": "FIRST" }).to_string()
    );
    let request = &helper.requests()[0];
    assert!(world.exists("made") && request.body["model"] == "small" && request.text.contains("TASK"));
    assert!(!request.text.contains("do the work") && !request.text.contains("spawn_agent"));
    assert_eq!(client.seen("item/started").iter().filter(|params| params["threadId"] == child).count(), 3);
    assert_eq!(listed(&mut client, json!({})), [&*thread]);
    assert_eq!(
        listed(&mut client, json!({ "ancestorThreadId": thread, "sourceKinds": ["subAgentThreadSpawn"] })),
        [&*child]
    );
    assert_all_ended(&client);

    let mut client = world.connect();
    world.model.then(call("send_input", json!({ "target": child, "message": "MORE" })));
    world
        .model
        .then(call("wait_agent", json!({ "targets": [child] })))
        .then(call("close_agent", json!({ "target": child })));
    world.model.then(call("send_input", json!({ "target": thread, "message": "not mine" })));
    client.turn(&thread, "after a restart");
    let calls = client.items("collabAgentToolCall");
    assert_eq!(
        each(calls.iter().map(|item| &item["agentsStates"][&child]), "status"),
        ["running", "completed", "shutdown", "-"]
    );
    assert!(
        helper.last_request().text.contains("FIRST") && world.model.last_output().contains("not one of this thread's")
    );
    assert_eq!(client.history(&child).len(), 2);

    client.call("thread/delete", json!({ "threadId": thread }));
    assert!(client.refusal("thread/read", json!({ "threadId": child })).contains("not found"));
}

#[test]
fn the_turn_waits_for_its_sub_agents_and_hears_how_they_ended() {
    let (world, helper) = two_models("");
    helper.otherwise(|request| match request.outputs().is_empty() {
        true => shell("sleep 0.3").into(),
        false if request.text.contains("DOOMED") => refuse(401, "bad_key", "NO-ENTRY"),
        false => say("FOUND-IT").into(),
    });
    world.model.then([spawn("look"), spawn("DOOMED")]);
    let printed = world.run(&["exec", "go"]).ok();
    let last = world.model.last_request();
    assert!(printed == "done\n" && last.text.contains("FOUND-IT") && last.text.contains("NO-ENTRY"), "{}", last.text);
}

#[test]
fn interrupting_the_parent_stops_them_at_every_depth_and_steering_does_not() {
    let ((world, helper), sleep) = (two_models("agents.max_depth = 2"), unique_sleep());
    let command = sleep.clone();
    helper.otherwise(move |request| match request.text.contains("spawn_agent") {
        true if request.outputs().is_empty() => spawn("deeper").into(),
        true => say("waiting").into(),
        false => shell(&command).into(),
    });
    world.model.then([spawn("go"), call("wait_agent", json!({}))]).then(say("HEARD-YOU"));
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    let turn = client.begin(&thread, "go");
    wait_until("the grandchild's command runs", || is_running(&sleep));
    client.begin(&thread, "are you there?");
    client.next_where(|message| {
        message["method"] == "item/completed" && message["params"]["item"]["text"] == "HEARD-YOU"
    });
    assert!(is_running(&sleep));

    client.call("turn/interrupt", json!({ "threadId": thread }));
    client.finish(&turn);
    assert!(!is_running(&sleep));
    assert_eq!(
        each(client.seen("turn/completed").into_iter().map(|params| &params["turn"]), "status"),
        ["interrupted"; 3]
    );
    assert_eq!(listed(&mut client, json!({ "ancestorThreadId": thread })).len(), 2);
    assert_eq!(listed(&mut client, json!({ "parentThreadId": thread })).len(), 1);
    assert_all_ended(&client);
}

#[test]
fn a_sub_agent_has_its_parents_rights_or_fewer_and_asks_the_same_user() {
    let (world, helper) = two_models("");
    let mut client = world.connect();
    let thread = client.thread(json!({ "approvalPolicy": "on-request" }));
    world.model.then(call("spawn_agent", json!({ "message": "go", "provider": "helper", "read_only": true })));
    helper.then(shell("touch one"));
    client.turn(&thread, "go");
    assert!(!world.exists("one"));

    world.model.then(spawn("go"));
    helper.then(shell("touch two")).then(escalated("touch ../outside")).then(shell("touch three"));
    client.answer = None;
    let turn = client.begin(&thread, "go");
    let asked = client.next("item/commandExecution/requestApproval");
    assert_eq!(asked["threadId"], children(&client)[1]);
    client.call("thread/settings/update", json!({ "threadId": thread, "sandboxPolicy": { "type": "readOnly" } }));
    client.call("thread/unsubscribe", json!({ "threadId": thread }));
    client.answer = Some(json!({ "decision": "decline" }));
    client.call("thread/resume", json!({ "threadId": thread }));
    client.finish(&turn);
    assert_eq!(children(&client).len(), 4, "a client that comes back is told of both again");
    assert_eq!(["two", "../outside", "three"].map(|path| world.exists(path)), [true, false, false]);
}

#[test]
fn their_number_and_their_providers_are_bounded() {
    let (mut world, _helper) = two_models("agents.max_threads = 2");
    world.variables.insert("ANTHROPIC_API_KEY", "unrelated".into());
    let elsewhere = call("spawn_agent", json!({ "message": "go", "provider": "anthropic" }));
    world.model.then([elsewhere, spawn("1"), spawn("2"), spawn("3")]);
    let (mut client, thread) = world.play(json!({}));
    assert_eq!(each(&client.items("collabAgentToolCall"), "status"), ["failed", "completed", "completed", "failed"]);
    assert!(world.model.last_output().contains("agents.max_threads"));

    world.model.then([call("close_agent", json!({ "target": children(&client)[0] })), spawn("4")]);
    client.turn(&thread, "make room");
    assert_eq!(children(&client).len(), 3);
    client.call("thread/unsubscribe", json!({ "threadId": thread }));
    wait_until("all are unloaded", || client.call("thread/loaded/list", json!({}))["data"] == json!([]));
}

#[test]
fn no_rule_lets_a_read_only_sub_agent_write_and_none_opened_directly_outdoes_its_parent() {
    let (world, helper) = two_models("");
    world.write(world.home.join("rules/default.rules"), r#"prefix_rule(pattern=["mkdir"], decision="allow")"#);
    world.model.then([
        call("spawn_agent", json!({ "message": "go", "provider": "helper", "read_only": true })),
        call("wait_agent", json!({})),
    ]);
    world.model.then(spawn("go"));
    helper.then(shell("mkdir one"));
    let (client, thread) = world.play(json!({ "sandbox": "danger-full-access" }));

    let (child, mut client) = (children(&client).remove(1), world.connect());
    client.call("thread/resume", json!({ "threadId": thread, "sandbox": "read-only" }));
    client.call("thread/unsubscribe", json!({ "threadId": thread }));
    assert_eq!(
        client.call("thread/resume", json!({ "threadId": child, "sandbox": "workspace-write" }))["sandbox"]["type"],
        "readOnly"
    );
    helper.then(shell("touch two"));
    client.turn(&child, "go on");
    assert!(!world.exists("one") && !world.exists("two"));
}

#[test]
fn what_the_user_lets_a_sub_agent_do_does_not_stop_its_parent() {
    let (world, helper) = two_models("");
    world.model.then(shell("true")).then([spawn("go"), call("wait_agent", json!({}))]);
    helper.then(escalated("mkdir .codex"));
    let mut client = world.connect();
    client.answer = Some(json!({ "decision": "accept" }));
    let thread = client.thread(json!({ "approvalPolicy": "on-request" }));
    assert!(client.turn(&thread, "go")["status"] == "completed" && world.exists(".codex"));
}

#[test]
fn a_client_that_joins_is_told_the_items_that_a_sub_agent_has_open() {
    let (world, helper) = two_models("");
    helper.then(Reply::Stall(render(&[say("so far")], None)));
    world.model.then([spawn("TASK"), call("wait_agent", json!({}))]);
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    client.begin(&thread, "go");
    let open = client.next("item/agentMessage/delta");
    client.call("thread/unsubscribe", json!({ "threadId": thread }));
    client.call("thread/resume", json!({ "threadId": thread }));
    assert_eq!(client.seen("item/agentMessage/delta"), [&open, &open]);
}
