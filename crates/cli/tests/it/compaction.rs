//! Making room in the model's context.

use latigo_testkit::*;

use crate::{assert_all_ended, world};

const BULK: &str = "yes BULK | head -4000";

fn overflow() -> Reply {
    refuse(400, "context_length_exceeded", "Your input exceeds the context window of this model.")
}

fn costing(tokens: u64, step: Step) -> Reply {
    Reply::Events(render(&[step], Some(tokens)))
}

fn is_for_summary(request: &Request) -> bool {
    request.body.get("tools").is_none()
}

#[test]
fn mid_turn_compaction_keeps_the_request_the_plan_and_the_instructions_word_for_word() {
    let world = world();
    world.configure("model_auto_compact_token_limit = 50000");
    world.write("AGENTS.md", "HOUSE-RULE");
    let plan = |step: &str| call("update_plan", json!({ "plan": [{ "step": step, "status": "pending" }] }));
    world
        .model
        .then(plan("OLD-STEP"))
        .then(plan("NEW-STEP"))
        .then(costing(60_000, shell(BULK)))
        .then(say("THE-SUMMARY"))
        .then(say("finished"));
    let (mut client, thread) = world.play(json!({ "developerInstructions": "DEVELOPER-RULE" }));
    assert_eq!((client.items("contextCompaction").len(), client.items("agentMessage").len()), (1, 1));

    let after = world.model.last_request();
    assert!(
        ["DEVELOPER-RULE", "HOUSE-RULE", "<environment>", "do the work", "NEW-STEP", "THE-SUMMARY"]
            .iter()
            .all(|kept| after.text.contains(kept))
    );
    assert!(!after.text.contains("BULK") && !after.text.contains("OLD-STEP"));
    client.stop();
    let mut client = world.connect();
    client.turn(&thread, "next");
    assert!(world.model.last_request().input().starts_with(after.input()));
    assert_eq!(client.seen("thread/tokenUsage/updated")[0]["tokenUsage"]["total"]["inputTokens"], 60_500);
    assert_eq!(client.history(&thread)[0]["items"].as_array().unwrap().len(), 4, "the timeline keeps everything");
}

#[test]
fn compaction_on_request_is_a_turn_and_can_be_reverted() {
    let world = world();
    world.model.then(shell(BULK)).then(say("ok")).then(say("THE-SUMMARY"));
    let (mut client, thread) = world.play(json!({}));
    client.call("thread/compact/start", json!({ "threadId": thread }));
    let compacted = client.next("turn/completed")["turn"].take();
    client.turn(&thread, "next");
    assert!(compacted["status"] == "completed" && !world.model.last_request().text.contains("BULK"));

    client.call("thread/revert", json!({ "threadId": thread, "beforeTurnId": compacted["id"] }));
    client.turn(&thread, "next");
    assert!(world.model.last_request().text.contains("BULK"));
}

#[test]
fn the_summary_request_shrinks_until_it_fits() {
    let world = world();
    world.model.then([shell(BULK), shell(BULK), shell(BULK)]);
    world.model.otherwise(|request| match (request.text.len(), is_for_summary(request)) {
        (12_000.., _) => overflow(),
        (_, true) => say("THE-SUMMARY").into(),
        (_, false) => say("finished").into(),
    });
    let (client, _) = world.play(json!({}));
    assert_eq!(client.items("agentMessage")[0]["text"], "finished");
    assert!(
        world.model.requests().iter().rfind(|request| is_for_summary(request)).unwrap().text.contains("do the work")
    );
}

#[test]
fn when_nothing_shrinks_the_turn_fails_and_the_thread_recovers() {
    let world = world();
    world.model.otherwise(|request| if request.text.len() > 20_000 { overflow() } else { say("fine").into() });
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    let failed = client.turn(&thread, &"far too long ".repeat(10_000));
    assert_eq!(
        (&failed["error"]["codexErrorInfo"], world.model.requests().len()),
        (&json!("contextWindowExceeded"), 1)
    );
    assert_eq!(client.turn(&thread, "something short")["status"], "completed");
}

#[test]
fn a_context_that_stays_over_the_limit_does_not_go_in_circles() {
    for always in [|| overflow(), || costing(60_000, shell("true"))] {
        let world = world();
        world.configure("model_auto_compact_token_limit = 50000");
        world.model.then(shell(BULK));
        world
            .model
            .otherwise(move |request| if is_for_summary(request) { say("THE-SUMMARY").into() } else { always() });
        let (client, _) = world.play(json!({}));
        assert_eq!(client.seen("turn/completed")[0]["turn"]["error"]["codexErrorInfo"], "contextWindowExceeded");
        assert_eq!(client.items("contextCompaction").len(), 1);
        assert_all_ended(&client);
    }
}
