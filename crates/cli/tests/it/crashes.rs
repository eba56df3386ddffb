//! A turn of many steps, killed or interrupted at random points. The seeds are fixed; the timing is not.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use latigo_testkit::*;

use crate::{assert_all_ended, each, world};

const ROUNDS: u64 = 25;
/// About how many messages the busy turn sends.
const MESSAGES: usize = 75;

/// Answers "work" with six steps of every kind, and anything else at once. Each command leaves a number of its own
/// in `ran`, and a `sleep` in the background.
fn script_busy_turns(world: &World, sleep: &str) {
    let (serial, sleep) = (AtomicUsize::new(0), sleep.to_owned());
    world.model.otherwise(move |request| {
        let is_user = |item: &&Value| item["role"] == "user";
        let since_user: Vec<&Value> = request.input().iter().rev().take_while(|item| !is_user(item)).collect();
        let step = since_user.iter().filter(|item| item["type"] == "reasoning").count();
        let is_work = request.input().iter().rfind(is_user).unwrap()["content"][0]["text"] == "work";
        let command =
            || shell(&format!("echo {} >> ran; {sleep} >/dev/null 2>&1 & echo out", serial.fetch_add(1, Relaxed)));
        let steps = match step {
            _ if !is_work => vec![say("idle")],
            0 | 3 => vec![think("a"), say_in_pieces(&["one ", "two ", "three"]), command(), command()],
            1 | 4 => vec![think("b"), patch(&format!("*** Add File: f{}\n+x", serial.fetch_add(1, Relaxed)))],
            2 => vec![think("c"), escalated(&format!("echo {} >> ran", serial.fetch_add(1, Relaxed)))],
            _ => vec![say_in_pieces(&["all ", "done"])],
        };
        Reply::Slow(render(&steps, Some(100)), Duration::from_micros(200))
    });
}

/// Starts the busy turn, and returns at a random point of it.
fn run_a_while(client: &mut Client, thread: &str, random: &mut fastrand::Rng) -> String {
    client.answer = Some(json!({ "decision": "accept" }));
    let turn = client.begin(thread, "work");
    for _ in 0..random.usize(..MESSAGES) {
        if client.next_where(|_| true)["method"] == "turn/completed" {
            break;
        }
    }
    std::thread::sleep(Duration::from_micros(random.u64(..3000)));
    turn
}

fn assert_nothing_ran_twice(world: &World) {
    let ran = std::fs::read_to_string(world.path("ran")).unwrap_or_default();
    assert_eq!(ran.lines().collect::<std::collections::BTreeSet<_>>().len(), ran.lines().count(), "{ran}");
}

#[test]
fn kill_9_at_any_point_loses_nothing_that_was_seen() {
    for (seed, sandbox) in [(1, "workspace-write"), (2, "danger-full-access")] {
        let (world, sleep, mut random) = (world(), unique_sleep(), fastrand::Rng::with_seed(seed));
        script_busy_turns(&world, &sleep);
        let mut client = world.connect();
        let thread = client.thread(json!({ "sandbox": sandbox, "approvalPolicy": "on-request" }));
        for round in 0..ROUNDS {
            client.log.clear();
            let turn = run_a_while(&mut client, &thread, &mut random);
            client.kill();
            let (seen, was_completed) = (client.items(""), !client.seen("turn/completed").is_empty());
            wait_until("no command lives on", || !is_running(&sleep));

            client = world.connect();
            let stored = client.history(&thread).pop().unwrap();
            let items = stored["items"].as_array().unwrap();
            assert_eq!((&stored["id"], &items[..seen.len()]), (&json!(turn), &seen[..]), "seed {seed}, round {round}");
            assert!(!each(items, "status").contains(&"inProgress"));
            let had_finished = items.last().is_some_and(|last| last["text"] == "all done");
            assert!(
                stored["status"] == "interrupted" && !was_completed || stored["status"] == "completed" && had_finished,
                "{stored}"
            );
            assert_eq!(client.turn(&thread, "are you there?")["status"], "completed");
            assert_nothing_ran_twice(&world);
        }
    }
}

#[test]
fn an_interrupt_at_any_point_ends_everything_once() {
    let (world, sleep, mut random) = (world(), unique_sleep(), fastrand::Rng::with_seed(3));
    script_busy_turns(&world, &sleep);
    let mut client = world.connect();
    let thread = client.thread(json!({ "approvalPolicy": "on-request" }));
    for _ in 0..2 * ROUNDS {
        let turn = run_a_while(&mut client, &thread, &mut random);
        client.post("turn/interrupt", json!({ "threadId": thread, "turnId": turn }));
        assert_ne!(client.finish(&turn)["status"], "failed");
    }
    assert_eq!(client.turn(&thread, "are you there?")["status"], "completed");
    assert_all_ended(&client);
    assert_eq!(client.seen("serverRequest/resolved").len(), client.seen("item/commandExecution/requestApproval").len());
    assert_nothing_ran_twice(&world);

    let stored: Vec<Value> =
        world.connect().history(&thread).iter().flat_map(|turn| turn["items"].as_array().unwrap().clone()).collect();
    assert_eq!(stored, client.items(""));
    // What the model is sent must not depend on whether the thread stayed in memory.
    let before = world.model.last_request();
    world.connect().turn(&thread, "and now?");
    assert!(world.model.last_request().input().starts_with(before.input()));
}

#[test]
fn a_command_cut_off_by_a_crash_is_reported_as_unknown_and_not_run_again() {
    let (world, sleeps) = (world(), [unique_sleep(), unique_sleep()]);
    let detach = if cfg!(target_os = "linux") { "setsid" } else { "" };
    world.model.then(shell(&format!("echo x >> count; {detach} {} & {}", sleeps[0], sleeps[1])));
    let mut client = world.connect();
    let thread = client.thread(json!({ "sandbox": "danger-full-access" }));
    client.begin(&thread, "go");
    wait_until("the commands run", || sleeps.iter().all(|sleep| is_running(sleep)));
    client.kill();
    wait_until("the commands end", || !sleeps.iter().any(|sleep| is_running(sleep)));

    world.connect().turn(&thread, "again");
    assert!(world.model.last_output().contains("outcome is unknown"));
    assert_eq!(world.read("count"), "x\n");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_fails_the_turn_and_work_resumes_once_there_is_space() {
    let world = world();
    // The server gets a small disk of its own, which the test reaches through /proc.
    let on_small_disk = |then: &str| {
        let mut command = world.other_command("unshare");
        let script = format!(
            r#"mkdir -p "$LATIGO_HOME/latigo" && mount -t tmpfs -o size=4m small "$LATIGO_HOME/latigo" && {then}"#
        );
        command.args(["--user", "--map-root-user", "--mount", "sh", "-c", &script]).arg(&world.program);
        command
    };
    if !crate::has("user namespaces", on_small_disk("true").output().is_ok_and(|output| output.status.success())) {
        return;
    }
    let mut client = Client::spawn(on_small_disk(r#"exec "$0" app-server"#)).initialized(json!(null));
    let filler = format!("/proc/{}/root{}/latigo/filler", client.child.id(), world.home.display());
    let thread = client.thread(json!({}));
    client.turn(&thread, "before");

    let fill = filler.clone();
    world.model.otherwise(move |_| {
        std::fs::write(&fill, vec![1; 8 << 20]).unwrap_err();
        say(&"a long answer ".repeat(10_000)).into()
    });
    let failed = client.turn(&thread, "during");
    assert!(
        failed["status"] == "failed" && failed["error"]["message"].as_str().unwrap().contains("disk is full"),
        "{failed}"
    );
    assert_eq!(client.items("agentMessage").len(), 1, "what was not saved is not reported completed");
    assert_ne!(client.history(&thread)[1]["status"], "completed");

    std::fs::remove_file(filler).unwrap();
    world.model.then(say("fine"));
    assert_eq!(client.turn(&thread, "after")["status"], "completed");
    let history = client.history(&thread);
    assert_eq!(
        history.iter().flat_map(|turn| turn["items"].as_array().unwrap().clone()).collect::<Vec<_>>(),
        client.items("")
    );
}
