use std::sync::Barrier;

use latigo_testkit::*;

#[test]
fn first_turn_runs_a_command_and_streams_the_answer() {
    let world = World::new(env!("CARGO_BIN_EXE_first-turn"));
    world.model.then(shell("echo hi")).then(say("It says hi."));
    let printed = world.run(&["What does it say?"]).ok();
    assert!(printed.ends_with("bash -c 'echo hi'\nIt says hi.\n"), "{printed}");
}

#[test]
fn a_custom_tool_answers_the_model_or_tells_it_why_not() {
    let world = World::new(env!("CARGO_BIN_EXE_custom-tool"));
    world.model.then([7, 9].map(|number| call("read_ticket", json!({ "number": number })))).then(say("A leap day."));
    assert_eq!(world.run(&["What is ticket 7 about?"]).ok(), "A leap day.\n");
    assert_eq!(
        world.model.last_request().outputs(),
        ["The calendar skips 29 February", "The call failed.\nthere is no such ticket"]
    );
}

#[test]
fn custom_approvals_let_through_only_edits_and_the_tests() {
    let world = World::new(env!("CARGO_BIN_EXE_custom-approvals"));
    world.model.then(patch("*** Add File: inside\n+x")).then(patch("*** Add File: ../outside\n+x"));
    for step in [shell("make test"), escalated("make test"), shell("make test; touch also"), shell("make test > log")] {
        world.model.then(step);
    }
    world.run(&["Make the tests pass"]).ok();
    let declined: Vec<_> = world.model.last_request().outputs().iter().map(|text| text.contains("declined")).collect();
    assert_eq!(declined, [false, true, false, true, true, true]);
    assert!(world.exists("inside") && !world.exists("../outside"));
}

#[test]
fn a_custom_provider_drives_the_real_tools() {
    let world = World::new(env!("CARGO_BIN_EXE_custom-provider"));
    assert!(world.run(&["echo $((6 * 7))"]).ok().contains("Output:\n42"));
    assert!(world.model.requests().is_empty());
}

#[test]
fn many_agents_all_run_at_once() {
    let world = World::new(env!("CARGO_BIN_EXE_many-agents"));
    let files: Vec<String> = (0..20).map(|number| format!("{number}.md")).collect();
    let all_are_asking = Barrier::new(files.len());
    world.model.otherwise(move |_| {
        all_are_asking.wait();
        say("Little.").into()
    });
    let printed = world.run(&files.iter().map(String::as_str).collect::<Vec<_>>()).ok();
    assert!(files.iter().all(|file| printed.lines().any(|line| line == format!("{file}: Little."))), "{printed}");
}
