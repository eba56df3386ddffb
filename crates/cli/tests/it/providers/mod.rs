//! Every wire format and built-in provider, against scripted services.

mod anthropic;
mod chat;
mod contract;
mod discovery;
mod login;
mod presets;
mod reading;
mod responses;
mod websocket;

use latigo_testkit::{
    Client, Reply, Value, Wire, World, json,
    wire::{self, events},
};

use self::reading::Reading;

/// A world whose scripted provider speaks `wire`, and serves `model`.
fn world_on(wire: Wire, model: &str, more: &str) -> World {
    let world = crate::world();
    configure(&world, wire, model, more);
    world
}

fn configure(world: &World, wire: Wire, model: &str, more: &str) {
    world.configure(&format!("model_providers.scripted.wire_api = \"{}\"\n{more}", wire.name()));
    let file = world.home.join("config.toml");
    world.write(&file, world.read(&file).replacen("gpt-5.5", model, 1));
}

fn failure(status: u16, body: Value) -> Reply {
    Reply::Status { status, headers: Vec::new(), body: body.to_string() }
}

fn bad_request(message: &str) -> Reply {
    failure(400, json!({ "error": { "type": "invalid_request_error", "message": message } }))
}

fn last_turn(client: &Client) -> &Value {
    &client.seen("turn/completed").pop().unwrap()["turn"]
}

/// The answer of the last turn, which must have completed.
#[track_caller]
fn answer(client: &Client) -> &str {
    assert_eq!(last_turn(client)["status"], "completed", "{}", last_turn(client));
    last_turn(client)["items"][0]["text"].as_str().unwrap()
}

/// Why the last turn failed.
#[track_caller]
fn complaint(client: &Client) -> &str {
    last_turn(client)["error"]["message"].as_str().expect("the turn should have failed")
}

fn warnings(client: &Client) -> Vec<&str> {
    client.seen("warning").into_iter().filter_map(|warning| warning["message"].as_str()).collect()
}

fn last_usage(client: &Client) -> &Value {
    &client.seen("thread/tokenUsage/updated").pop().unwrap()["tokenUsage"]
}

fn turn_with(client: &mut Client, thread: &str, mut params: Value) {
    params["threadId"] = thread.into();
    if params["input"].is_null() {
        params["input"] = json!([{ "type": "text", "text": "go" }]);
    }
    let started = client.call("turn/start", params);
    client.finish(started["turn"]["id"].as_str().unwrap());
}
