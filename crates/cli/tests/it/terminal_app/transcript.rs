//! How a turn is shown.

use std::time::Duration;

use latigo_testkit::*;

use super::*;
use crate::world;

const MARKDOWN: &str = "# Findings

The *parser* drops the **last** line, as [the guide](https://example.com/guide) warns.

1. Read `input`
   - in pieces
2. Flush it

> Quoted advice

```rust
fn main() { // entry

    println!(\"{}\", 42);
}
```

| File | Lines |
|---|--:|
| 読み込み.rs | 120 |
| lib.rs | 7 |

The end.";

fn script_a_whole_turn(world: &World) {
    world.write("notes.txt", "one\ntwo\nthree\n");
    let steps = json!([{ "step": "Look", "status": "completed" }, { "step": "Fix", "status": "in_progress" }]);
    world.model.then([think("**Reading first**\n\nSECOND THOUGHT"), call("update_plan", json!({ "plan": steps }))]);
    world.model.then(shell("seq 101 120; exit 3")).then(shell("cat notes.txt"));
    world.model.then(patch("*** Update File: notes.txt\n@@\n one\n-two\n+2\n three")).then(say(MARKDOWN));
}

#[test]
fn the_start_and_a_whole_turn_look_like_this() {
    let world = world();
    script_a_whole_turn(&world);
    let app = open(&world, &[]);
    assert_screen(&world, "start", &app.history());
    idle_with(app.press("fix the notes\r"), "The end.");
    assert_screen(&world, "whole_turn", &app.history());
    assert!(app.output().contains("\x1b[32m+ 2") && app.output().contains("\x1b[35mfn"));
}

#[test]
fn no_color_leaves_the_text_as_it_is_and_takes_out_every_colour() {
    let mut world = world();
    world.variables.insert("NO_COLOR", "1".into());
    script_a_whole_turn(&world);
    let app = open(&world, &["fix the notes"]);
    idle_with(&app, "The end.");
    assert!(app.history().contains("2 + 2"));
    assert!((30..=49).all(|colour| !app.output().contains(&format!("\x1b[{colour}m"))));
}

#[test]
fn a_message_comes_out_the_same_in_whatever_pieces_it_arrives() {
    let shown = |size: usize| {
        let (world, letters) = (world(), Vec::from_iter(MARKDOWN.chars()));
        let pieces: Vec<String> = letters.chunks(size).map(String::from_iter).collect();
        world.model.then(Reply::Slow(render(&[say_in_pieces(&pieces)], Some(100)), Duration::from_millis(30)));
        let app = Terminal::open(&world.command(&["go"]), 50, 12);
        idle_with(&app, "The end.");
        let history = app.history();
        history[history.find("• Findings").unwrap()..history.find(IDLE).unwrap()].to_owned()
    };
    let whole = shown(MARKDOWN.len());
    assert_eq!([shown(3), shown(17)], [whole.clone(), whole]);
}

#[test]
fn a_running_command_shows_its_output_and_esc_stops_the_turn() {
    let world = world();
    world.model.then(shell("seq 8; sleep 200"));
    let app = open(&world, &["count"]);
    let running = app.wait_until("the output", |screen| screen.contains("│ 8") && screen.contains("tokens"));
    assert_screen(&world, "running", &running);
    idle_with(app.press("\x1b"), "Stopped.");
}

#[test]
fn the_pager_gets_the_thread_with_nothing_folded() {
    let mut world = world();
    world.variables.insert("PAGER", "cat >paged".into());
    script_a_whole_turn(&world);
    let app = open(&world, &["fix the notes"]);
    idle_with(&app, "The end.");
    assert!(!app.history().contains("SECOND THOUGHT") && !app.history().contains("│ 102"));
    app.press("\x14");
    wait_until("the pager ran", || world.exists("paged") && world.read("paged").contains("The end."));
    assert!(world.read("paged").contains("SECOND THOUGHT") && world.read("paged").contains("│ 102"));
}

#[test]
fn no_escape_code_of_a_model_or_a_command_reaches_the_terminal() {
    let (world, codes) = (world(), "\x1b]0;TITLE\x07 \x1b[?1049h \u{9b}41m \x1b[41m");
    world.write("codes", codes);
    let plan = json!({ "plan": [{ "step": codes, "status": "in_progress" }] });
    world.model.then([think(codes), call("update_plan", plan), shell("cat codes; false")]);
    world.model.then(patch(&format!("*** Add File: new\n+{codes}")));
    world.model.then(say(&format!("{codes} &#27;[41m\n\n```sh\n{codes}\n```\n\nThe end.")));
    let app = open(&world, &[codes]);
    idle_with(&app, "The end.");
    let output = app.output();
    assert!(output.contains("TITLE"));
    assert!(["\x1b]", "\x07", "\x1b[?1049h", "\u{9b}", "\x1b[41m"].iter().all(|code| !output.contains(code)));
}

#[test]
fn a_turn_that_fails_says_why_and_the_app_goes_on() {
    let world = world();
    world.model.then(refuse(400, "invalid_request_error", "NO SUCH MODEL"));
    let app = open(&world, &["hello"]);
    idle_with(&app, "NO SUCH MODEL");
    idle_with(app.press("again\r"), "• done");
}

#[test]
fn a_long_block_of_code_loses_no_line_as_it_streams() {
    let world = world();
    let lines: Vec<String> = (0..700).map(|number| format!("# line {number}\n")).collect();
    let pieces: Vec<String> = ["```sh\n".into()].into_iter().chain(lines.chunks(70).map(<[_]>::concat)).collect();
    let pieces = [pieces, vec!["```\n\nThe end.".into()]].concat();
    world.model.then(Reply::Slow(render(&[say_in_pieces(&pieces)], Some(100)), Duration::from_millis(60)));
    let app = open(&world, &["go"]);
    idle_with(&app, "The end.");
    assert!(app.history().contains(&(lines.join("    ") + "\n  The end.")), "{}", app.history());
}

#[test]
fn output_that_is_too_long_to_follow_says_so_until_its_end_comes() {
    let world = world();
    world.model.then(shell("seq 200000; until [ -e go ]; do sleep 0.02; done; echo THE$((1 + 1))END"));
    let app = open(&world, &["work"]);
    app.wait_for("too long to follow");
    world.write("go", "");
    assert!(!idle_with(&app, "THE2END").contains("too long to follow"));
}
