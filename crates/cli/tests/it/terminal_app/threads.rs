//! Moving between threads.

use latigo_testkit::*;

use super::*;
use crate::world;

/// Has one turn in a run of its own, and returns the command that the user is left with.
fn converse(world: &World, message: &str, answer: &str) -> String {
    world.model.then(say(answer));
    let app = open(world, &[message]);
    idle_with(&app, answer);
    quit(app).rsplit_once("latigo ").unwrap().1.into()
}

fn count_threads(world: &World) -> usize {
    world.connect().call("thread/list", json!({}))["data"].as_array().unwrap().len()
}

#[test]
fn a_thread_is_resumed_by_its_id_as_the_last_one_or_from_the_list() {
    let world = world();
    let command = converse(&world, "about apples", "APPLES");
    converse(&world, "about pears", "PEARS");

    let app = launch(&world, &["resume"]);
    assert_screen(&world, "thread_picker", &app.wait_for("Threads in this folder"));
    app.press("apple").wait_until("one match", |screen| !screen.contains("pears"));
    assert_screen(&world, "resumed", &app.press("\r").wait_for("tokens"));

    idle_with(&open(&world, &["resume", "--last", "and more"]), "• done");
    let request = world.model.last_request();
    assert!(request.text.contains("PEARS") && request.text.contains("and more") && !request.text.contains("APPLES"));
    open(&world, &Vec::from_iter(command.split(' '))).wait_for("APPLES");
    assert_eq!(count_threads(&world), 2);
}

#[test]
fn a_fork_knows_the_past_and_leaves_its_parent_alone() {
    let world = world();
    let command = converse(&world, "about apples", "APPLES");
    idle_with(&open(&world, &["fork", "--last", "IN THE FORK"]), "• done");
    assert!(world.model.last_request().text.contains("APPLES"));

    let app = open(&world, &Vec::from_iter(command.split(' ')));
    assert!(!app.history().contains("IN THE FORK"));
    idle_with(app.press("/fork\ragain\r"), "• done");
    assert_eq!(count_threads(&world), 3);
}

#[test]
fn a_thread_is_named_left_for_a_new_one_and_found_again() {
    let world = world();
    world.model.then(say("APPLES")).then(say("PEARS"));
    let app = open(&world, &["about apples"]);
    idle_with(&app, "APPLES");
    assert_screen(&world, "rename", &app.press("/rename\r").wait_for("? Name this thread"));
    app.press("Orchard\r").wait_for("· Orchard");
    idle_with(app.press("/new\rabout pears\r"), "PEARS");
    assert!(!world.model.last_request().text.contains("APPLES"));
    app.press("/resume\r").wait_for("› Orchard");
    app.press("\r").wait_for("Resumed Orchard");
}

#[test]
fn esc_esc_goes_back_to_an_earlier_message_in_a_copy() {
    let world = world();
    world.model.then(say("APPLES")).then(say("PEARS"));
    let app = open(&world, &["about apples"]);
    idle_with(&app, "APPLES");
    idle_with(app.press("about pears\r"), "PEARS");
    assert_screen(&world, "go_back", &app.press(ESC).press(ESC).wait_for("Go back to which message?"));
    app.press("\r").wait_for("▌ about pears");
    idle_with(app.press(" again\r"), "• done");
    let request = world.model.last_request();
    assert!(request.text.contains("APPLES") && !request.text.contains("PEARS"));
}

#[test]
fn a_run_in_which_nothing_was_said_leaves_no_thread() {
    let world = world();
    assert!(!quit(open(&world, &[])).contains("latigo resume"));
    assert_eq!(count_threads(&world), 0);
    for (arguments, cause) in [(["resume", "--last"], "no earlier thread"), (["fork", "x"], "x is not a thread's id")] {
        let mut app = launch(&world, &arguments);
        assert_eq!(app.exit_code(), Some(1));
        assert!(app.history().contains(cause) && app.is_restored(), "{}", app.history());
    }
}
