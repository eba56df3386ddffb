//! The WebSocket mode of the Responses API, and connections that are opened ahead of need.

use latigo_testkit::*;

use crate::{each, world};

fn with_sockets() -> World {
    let world = world();
    world.configure("model_providers.scripted.supports_websockets = true");
    world.model.take_websockets();
    world
}

/// For each request: `H` over HTTP, `W` whole on a WebSocket, and `+` only what is new.
fn ways(world: &World) -> String {
    let way = |request: &Request| match (&*request.method, request.body.get("previous_response_id")) {
        ("POST", _) => 'H',
        (_, None) => 'W',
        (_, Some(_)) => '+',
    };
    world.model.requests().iter().map(|request| way(request)).collect()
}

#[test]
fn only_new_items_are_sent_and_the_service_ends_up_with_the_same_history_as_over_http() {
    let histories = [world(), with_sockets()].map(|world| {
        world.model.then([think("hm"), say("Looking."), shell("echo one"), shell("echo two")]).then(say("Seen."));
        world.model.then(patch("*** Add File: new\n+x"));
        let (mut client, thread) = world.play(json!({}));
        client.turn(&thread, "and now?");
        let last = world.model.last_request();
        assert_eq!(
            (&last.body["store"], &*last.headers["authorization"]),
            (&json!(false), &*format!("Bearer {API_KEY}"))
        );
        (each(last.input(), "type").join(" "), ways(&world), last.body.get("stream").is_some())
    });
    let [(over_http, ..), (over_socket, ..)] = &histories;
    assert_eq!(over_http, over_socket);
    assert_eq!(histories.map(|(_, ways, streams)| (ways, streams)), [("HHHH".into(), true), ("W+++".into(), false)]);
}

#[test]
fn the_upload_stays_flat_as_a_thread_grows_and_each_thread_has_its_own_connection() {
    let world = with_sockets();
    world.model.otherwise(|_| say(&"an answer ".repeat(300)).into());
    let mut client = world.connect();
    let threads = [(); 2].map(|()| client.thread(json!({})));
    for thread in threads.iter().cycle().take(24) {
        client.turn(thread, "go on");
    }
    let sizes: Vec<_> = world.model.requests()[4..].iter().map(|request| request.text.len()).collect();
    assert!(sizes.iter().all(|size| size.abs_diff(sizes[0]) <= 1), "{sizes:?}");
    assert_eq!(world.model.last_request().input().len(), 24);
}

#[test]
fn everything_is_sent_again_whenever_the_service_might_not_have_the_same() {
    let world = with_sockets();
    let (mut client, thread) = world.play(json!({}));
    let mut check = |expected: &str, upset: &dyn Fn(&mut Client)| {
        world.model.forget_requests();
        upset(&mut client);
        assert_eq!(client.turn(&thread, "go on")["status"], "completed");
        assert!(world.model.last_request().text.contains("go on") && client.seen("error").is_empty());
        assert_eq!(ways(&world), expected);
    };
    let call = |client: &mut Client, method, mut params: Value| {
        params["threadId"] = thread.clone().into();
        client.call(method, params);
    };
    check("+", &|_| {});
    check("W", &|_| world.model.hang_up());
    for code in ["previous_response_not_found", "websocket_connection_limit_reached"] {
        check("+W", &|_| _ = world.model.then(refuse(400, code, "no")));
    }
    check("W", &|client| call(client, "thread/rollback", json!({ "numTurns": 1 })));
    check("W", &|client| call(client, "thread/settings/update", json!({ "effort": "high" })));
    let put_in_its_mouth = json!({ "items": [{ "type": "message", "role": "assistant", "content": "I agree." }] });
    check("W", &|client| call(client, "thread/inject_items", put_in_its_mouth.clone()));
    // The second call gets another id than the service knows it by.
    check("+W", &|_| _ = world.model.then([(); 2].map(|()| shell("true").with(json!({ "call_id": "twin" })))));
    check("+W", &|client| {
        world.model.then(Reply::Stall(render(&[say("Half")], None)));
        let turn = client.begin(&thread, "talk");
        client.next("item/agentMessage/delta");
        call(client, "turn/interrupt", json!({}));
        client.finish(&turn);
    });
    check("WW", &|client| {
        call(client, "thread/compact/start", json!({}));
        client.next("turn/completed");
    });
}

#[test]
fn faults_on_a_socket_are_handled_as_over_http() {
    let world = with_sockets();
    world
        .model
        .then(refuse(429, "rate_limit_exceeded", "Try again in 1ms"))
        .then(Reply::Events(render(&[say("Half")], None)));
    let (mut client, thread) = world.play(json!({}));
    assert_eq!((&*ways(&world), client.seen("error").len()), ("WWW", 2));

    world.model.then(refuse(401, "invalid_api_key", &format!("{API_KEY} is wrong")));
    let error = client.turn(&thread, "again")["error"].take();
    assert!(
        error["codexErrorInfo"] == "unauthorized" && error["message"].as_str().unwrap().contains("[redacted] is wrong")
    );
}

#[test]
fn after_a_refused_upgrade_requests_go_over_http_with_no_further_try() {
    let world = world();
    world.configure("model_providers.scripted.supports_websockets = true");
    world.model.then(shell("true"));
    assert_eq!(world.run(&["exec", "go"]).ok(), "done\n");
    let upgrades = world.model.visits().iter().filter(|visit| *visit == "GET /v1/responses").count();
    assert_eq!((&*ways(&world), upgrades), ("HH", 1));
}

#[test]
fn a_connection_is_opened_while_the_user_types() {
    let world = with_sockets();
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    wait_until("it connects", || world.model.visits() == ["GET /v1/responses"]);
    client.turn(&thread, "go");
    assert_eq!(world.model.visits().iter().filter(|visit| visit.ends_with("responses")).count(), 1);

    // A service on this machine is not worth it, so the scripted model stands in as the proxy to a distant one.
    let mut world = crate::world();
    world.variables.insert("http_proxy", format!("http://127.0.0.1:{}", world.model.port()).into());
    let mut client = world.connect();
    client.thread(json!({ "config": { "model_providers.scripted.base_url": "http://model.invalid/v1" } }));
    wait_until("it connects", || world.model.visits() == ["HEAD http://model.invalid/v1"]);
}
