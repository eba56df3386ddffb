//! The terminal itself: its size, its modes, and its absence.

use std::env;

use latigo_testkit::*;

use super::*;
use crate::world;

#[test]
fn without_a_terminal_it_points_to_exec() {
    let run = world().run(&["fix it"]);
    assert!(run.code == Some(1) && run.stdout.is_empty() && run.stderr.contains("latigo exec"), "{run:?}");
}

#[test]
fn the_apps_flags_are_refused_before_another_command() {
    let world = world();
    let run = world.run(&["--sandbox", "read-only", "exec", "hi"]);
    assert!(run.code == Some(2) && run.stderr.contains("put the rest after it"), "{run:?}");
    assert!(world.model.requests().is_empty());
}

#[test]
fn a_signal_restores_the_terminal_and_ends_the_agents_commands() {
    for (signal, code) in [("HUP", 129), ("INT", 130), ("QUIT", 131), ("TERM", 143)] {
        let (world, sleep) = (world(), unique_sleep());
        world.model.then(shell(&sleep));
        let mut app = open(&world, &["wait"]);
        wait_until("the command runs", || is_running(&sleep));
        assert!(!app.is_restored());
        app.signal(signal);
        assert_eq!(app.exit_code(), Some(code));
        assert!(app.is_restored() && app.output().contains("\x1b[?2004l"));
        wait_until("the command has ended", || !is_running(&sleep));
    }
}

/// The binary has no way to panic, so this test runs itself in a terminal, and embeds the app there.
#[test]
fn a_panic_restores_the_terminal_before_it_is_reported() {
    const MARK: &str = "LATIGO_TEST_PANICS";
    if env::var_os(MARK).is_some() {
        let app = latigo_tui::run(Default::default(), async { panic!("FIRST\nSECOND") });
        tokio::runtime::Runtime::new().unwrap().block_on(app).unwrap();
    }
    let world = world();
    let mut command = world.other_command(env::current_exe().unwrap());
    command.args(["a_panic_restores_the_terminal", "--nocapture"]).env(MARK, "1");
    let mut app = Terminal::open(&command, COLUMNS, ROWS);
    assert_eq!(app.exit_code(), Some(101));
    // In raw mode the second line would start where the first ended.
    assert!(app.is_restored() && app.history().contains("FIRST\nSECOND"), "{}", app.history());
}

#[test]
fn a_config_that_cannot_be_read_is_named_on_a_restored_terminal() {
    let world = world();
    world.configure("not toml");
    let mut app = launch(&world, &[]);
    assert_eq!(app.exit_code(), Some(1));
    assert!(app.is_restored() && app.history().contains("config.toml"), "{}", app.history());
}

#[test]
fn a_narrow_window_wraps_wide_characters_and_shortens_the_status_line() {
    let world = world();
    world.model.then(say("日本語の文章は空白がなくても折り返されます。 Plain words wrap between words."));
    let app = Terminal::open(&world.command(&["wrap it"]), 25, 20);
    let screen = idle_with(&app, "words.");
    assert_screen(&world, "narrow", &screen[screen.find("› wrap it").unwrap()..]);
}

#[test]
fn a_resize_wraps_what_is_in_sight_anew_and_repeats_nothing() {
    let (world, sentence) = (world(), "The quick brown fox jumps over the lazy dog, and then it does so once more.");
    world.model.then(say(sentence));
    let app = open(&world, &["tell me"]);
    idle_with(&app, sentence);
    app.press(&"typed ".repeat(12)).press("END").wait_for("END");
    app.resize(40, ROWS);
    app.wait_until("the narrow form", |screen| {
        screen.contains("\n  lazy dog") && screen.matches("▌ typed").count() == 2
    });
    app.resize(COLUMNS, ROWS);
    app.wait_until("the wide form", |screen| screen.contains(sentence) && screen.matches('▌').count() == 1);
    let history = app.history();
    assert!(["tell me", "quick", "END", "gpt-5.5"].iter().all(|text| history.matches(text).count() == 1), "{history}");
}

#[test]
fn every_size_of_window_gets_through_a_turn_with_an_approval() {
    for (columns, rows) in [(2, 1), (3, 2), (9, 4), (300, 3)] {
        let world = world();
        world.model.then([say("| a | 語 |\n|---|---|\n| 1 | 2 |"), escalated("touch ../outside")]);
        let app = Terminal::open(&world.command(&["語 go"]), columns, rows);
        // The app asks where the cursor is once it has drawn a question.
        wait_until("the question is drawn", || app.output().contains("\x1b[6n"));
        app.resize(COLUMNS, ROWS);
        asked(&app, "No, and stop");
        idle_with(app.press("y\r"), "• done");
        assert!(world.exists("../outside"));
    }
}
