//! The binary as a newcomer meets it: the demo, its names, its default provider and its proxy.

use latigo_testkit::*;

use crate::world;

#[test]
fn openai_is_the_default_provider_and_takes_either_key() {
    for variable in ["OPENAI_API_KEY", "CODEX_API_KEY"] {
        let mut world = world();
        world.write(world.home.join("config.toml"), format!("openai_base_url = '{}'", world.model.url()));
        world.variables.insert(variable, "sk-theirs".into());
        world.run(&["exec", "hi"]).ok();
        assert_eq!(world.model.last_request().headers["authorization"], "Bearer sk-theirs");
    }
}

#[test]
fn the_demo_fixes_its_project_with_no_key_and_says_that_its_model_is_a_script() {
    let world = world();
    world.write(world.home.join("config.toml"), "");
    let run = world.run(&["demo"]);
    assert!(run.stderr.contains("FAIL  February 2000") && run.stderr.contains("+  [ $(($1 % 4))"), "{run:?}");
    let said = run.ok();
    assert!(said.contains("built-in script") && said.contains("the tests pass") && said.contains("OPENAI_API_KEY"));
    assert!(world.run(&["threads", "list"]).ok().contains("The tests fail."));
}

#[test]
fn the_demo_uses_a_configured_model_and_does_not_take_its_word() {
    let world = world();
    world.model.then(say("I fixed it."));
    let run = world.run(&["demo"]);
    assert!(run.code == Some(1) && run.stdout.contains("still fail") && !run.stdout.contains("script"), "{run:?}");
}

#[test]
fn under_the_name_codex_it_gives_the_version_that_clients_look_for() {
    let world = world();
    std::os::unix::fs::symlink(&world.program, world.path("codex")).unwrap();
    assert_eq!(Run::of(world.other_command(world.path("codex")).arg("--version"), "").ok(), "codex-cli 0.177.4\n");
}

#[test]
fn requests_go_through_the_proxy_that_the_environment_names() {
    let mut world = world();
    // The scripted model plays the proxy, so the name below is never looked up.
    world.variables.insert("HTTP_PROXY", format!("http://127.0.0.1:{}", world.model.port()).into());
    world.run(&["exec", "-c", "model_providers.scripted.base_url=http://model.invalid/v1", "hi"]).ok();
    assert_eq!(world.model.last_request().path, "http://model.invalid/v1/responses");
    world.run(&["exec", "hi"]).ok();
    assert_eq!(world.model.last_request().path, "/v1/responses", "loopback is never proxied");
}

/// Makes the model hand its work to a sub-agent, which takes one step.
pub(crate) fn delegate(world: &World, step: Step) {
    world.model.otherwise(move |request| {
        let is_child = request.input().iter().any(|item| item["content"][0]["text"] == "DELEGATED");
        Reply::from(match (is_child, request.outputs().is_empty()) {
            (false, true) => call("spawn_agent", json!({ "message": "DELEGATED" })),
            (false, false) => say("PARENT SAYS"),
            (true, true) => step.clone(),
            (true, false) => say("CHILD SAYS"),
        })
    });
}
