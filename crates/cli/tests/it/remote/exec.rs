//! `exec --remote`.

use std::process::{Command, Stdio};

use latigo_testkit::*;

use super::{ANY_PORT, token};
use crate::{each, world};

/// A run from a machine that has no config and no files of the server's.
fn exec(laptop: &World, url: &str, arguments: &[&str]) -> Command {
    let mut command = laptop.command(&["exec", "--remote", url, "--remote-auth-token-env", "TOKEN"]);
    command.args(arguments);
    command
}

fn two_machines() -> (World, Listener, World) {
    let (host, mut laptop) = (world(), world());
    let server = host.listen(ANY_PORT, &[]);
    laptop.variables.insert("TOKEN", token(&host).into());
    (host, server, laptop)
}

#[test]
fn the_work_is_done_on_the_server_and_the_files_of_flags_are_local() {
    let (host, server, laptop) = two_machines();
    let run = |arguments: &[&str]| Run::of(&mut exec(&laptop, &server.url, arguments), "");
    laptop.write("dot.gif", b"GIF89a\x01\0\x01\0\0\0\0;");
    laptop.write("schema.json", r#"{ "type": "object" }"#);
    host.model.then(shell("touch made")).then(say("not JSON")).then(say("{}"));
    let flags =
        ["--full-auto", "-m", "theirs", "-i", "dot.gif", "--output-schema", "schema.json", "-o", "answer", "go"];
    assert_eq!(run(&flags).ok(), "{}\n");
    assert!(host.exists("made") && !laptop.exists("made") && laptop.read("answer") == "{}");
    let request = host.model.last_request();
    assert!(request.body["model"] == "theirs" && request.text.contains("data:image/gif"));

    let events = run(&["resume", "--last", "--json", "more"]).json_lines();
    assert_eq!(each(&events, "type"), ["thread.started", "turn.started", "item.completed", "turn.completed"]);
    assert_eq!(events[3]["usage"]["input_tokens"], 100);
    let fork = run(&["fork", "--last", "--json", "aside"]).json_lines();
    assert!(fork[0]["thread_id"] != events[0]["thread_id"] && host.model.last_request().text.contains("not JSON"));
    host.model.then(say("Nothing to fault."));
    assert!(run(&["review", "look at it"]).ok().contains("Nothing to fault."));
    assert!(laptop.model.requests().is_empty());
}

#[test]
fn what_would_be_refused_here_is_refused_there() {
    let (host, server, mut laptop) = two_machines();
    let fails = |laptop: &World, url: &str, arguments: &[&str], code: i32, why: &str| {
        let run = Run::of(&mut exec(laptop, url, arguments), "");
        assert!(run.code == Some(code) && run.stderr.contains(why), "{run:?}");
    };
    fails(&laptop, &server.url, &["--full-auto", "-C", "../user", "go"], 2, "not in a git repository");
    fails(&laptop, &server.url, &["-i", "missing.png", "go"], 2, "missing.png");
    fails(&laptop, &server.url, &["resume", "--last", "--all", "go"], 2, "no thread has run");
    fails(&laptop, &server.url, &["--add-dir", "..", "go"], 2, "about this machine");
    fails(&laptop, "ws://agents.invalid", &["go"], 2, "unencrypted");
    fails(&laptop, "https://agents.invalid", &["go"], 2, "ws://HOST:PORT");

    host.model.then(escalated("touch ../escaped"));
    Run::of(&mut exec(&laptop, &server.url, &["go"]), "").ok();
    assert!(!host.exists("../escaped"));
    laptop.variables.insert("TOKEN", "a-long-token-but-the-wrong-one".into());
    fails(&laptop, &server.url, &["go"], 1, "token is missing or wrong");
}

#[test]
fn a_run_outlasts_a_lost_connection_and_a_signal_stops_the_work_on_the_server() {
    let (host, server, laptop) = two_machines();
    let (relay, sleep) = (Relay::to(server.address()), unique_sleep());
    let start = || {
        let mut command = exec(&laptop, &format!("ws://{}", relay.address), &["go"]);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    host.model.then(shell("until [ -e go ]; do sleep 0.02; done")).then(say("back")).then(shell(&sleep));
    let run = start();
    wait_until("the turn runs", || host.model.requests().len() == 1);
    relay.cut();
    host.write("go", "");
    assert_eq!(run.wait_with_output().unwrap().stdout, b"back\n");

    let run = start();
    wait_until("the command runs", || is_running(&sleep));
    signal(&run, "INT");
    assert_eq!(run.wait_with_output().unwrap().status.code(), Some(130));
    wait_until("the command ends", || !is_running(&sleep));
}

#[test]
fn a_run_does_not_join_a_turn_that_is_another_clients() {
    let world = world();
    let _server = super::listen(&world);
    let mut client = super::attach(&world);
    let thread = client.thread(json!({ "approvalPolicy": "on-request" }));
    world.model.then(escalated("true"));
    client.begin(&thread, "go");
    client.next("item/commandExecution/requestApproval");
    let run = world.run(&["exec", "--remote", "unix://", "resume", &thread, "and more"]);
    assert!(run.code == Some(2) && run.stderr.contains("has a turn running") && world.model.requests().len() == 1);
}

#[test]
fn a_refusal_in_plan_mode_is_put_down_to_that() {
    let world = world();
    let _server = super::listen(&world);
    let mut client = super::attach(&world);
    let thread = client.thread(json!({}));
    client.turn(&thread, "hello");
    let plan = json!({ "mode": "plan", "settings": { "model": "" } });
    client.call("thread/settings/update", json!({ "threadId": thread, "collaborationMode": plan }));
    for way in [&["resume"][..], &["fork"], &["resume", "--ephemeral"]] {
        world.model.then(shell("touch made")).then(say("no"));
        let run = world.run(&[&["exec", "--remote", "unix://"], way, &[&thread, "go"]].concat());
        assert!(run.stderr.contains("the thread is in plan mode"), "{run:?}");
    }
}
