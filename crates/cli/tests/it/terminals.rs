//! Commands that take input, run long, or say a great deal.

use latigo_testkit::*;

use crate::{assert_all_ended, each, world};

const DELTA: &str = "item/commandExecution/outputDelta";

fn briefly(script: &str, tty: bool) -> Step {
    call("exec_command", json!({ "cmd": script, "tty": tty, "yield_time_ms": 250 }))
}

fn word_after(text: &str, lead: &str) -> String {
    text.split_once(lead)
        .unwrap_or_else(|| panic!("no {lead:?} in {text:.500}"))
        .1
        .split_whitespace()
        .next()
        .unwrap()
        .into()
}

/// Has the model type `chars` into the session that it has just started, once.
fn type_once(world: &World, chars: &'static str) {
    world.model.otherwise(move |request| match request.outputs()[..] {
        [started] => {
            let session: u32 = word_after(started, "session ID ").parse().unwrap();
            call("write_stdin", json!({ "session_id": session, "chars": chars, "yield_time_ms": 30_000 })).into()
        }
        _ => say("done").into(),
    });
}

#[test]
fn a_terminal_takes_input_in_the_same_turn_or_a_later_one() {
    for in_later_turn in [false, true] {
        let world = world();
        world.model.then(briefly("test -t 0 && read name && echo hello-$name > /dev/stdout", true));
        if in_later_turn {
            world.model.then(say("waiting"));
        }
        type_once(&world, "ada\n");
        let (mut client, thread) = world.play(json!({}));
        if in_later_turn {
            client.turn(&thread, "answer it");
        }
        assert!(
            world.model.last_output().contains("exited with code 0") && world.model.last_output().contains("hello-ada")
        );
        let items = client.items("commandExecution");
        assert_eq!(each(&items, "source"), ["agent", "unifiedExecInteraction"][..1 + usize::from(in_later_turn)]);
        assert!(items.last().unwrap()["aggregatedOutput"].as_str().unwrap().contains("hello-ada"));
        assert_eq!(client.seen("item/commandExecution/terminalInteraction")[0]["stdin"], "ada\n");
        assert_all_ended(&client);
    }
}

#[test]
fn ctrl_c_stops_a_command_and_other_input_needs_a_terminal() {
    for (tty, chars, words) in [
        (true, "\u{3}", "exited with code 130"),
        (false, "\u{3}", "exited with code 143"),
        (false, "y\n", "stdin is closed"),
    ] {
        let world = world();
        world.model.then(briefly(&unique_sleep(), tty));
        type_once(&world, chars);
        world.play(json!({}));
        assert!(world.model.last_output().contains(words), "{}", world.model.last_output());
    }
}

#[test]
fn typing_into_a_command_outside_the_sandbox_needs_approval_of_its_own() {
    let world = world();
    world.write(world.home.join("rules/default.rules"), "prefix_rule(pattern=['sh'])");
    world.model.then(briefly("sh", true));
    type_once(&world, "touch ../typed; exit\n");
    let (client, _) = world.play(json!({ "approvalPolicy": "on-request" }));
    assert_eq!(client.seen("item/commandExecution/requestApproval")[0]["command"], "touch ../typed; exit\n");
    assert!(world.model.last_output().contains("declined") && !world.exists("../typed"));
}

#[test]
fn background_terminals_are_listed_can_be_ended_and_die_with_their_thread() {
    let (world, sleeps) = (world(), [unique_sleep(), unique_sleep(), unique_sleep()]);
    world
        .model
        .then(briefly(&sleeps[0], false))
        .then(briefly(&sleeps[1], true))
        .then(shell(&format!("{} & echo started", sleeps[2])));
    let (mut client, thread) = world.play(json!({}));
    assert!(world.model.last_output().contains("exited with code 0"), "a background child does not hold the call open");
    wait_until("all three run", || sleeps.iter().all(|sleep| is_running(sleep)));

    let listed = client.call("thread/backgroundTerminals/list", json!({ "threadId": thread }))["data"].take();
    assert!(listed.as_array().unwrap().len() == 2 && listed[0]["command"].as_str().unwrap().contains(&sleeps[0]));
    for expected in [true, false] {
        let ended = client.call(
            "thread/backgroundTerminals/terminate",
            json!({ "threadId": thread, "processId": listed[0]["processId"] }),
        );
        assert_eq!(ended["terminated"], expected);
    }
    assert_eq!(sleeps.each_ref().map(|sleep| is_running(sleep)), [false, true, true]);
    client.call("thread/unsubscribe", json!({ "threadId": thread }));
    wait_until("the rest end with the thread", || !sleeps.iter().any(|sleep| is_running(sleep)));
}

#[test]
fn a_character_split_between_reads_and_a_bad_byte_are_shown_right() {
    let world = world();
    world.model.then(shell(r"printf '\xe6\x97'; sleep 0.2; printf '\xa5 \xff end \xe6'"));
    let (client, _) = world.play(json!({}));
    let expected = "日 \u{fffd} end \u{fffd}";
    assert_eq!(
        (client.streamed(DELTA), &client.items("commandExecution")[0]["aggregatedOutput"]),
        (expected.into(), &json!(expected))
    );
    assert!(world.model.last_output().ends_with(expected));
}

#[test]
fn long_output_keeps_its_ends_and_goes_whole_to_a_file_that_the_model_can_search() {
    let world = world();
    world
        .model
        .then(shell("echo THE-HEAD; yes 日本語 | head -300000; echo NEEDLE; yes 日本語 | head -300000; echo THE-TAIL"));
    world.model.otherwise(|request| match request.outputs()[..] {
        [long] => shell(&format!("grep -n NEEDLE {}", word_after(long, "The whole output is in "))).into(),
        _ => say("done").into(),
    });
    let (client, _) = world.play(json!({}));
    let (request, items) = (world.model.last_request(), client.items("commandExecution"));
    let (for_model, for_client) = (request.outputs()[0], items[0]["aggregatedOutput"].as_str().unwrap());
    for text in [for_model, for_client] {
        assert!(text.contains("THE-HEAD\n") && text.ends_with("THE-TAIL\n"));
        assert!(!text.contains('\u{fffd}') && !text.contains("NEEDLE"));
    }
    assert!(for_model.len() < 41_000 && for_model.contains("Total output lines: 600003"));
    assert!(client.streamed(DELTA).starts_with(for_client));
    assert!(request.outputs()[1].ends_with("300002:NEEDLE\n"));
}

#[test]
fn a_flood_of_output_costs_little_memory() {
    let world = world();
    world.model.then(shell("true"));
    let (mut client, thread) = world.play(json!({}));
    let before = client.peak_memory();
    world.model.then(shell("head -c 100000000 /dev/zero"));
    client.turn(&thread, "flood");
    assert!(client.peak_memory().zip(before).is_none_or(|(after, before)| after - before < 30.0));
}

#[test]
fn the_users_own_command_runs_outside_the_sandbox_alone_or_beside_a_turn() {
    let world = world();
    let mut client = world.connect();
    let thread = client.thread(json!({ "sandbox": "read-only" }));
    client.call("thread/shellCommand", json!({ "threadId": thread, "command": "echo MINE | tee ../mine" }));
    assert_eq!(client.next("turn/completed")["turn"]["status"], "completed");
    assert!(world.exists("../mine") && world.model.requests().is_empty());

    world.model.then(shell("until [ -e go ]; do sleep 0.02; done"));
    let turn = client.begin(&thread, "wait for me");
    client.call(
        "thread/shellCommand",
        json!({ "threadId": thread, "command": "touch go; sleep 100", "timeoutMs": 1000 }),
    );
    assert_eq!(client.finish(&turn)["status"], "completed");
    assert!(world.model.last_request().text.contains("MINE"));
    assert_all_ended(&client);
}

#[test]
fn apply_patch_works_alone_in_a_script_and_among_other_commands() {
    let world = world();
    let heredoc =
        |name: &str| format!("apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {name}\n+$x\n*** End Patch\nEOF\n");
    world
        .model
        .then(shell(&format!("mkdir d\n{}echo after", heredoc("d/mixed"))))
        .then(shell(&format!("cd d && {}", heredoc("alone"))));
    world.model.then(shell(&format!("true; {}", heredoc("../outside")))).then(shell("*** Begin Patch\n*** End Patch"));
    let (client, _) = world.play(json!({}));
    assert_eq!(
        (world.read("d/mixed"), world.read("d/alone"), world.exists("../outside")),
        ("$x\n".into(), "$x\n".into(), false)
    );
    assert_eq!(client.items("fileChange")[0]["changes"][0]["path"], json!(world.path("d/alone")));
    assert!(world.model.last_output().contains("apply_patch tool"));
}

#[test]
fn a_terminal_from_a_wider_sandbox_cannot_be_typed_into_unasked() {
    let world = world();
    world.model.then(briefly("sh", true)).then(say("waiting"));
    type_once(&world, "touch typed; exit\n");
    let (mut client, thread) = world.play(json!({}));
    client.call("thread/settings/update", json!({ "threadId": thread, "sandboxPolicy": { "type": "readOnly" } }));
    client.turn(&thread, "go on");
    assert!(world.model.last_output().contains("not sent") && !world.exists("typed"));
}

#[test]
fn a_command_that_fails_between_turns_is_shown_as_failed_when_the_model_comes_back_to_it() {
    let world = world();
    world.model.then(briefly("until [ -e go ]; do sleep 0.02; done; echo FAILED; exit 3", false)).then(say("waiting"));
    type_once(&world, "");
    let (mut client, thread) = world.play(json!({}));
    world.write("go", "");
    wait_until("it exits", || {
        client.call("thread/backgroundTerminals/list", json!({ "threadId": thread }))["data"] == json!([])
    });
    client.turn(&thread, "how did it go?");
    let last = client.items("commandExecution").pop().unwrap();
    assert_eq!(json!([last["status"], last["exitCode"], last["aggregatedOutput"]]), json!(["failed", 3, "FAILED\n"]));
}

#[test]
fn a_flood_that_pauses_or_leaves_a_child_behind_loses_no_byte() {
    let numbers: String = (1..=400_000).map(|number| format!("{number}\n")).collect();
    for between in [format!("{} &", unique_sleep()), "sleep 0.1;".into()] {
        let world = world();
        world.model.then(shell(&format!("seq 300000; {between} seq 300001 400000")));
        let _server = world.play(json!({}));
        assert!(world.read(word_after(&world.model.last_output(), "The whole output is in ")) == numbers);
    }
}

#[test]
fn a_build_cache_goes_after_a_month_without_use() {
    let world = world();
    let caches = world.home.join("latigo/cache");
    for (name, days) in [("stale", 31), ("recent", 29)] {
        world.write(caches.join(name).join("gocache/object"), "");
        let used = std::time::SystemTime::now() - std::time::Duration::from_secs(days * 24 * 60 * 60);
        std::fs::File::open(caches.join(name)).unwrap().set_modified(used).unwrap();
    }
    world.model.then(shell("true"));
    let _server = world.play(json!({}));
    wait_until("two caches are left", || std::fs::read_dir(&caches).unwrap().count() == 2);
    assert!(caches.join("recent/gocache/object").exists() && !caches.join("stale").exists());
}

#[cfg(target_os = "linux")]
#[test]
fn a_command_that_has_exited_holds_no_descriptor_although_the_model_never_came_back_to_it() {
    let world = world();
    let script = "seq 20000; until [ -e go ]; do sleep 0.02; done";
    world.model.then([briefly(script, true), briefly(script, false)]);
    let (client, _) = world.play(json!({}));
    let held = || {
        let open = std::fs::read_dir(format!("/proc/{}/fd", client.child.id())).unwrap();
        let files = open.flatten().filter_map(|descriptor| descriptor.path().read_link().ok());
        files
            .filter(|file| {
                file.ends_with("ptmx") || file.starts_with(&world.home) && file.extension() == Some("log".as_ref())
            })
            .count()
    };
    wait_until("both have a file, and one a terminal", || held() == 3);
    world.write("go", "");
    wait_until("they are closed", || held() == 0);
}
