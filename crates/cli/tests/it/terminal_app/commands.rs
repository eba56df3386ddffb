//! The commands that start with a slash.

use latigo_testkit::*;

use super::*;
use crate::{has_program, world};

#[test]
fn commands_are_listed_completed_and_explained() {
    let world = world();
    let mut app = open(&world, &[]);
    assert_screen(&world, "keys", &app.press("?").wait_for("Name a file"));
    assert_screen(&world, "command_completion", &app.press("\x7f/").wait_for("› /model"));
    app.press("he").wait_for("› /help");
    idle_with(app.press("\r"), "Name a file");
    assert_screen(&world, "help", &app.history());
    app.press("/nonsense\r").wait_for("/nonsense is not a command");
    idle_with(app.press("\x15/etc/hosts is wrong\r"), "• done");
    assert_eq!(last_message(&world), "/etc/hosts is wrong");
    app.press("/quit\r");
    assert_eq!(app.exit_code(), Some(0));
}

#[test]
fn the_model_and_its_effort_are_picked_from_the_providers_list() {
    let world = world();
    let levels = json!([{ "effort": "low" }, { "effort": "high" }]);
    let other = json!({ "slug": "deep", "visibility": "list", "supported_reasoning_levels": levels });
    world.model.serve_page("/v1/models", &json!({ "models": [other] }));
    let app = open(&world, &[]);
    assert_screen(&world, "model", &app.press("/model\r").wait_for("Which model"));
    assert_screen(&world, "effort", &app.press("dee\r").wait_for("How long should it think?"));
    app.press("2").wait_for("deep high · ");
    idle_with(app.press("hello\r"), "• done");
    let body = &world.model.last_request().body;
    assert_eq!([&body["model"], &body["reasoning"]["effort"]], ["deep", "high"]);
    app.press("/model unlisted\r").wait_for("unlisted high · ");
    app.press("/model\r").wait_for("› unlisted  in use");
}

#[test]
fn permissions_change_the_sandbox_and_full_access_takes_a_second_yes() {
    let world = world();
    let app = open(&world, &[]);
    assert_screen(&world, "permissions", &app.press("/permissions\r").wait_for("What may the agent do?"));
    app.press("4").wait_for("Give it full access?");
    idle_with(app.press("\r"), "workspace-write");
    app.press("/permissions\r").wait_for("What may the agent do?");
    app.press("1").wait_for("· read-only");
    world.model.then(shell("touch made"));
    idle_with(app.press("write\r"), "• done");
    assert!(!world.exists("made"));
}

#[test]
fn status_shows_what_the_flags_and_the_config_come_to() {
    let world = world();
    world.write("AGENTS.md", "Be brief.");
    let flags = ["-a", "untrusted", "--add-dir", "~", "-c", "model_reasoning_effort=low", "hello"];
    let app = launch(&world, &flags);
    idle_with(&app, "• done");
    assert_screen(&world, "status", &idle_with(app.press("/status\r"), "Approvals"));

    world.configure("sandbox_mode = 'read-only'");
    open(&world, &[]).wait_for("· read-only");
    world.configure("profiles.careful.sandbox_mode = 'read-only'");
    open(&world, &["--profile", "careful"]).wait_for("· read-only");
    let server = world.listen("unix://", &[]);
    open(&world, &["--remote", &server.url, "--profile", "careful"]).wait_for("· read-only");
}

#[test]
fn a_plan_is_proposed_and_carried_out_only_on_a_yes() {
    let world = world();
    world.model.then(call("propose_plan", json!({ "plan": "1. Make the file" }))).then(say("That is my plan."));
    let app = open(&world, &[]);
    app.press("/plan make a file\r");
    assert_screen(&world, "plan", &asked(&app, "Carry out this plan?"));
    assert!(world.model.last_request().text.contains("You are in plan mode"));
    world.model.then(shell("touch made"));
    idle_with(app.press("y\r"), "• done");
    assert!(world.exists("made"));
    app.press("\x1b[Z").wait_for("· plan mode");
    quit(app);
    open(&world, &["resume", "--last"]).wait_for("· plan mode");
}

#[test]
fn diff_shows_tracked_and_new_files_and_review_takes_a_commit() {
    if !has_program("git") {
        return;
    }
    let world = world();
    let app = open(&world, &[]);
    app.press("/diff\r").wait_for("Nothing has changed");
    world.write("old.txt", "one\ntwo\n");
    let commit = "git add . && git -c user.name=Test -c user.email=test@example.com commit -qm 'The first'";
    Run::of(world.other_command("sh").args(["-c", commit]), "").ok();
    world.write("old.txt", "one\n2\n");
    world.write("new file.txt", "fresh\n");
    assert_screen(&world, "diff", &idle_with(app.press("/diff\r"), "fresh"));

    let verdict = json!({ "findings": [], "overall_correctness": "patch is correct", "overall_explanation": "SOUND" });
    world.model.then(say(&verdict.to_string()));
    assert_screen(&world, "review", &app.press("/review\r").wait_for("What should be reviewed?"));
    app.press("3").wait_for("The first");
    idle_with(app.press("\r"), "SOUND");
    assert_eq!(app.history().matches("SOUND").count(), 1, "{}", app.history());
    assert!(world.model.last_request().text.contains("The first"));
}

#[test]
fn init_and_compact_each_run_a_turn() {
    let world = world();
    world.model.then(say("WRITTEN")).then(say("THE SUMMARY"));
    let app = open(&world, &[]);
    idle_with(app.press("/init\r"), "WRITTEN");
    assert!(last_message(&world).contains("AGENTS.md"));
    idle_with(app.press("/compact\rgo on\r"), "• done");
    let request = world.model.last_request();
    assert!(request.text.contains("THE SUMMARY") && request.text.contains("go on"));
}

#[test]
fn a_command_that_was_left_running_can_be_ended() {
    let (world, sleep) = (world(), unique_sleep());
    world.model.then(call("exec_command", json!({ "cmd": sleep, "yield_time_ms": 250 })));
    let app = open(&world, &["start it"]);
    idle_with(&app, "• done");
    wait_until("it runs", || is_running(&sleep));
    app.press("/ps\r").wait_for("Still running");
    app.press("\r");
    wait_until("it has ended", || !is_running(&sleep));
}

#[test]
fn undo_shows_what_it_would_do_before_it_does_it() {
    let world = world();
    world.configure("model_prices.'gpt-5.5' = { input = 100, output = 1000 }");
    world.write("kept", "mine");
    world.model.then(shell("rm kept; touch made edited"));
    let app = open(&world, &[]);
    idle_with(app.press("go\r"), "$0.0400");
    world.write("edited", "by hand");
    assert_screen(&world, "undo", &app.press("/undo\r").wait_for("Undo?"));
    assert!(world.exists("made"));
    idle_with(app.press("2"), "Undone.");
    assert_eq!(
        (world.read("kept"), world.read("edited"), world.exists("made")),
        ("mine".into(), "by hand".into(), false)
    );
    assert!(!app.press("/redo\r").wait_for("Redone").contains("Another client"));
    assert!(world.exists("made") && !world.exists("kept"));
}
