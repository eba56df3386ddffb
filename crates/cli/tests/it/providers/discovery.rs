//! Lists of models and providers, and learning a model's window.

use std::net::TcpListener;

use latigo_testkit::{Value, json, wait_until};

use super::*;

fn ids(page: &Value) -> Vec<&str> {
    page["data"].as_array().unwrap().iter().map(|entry| entry["id"].as_str().unwrap()).collect()
}

#[test]
fn models_come_from_the_provider_once_with_the_configured_one_first() {
    let world = crate::world();
    world.model.serve_page(
        "/v1/models",
        &json!({ "data": [{ "id": "models/a" }, { "id": "text-embedding-3" }, { "id": "b" }] }),
    );
    let mut client = world.connect();
    let all = client.call("model/list", json!({}));
    assert_eq!(ids(&all), ["gpt-5.5", "a", "b"]);
    assert_eq!([0, 1].map(|index| all["data"][index]["isDefault"].clone()), [true, false]);

    world.model.serve_page("/v1/models", &json!({ "data": [] }));
    let first = client.call("model/list", json!({ "limit": 3, "includeHidden": true }));
    let rest = client.call("model/list", json!({ "limit": 3, "includeHidden": true, "cursor": first["nextCursor"] }));
    assert_eq!(
        (ids(&first), ids(&rest), &rest["nextCursor"]),
        (vec!["gpt-5.5", "a", "text-embedding-3"], vec!["b"], &Value::Null)
    );
    assert!(client.refusal("model/list", json!({ "cursor": "x" })).contains("invalid cursor"));
    assert!(client.refusal("model/list", json!({ "modelProvider": "nobody" })).contains("no model provider `nobody`"));
    // It has no key, so it is not asked.
    assert_eq!(ids(&client.call("model/list", json!({ "modelProvider": "anthropic" }))), ["claude-sonnet-5-5"]);
}

#[test]
fn what_a_list_tells_about_a_model_is_passed_on() {
    let world = crate::world();
    let levels = json!([{ "effort": "low" }, { "effort": "max" }]);
    let shown = json!({
        "slug": "gpt-5.5", "display_name": "Five", "visibility": "list", "input_modalities": ["text"],
        "supported_reasoning_levels": levels, "default_reasoning_level": "max",
    });
    world.model.serve_page("/v1/models", &json!({ "models": [{ "slug": "secret", "visibility": "hide" }, shown] }));
    let page = world.connect().call("model/list", json!({}));
    let model = &page["data"][0];
    assert_eq!(ids(&page), ["gpt-5.5"]);
    assert_eq!(
        [
            &model["displayName"],
            &model["defaultReasoningEffort"],
            &model["supportedReasoningEfforts"][0]["reasoningEffort"]
        ],
        ["Five", "max", "low"]
    );
    assert_eq!(model["inputModalities"], json!(["text"]));
}

#[test]
fn a_provider_that_never_answers_holds_up_no_turn() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let world = crate::world();
    world.configure(&format!("model_providers.silent.base_url = 'http://{}'", silent.local_addr().unwrap()));
    let mut client = world.connect();
    let listing = client.post("model/list", json!({ "modelProvider": "silent" }));
    let thread = client.thread(json!({}));
    client.turn(&thread, "hello");
    assert_eq!(answer(&client), "done");
    assert_eq!(ids(&client.response(listing).unwrap()), ["gpt-5.5"]);
}

#[test]
fn providers_are_listed_without_their_secrets() {
    let world = crate::world();
    world.configure(
        "model_providers.own = { name = 'Ours', base_url = 'https://me:hunter2@example.com/v1?key=hunter2' }",
    );
    let list = world.connect().call("modelProvider/list", json!({}));
    let expected = "openai anthropic gemini openrouter deepseek ollama lmstudio llamacpp vllm own scripted";
    assert_eq!((ids(&list).join(" ").as_str(), &list["defaultProviderId"]), (expected, &json!("scripted")));
    assert_eq!(list["data"][0]["settings"], json!({ "type": "openai" }));
    assert_eq!(
        list["data"][1]["settings"]["auth"],
        json!({ "mode": "environmentVariable", "envKey": "ANTHROPIC_API_KEY" })
    );
    assert_eq!([&list["data"][9]["name"], &list["data"][9]["baseUrl"]], ["Ours", "https://example.com/v1"]);
}

#[test]
fn each_server_tells_its_window_in_its_own_place() {
    let listed = |mut entry: Value| {
        entry["id"] = "m".into();
        json!({ "data": [entry] })
    };
    for (provider, path, page) in [
        ("vllm", "/v1/models", listed(json!({ "max_model_len": 7000 }))),
        ("openrouter", "/v1/models", listed(json!({ "context_length": 7000 }))),
        ("llamacpp", "/v1/models", listed(json!({ "meta": { "n_ctx": 7000, "n_ctx_train": 99_000 } }))),
        ("llamacpp", "/props", json!({ "default_generation_settings": { "n_ctx": 7000 } })),
        ("lmstudio", "/api/v0/models", listed(json!({ "loaded_context_length": 7000, "max_context_length": 99_000 }))),
        ("ollama", "/api/ps", json!({ "models": [{ "name": "m:latest", "context_length": 7000 }] })),
    ] {
        let world = crate::world();
        let config = format!(
            "model = 'm'\nmodel_provider = '{provider}'\nmodel_providers.{provider}.base_url = '{}'",
            world.model.url()
        );
        world.write(world.home.join("config.toml"), config);
        world.model.serve_page("/v1/models", &listed(json!({})));
        world.model.serve_page(path, &page);
        world.model.otherwise(|_| Wire::Chat.say("done"));
        let mut client = world.connect();
        let thread = client.thread(json!({}));
        wait_until(&format!("{path} of {provider} was read"), || {
            client.turn(&thread, "hello");
            last_usage(&client)["modelContextWindow"] == 7000
        });
    }
}
