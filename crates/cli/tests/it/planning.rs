//! Plan mode, and the agent's questions to the user.

use latigo_testkit::*;

use crate::{each, world};

fn set_mode(client: &mut Client, thread: &str, mode: &str) {
    let mode = json!({ "mode": mode, "settings": { "model": "gpt-5.5" } });
    client.call("thread/settings/update", json!({ "threadId": thread, "collaborationMode": mode }));
}

fn question() -> Step {
    let options = json!([{ "label": "Red", "description": "warm" }, { "label": "Blue" }]);
    call(
        "request_user_input",
        json!({ "questions": [{ "id": "colour", "header": "Colour", "question": "Which?", "options": options }] }),
    )
}

#[test]
fn nothing_is_written_in_plan_mode_whatever_was_or_would_be_allowed() {
    for sandbox in ["workspace-write", "danger-full-access"] {
        let world = world();
        world.write(world.home.join("rules/default.rules"), r#"prefix_rule(pattern=["mkdir"], decision="allow")"#);
        let mut client = world.connect();
        let thread = client.thread(json!({ "sandbox": sandbox, "approvalPolicy": "on-failure" }));
        let grant = json!({ "file_system": { "write": [world.user] } });
        client.answer = Some(json!({ "decision": "accept", "permissions": grant, "scope": "session" }));
        world.model.then(call("request_permissions", json!({ "permissions": grant })));
        world.model.then(call("exec_command", json!({ "cmd": "sh", "tty": true, "yield_time_ms": 250 })));
        client.turn(&thread, "get ready");
        let session: u32 = client.items("commandExecution")[0]["processId"].as_str().unwrap().parse().unwrap();

        set_mode(&mut client, &thread, "plan");
        let typed = call("write_stdin", json!({ "session_id": session, "chars": "touch made\n" }));
        let ask = call("request_permissions", json!({ "permissions": { "file_system": { "write": ["."] } } }));
        let writes = [
            ask,
            shell("touch made ~/made"),
            escalated("touch made"),
            shell("mkdir made"),
            patch("*** Add File: made\n+x"),
            typed,
        ];
        for step in writes {
            world.model.then(step);
        }
        client.log.clear();
        client.turn(&thread, "plan it");
        assert!(!world.exists("made") && !world.user.join("made").exists());
        assert!(
            client.log.iter().all(|message| message["method"].as_str().is_none_or(|name| !name.ends_with("Approval")))
        );

        set_mode(&mut client, &thread, "default");
        world.model.then(shell("touch made"));
        client.turn(&thread, "do it");
        assert!(world.exists("made") && world.model.last_request().text.contains("Plan mode is over"));
        assert!(
            world
                .model
                .requests()
                .iter()
                .all(|request| request.body["tools"] == world.model.last_request().body["tools"])
        );
    }
}

#[test]
fn plan_mode_outlasts_a_restart_and_ends_in_a_plan_item() {
    let world = world();
    let mut client = world.connect();
    assert_eq!(
        each(client.call("collaborationMode/list", json!({}))["data"].as_array().unwrap(), "mode"),
        ["plan", "default"]
    );
    let thread = client.thread(json!({}));
    set_mode(&mut client, &thread, "plan");

    let mut client = world.connect();
    world.model.then(call("propose_plan", json!({ "plan": "1. Fix it" })));
    client.turn(&thread, "plan it");
    assert_eq!(each(&client.items("plan"), "text"), ["1. Fix it"]);
    assert!(world.model.last_request().text.contains("You are in plan mode"));
}

#[test]
fn a_question_waits_for_its_answer_and_is_asked_again_on_resume() {
    let world = world();
    let mut client = world.connect();
    let thread = client.thread(json!({ "approvalPolicy": "on-request" }));
    client.answer = None;
    world.model.then(question());
    let turn = client.begin(&thread, "paint it");
    assert_eq!(client.next("item/tool/requestUserInput")["questions"][0]["options"][1]["label"], "Blue");
    assert_eq!(
        client.seen("thread/status/changed").last().unwrap()["status"]["activeFlags"],
        json!(["waitingOnUserInput"])
    );

    client.call("thread/unsubscribe", json!({ "threadId": thread }));
    client.answer = Some(json!({ "answers": { "colour": { "answers": ["Blue"] } } }));
    client.call("thread/resume", json!({ "threadId": thread }));
    client.finish(&turn);
    assert_eq!(world.model.last_output(), r#"{"answers":{"colour":{"answers":["Blue"]}}}"#);

    client.answer = Some(json!({}));
    world.model.then(question());
    client.turn(&thread, "again");
    assert!(world.model.last_output().contains("gave no answer"));
}

#[test]
fn an_unattended_agent_cannot_ask() {
    let world = world();
    world.model.then(question());
    world.play(json!({ "approvalPolicy": "never" }));
    assert!(world.model.last_output().starts_with("There is no tool `request_user_input`"));
}

#[test]
fn an_approval_that_was_open_when_plan_mode_began_lets_nothing_be_written() {
    let world = world();
    let mut client = world.connect();
    let thread = client.thread(json!({ "approvalPolicy": "on-request" }));
    client.answer = None;
    world.model.then(escalated("touch made"));
    let turn = client.begin(&thread, "go");
    let asked = client.next_where(|message| message["method"] == "item/commandExecution/requestApproval");
    set_mode(&mut client, &thread, "plan");
    client.send(&json!({ "id": asked["id"], "result": { "decision": "accept" } }));
    client.finish(&turn);
    assert!(!world.exists("made") && world.model.last_output().contains("plan mode"));
}
