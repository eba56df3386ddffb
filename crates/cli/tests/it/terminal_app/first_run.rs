//! A newcomer's start: no model yet, and a project with settings of its own.

use latigo_testkit::*;

use super::*;
use crate::world;

const WELCOME: &str = "Which model should do the work?";

/// A world with no key, in which OpenAI and Ollama are the scripted model.
fn newcomer() -> World {
    let world = world();
    let config = format!("openai_base_url = '{0}'\nmodel_providers.ollama.base_url = '{0}'", world.model.url());
    world.write(world.home.join("config.toml"), config);
    world
}

#[test]
fn a_key_is_taken_unseen_and_the_first_message_waits_for_it() {
    let world = newcomer();
    let app = launch(&world, &["hello"]);
    assert_screen(&world, "welcome", &asked(&app, WELCOME));
    app.press("2").wait_for("Paste your OpenAI API key");
    assert_screen(&world, "api_key", &app.press("sk-SECRET").wait_for("•••••••••"));
    idle_with(app.press("\r"), "workspace-write · on-request");
    app.wait_for("• done");
    assert_eq!(world.model.last_request().headers["authorization"], "Bearer sk-SECRET");
    assert!(
        !app.output().contains("SECRET") && !world.read(world.home.join("latigo/history.jsonl")).contains("SECRET")
    );
}

#[test]
fn chatgpt_is_signed_in_to_through_the_browser() {
    let (mut world, issuer) = (newcomer(), Issuer::start());
    world.variables.insert("LATIGO_AUTH_ISSUER", issuer.url.clone().into());
    // With no opener to be found, no real browser starts.
    world.variables.insert("PATH", world.user.clone().into());
    let app = launch(&world, &[]);
    asked(&app, WELCOME);
    app.press("1").wait_for("Waiting for the browser");
    let output = app.output();
    let address = output[output.find(&issuer.url).unwrap()..].split('\x1b').next().unwrap();
    browse(&issuer.consent(address)).unwrap();
    idle_with(&app, "You are signed in.");
}

#[test]
fn login_replaces_the_key_of_a_thread_that_is_open() {
    let world = newcomer();
    Run::of(&mut world.command(&["login", "--with-api-key"]), "sk-OLD").ok();
    let app = open(&world, &["hello"]);
    idle_with(&app, "• done");
    app.press("/login\r").wait_for("Sign in to OpenAI");
    app.press("2").wait_for("Paste your OpenAI API key");
    idle_with(app.press("sk-NEW\r"), "The key is stored.");
    world.model.then(say("AGAIN"));
    idle_with(app.press("more\r"), "AGAIN");
    assert_eq!(world.model.last_request().headers["authorization"], "Bearer sk-NEW");
}

#[test]
fn a_local_server_needs_no_key_and_no_welcome() {
    let world = newcomer();
    world.model.serve_page("/v1/models", &json!({ "data": [{ "id": "small" }] }));
    let app = launch(&world, &["--oss", "--local-provider", "ollama", "hello"]);
    app.wait_for("small · ");
    wait_until("the model is asked", || !world.model.requests().is_empty());
    assert_eq!(world.model.last_request().body["model"], "small");
}

#[test]
fn another_provider_is_chosen_once_or_says_what_it_needs() {
    let world = newcomer();
    world.model.serve_page("/v1/models", &json!({ "data": [{ "id": "small" }, { "id": "large" }] }));
    let app = launch(&world, &[]);
    asked(&app, WELCOME);
    assert_screen(&world, "providers", &app.press("3").wait_for("Which provider?"));
    app.press("1")
        .wait_until("the advice", |screen| screen.contains("export ANTHROPIC_API_KEY") && screen.contains(WELCOME));
    app.press("3").wait_for("Which provider?");
    app.press("5").wait_for("Which model?");
    app.press("lar\r").wait_for("large · ");
    quit(app);
    launch(&world, &[]).wait_for("large · ");
}

#[test]
fn the_demo_runs_to_its_end_and_keeps_nothing() {
    let world = newcomer();
    let app = launch(&world, &[]);
    asked(&app, WELCOME);
    app.press("4").wait_for("script · ");
    asked(app.press("\r"), "Run this command?");
    idle_with(app.press("y\r"), "All four tests");
    assert!(!quit(app).contains("latigo resume"));
    assert_eq!(world.root.join("temp").read_dir().unwrap().count(), 0);
    launch(&world, &["--demo"]).wait_for("script · ");
}

#[test]
fn a_projects_settings_apply_only_once_they_are_trusted_as_shown() {
    let world = world();
    world.write(".codex/config.toml", "model = 'theirs'\n");
    let app = launch(&world, &[]);
    assert_screen(&world, "trust", &asked(&app, "Trust this project's own settings?"));
    app.press("\r").wait_for("gpt-5.5 · ");

    let mut app = launch(&world, &[]);
    asked(&app, "model = 'theirs'");
    app.press("your task").wait_for("▌ your task");
    asked(app.press("\x15"), "model = 'theirs'");
    world.write(".codex/config.toml", "model = 'swapped'\n");
    app.press("y\r");
    assert_eq!(app.exit_code(), Some(1));
    assert!(app.history().replace('\n', "").contains("has changed since it was listed"));

    let app = launch(&world, &[]);
    asked(&app, "model = 'swapped'");
    app.press("y\r").wait_for("swapped · ");
    launch(&world, &[]).wait_for("swapped · ");
}

#[test]
fn a_folder_outside_git_gets_a_warning() {
    let world = world();
    launch(&world, &["--cd", "../user"]).wait_for("This folder is in no git repository");
}
