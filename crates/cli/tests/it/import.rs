//! `latigo import codex`, on rollouts in each of the forms that Codex has written.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use latigo_testkit::{Client, Run, Value, World, json};

use crate::world;

fn id(number: u32) -> String {
    format!("01900000-0000-7000-8000-{number:012}")
}

fn line(kind: &str, payload: Value) -> Value {
    json!({ "timestamp": "2026-03-04T05:06:07.000Z", "type": kind, "payload": payload })
}

fn event(payload: Value) -> Value {
    line("event_msg", payload)
}

fn item(item: Value) -> Value {
    event(json!({ "type": "item_completed", "item": item }))
}

fn message(role: &str, text: &str) -> Value {
    line(
        "response_item",
        json!({ "type": "message", "role": role, "content": [{ "type": "input_text", "text": text }] }),
    )
}

fn tool_call(name: &str, arguments: Value, output: &str) -> Vec<Value> {
    let call = json!({ "type": "function_call", "call_id": name, "name": name, "arguments": arguments.to_string() });
    let output = json!({ "type": "function_call_output", "call_id": name, "output": output });
    vec![line("response_item", call), line("response_item", output)]
}

/// A turn in which the user says `word`, and the agent, after `work`, repeats it in capitals.
fn paginated_turn(word: &str, work: Vec<Value>) -> Vec<Value> {
    let said =
        |kind, text: &str| item(json!({ "type": kind, "id": text, "content": [{ "type": "text", "text": text }] }));
    let (start, answer) = (event(json!({ "type": "task_started", "turn_id": word })), word.to_uppercase());
    let end =
        vec![said("AgentMessage", &answer), message("assistant", &answer), event(json!({ "type": "task_complete" }))];
    [vec![start, message("user", word), said("UserMessage", word)], work, end].concat()
}

/// The same, as releases before there were turn events wrote it.
fn legacy_turn(word: &str, work: Vec<Value>) -> Vec<Value> {
    let (said, answer) = (|kind, text: &str| event(json!({ "type": kind, "message": text })), word.to_uppercase());
    let end = vec![said("agent_message", &answer), message("assistant", &answer)];
    [vec![message("user", word), said("user_message", word)], work, end].concat()
}

struct Codex {
    world: World,
    home: PathBuf,
}

impl Codex {
    fn new() -> Self {
        let world = world();
        Self { home: world.user.join(".codex"), world }
    }

    /// Writes a rollout, with numbered lines unless `first_ordinal` is `None`. Returns the ordinal after its last.
    fn rollout(
        &self,
        path: &str,
        thread: u32,
        mut header: Value,
        first_ordinal: Option<usize>,
        body: Vec<Value>,
    ) -> usize {
        let cwd = &self.world.cwd;
        for (name, value) in [
            ("id", json!(id(thread))),
            ("cwd", json!(cwd)),
            ("source", json!("cli")),
            ("model_provider", json!("scripted")),
        ] {
            header[name] = value;
        }
        let context = json!({ "cwd": cwd, "model": "their-model", "sandbox_policy": { "type": "danger-full-access" } });
        let mut lines = [vec![line("session_meta", header), line("turn_context", context)], body].concat();
        for (line, ordinal) in lines.iter_mut().zip(first_ordinal.into_iter().flat_map(|first| first..)) {
            line["ordinal"] = ordinal.into();
        }
        self.world.write(self.home.join(path), lines.iter().map(|line| format!("{line}\n")).collect::<String>());
        first_ordinal.unwrap_or(0) + lines.len()
    }

    /// Runs the import, which must leave Codex's files as they were.
    fn import(&self) -> Run {
        let before = contents(&self.home);
        let run = self.world.run(&["import", "codex"]);
        assert!(contents(&self.home) == before);
        run
    }

    /// What the model is told when the thread takes a new turn, apart from Latigo's own briefing.
    fn go_on(&self, client: &mut Client, thread: u32) -> Vec<String> {
        client.call("thread/resume", json!({ "threadId": id(thread) }));
        assert_eq!(client.turn(&id(thread), "next")["status"], "completed");
        let request = self.world.model.last_request();
        let told =
            request.input().iter().map(|item| item["content"][0]["text"].as_str().or(item["type"].as_str()).unwrap());
        told.filter(|text| !text.starts_with("<environment>")).map(Into::into).collect()
    }
}

fn name(thread: u32) -> String {
    format!("sessions/2026/03/04/rollout-2026-03-04T05-06-07-{}.jsonl", id(thread))
}

fn base(file: u32, end: usize) -> Value {
    json!({ "history_base": { "thread_id": id(file), "end_ordinal_exclusive": end } })
}

fn contents(path: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| contents(&entry.unwrap().path())).collect(),
        Err(_) => [(path.into(), fs::read(path).unwrap())].into(),
    }
}

/// Each turn as its status and what its items say.
fn outline(client: &mut Client, thread: u32) -> Vec<String> {
    let words = |turn: &Value| {
        let items = turn["items"].as_array().unwrap().iter();
        let words = items.map(|item| {
            [&item["text"], &item["content"][0]["text"], &item["type"]].into_iter().find_map(Value::as_str)
        });
        format!("{}: {}", turn["status"].as_str().unwrap(), words.flatten().collect::<Vec<_>>().join(" "))
    };
    client.history(&id(thread)).iter().map(words).collect()
}

#[test]
fn a_paginated_thread_keeps_its_items_and_goes_on_with_the_rights_of_a_new_one() {
    let codex = Codex::new();
    let command = json!({
        "type": "CommandExecution", "id": "exec_command", "command": ["/bin/bash", "-lc", "cat a"],
        "cwd": "file:///my%20work", "status": "failed", "aggregated_output": "no", "exit_code": 3,
        "duration": { "secs": 1, "nanos": 5_000_000 },
    });
    let changes = json!({ "/a": { "type": "update", "unified_diff": "@@", "move_path": "/b" } });
    let mut work = tool_call("exec_command", json!({ "cmd": "cat a" }), "no");
    work.extend([item(command), item(json!({ "type": "FileChange", "id": "f", "changes": changes }))]);
    work.push(item(json!({ "type": "SomethingNew", "id": "n" })));
    let injected = vec![message("developer", "<permissions>"), message("user", "<environment_context>")];
    let cut_short = paginated_turn("two", tool_call("unanswered", json!({}), ""))[..4].to_vec();
    let header =
        json!({ "timestamp": "2026-01-01T00:00:00Z", "git": { "repository_url": "https://SECRET@example.com/r" } });
    codex.rollout(&name(1), 1, header, Some(0), [injected, paginated_turn("one", work), cut_short].concat());
    let names = ["old name", "new name"].map(|name| format!("{}\n", json!({ "id": id(1), "thread_name": name })));
    codex.world.write(codex.home.join("session_index.jsonl"), names.concat());
    assert!(codex.import().ok().contains("1 × SomethingNew"));

    let mut client = codex.world.connect();
    let listed = client.call("thread/list", json!({}))["data"][0].take();
    assert_eq!(
        [&listed["name"], &listed["preview"], &listed["gitInfo"]["originUrl"]],
        ["new name", "one", "https://example.com/r"]
    );
    assert_eq!([&listed["createdAt"], &listed["updatedAt"]], [1_767_225_600, 1_772_600_767]);
    assert_eq!(outline(&mut client, 1), ["completed: one commandExecution fileChange ONE", "interrupted: two"]);
    let items = client.history(&id(1))[0]["items"].take();
    assert_eq!(json!([items[1]["cwd"], items[1]["exitCode"], items[1]["durationMs"]]), json!(["/my work", 3, 1005]));
    assert_eq!(
        items[2]["changes"],
        json!([{ "path": "/a", "kind": { "type": "update", "move_path": "/b" }, "diff": "@@" }])
    );

    let resumed = client.call("thread/resume", json!({ "threadId": id(1) }));
    assert_eq!([&resumed["model"], &resumed["sandbox"]["type"]], ["their-model", "readOnly"]);
    let (call, output) = ("function_call", "function_call_output");
    assert_eq!(codex.go_on(&mut client, 1), ["one", call, output, "ONE", "two", call, output, "next"]);
}

#[test]
fn forks_and_reverts_are_followed_back_to_their_bases() {
    let codex = Codex::new();
    let turns = |kept, dropped| [paginated_turn(kept, vec![]), paginated_turn(dropped, vec![])].concat();
    let (turn_length, segment) =
        (paginated_turn("", vec![]).len(), |own| name(1).replace(".jsonl", &format!("_{}.jsonl", id(own))));
    let end = codex.rollout(&name(1), 1, json!({}), Some(0), turns("one", "undone"));
    let mut fork = base(1, end);
    fork["forked_from_id"] = id(1).into();
    codex.rollout(
        &name(2).replace("sessions/2026/03/04", "archived_sessions"),
        2,
        fork,
        Some(end),
        paginated_turn("fork", vec![]),
    );
    let cut = end - turn_length;
    let cut = codex.rollout(&segment(3), 1, base(1, cut), Some(cut), turns("two", "regretted")) - turn_length;
    codex.rollout(&segment(4), 1, base(3, cut), Some(cut), paginated_turn("three", vec![]));
    assert!(codex.import().ok().contains("2 new"));

    let mut client = codex.world.connect();
    assert_eq!(codex.go_on(&mut client, 1), ["one", "ONE", "two", "TWO", "three", "THREE", "next"]);
    assert_eq!(client.call("thread/list", json!({ "archived": true }))["data"][0]["forkedFromId"], id(1));
    assert_eq!(outline(&mut client, 2), ["completed: one ONE", "completed: undone UNDONE", "completed: fork FORK"]);
}

#[test]
fn a_legacy_thread_is_split_into_turns_and_its_rollbacks_hold() {
    let codex = Codex::new();
    let output = json!({ "output": "hi\n", "metadata": { "exit_code": 2 } }).to_string();
    let body = [
        legacy_turn("one", tool_call("shell", json!({ "command": ["echo", "hi"] }), &output)),
        legacy_turn("undone", vec![]),
        vec![event(json!({ "type": "thread_rolled_back", "num_turns": 1 }))],
        legacy_turn(
            "two",
            tool_call("exec_command", json!({ "cmd": "ls" }), "Process exited with code 0\nOutput:\na\n"),
        ),
    ];
    codex.rollout(&name(1), 1, json!({}), None, body.concat());
    codex.import().ok();

    let mut client = codex.world.connect();
    assert_eq!(outline(&mut client, 1), ["completed: one commandExecution ONE", "completed: two commandExecution TWO"]);
    let commands = client
        .history(&id(1))
        .into_iter()
        .map(|turn| ["command", "aggregatedOutput", "exitCode"].map(|field| turn["items"][1][field].clone()));
    assert_eq!(json!(commands.collect::<Vec<_>>()), json!([["echo hi", "hi\n", 2], ["ls", "a\n", 0]]));
    client.call("thread/resume", json!({ "threadId": id(1) }));
    client.call("thread/rollback", json!({ "threadId": id(1), "numTurns": 1 }));
    assert_eq!(codex.go_on(&mut client, 1), ["one", "function_call", "function_call_output", "ONE", "next"]);
}

#[test]
fn a_summary_stands_in_for_the_history_unless_it_is_sealed() {
    let codex = Codex::new();
    let readable = json!({ "message": "so far", "replacement_history": (["one", "so far"].map(|text| message("user", text)["payload"].take())) });
    let sealed = json!({ "message": "", "replacement_history": [{ "type": "compaction", "encrypted_content": "x" }] });
    for (thread, compacted) in [(1, readable), (2, sealed)] {
        let body = [paginated_turn("one", vec![]), vec![line("compacted", compacted)], paginated_turn("two", vec![])];
        codex.rollout(&name(thread), thread, json!({}), Some(0), body.concat());
    }
    assert!(codex.import().ok().contains("1 × sealed summary"));
    let mut client = codex.world.connect();
    assert_eq!(codex.go_on(&mut client, 1), ["one", "so far", "two", "TWO", "next"]);
    assert_eq!(codex.go_on(&mut client, 2), ["one", "ONE", "two", "TWO", "next"]);
    assert_eq!(outline(&mut client, 1).len(), 3);
}

#[test]
fn a_second_import_adds_what_is_new_and_overwrites_nothing() {
    let codex = Codex::new();
    let write = |thread, words: &[&str]| {
        codex.rollout(
            &name(thread),
            thread,
            json!({}),
            Some(0),
            words.iter().flat_map(|word| paginated_turn(word, vec![])).collect(),
        )
    };
    (1..=3).for_each(|thread| _ = write(thread, &["one"]));
    codex.import().ok();
    let mut client = codex.world.connect();
    codex.go_on(&mut client, 2);
    (1..=2).for_each(|thread| _ = write(thread, &["one", "two"]));

    let report = codex.import().ok();
    assert!(report.contains("0 new, 1 brought up to date, 1 already here") && report.contains(&id(2)), "{report}");
    assert_eq!(outline(&mut client, 1), ["completed: one ONE", "completed: two TWO"]);
    assert_eq!(outline(&mut client, 2), ["completed: one ONE", "completed: next done"]);
}

#[test]
fn turns_that_share_an_id_stay_apart() {
    let codex = Codex::new();
    let mut second = paginated_turn("two", vec![]);
    second[0]["payload"]["turn_id"] = "one".into();
    codex.rollout(&name(1), 1, json!({}), Some(0), [paginated_turn("one", vec![]), second].concat());
    codex.import();
    assert_eq!(outline(&mut codex.world.connect(), 1), ["completed: one ONE", "completed: two TWO"]);
}

#[test]
fn a_line_of_gigabytes_fails_its_thread_without_being_read() {
    let codex = Codex::new();
    codex.rollout(&name(1), 1, json!({}), Some(0), paginated_turn("one", vec![]));
    fs::File::options().write(true).open(codex.home.join(name(1))).unwrap().set_len(2 << 30).unwrap();
    let run = codex.world.run(&["import", "codex"]);
    assert!(run.code == Some(1) && run.stdout.contains(".jsonl:9: the line is longer than 64 MiB"), "{run:?}");
}

#[test]
fn a_bad_rollout_is_reported_and_costs_no_other() {
    let codex = Codex::new();
    codex.rollout(&name(1), 1, json!({}), Some(0), paginated_turn("one", vec![]));
    let path = codex.home.join(name(1));
    codex.world.write(&path, codex.world.read(&path) + "{\"timestamp\": \"cut of");
    codex.rollout(&name(2), 2, base(9, 5), Some(5), vec![]);
    codex.rollout(&name(3), 3, base(3, 5), Some(5), vec![]);
    codex.world.write(codex.home.join(name(4)), b"\xff\x00");
    codex.world.write(codex.home.join(name(5) + ".zst"), "");
    codex.world.write(codex.home.join("sessions/\u{1b}]notes"), "");

    let run = codex.import();
    for cause in
        [".jsonl:9: the line is damaged", "missing", "circle", "session_meta", "compressed", "not named like", "1 new"]
    {
        assert!(run.stdout.contains(cause), "{cause}: {run:?}");
    }
    assert!(run.code == Some(1) && !run.stdout.contains('\u{1b}'));
    assert_eq!(outline(&mut codex.world.connect(), 1), ["completed: one ONE"]);
    assert!(codex.world.run(&["import", "codex", "--from", "."]).stderr.contains("holds no Codex"));
}

#[test]
fn the_set_up_is_copied_and_chatgpt_tokens_are_not() {
    let codex = Codex::new();
    let (world, config) = (&codex.world, "# mine\r\nmodel = 'm'\r\nnotify = ['x']\r\n");
    fs::remove_file(world.home.join("config.toml")).unwrap();
    world.write(world.home.join("AGENTS.md"), "ours");
    let tokens = json!({ "OPENAI_API_KEY": "sk-SECRET", "tokens": { "refresh_token": "SECRET" } }).to_string();
    let files = [("config.toml", config), ("AGENTS.md", "theirs"), ("auth.json", &tokens), ("skills/a/run.sh", "true")];
    for (name, text) in
        files.into_iter().chain([("rules/a.rules", ""), ("skills/.system/b", ""), ("a.config.toml", "")])
    {
        world.write(codex.home.join(name), text);
    }
    fs::set_permissions(codex.home.join("skills/a/run.sh"), fs::Permissions::from_mode(0o755)).unwrap();

    let report = codex.import().ok();
    assert!(
        ["skipped AGENTS.md", "run `latigo login`", "no effect in Latigo: notify"]
            .iter()
            .all(|text| report.contains(text)),
        "{report}"
    );
    let copied = contents(&world.home);
    let names = copied.keys().map(|path| path.strip_prefix(&world.home).unwrap().to_str().unwrap());
    assert_eq!(
        names.collect::<Vec<_>>(),
        ["AGENTS.md", "a.config.toml", "config.toml", "rules/a.rules", "skills/a/run.sh"]
    );
    assert_eq!(["config.toml", "AGENTS.md"].map(|name| world.read(world.home.join(name))), [config, "ours"]);
    assert_eq!(world.home.join("skills/a/run.sh").metadata().unwrap().permissions().mode() & 0o777, 0o700);

    world.write(codex.home.join("auth.json"), r#"{ "auth_mode": "apikey", "OPENAI_API_KEY": "sk-SECRET" }"#);
    let report = codex.import().ok();
    assert!(report.contains("copied  the API key") && !report.contains("SECRET") && !report.contains("config.toml"));
    assert_eq!(world.run(&["login", "status"]).code, Some(0));
}
