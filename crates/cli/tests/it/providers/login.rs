//! Requests that are paid for by the stored login.

use latigo_testkit::{Reply, World, json, refuse, shell};

use super::*;

fn signed_in(more: &str) -> World {
    let world = crate::world();
    world.write(world.home.join("config.toml"), format!("openai_base_url = '{}'\n{more}", world.model.url()));
    store_plan(&world, "first-access-token");
    world
}

/// The scripted model stands in for the issuer too.
fn store_plan(world: &World, token: &str) {
    let login = json!({
        "type": "chatGpt", "issuer": format!("http://127.0.0.1:{}", world.model.port()), "clientId": "oaiapp_1",
        "identity": {}, "accessToken": token, "refreshToken": "refresh-token",
        "refreshAt": u32::MAX, "expiresAt": u32::MAX,
    });
    world.write(world.home.join("latigo/credentials.json"), login.to_string());
}

fn bearer(world: &World) -> String {
    world.model.last_request().headers["authorization"].trim_start_matches("Bearer ").into()
}

#[test]
fn a_plans_request_keeps_to_the_limits_of_its_route() {
    let world = signed_in("model_max_output_tokens = 99\ndeveloper_instructions = 'be brief'");
    world.model.then(shell("true"));
    assert_eq!(answer(&world.play(json!({})).0), "done");
    let request = world.model.last_request();
    let mut fields = Vec::from_iter(request.body.as_object().unwrap().keys().map(String::as_str));
    fields.sort_unstable();
    let expected =
        "include input instructions model parallel_tool_calls prompt_cache_key reasoning store stream tool_choice";
    assert_eq!(fields.join(" "), expected);
    assert_eq!([&request.body["store"], &request.body["stream"]], [false, true]);
    assert_eq!(
        [&request.input()[0]["type"], &request.input()[0]["tools"][0]["name"]],
        ["additional_tools", "exec_command"]
    );
    assert!(request.input().iter().all(|item| item["role"] != "system"));
}

#[test]
fn the_login_is_read_for_each_request_and_a_variable_wins_over_it() {
    let mut world = signed_in("");
    let (mut client, thread) = world.play(json!({}));
    assert_eq!(bearer(&world), "first-access-token");
    world
        .write(world.home.join("latigo/credentials.json"), json!({ "type": "apiKey", "key": "sk-stored" }).to_string());
    client.turn(&thread, "more");
    assert!(bearer(&world) == "sk-stored" && world.model.last_request().body["tools"].is_array());

    world.variables.insert("OPENAI_API_KEY", "sk-variable".into());
    world.play(json!({}));
    assert_eq!(bearer(&world), "sk-variable");
}

#[test]
fn a_rejected_token_is_renewed_once() {
    let world = signed_in("");
    let rejection = || failure(401, json!({ "detail": "expired" }));
    let renewal = |token| failure(200, json!({ "access_token": token, "refresh_token": "next", "expires_in": 3600 }));
    world.model.then(rejection()).then(renewal("second-access-token"));
    let (mut client, thread) = world.play(json!({}));
    assert_eq!((answer(&client), bearer(&world).as_str()), ("done", "second-access-token"));

    world.model.then(rejection()).then(renewal("third-access-token")).then(rejection());
    client.turn(&thread, "more");
    assert!(complaint(&client).ends_with("expired Sign in again with `latigo login`."), "{}", complaint(&client));
}

#[test]
fn the_routes_error_codes_say_whether_to_try_again() {
    let in_stream = |code: &str| {
        let error = json!({ "code": format!("subscription_sharing_{code}"), "message": "No." });
        Reply::Events(events([json!({ "type": "response.failed", "response": { "error": error } })]))
    };
    for (reply, outcome) in [
        (refuse(429, "subscription_sharing_usage_limit_exceeded", "No."), Some("chatgpt.com/settings/usage")),
        (in_stream("usage_limit_exceeded"), Some("chatgpt.com/settings/usage")),
        (in_stream("user_not_eligible"), Some("No.")),
        (in_stream("unsupported_capability"), Some("No.")),
        (in_stream("invalid_user"), Some("latigo login")),
        (refuse(403, "chatpass_v2_scope_not_authorized", "No."), Some("No.")),
        (in_stream("usage_unavailable"), None),
        (refuse(503, "subscription_sharing_user_unavailable", "No."), None),
    ] {
        let world = signed_in("");
        world.model.then(reply);
        let (client, _) = world.play(json!({}));
        assert!(outcome.map_or_else(|| answer(&client) == "done", |words| complaint(&client).contains(words)));
    }
}

#[test]
fn the_login_goes_to_no_provider_that_does_not_take_it() {
    let world = signed_in("");
    let own = format!("model_providers.own.base_url='{}'", world.model.url());
    let arguments = ["exec", "-c", "model_provider=own", "-c", &own];
    world.run(&[&arguments[..], &["hi"]].concat()).ok();
    assert!(!world.model.last_request().headers.contains_key("authorization"));

    let on_chat = ["-c", "model_providers.own={requires_openai_auth=true, wire_api='chat'}", "hi"];
    let run = world.run(&[&arguments[..], &on_chat].concat());
    assert!(run.stderr.contains("works only with OpenAI's own") && world.model.requests().len() == 1, "{run:?}");
}
