//! What the binary gives to people who write a client: the schema, the TypeScript, the debug client and completions.

use std::{fs, path::Path};

use latigo_testkit::*;

use crate::{has_program, world};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// The schema that the binary writes.
struct Schema(Value);

impl Schema {
    fn of(world: &World) -> Self {
        world.run(&["app-server", "generate-json-schema", "--out", "json", "--experimental"]).ok();
        Self(serde_json::from_str(&world.read("json/app_server_protocol.schemas.json")).unwrap())
    }

    /// Why `value` does not fit the definition at `pointer`, if it does not.
    fn misfit(&self, pointer: &str, value: &Value) -> Option<String> {
        let mut schema = self.0.clone();
        schema["$ref"] = format!("#/definitions/{pointer}").into();
        let misfit = jsonschema::validator_for(&schema).unwrap().validate(value).err();
        misfit.map(|error| format!("{value} is no {pointer}: {error}"))
    }

    /// Checks both sides of a conversation, in which `>` marks what the client sent.
    fn assert_fits(&self, conversation: &[(char, Value)]) {
        for (arrow, message) in conversation {
            let (sender, other) = if *arrow == '>' { ("Client", "Server") } else { ("Server", "Client") };
            let misfit = match (message.get("method"), message.get("id")) {
                (Some(_), Some(_)) => self.misfit(&format!("{sender}Request"), message),
                (Some(_), None) => self.misfit(&format!("{sender}Notification"), message),
                (None, id) => {
                    let is_request = |(from, asked): &&(char, Value)| {
                        from != arrow && asked.get("id") == id && asked.get("method").is_some()
                    };
                    let method = conversation.iter().find(is_request).unwrap().1["method"].as_str().unwrap();
                    let pointer = format!("{other}RequestResults/properties/{}", method.replace('/', "~1"));
                    self.misfit(&pointer, &message["result"])
                }
            };
            assert_eq!(misfit, None);
        }
    }
}

fn debug_turn(world: &World, flags: &[&str]) -> (Run, Vec<(char, Value)>) {
    let run = world.run(&[&["debug", "app-server", "send-message-v2", "fix it"], flags].concat());
    let message = |line: &str| (line.chars().next().unwrap(), serde_json::from_str(&line[2..]).unwrap());
    let conversation = run.stdout.lines().map(message).collect();
    (run, conversation)
}

#[test]
fn every_message_of_a_real_turn_fits_the_schema() {
    let world = world();
    let plan = json!({ "plan": [{ "step": "fix", "status": "in_progress" }] });
    world.model.then([think("look first"), shell("echo out; cat missing"), call("update_plan", plan)]);
    world.model.then([patch("*** Add File: new\n+text"), escalated("touch ../outside"), call("lookup", json!({}))]);
    let mut client = world.connect();
    let mut conversation = Vec::new();
    let mut ask = |client: &mut Client, method: &str, params: Value| {
        let id = client.post(method, params.clone());
        conversation.push(('>', json!({ "id": id, "method": method, "params": params })));
        client.response(id).unwrap()
    };
    let start = json!({ "sandbox": "workspace-write", "dynamicTools": [{ "name": "lookup" }] });
    let thread = ask(&mut client, "thread/start", start)["thread"]["id"].clone();
    let input = json!([{ "type": "text", "text": "go" }]);
    ask(&mut client, "turn/start", json!({ "threadId": thread, "input": input }));
    client.next("turn/completed");
    for method in ["thread/resume", "thread/items/list", "thread/fork", "thread/list", "config/read", "account/read"] {
        ask(&mut client, method, json!({ "threadId": thread }));
    }
    for method in ["item/commandExecution/requestApproval", "item/tool/call", "turn/plan/updated", "turn/diff/updated"]
    {
        assert!(!client.seen(method).is_empty(), "{method}");
    }
    conversation.extend(client.log[1..].iter().map(|message| ('<', message.clone())));
    Schema::of(&world).assert_fits(&conversation);
}

#[test]
fn what_a_client_may_leave_out_is_optional_and_what_the_server_always_sends_is_required() {
    let schema = Schema::of(&world());
    let (bare, full) =
        (json!({ "type": "text", "text": "" }), json!({ "type": "text", "text": "", "text_elements": [] }));
    for (pointer, value, fits) in [
        ("ClientRequest", json!({ "id": 1, "method": "thread/list" }), true),
        ("ClientRequest", json!({ "id": 1, "method": "thread/read" }), false),
        ("ClientRequest", json!({ "id": 1, "method": "thread/read", "params": { "threadId": "t" } }), true),
        ("UserInput", bare.clone(), true),
        ("ReportedUserInput", bare, false),
        ("ReportedUserInput", full, true),
        ("TurnError", json!({ "message": "", "codexErrorInfo": null, "additionalDetails": null }), true),
        ("TurnError", json!({ "message": "" }), false),
        ("TurnPage", json!({ "data": [], "nextCursor": null }), true),
    ] {
        assert_eq!(schema.misfit(pointer, &value).is_none(), fits, "{value} as {pointer}");
    }
}

#[test]
fn the_binary_writes_what_is_checked_in_and_each_file_of_messages_stands_alone() {
    let world = world();
    Schema::of(&world);
    world.run(&["app-server", "generate-ts", "-o", "deep/ts"]).ok();
    let checked_in = |path: &Path| fs::read_to_string(Path::new(REPOSITORY).join(path)).unwrap();
    assert!(world.read("json/app_server_protocol.schemas.json") == checked_in("docs/protocol.schema.json".as_ref()));
    let typescript = Path::new("crates/client/typescript/src/generated");
    for name in ["ClientRequest.ts", "ServerNotification.ts", "types.ts", "index.ts"] {
        assert!(world.read(format!("deep/ts/{name}")) == checked_in(&typescript.join(name)), "{name}");
    }

    let requests = serde_json::from_str(&world.read("json/ClientRequest.json")).unwrap();
    let requests = jsonschema::validator_for(&requests).unwrap();
    let start = |sandbox| json!({ "id": 1, "method": "thread/start", "params": { "sandbox": sandbox } });
    assert!(requests.is_valid(&start("read-only")) && !requests.is_valid(&start("none")));

    let refused = world.run(&["app-server", "generate-ts", "--out", "json/ClientRequest.json"]);
    assert!(refused.code == Some(1) && refused.stderr.contains("cannot write to json/ClientRequest.json"));
}

#[test]
fn the_debug_client_prints_both_sides_of_a_turn_as_text() {
    let world = world();
    world.model.then(shell("echo hi")).then(say("all \u{1b}[2J\u{9b}2J well"));
    let (run, conversation) = debug_turn(&world, &["-c", "model=other"]);
    assert!(!run.ok().contains(['\u{1b}', '\u{9b}']));
    let sent = conversation.iter().filter(|(arrow, _)| *arrow == '>').map(|(_, message)| &message["method"]);
    assert_eq!(sent.collect::<Vec<_>>(), ["initialize", "initialized", "thread/start", "turn/start"]);
    assert!(conversation.iter().any(|(_, message)| message["method"] == "turn/completed"));
    assert_eq!(world.model.last_request().body["model"], "other");
    Schema::of(&world).assert_fits(&conversation);
}

#[test]
fn the_debug_client_declines_and_fails_when_the_turn_does() {
    let world = world();
    world.model.then(escalated("touch made")).then(refuse(400, "bad", "no such widget"));
    let (run, conversation) = debug_turn(&world, &[]);
    Schema::of(&world).assert_fits(&conversation);
    assert!(run.stdout.contains(r#""status":"declined""#) && !world.exists("made"));
    assert!(run.code == Some(1) && run.stderr.contains("no such widget"), "{run:?}");
}

#[test]
fn bash_completes_commands_and_every_shell_gets_a_script() {
    let world = world();
    for shell in ["elvish", "fish", "powershell", "zsh"] {
        assert!(world.run(&["completion", shell]).ok().contains("generate-json-schema"), "{shell}");
    }
    if has_program("bash") {
        let complete = "COMP_WORDS=(latigo app-server generate-t) COMP_CWORD=2
            _latigo latigo generate-t app-server; echo $COMPREPLY";
        let script = world.run(&["completion"]).ok() + complete;
        assert_eq!(Run::of(&mut world.other_command("bash"), script).ok(), "generate-ts\n");
    }
}
