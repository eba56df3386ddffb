use latigo_testkit::{World, say, shell};

#[test]
fn first_turn_runs_a_command_and_streams_the_answer() {
    let world = World::new(env!("CARGO_BIN_EXE_first-turn"));
    world.model.then(shell("echo hi")).then(say("It says hi."));
    let printed = world.run(&["What does it say?"]).ok();
    assert!(printed.ends_with("bash -c 'echo hi'\nIt says hi.\n"), "{printed}");
}
