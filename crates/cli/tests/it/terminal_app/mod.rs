//! The terminal app, as the real binary in a pseudo-terminal.

mod approvals;
mod commands;
mod composer;
mod first_run;
mod remote;
mod screen;
mod threads;
mod transcript;

use latigo_testkit::{Reply, Terminal, World, render, say_in_pieces};

/// Wide enough for a temporary path on one row.
const COLUMNS: u16 = 110;
const ROWS: u16 = 40;
/// In the form that cannot be taken for the start of the next key.
const ESC: &str = "\x1b[27u";
const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const IDLE: &str = "Ask for anything";
const GUARDED: &str = "takes keys once you pause";

fn launch(world: &World, arguments: &[&str]) -> Terminal {
    Terminal::open(&world.command(arguments), COLUMNS, ROWS)
}

/// An app whose thread is open.
#[track_caller]
fn open(world: &World, arguments: &[&str]) -> Terminal {
    let app = launch(world, arguments);
    // A question may already have covered the status line, or an answer have pushed the folder out of sight.
    let signs = ["gpt-5.5 · ", world.cwd.to_str().unwrap()];
    app.wait_until("an open thread", |screen| signs.iter().any(|sign| screen.contains(sign)));
    app
}

/// Waits until `text` is shown and the app is idle.
#[track_caller]
fn idle_with(app: &Terminal, text: &str) -> String {
    app.wait_until(&format!("{text:?} at rest"), |screen| screen.contains(text) && screen.contains(IDLE))
}

/// Waits until a question that shows `text` takes keys.
#[track_caller]
fn asked(app: &Terminal, text: &str) -> String {
    app.wait_until(&format!("the question {text:?}"), |screen| {
        screen.contains(text) && ![GUARDED, IDLE, "Enter steers"].iter().any(|sign| screen.contains(sign))
    })
}

#[track_caller]
fn quit(mut app: Terminal) -> String {
    app.press("\x04");
    assert_eq!(app.exit_code(), Some(0));
    assert!(app.is_restored());
    app.history()
}

/// A reply that says `text` and never ends.
fn unfinished(text: &str) -> Reply {
    Reply::Stall(render(&[say_in_pieces(&[text])], None))
}

fn last_message(world: &World) -> String {
    let request = world.model.last_request();
    let message = request.input().iter().rfind(|item| item["role"] == "user").unwrap();
    message["content"][0]["text"].as_str().unwrap().into()
}

/// Compares `screen` with the snapshot called `name`, without what differs from run to run.
#[track_caller]
fn assert_screen(world: &World, name: &str, screen: &str) {
    let mut settings = insta::Settings::clone_current();
    settings.set_omit_expression(true);
    settings.set_prepend_module_to_snapshot(false);
    for (pattern, replacement) in [
        (r"Latigo \d+\.\d+\.\d+", "Latigo VERSION"),
        (r"[0-9a-f]{8}-[0-9a-f-]{27}", "ID"),
        (r"· (\d+m )?\d+s\b", "· TIME"),
        (r"[⠋⠙⠹⠸⠼⠴⠦⠧]", "⠋"),
        (r"127\.0\.0\.1:\d+", "ADDRESS"),
        (r"just now|\d+ minutes? ago", "AGE"),
    ] {
        settings.add_filter(pattern, replacement);
    }
    settings.bind(|| insta::assert_snapshot!(name, screen.replace(world.root.to_str().unwrap(), "ROOT")));
}
