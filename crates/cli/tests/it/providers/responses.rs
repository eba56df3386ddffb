//! Hosted search, and what other servers do with the Responses API.

use latigo_testkit::{call, json, say, shell, think};

use super::*;

#[test]
fn a_hosted_search_is_an_item_and_goes_back_without_an_output() {
    let world = world_on(Wire::Responses, "gpt-5.5", "web_search = 'cached'");
    let action = json!({ "type": "find_in_page", "url": "https://example.com", "pattern": "tide" });
    let search =
        || call("", json!({})).with(json!({ "type": "web_search_call", "status": "completed", "action": action }));
    world.model.then([search(), say("At noon.")]);
    let (mut client, thread) = world.play(json!({}));
    let item = &client.history(&thread)[0]["items"][1];
    assert_eq!(
        (&item["query"], &item["action"]["type"]),
        (&json!("tide in https://example.com"), &json!("findInPage"))
    );

    client.turn(&thread, "more");
    let request = world.model.last_request();
    assert_eq!(
        request.body["tools"].as_array().unwrap().last().unwrap(),
        &json!({ "type": "web_search", "external_web_access": false })
    );
    assert!(request.input().contains(&json!({ "type": "web_search_call", "status": "completed", "action": action })));

    world.model.then([search(), say("At noon.")]);
    let events = world.run(&["exec", "--json", "when?"]).json_lines();
    assert_eq!(
        events[3]["item"],
        json!({ "id": "item_0", "type": "web_search", "query": "tide in https://example.com" })
    );
}

#[test]
fn reasoning_that_is_not_sealed_goes_back_as_text() {
    let world = world_on(Wire::Responses, "some-model", "");
    let content = json!([{ "type": "reasoning_text", "text": "hm" }]);
    world.model.then([think("").with(json!({ "encrypted_content": "", "content": content })), shell("true")]);
    world.play(json!({}));
    assert_eq!(
        world.model.last_request().input().iter().find(|item| item["type"] == "reasoning").unwrap()["content"],
        content
    );
}

#[test]
fn a_calls_namespace_goes_back() {
    let world = crate::world();
    world.model.then(shell("true").with(json!({ "namespace": "functions" })));
    world.play(json!({}));
    assert!(world.model.last_request().input().iter().any(|item| item["namespace"] == "functions"));
}
