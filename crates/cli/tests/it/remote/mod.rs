//! A server that listens: who gets in, work that outlives its client, and clients that come back.

mod catch_up;
mod exec;
mod gate;
mod reconnect;
mod sharing;

use latigo_testkit::{Client, Listener, World, json};

const ANY_PORT: &str = "ws://127.0.0.1:0";

/// The token that a listener makes for itself.
fn token(world: &World) -> String {
    world.read(token_file(world)).trim().into()
}

fn token_file(world: &World) -> String {
    world.home.join("latigo/token").to_str().unwrap().into()
}

/// A server on the usual Unix socket.
fn listen(world: &World) -> Listener {
    world.listen("unix://", &[])
}

/// A client of that server, as over ssh. It leaves questions open.
fn attach(world: &World) -> Client {
    let mut client = Client::spawn(world.command(&["app-server", "proxy"])).initialized(json!(null));
    client.answer = None;
    client
}
