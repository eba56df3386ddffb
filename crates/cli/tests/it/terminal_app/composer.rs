//! Writing and sending.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
};

use latigo_testkit::*;

use super::*;
use crate::world;

const GIF: &[u8] = b"GIF89a\x01\0\x01\0\0\0\0;";

fn paste(text: &str) -> String {
    format!("\x1b[200~{text}\x1b[201~")
}

#[test]
fn a_message_can_have_several_lines_and_a_paste_sends_nothing() {
    let world = world();
    let app = open(&world, &[]);
    app.press("firsx\x7ft\nsecond wrong\x17").press(&paste("pasted\r\n\tline\r")).press("日本語\x1b[Dの");
    assert_screen(&world, "composer", &app.wait_for("日本の語"));
    assert!(world.model.requests().is_empty());
    idle_with(app.press("\r"), "• done");
    assert_eq!(last_message(&world), "first\nsecond pasted\n\tline\n日本の語");
}

#[test]
fn earlier_texts_are_recalled_and_searched_in_a_later_run() {
    let world = world();
    let app = open(&world, &[]);
    for (text, answer) in [("about apples", "ONE"), ("about pears", "TWO")] {
        world.model.then(say(answer));
        idle_with(app.press(text).press("\r"), answer);
    }
    quit(app);

    let app = open(&world, &[]);
    app.press("unfinished").press(UP).wait_for("▌ about pears");
    app.press(DOWN).wait_for("▌ unfinished");
    assert_screen(&world, "history_search", &app.press("\x12").wait_for("What you have typed before"));
    app.press("appl\r").wait_for("▌ about apples");
}

#[test]
fn the_editor_gets_the_text_and_its_failure_loses_nothing() {
    let mut world = world();
    world.write("edit", r#"test -e fail && exit 1; echo " and more" >>"$1""#);
    world.variables.insert("EDITOR", "sh edit".into());
    let app = open(&world, &[]);
    app.press("some\x07").wait_for("▌ some and more");
    world.write("fail", "");
    assert!(app.press("\x07").wait_for("`sh edit` failed").contains("▌ some and more"));
}

#[test]
fn files_and_skills_are_completed() {
    let world = world();
    world.write("src/ledger.rs", "");
    world.write(".agents/skills/ship/SKILL.md", "---\nname: ship\ndescription: Make a release.\n---\nSHIP STEPS\n");
    let app = open(&world, &[]);
    app.press("@").wait_for("Type a part of a file's name.");
    app.press("\x7f");
    let listed = |screen: &str| screen.contains("@ledger") && screen.ends_with("› src/ledger.rs");
    assert_screen(&world, "file_completion", &app.press(&paste("read @ledger")).wait_until("the file", listed));
    app.press("\t").press(&paste("$sh")).wait_for("› $ship  Make a release.");
    idle_with(app.press("\t\r"), "• done");
    let request = world.model.last_request();
    assert!(request.text.contains("read src/ledger.rs $ship") && request.text.contains("SHIP STEPS"));
    assert_screen(&world, "skills", &app.press("/skills\r").wait_for("Use which skill?"));
    app.press("\r").wait_for("▌ $ship");
}

#[test]
fn an_image_is_attached_by_flag_or_by_dropping_it() {
    let world = world();
    world.write("my dot.gif", GIF);
    let app = open(&world, &["--image", "my dot.gif"]);
    app.press(&paste(&format!("'{}'", world.path("my dot.gif").display())));
    app.wait_until("both images", |screen| screen.matches("[image my dot.gif]").count() == 2);
    idle_with(app.press("compare\r"), "• done");
    assert_eq!(world.model.last_request().text.matches("data:image/gif;base64,").count(), 2);

    let mut app = launch(&world, &["--image", "missing.png"]);
    assert_eq!(app.exit_code(), Some(1));
    assert!(app.history().contains("cannot attach missing.png"));
}

#[test]
fn ctrl_v_takes_an_image_from_the_clipboards_program_or_says_that_there_is_none() {
    let mut world = world();
    world.variables.insert("PATH", world.user.clone().into());
    let app = open(&world, &[]);
    app.press("\x16").wait_for("found no image in the clipboard");
    let program = world.user.join("xclip");
    world.write(&program, "#!/bin/sh\nprintf 'GIF89a\\1\\0\\1\\0\\0\\0\\0;'\n");
    fs::set_permissions(program, Permissions::from_mode(0o755)).unwrap();
    app.press("\x16").wait_for("▌ [image clipboard]");
    idle_with(app.press("\r"), "• done");
    assert!(world.model.last_request().text.contains("data:image/gif;base64,"));
}

#[test]
fn a_shell_command_runs_without_the_model_which_sees_it_later() {
    let world = world();
    let app = open(&world, &[]);
    idle_with(app.press("!echo $((6 * 7))th\r"), "│ 42th");
    assert!(world.model.requests().is_empty());
    idle_with(app.press("explain\r"), "• done");
    assert!(world.model.last_request().text.contains("42th"));
}

#[test]
fn in_a_turn_enter_steers_and_tab_queues() {
    let world = world();
    world.model.then(shell("until test -e go; do sleep 0.05; done")).then(say("FIRST")).then(say("SECOND"));
    let app = open(&world, &["work"]);
    app.wait_until("the command", |screen| screen.contains("◦ $ until") && screen.contains("tokens"));
    assert_screen(&world, "steered_and_queued", &app.press("STEER\rQUEUE\t").wait_for("queued: QUEUE"));
    // Requests about a thread keep their order, so after this the server has the message.
    app.press("/rename Busy\r").wait_for("now called Busy");
    world.write("go", "");
    app.wait_for("SECOND");
    let requests = world.model.requests();
    assert!(requests[1].text.contains("STEER") && !requests[1].text.contains("QUEUE"));
    assert_eq!(last_message(&world), "QUEUE");
}

#[test]
fn what_was_queued_comes_back_when_the_turn_is_stopped() {
    let world = world();
    world.model.then(unfinished("Half a thought"));
    let app = open(&world, &["work"]);
    app.wait_for("Half a thought");
    let screen = app.press("LATER\t").press(ESC).wait_for("Stopped.");
    assert!(screen.contains("▌ LATER") && screen.contains("Half a thought"), "{screen}");
    assert_eq!(world.model.requests().len(), 1);
}
