//! A newcomer's slips on the command line, each of which is told with its cure.

use std::net::TcpListener;

use latigo_testkit::World;

use crate::world;

#[track_caller]
fn assert_refused(world: &World, arguments: &[&str], code: i32, cure: &str) {
    let run = world.run(arguments);
    assert!(run.code == Some(code) && run.stderr.contains(cure), "{run:?}");
}

#[test]
fn a_mistyped_subcommand_is_not_sent_to_the_agent() {
    let world = world();
    assert_refused(&world, &["docter"], 2, "did you mean 'doctor'?");
    assert_refused(&world, &["version"], 2, "did you mean '--version'?");
    assert_refused(&world, &["-c", "model=x", "exce", "do it"], 2, "did you mean 'exec'?");
    assert_refused(&world, &["exec", "reveiw"], 2, "did you mean 'review'?");
    assert_refused(&world, &["exec", "resum", "--last"], 2, "did you mean 'resume'?");
    assert_refused(&world, &["exec", "fix", "the", "tests"], 2, "needs quotes");
    assert_refused(&world, &["exec", "hello", "--sandbx"], 2, "a similar argument exists: '--sandbox'");
    assert!(world.model.requests().is_empty());

    world.run(&["exec", "--", "reveiw"]).ok();
    assert!(world.model.last_request().text.contains("reveiw"));
    world.run(&["exec", "work"]).ok();
}

#[test]
fn a_port_in_use_and_a_home_that_cannot_be_written_name_their_cure() {
    let mut world = world();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    assert_refused(&world, &["serve", "--port", &taken.local_addr().unwrap().port().to_string()], 1, "--port 0");

    world.write("file", "");
    world.variables.insert("LATIGO_HOME", world.path("file/home").into());
    assert_refused(&world, &["threads", "list"], 1, "set LATIGO_HOME");
    assert_refused(&world, &["exec", "hello"], 1, "set LATIGO_HOME");
}
