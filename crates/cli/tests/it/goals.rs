//! Goals: the agent goes on by itself until the goal is reached, and no further than its budget.

use latigo_testkit::*;

use crate::{each, world};

fn goal(client: &mut Client, thread: &str) -> Value {
    client.call("thread/goal/get", json!({ "threadId": thread }))["goal"].take()
}

/// Sets a goal, and returns the turn that this starts once it has ended.
fn pursue(client: &mut Client, mut params: Value, thread: &str) -> Value {
    params["threadId"] = thread.into();
    client.call("thread/goal/set", params);
    client.next("turn/completed")["turn"].take()
}

#[test]
fn the_agent_is_sent_back_to_its_goal_until_it_says_that_it_is_reached() {
    let world = world();
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    world.model.then(say("Shall I?")).then(shell("true")).then(say("Halfway."));
    world.model.then(call("update_goal", json!({ "status": "complete" })));
    assert_eq!(pursue(&mut client, json!({ "objective": "ALL-GREEN" }), &thread)["status"], "completed");
    assert!(world.model.requests().len() == 5 && world.model.requests()[0].text.contains("ALL-GREEN"));

    let stored = goal(&mut world.connect(), &thread);
    assert_eq!((&stored["status"], &stored["tokensUsed"]), (&json!("complete"), &json!(550)));
    assert_eq!(client.seen("thread/goal/updated").last().unwrap()["goal"], stored);
}

#[test]
fn a_model_that_only_talks_is_not_pressed_for_ever() {
    let world = world();
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    pursue(&mut client, json!({ "objective": "x" }), &thread);
    assert_eq!((world.model.requests().len(), &goal(&mut client, &thread)["status"]), (2, &json!("blocked")));
}

#[test]
fn a_spent_budget_stops_the_work_until_it_is_raised() {
    let world = world();
    world.model.otherwise(|_| shell("true").into());
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    let turn = pursue(&mut client, json!({ "objective": "x", "tokenBudget": 300 }), &thread);
    assert_eq!([&turn["status"], &turn["error"]["codexErrorInfo"]], ["failed", "sessionBudgetExceeded"]);
    assert_eq!(world.model.requests().len(), 3);

    let again = client.call("thread/goal/set", json!({ "threadId": thread, "status": "active" }));
    assert_eq!((&again["goal"]["status"], &again["goal"]["tokensUsed"]), (&json!("budgetLimited"), &json!(330)));
    world.model.then(say("Out of budget."));
    assert_eq!(client.turn(&thread, "how far did you get?")["status"], "completed");
    pursue(&mut client, json!({ "status": "active", "tokenBudget": 400 }), &thread);
    assert_eq!(world.model.requests().len(), 5);
}

#[test]
fn the_budget_counts_sub_agents_and_a_service_that_counts_nothing() {
    let uncounted = |step| Reply::Events(render(&[step], Some(0)).replace(r#""usage""#, r#""other""#));
    for is_counted in [true, false] {
        let world = world();
        world.model.otherwise(move |request| match request.text.contains("spawn_agent") {
            _ if !is_counted => uncounted(shell("true")),
            true if request.outputs().is_empty() => call("spawn_agent", json!({ "message": "loop" })).into(),
            true => say("waiting").into(),
            false => shell("true").into(),
        });
        let mut client = world.connect();
        let thread = client.thread(json!({}));
        client.call("thread/goal/set", json!({ "threadId": thread, "objective": "x", "tokenBudget": 1000 }));
        let ended = client
            .next_where(|message| message["method"] == "turn/completed" && message["params"]["threadId"] == thread);
        assert_eq!(ended["params"]["turn"]["error"]["codexErrorInfo"], "sessionBudgetExceeded");
        assert!(world.model.requests().len() <= 11);
    }
}

#[test]
fn an_interrupt_pauses_the_goal_and_clearing_it_tells_the_model() {
    let world = world();
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    let refusals =
        [json!({ "status": "active" }), json!({ "objective": " " }), json!({ "objective": "x", "tokenBudget": 0 })];
    for (mut params, why) in refusals.into_iter().zip(["no goal yet", "from 1 to 4,000", "at least 1"]) {
        params["threadId"] = thread.clone().into();
        assert!(client.refusal("thread/goal/set", params).contains(why));
    }
    world.model.then(shell(&unique_sleep()));
    client.call("thread/goal/set", json!({ "threadId": thread, "objective": "x" }));
    client.next("item/started");
    client.call("turn/interrupt", json!({ "threadId": thread }));
    client.next("turn/completed");
    assert_eq!(
        each(client.seen("thread/goal/updated").into_iter().map(|params| &params["goal"]), "status").last(),
        Some(&"paused")
    );

    for cleared in [true, false] {
        assert_eq!(client.call("thread/goal/clear", json!({ "threadId": thread }))["cleared"], cleared);
    }
    client.turn(&thread, "something else");
    assert!(
        goal(&mut client, &thread).is_null() && world.model.last_request().text.contains("no longer to be pursued")
    );
}

#[test]
fn the_model_cannot_lift_the_budget_by_giving_up_the_goal() {
    let world = world();
    world.model.then(call("update_goal", json!({ "status": "blocked" }))).otherwise(|_| shell("true").into());
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    let turn = pursue(&mut client, json!({ "objective": "x", "tokenBudget": 300 }), &thread);
    assert_eq!((&turn["error"]["codexErrorInfo"], world.model.requests().len()), (&json!("sessionBudgetExceeded"), 3));
}
