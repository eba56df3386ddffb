//! Gateways, workers and PostgreSQL, each a process of its own.

mod chaos;
mod guards;
mod takeover;
mod tasks;
mod workspace;

use latigo_testkit::*;

/// The fleet of a test, which ends here if this machine has no PostgreSQL.
macro_rules! fleet_in {
    ($world:expr) => {
        match Fleet::new(&$world, "") {
            Some(fleet) => fleet,
            None => return,
        }
    };
}
use fleet_in;

/// Runs `latigo tasks` as the user of `api`.
fn tasks(world: &World, api: &Api, arguments: &[&str]) -> Run {
    let mut command = world.command(&[&["tasks"], arguments].concat());
    Run::of(command.env("LATIGO_SERVER", format!("http://{}", api.address)).env("LATIGO_TOKEN", &api.token), "")
}

fn message(thread: &str, text: &str) -> Value {
    json!({ "threadId": thread, "input": [{ "type": "text", "text": text }] })
}

fn items_of(turn: &Value) -> &[Value] {
    turn["items"].as_array().unwrap()
}
