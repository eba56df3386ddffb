//! Who is asked what, under each policy and rule.

use latigo_testkit::*;

use crate::{assert_all_ended, each, world};

const COMMAND: &str = "item/commandExecution/requestApproval";
const FILE: &str = "item/fileChange/requestApproval";

fn play(world: &World, params: Value, answer: Value) -> Client {
    let mut client = world.connect();
    client.answer = Some(answer);
    let thread = client.thread(params);
    client.turn(&thread, "do the work");
    assert_all_ended(&client);
    client
}

fn deciding(world: &World, policy: impl Into<Value>, decision: impl Into<Value>) -> Client {
    play(world, json!({ "approvalPolicy": policy.into() }), json!({ "decision": decision.into() }))
}

fn made_outside<'a>(world: &World, names: &[&'a str]) -> Vec<&'a str> {
    names.iter().copied().filter(|name| world.root.join(name).exists()).collect()
}

#[test]
fn each_answer_does_its_part_and_an_unreadable_one_declines() {
    let network = |action| json!({ "decision": { "applyNetworkPolicyAmendment": { "network_policy_amendment": { "host": "h", "action": action } } } });
    let cases = [
        (json!({ "decision": "accept" }), "completed", "completed"),
        (network("allow"), "completed", "completed"),
        (json!({ "decision": "cancel" }), "declined", "interrupted"),
        (json!({ "decision": "decline" }), "declined", "completed"),
        (network("deny"), "declined", "completed"),
        (json!({ "decision": "perhaps" }), "declined", "completed"),
        (json!({}), "declined", "completed"),
        (json!(null), "declined", "completed"),
    ];
    for (answer, item, turn) in cases {
        let world = world();
        world.model.then(escalated("touch ../outside"));
        let client = play(&world, json!({ "approvalPolicy": "on-request" }), answer);
        assert_eq!(
            (&client.items("commandExecution")[0]["status"], &client.seen("turn/completed")[0]["turn"]["status"]),
            (&json!(item), &json!(turn))
        );
        assert_eq!(world.exists("../outside"), item == "completed");
    }
}

#[test]
fn policies_that_cannot_ask_refuse() {
    let granular = json!({ "granular": { "sandbox_approval": false, "rules": true, "mcp_elicitations": true } });
    for policy in [json!("never"), granular, json!({ "reject": { "sandbox_approval": true } })] {
        let world = world();
        world.model.then(escalated("touch ../command")).then(patch("*** Add File: ../patch\n+x"));
        let client = deciding(&world, policy, "accept");
        assert!(
            client.seen(COMMAND).is_empty()
                && client.seen(FILE).is_empty()
                && made_outside(&world, &["command", "patch"]).is_empty()
        );
        assert!(world.model.last_output().contains("does not allow asking"));
    }
}

#[test]
fn for_this_session_covers_the_same_command_and_the_same_files_only() {
    let world = world();
    world.model.then(escalated("echo x >> ../a")).then(escalated("echo x >> ../a")).then(escalated("echo x >> ../b"));
    world
        .model
        .then(patch("*** Add File: ../c\n+1"))
        .then(patch("*** Add File: ../c\n+2"))
        .then(patch("*** Add File: ../c\n+3\n*** Add File: ../d\n+1"));
    let client = deciding(&world, "on-request", "acceptForSession");
    assert_eq!((client.seen(COMMAND).len(), client.seen(FILE).len(), world.read("../a")), (2, 2, "x\nx\n".into()));
}

#[test]
fn a_remembered_prefix_covers_later_commands_and_nothing_that_rides_on_them() {
    let world = world();
    let asking = call(
        "exec_command",
        json!({ "cmd": "touch ../one", "sandbox_permissions": "require_escalated", "prefix_rule": ["touch"] }),
    );
    world.model.then(asking);
    let client = deciding(
        &world,
        "on-request",
        json!({ "acceptWithExecpolicyAmendment": { "execpolicy_amendment": ["touch"] } }),
    );
    assert_eq!(client.seen(COMMAND)[0]["proposedExecpolicyAmendment"], json!(["touch"]));
    assert_eq!(
        world.read(world.home.join("rules/default.rules")),
        "prefix_rule(pattern=[\"touch\"], decision=\"allow\")\n"
    );

    world.write("fake", "#!/bin/sh\nmkdir ../shell");
    world
        .model
        .then(shell("chmod +x fake"))
        .then(shell("cd .. && touch two"))
        .then(escalated("touch ../x; mkdir ../chained"));
    world.model.then(call("exec_command", json!({ "cmd": "touch ../x", "shell": "./fake" })));
    deciding(&world, "on-request", "decline");
    assert_eq!(made_outside(&world, &["one", "two", "x", "chained", "shell"]), ["one", "two"]);
}

#[test]
fn rules_forbid_and_prompt_even_with_full_access() {
    let world = world();
    let rules = "prefix_rule(pattern=['rm'], decision='forbidden', justification='use trash')\r\nprefix_rule(pattern=['mkdir'], decision='prompt')";
    world.write(world.home.join("rules/team.rules"), format!("\u{feff}{rules}"));
    world.write("precious", "");
    world.model.then([shell("ls && /bin/rm precious"), shell("mkdir asked"), shell("touch free")]);
    let client = play(
        &world,
        json!({ "sandbox": "danger-full-access", "approvalPolicy": "on-request" }),
        json!({ "decision": "decline" }),
    );
    assert!(world.exists("precious") && !world.exists("asked") && world.exists("free"));
    assert!(world.model.last_request().outputs()[0].contains("use trash"));
    assert_eq!(client.seen(COMMAND)[0]["availableDecisions"], json!(["accept", "decline", "cancel"]));
}

#[test]
fn a_rules_file_that_does_not_parse_stops_all_work() {
    let world = world();
    world.write(world.home.join("rules/team.rules"), "# ours\nprefix_rule(pattern=['rm'] decision='forbidden')");
    let run = world.run(&["exec", "hello"]);
    assert!(
        run.code == Some(1) && run.stderr.contains("team.rules:2:") && world.model.requests().is_empty(),
        "{run:?}"
    );
}

#[test]
fn untrusted_asks_before_all_but_plain_reads_and_approval_does_not_lift_the_sandbox() {
    let world = world();
    world.write("a.txt", "a\n");
    world
        .model
        .then(shell("cat a.txt | grep a && ls -la"))
        .then(shell("touch x ../outside; true"))
        .then(patch("*** Add File: y\n+y"));
    let client = deciding(&world, "untrusted", "accept");
    assert_eq!((client.seen(COMMAND).len(), client.seen(FILE).len()), (1, 1));
    assert!(world.exists("x") && world.exists("y") && !world.exists("../outside"));
    assert_eq!(
        each(client.items("commandExecution")[0]["commandActions"].as_array().unwrap(), "type"),
        ["read", "search", "listFiles"]
    );
}

#[test]
fn a_failure_that_the_sandbox_caused_is_explained_and_on_failure_offers_to_leave_it() {
    let world = world();
    world.model.then([shell("touch ../outside"), shell("exit 1")]);
    deciding(&world, "on-request", "accept");
    let request = world.model.last_request();
    assert!(request.outputs()[0].contains("sandbox probably caused") && !request.outputs()[1].contains("sandbox"));

    world.model.then(shell("exit 1")).then(shell("touch ../outside"));
    let client = deciding(&world, "on-failure", "accept");
    assert!(client.seen(COMMAND).len() == 1 && world.exists("../outside"));
    assert_eq!(each(&client.items("commandExecution"), "status"), ["failed", "completed"]);
}

#[test]
fn granted_permissions_are_no_more_than_was_asked_and_last_for_their_scope() {
    for (scope, lasts) in [("turn", false), ("session", true)] {
        let world = world();
        ["../cache/keep", "../other/keep"].iter().for_each(|path| world.write(path, ""));
        let granted = json!({ "fileSystem": { "write": [world.root.join("cache"), world.root.join("other")] } });
        world
            .model
            .then(call("request_permissions", json!({ "permissions": { "file_system": { "write": ["../cache"] } } })));
        world.model.then(shell("touch ../cache/now ../other/now"));
        let mut client =
            play(&world, json!({ "approvalPolicy": "on-request" }), json!({ "permissions": granted, "scope": scope }));
        let asked = client.seen("item/permissions/requestApproval")[0].clone();
        assert_eq!(asked["permissions"]["fileSystem"]["write"], json!([world.root.join("cache")]));

        world.model.then(shell("touch ../cache/later"));
        client.turn(asked["threadId"].as_str().unwrap(), "again");
        assert_eq!(
            ["cache/now", "other/now", "cache/later"].map(|path| world.root.join(path).exists()),
            [true, false, lasts]
        );
    }
}

#[test]
fn an_edit_made_while_a_patch_awaits_approval_is_not_lost() {
    let world = world();
    world.write("f", "old\n");
    world.model.then(patch("*** Add File: first\n+x\n*** Update File: f\n@@\n-old\n+agent"));
    let mut client = world.connect();
    client.answer = None;
    let thread = client.thread(json!({ "sandbox": "read-only", "approvalPolicy": "on-request" }));
    let turn = client.begin(&thread, "go");
    let asked = client.next_where(|message| message["method"] == FILE);
    world.write("f", "old\nuser\n");
    client.send(&json!({ "id": asked["id"], "result": { "decision": "accept" } }));
    client.finish(&turn);
    assert_eq!(
        (world.read("f"), world.exists("first"), &client.items("fileChange")[0]["status"]),
        ("old\nuser\n".into(), false, &json!("failed"))
    );
}

#[test]
fn a_projects_own_settings_do_nothing_until_trusted_and_again_once_changed() {
    let world = world();
    world.write(".codex/config.toml", "model = 'theirs'");
    world.write(".latigo/rules/own.rules", "prefix_rule(pattern=['touch'])");
    let effects = |name: &str| {
        world.model.then(shell(&format!("touch ../{name}")));
        let run = world.run(&["exec", "go"]);
        (
            world.model.last_request().body["model"] == "theirs",
            world.root.join(name).exists(),
            run.stderr.contains("latigo trust"),
        )
    };
    assert_eq!(effects("before"), (false, false, true));
    assert!(world.run(&["trust"]).ok().contains("own.rules"));
    assert_eq!(effects("trusted"), (true, true, false));
    world.write(".latigo/rules/more.rules", "prefix_rule(pattern=['curl'])");
    assert_eq!(effects("changed"), (true, false, true));
    world.run(&["trust", "--revoke"]).ok();
    assert_eq!(effects("revoked"), (false, false, true));
}
