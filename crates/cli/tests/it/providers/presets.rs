//! The built-in providers, and choosing among them.

use latigo_testkit::{Model, Value, World, json, shell, wait_until};

use super::*;

const KEYS: [&str; 9] = [
    "OPENAI_API_KEY",
    "AZURE_OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "GEMINI_API_KEY",
    "OPENROUTER_API_KEY",
    "DEEPSEEK_API_KEY",
    "LM_API_TOKEN",
    "LLAMA_API_KEY",
    "VLLM_API_KEY",
];

/// A world with this config and no other, in which each of `keys` holds `secret of <its name>`.
fn world_with(config: &str, keys: &[&'static str]) -> World {
    let mut world = crate::world();
    world.write(world.home.join("config.toml"), config.replace("$URL", &world.model.url()));
    world.variables.extend(keys.iter().map(|name| (*name, format!("secret of {name}").into())));
    world
}

/// The provider and model of a new thread. No turn is run, so nothing is sent.
fn choice(world: &World, params: Value) -> String {
    let opened = world.connect().call("thread/start", params);
    format!("{} {}", opened["modelProvider"].as_str().unwrap(), opened["model"].as_str().unwrap())
}

fn secrets_sent(world: &World) -> Vec<String> {
    let headers = &world.model.last_request().headers;
    headers
        .iter()
        .filter(|(_, value)| value.contains("secret of"))
        .map(|(name, value)| format!("{name}: {value}"))
        .collect()
}

#[test]
fn with_nothing_configured_the_key_in_the_environment_decides() {
    for (keys, params, expected) in [
        (&[][..], json!({}), "openai gpt-5.5"),
        (&KEYS, json!({}), "openai gpt-5.5"),
        (&KEYS[1..], json!({}), "anthropic claude-sonnet-5-5"),
        (&KEYS[3..], json!({}), "gemini gemini-pro-latest"),
        (&KEYS[4..], json!({}), "openrouter openrouter/auto"),
        (&KEYS[5..], json!({}), "deepseek deepseek-v4-pro"),
        (&KEYS[6..], json!({}), "openai gpt-5.5"),
        (&KEYS, json!({ "model": "claude-opus-5-5" }), "anthropic claude-opus-5-5"),
        (&KEYS[2..], json!({ "model": "gpt-6-luna" }), "openai gpt-6-luna"),
        (&KEYS[..1], json!({ "model": "claude-opus-5-5" }), "openai claude-opus-5-5"),
        (&KEYS, json!({ "modelProvider": "gemini" }), "gemini gemini-pro-latest"),
    ] {
        assert_eq!(choice(&world_with("", keys), params), expected, "{keys:?}");
    }
}

#[test]
fn the_choice_is_told_and_only_its_own_key_is_sent() {
    let mut world = world_with("", &KEYS[1..]);
    world.variables.insert("ANTHROPIC_BASE_URL", format!("http://127.0.0.1:{}/", world.model.port()).into());
    world.model.then(Wire::Anthropic.say("hello"));
    let run = world.run(&["exec", "hi"]);
    assert!(run.stderr.contains("using claude-sonnet-5-5 from anthropic, because ANTHROPIC_API_KEY is set"), "{run:?}");
    assert_eq!((run.ok().as_str(), world.model.last_request().path.as_str()), ("hello\n", "/v1/messages"));
    assert_eq!(secrets_sent(&world), ["x-api-key: secret of ANTHROPIC_API_KEY"]);
}

#[test]
fn azure_needs_an_address_and_takes_its_key_in_its_own_header() {
    let mut world = world_with("model_provider = 'azure'", &KEYS);
    assert!(world.run(&["exec", "hi"]).stderr.contains("[model_providers.azure] with a base_url"));
    world.variables.insert("AZURE_OPENAI_ENDPOINT", format!("http://127.0.0.1:{}", world.model.port()).into());
    world.run(&["exec", "hi"]).ok();
    assert_eq!(world.model.last_request().path, "/openai/v1/responses");
    assert_eq!(secrets_sent(&world), ["api-key: secret of AZURE_OPENAI_API_KEY"]);
}

#[test]
fn a_presets_key_does_not_follow_its_name_to_another_host() {
    for (id, wire) in [
        ("openai", Wire::Responses),
        ("anthropic", Wire::Anthropic),
        ("deepseek", Wire::Chat),
        ("own", Wire::Responses),
    ] {
        let world = world_with(&format!("model_provider = '{id}'\nmodel_providers.{id}.base_url = '$URL'"), &KEYS);
        world.model.then(wire.say("hello"));
        world.run(&["exec", "hi"]).ok();
        assert_eq!(secrets_sent(&world), [""; 0], "{id}");
    }
}

#[test]
fn a_missing_key_is_named() {
    let run = world_with("model_provider = 'gemini'", &KEYS[..3]).run(&["exec", "hi"]);
    assert!(run.code == Some(1) && run.stderr.contains("set GEMINI_API_KEY"), "{run:?}");
}

#[test]
fn commands_see_no_presets_key() {
    let mut world = crate::world();
    world.variables.extend(KEYS.map(|name| (name, "canary".into())));
    world.model.then(shell("env"));
    world.play(json!({}));
    let environment = world.model.last_output();
    assert!(environment.contains("PATH=") && !environment.contains("canary"), "{environment}");
}

#[test]
fn a_thread_that_moves_to_a_preset_takes_its_model() {
    let world = crate::world();
    let (mut client, thread) = world.play(json!({}));
    let resumed = client.call("thread/resume", json!({ "threadId": thread, "modelProvider": "anthropic" }));
    assert_eq!(resumed["model"], "claude-sonnet-5-5");
}

#[test]
fn a_local_server_is_asked_which_model_it_has() {
    let mut world = world_with("model_provider = 'ollama'", &KEYS);
    world.variables.insert("OLLAMA_HOST", format!("127.0.0.1:{}", world.model.port()).into());
    world.model.serve_page("/v1/models", &json!({ "data": null }));
    let (mut client, thread) = world.play(json!({}));
    assert!(complaint(&client).contains("the server has no model"));
    world.model.serve_page("/v1/models", &json!({ "data": [{ "id": "nomic-embed-text" }, { "id": "coder:7b" }] }));
    world.model.then(Wire::Chat.say("hello"));
    wait_until("the new model was found", || client.turn(&thread, "again")["status"] == "completed");
    assert!(warnings(&client)[0].starts_with("using coder:7b"));
    assert_eq!((&world.model.last_request().body["model"], secrets_sent(&world)), (&json!("coder:7b"), vec![]));
}

#[test]
fn oss_finds_the_server_that_has_a_model() {
    let (idle, other) = (Model::start(), Model::start());
    let addresses =
        [("ollama", idle.url()), ("lmstudio", idle.url()), ("llamacpp", "$URL".into()), ("vllm", other.url())];
    let world =
        world_with(&addresses.map(|(id, url)| format!("model_providers.{id}.base_url = '{url}'\n")).concat(), &KEYS);
    let run = world.run(&["exec", "--oss", "hi"]);
    assert!(
        run.code == Some(1) && run.stderr.contains("no local model server") && run.stderr.contains("vLLM: "),
        "{run:?}"
    );

    for (server, model) in [(&world.model, "small"), (&other, "large")] {
        server.serve_page("/v1/models", &json!({ "data": [{ "id": model }] }));
        server.otherwise(|_| Wire::Chat.say("hello"));
    }
    for (flags, chosen) in [
        (&["--oss"][..], "small (llamacpp)"),
        (&["--oss", "--model=large"], "large (vllm)"),
        (&["--oss", "--model=unlisted"], "unlisted (llamacpp)"),
        (&["--local-provider=vllm"], "large (vllm)"),
        (&["--oss", "--config=oss_provider=vllm"], "large (vllm)"),
    ] {
        let run = world.run(&[&["exec"], flags, &["hi"]].concat());
        assert!(run.stderr.starts_with(chosen) && run.stdout == "hello\n", "{run:?}");
    }
    assert_eq!(secrets_sent(&world), ["authorization: Bearer secret of LLAMA_API_KEY"]);
}
