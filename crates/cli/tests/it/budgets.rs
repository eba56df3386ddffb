//! Budgets, prices, and an agent that is stuck.

use latigo_testkit::*;

use crate::{assert_all_ended, each, world};

/// Each scripted reply takes 100 tokens in and 10 out, which is then 2 cents.
const PRICE: &str = "model_prices.'gpt-5.5' = { input = 100, output = 1000 }";

fn busy_world(config: &str) -> World {
    let world = world();
    world.configure(config);
    world.model.otherwise(|_| shell("true").into());
    world
}

#[test]
fn each_limit_stops_exec_with_its_own_code_and_the_thread_goes_on() {
    for (flag, limit) in
        [("--max-steps=3", "3 steps"), ("--max-tokens=221", "221 tokens"), ("--max-cost=$0.05", "$0.05")]
    {
        let world = busy_world(PRICE);
        let run = world.run(&["exec", "--json", flag, "go"]);
        let end = run.json_lines().pop().unwrap();
        assert!(
            run.code == Some(5) && run.stderr.contains(&format!("budget of {limit} (steps: 3, 330 tokens, $0.0600)")),
            "{run:?}"
        );
        assert_eq!((world.model.requests().len(), &end["usage"]["input_tokens"]), (3, &json!(300)));
        assert!((end["usage"]["cost_usd"].as_f64().unwrap() - 0.06).abs() < 1e-9);

        (0..4).for_each(|_| _ = world.model.then(shell("true")));
        world.model.then(say("finished"));
        let run = world.run(&["exec", "resume", "--last", "go on"]);
        assert!(run.stderr.contains("550 tokens, $0.1000") && run.ok() == "finished\n");
    }
    for flag in ["--max-steps=0", "--max-cost=-1", "--max-cost=nan", "--timeout=soon"] {
        assert_eq!(world().run(&["exec", flag, "go"]).code, Some(2));
    }
}

#[test]
fn time_runs_out_in_a_command_or_a_silent_reply() {
    let (world, sleep) = (world(), unique_sleep());
    for reply in [shell(&sleep).into(), Reply::Stall(String::new())] {
        world.model.then(reply);
        let run = world.run(&["exec", "--timeout", "0.025m", "go"]);
        assert!(run.code == Some(5) && run.stderr.contains("budget of 1.5 s") && !is_running(&sleep), "{run:?}");
    }
}

#[test]
fn a_turns_budget_comes_before_the_configured_one_and_is_for_that_turn_alone() {
    let world = busy_world("budget.max_steps = 2");
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    let start = |budget| json!({ "threadId": thread, "input": [{ "type": "text", "text": "go" }], "budget": budget });
    for (budget, requests) in [(json!({ "maxSteps": 4 }), 4), (json!({ "maxTokens": 9999 }), 6), (Value::Null, 8)] {
        let turn = client.call("turn/start", start(budget))["turn"]["id"].take();
        assert_eq!(client.finish(turn.as_str().unwrap())["error"]["codexErrorInfo"], "sessionBudgetExceeded");
        assert_eq!(world.model.requests().len(), requests);
    }
    assert_all_ended(&client);
    assert!(client.refusal("turn/start", start(json!({ "timeoutSeconds": -1 }))).contains("not below zero"));
    assert!(client.refusal("turn/start", start(json!({ "max_steps": 1 }))).contains("max_steps"));
    world.configure("budget.max_step = 2");
    assert!(world.run(&["exec", "go"]).stderr.contains("max_step"));
}

#[test]
fn sub_agents_reviewers_compactions_and_repairs_draw_on_the_same_budget() {
    let spends_all = |world: &World, arguments: &[&str]| {
        let run = world.run(&[&["exec", "--max-steps", "2"], arguments].concat());
        assert_eq!((run.code, world.model.requests().len()), (Some(5), 2), "{run:?}");
    };
    let world = busy_world("");
    world.model.then([(); 3].map(|()| call("spawn_agent", json!({ "message": "help" }))));
    spends_all(&world, &["go"]);
    spends_all(&busy_world(""), &["review", "look"]);

    let world = busy_world("model_auto_compact_token_limit = 5000");
    world.model.then(Reply::Events(render(&[shell("true")], Some(6000)))).then(say("a summary"));
    spends_all(&world, &["go"]);
    assert!(world.model.last_request().body["tools"].as_array().is_none_or(Vec::is_empty));

    let world = crate::world();
    world.write("schema.json", r#"{ "type": "object" }"#);
    spends_all(&world, &["--output-schema", "schema.json", "go"]);
}

#[test]
fn a_price_comes_from_the_providers_list_and_a_cap_without_one_is_refused() {
    let world = busy_world("");
    let priced = json!({ "id": "listed", "pricing": { "prompt": "0.0001", "completion": "0.001", "input_cache_read": "0.00001" } });
    let varying = json!({ "id": "router", "pricing": { "prompt": "-1", "completion": "-1" } });
    world.model.serve_page("/v1/models", &json!({ "data": [priced, varying] }));
    for model in ["router", "unlisted"] {
        let run = world.run(&["exec", "-m", model, "--max-cost", "1", "go"]);
        assert!(
            run.stderr.contains(&format!("needs the price of {model}")) && world.model.requests().is_empty(),
            "{run:?}"
        );
    }
    let cached = r#""input_tokens_details":{"cached_tokens":50},"output_tokens""#;
    world.model.then(Reply::Events(render(&[say("hi")], Some(100)).replace(r#""output_tokens""#, cached)));
    let run = world.run(&["exec", "-m", "listed", "--max-cost", "1", "go"]);
    assert!(run.stderr.contains("110 tokens (50% cached), $0.0155"), "{run:?}");
}

#[test]
fn an_agent_that_repeats_a_failing_call_is_told_and_then_stopped() {
    let world = world();
    for _ in 0..4 {
        world.model.then(shell("false")).then(shell("false")).then(shell("true"));
    }
    world.model.otherwise(|_| shell("exit 7").into());
    let (mut client, thread) = world.play(json!({}));
    let is_told = Vec::from_iter(world.model.requests().iter().map(|request| request.text.contains("this same call")));
    assert_eq!(is_told, [vec![false; 15], vec![true; 3]].concat());
    let turns = client.history(&thread);
    assert!(each([&turns[0]["error"]], "message")[0].contains("same failing call of exec_command 6 times"));
}

#[test]
fn a_reply_that_is_cut_short_is_paid_for() {
    let world = busy_world(PRICE);
    let cut_short = render(&[say("half")], Some(9000)).replace("response.completed", "response.incomplete");
    world.model.then(Reply::Events(cut_short));
    let end = world.run(&["exec", "--json", "go"]).json_lines().pop().unwrap();
    assert_eq!((&end["type"], &end["usage"]["input_tokens"]), (&json!("turn.failed"), &json!(9000)));
}
