//! Several clients on one thread, or none.

use latigo_testkit::*;

use super::{attach, listen};
use crate::{each, world};

const APPROVAL: &str = "item/commandExecution/requestApproval";

fn asking(client: &mut Client) -> String {
    client.thread(json!({ "approvalPolicy": "on-request" }))
}

fn question(client: &mut Client) -> Value {
    client.next_where(|message| message["method"] == APPROVAL)["id"].take()
}

fn decide(client: &mut Client, question: &Value, decision: &str) {
    client.send(&json!({ "id": question, "result": { "decision": decision } }));
}

#[test]
fn a_turn_goes_on_with_no_client_and_its_question_waits_for_the_next() {
    let world = world();
    let _server = listen(&world);
    world.model.then(shell("until [ -e go ]; do sleep 0.02; done; touch away")).then(escalated("touch approved"));
    let mut first = attach(&world);
    let thread = asking(&mut first);
    let turn = first.begin(&thread, "go");
    first.kill();
    world.write("go", "");
    wait_until("the work goes on", || world.model.requests().len() == 2);

    let mut second = attach(&world);
    let resumed = second.call("thread/resume", json!({ "threadId": thread }));
    assert_eq!(resumed["thread"]["turns"][0]["status"], "inProgress");
    let asked = question(&mut second);
    decide(&mut second, &asked, "accept");
    assert_eq!(second.finish(&turn)["status"], "completed");
    assert!(world.exists("away") && world.exists("approved"));
}

#[test]
fn resume_gives_the_text_so_far() {
    let world = world();
    let _server = listen(&world);
    world.model.then(Reply::Stall(render(&[say("half a thou")], None)));
    let mut first = attach(&world);
    let thread = first.thread(json!({}));
    first.begin(&thread, "go");
    first.next("item/agentMessage/delta");
    let resumed = attach(&world).call("thread/resume", json!({ "threadId": thread }));
    assert_eq!(resumed["thread"]["turns"][0]["items"][1]["text"], "half a thou");
}

#[test]
fn the_first_answer_wins_and_everyone_hears_of_it() {
    let world = world();
    let _server = listen(&world);
    let [mut quick, mut late] = [(); 2].map(|()| attach(&world));
    let thread = asking(&mut quick);
    late.call("thread/resume", json!({ "threadId": thread }));
    world.model.then(escalated("touch unwanted"));
    let turn = quick.begin(&thread, "go");
    let asked = [&mut quick, &mut late].map(question);
    decide(&mut quick, &asked[0], "decline");
    quick.next("serverRequest/resolved");
    decide(&mut late, &asked[1], "accept");
    assert_eq!(quick.finish(&turn), late.finish(&turn));
    assert_eq!((quick.items(""), late.seen("serverRequest/resolved").len()), (late.items(""), 1));
    assert!(!world.exists("unwanted"));
}

#[test]
fn a_client_that_stops_reading_holds_nobody_up_and_is_dropped() {
    let world = world();
    let _server = listen(&world);
    let [mut reader, mut stalled] = [(); 2].map(|()| attach(&world));
    let thread = reader.thread(json!({ "config": { "model_context_window": 1_000_000_000 } }));
    stalled.call("thread/resume", json!({ "threadId": thread }));
    world.model.hurry();
    world.model.otherwise(|_| say(&"word ".repeat(400_000)).into());
    for _ in 0..4 {
        assert_eq!(reader.turn(&thread, "go")["status"], "completed");
    }
    // A write has to be stuck for a second before the server gives up on it.
    std::thread::sleep(std::time::Duration::from_secs(2));
    while stalled.try_next(std::time::Duration::from_secs(60)).is_some() {}
    assert!(stalled.seen("turn/completed").len() < 4);
    assert_eq!(stalled.child.wait().unwrap().code(), Some(0));
}

#[test]
fn a_first_signal_lets_turns_finish_and_a_second_interrupts_them() {
    let world = world();
    let (mut server, sleep) = (listen(&world), unique_sleep());
    let mut client = attach(&world);
    let [short, long, unstarted] = [(); 3].map(|()| asking(&mut client));
    world.model.then(shell(&sleep)).then(escalated("touch approved"));
    let long_turn = client.begin(&long, "go");
    wait_until("the command runs", || is_running(&sleep));
    let short_turn = client.begin(&short, "go");
    let asked = question(&mut client);

    signal(&server.child, "TERM");
    let start = json!({ "threadId": unstarted, "input": [] });
    wait_until("no turn starts", || client.refusal("turn/start", start.clone()).contains("shutting down"));
    decide(&mut client, &asked, "accept");
    assert_eq!(client.finish(&short_turn)["status"], "completed");
    signal(&server.child, "TERM");
    assert_eq!(client.finish(&long_turn)["status"], "interrupted");
    assert!(server.child.wait().unwrap().success() && !is_running(&sleep));
    assert_eq!(each(&world.connect().history(&long), "status"), ["interrupted"]);
}

#[test]
fn a_turn_that_outlasts_the_drain_is_interrupted() {
    let world = world();
    let mut server = world.listen("unix://", &["--drain-timeout", "0"]);
    let mut client = attach(&world);
    let thread = asking(&mut client);
    world.model.then(escalated("true"));
    let turn = client.begin(&thread, "go");
    question(&mut client);
    signal(&server.child, "TERM");
    assert_eq!(client.finish(&turn)["status"], "interrupted");
    assert!(server.child.wait().unwrap().success());
}
