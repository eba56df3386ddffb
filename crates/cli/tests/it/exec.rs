//! `latigo exec`.

use std::{
    fs::File,
    io::{BufReader, Read},
    process::Stdio,
};

use latigo_testkit::*;
use rustix::{
    fs::{Mode, OFlags},
    pty::{self, OpenptFlags},
};

use crate::{doors::delegate, each, world};

#[test]
fn exec_prints_the_answer_alone_and_shows_progress_as_plain_text() {
    let world = world();
    world
        .model
        .then([say("Looking."), shell(r"printf 'noise \033]0;title\007 \033[31mred'; touch refused")])
        .then(say("the answer"));
    let run = Run::of(&mut world.command(&["exec", "-o", "answer.txt", "explain"]), "PIPED-LOG");
    assert!(
        ["Looking.", "$ printf", "noise", "red", "exit code 1"].iter().all(|shown| run.stderr.contains(shown)),
        "{run:?}"
    );
    assert!(!run.stderr.contains(['\x1b', '\x07']) && !run.stderr.contains("the answer"));
    assert_eq!((run.ok(), world.read("answer.txt")), ("the answer\n".into(), "the answer".into()));
    assert!(world.model.last_request().text.contains(r"explain\n\n<stdin>\nPIPED-LOG") && !world.exists("refused"));
}

#[test]
fn exec_json_emits_these_events() {
    let world = world();
    let plan = |status: &str| call("update_plan", json!({ "plan": [{ "step": "fix", "status": status }] }));
    world
        .model
        .then([think("hm"), plan("in_progress")])
        .then(shell("echo hi"))
        .then(patch("*** Add File: x\n+x"))
        .then(plan("completed"));
    let events = Run::of(&mut world.command(&["exec", "--json", "-s", "workspace-write", "-"]), "from stdin").ok();
    let (started, rest) = events.split_once('\n').unwrap();
    assert!(started.starts_with(r#"{"type":"thread.started","thread_id":""#));
    insta::assert_snapshot!(rest.replace(world.root.to_str().unwrap(), ""));

    world.model.then(refuse(400, "bad", "no such widget"));
    let failed = world.run(&["exec", "--json", "again"]);
    assert_eq!((failed.code, each(&failed.json_lines()[2..], "type")), (Some(1), vec!["error", "turn.failed"]));
}

#[test]
fn exec_resume_takes_flags_on_either_side_and_otherwise_keeps_the_threads_settings() {
    let world = world();
    let thread =
        world.run(&["exec", "--json", "-m", "first", "-s", "workspace-write", "APPLE"]).json_lines()[0]["thread_id"]
            .take();
    world.model.then(shell("touch made"));
    world
        .run(&[
            "-c",
            "model_reasoning_effort=low",
            "exec",
            "-c",
            "developer_instructions=RULE",
            "resume",
            thread.as_str().unwrap(),
            "BANANA",
        ])
        .ok();
    let request = world.model.last_request();
    assert_eq!(json!([request.body["model"], request.body["reasoning"]["effort"]]), json!(["first", "low"]));
    assert!(world.exists("made") && request.text.contains("APPLE") && request.text.contains("RULE"));

    world.model.then(shell("touch refused"));
    world.run(&["exec", "resume", "--last", "-s", "read-only", "CHERRY"]).ok();
    assert!(!world.exists("refused") && world.model.last_request().text.contains("BANANA"));
}

#[test]
fn exec_names_the_cause_and_the_cure_of_each_mistake() {
    let mut world = world();
    let fails_with = |world: &World, code, arguments: &[&str], words: &[&str]| {
        let run = world.run(&[&["exec"], arguments].concat());
        assert!(
            run.code == Some(code) && run.stdout.is_empty() && words.iter().all(|word| run.stderr.contains(word)),
            "{run:?}"
        );
        assert_eq!(run.stderr.matches("error: ").count(), 1, "{run:?}");
    };
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let unreachable = format!("model_providers.scripted={{ base_url = 'http://{closed}', request_max_retries = 1 }}");
    fails_with(&world, 2, &["resume", "--last", "hi"], &["--all"]);
    fails_with(&world, 1, &["-c", &unreachable, "hi"], &["cannot reach the model", "base_url"]);
    fails_with(&world, 1, &["-c", "model_provider=nobody", "hi"], &["[model_providers.nobody]"]);
    fails_with(&world, 2, &["-c", "sandbox_mode=nonsense", "hi"], &["sandbox_mode", "workspace-write"]);
    fails_with(&world, 2, &["-p", "nobody", "hi"], &["[profiles.nobody]"]);
    fails_with(&world, 2, &["-C", "missing", "hi"], &["cannot work in", "missing"]);
    fails_with(&world, 2, &["-C", "../user", "--full-auto", "hi"], &["--skip-git-repo-check"]);
    fails_with(&world, 2, &["-i", "missing.png", "hi"], &["missing.png"]);
    fails_with(&world, 2, &["-o", "missing/answer", "hi"], &["missing/answer"]);
    fails_with(&world, 2, &["fork", "--last", "id", "hi"], &["not both"]);
    fails_with(&world, 2, &["fork", "00000000-0000-0000-0000-000000000000", "hi"], &["no rollout found"]);
    fails_with(&world, 2, &["resume", "--last", "--output-schema", ".git/HEAD", "hi"], &["JSON Schema", "line 1"]);
    world.write("schema.json", r#"{ "type": "text" }"#);
    fails_with(&world, 2, &["--output-schema", "schema.json", "hi"], &["JSON Schema", "at /type"]);
    world.write("schema.json", b"{ \"required\": [\"caf\xe9\"] }");
    fails_with(&world, 2, &["--output-schema", "schema.json", "hi"], &["not UTF-8"]);
    fails_with(&world, 2, &[], &["empty"]);
    assert!(world.model.requests().is_empty());
    world.variables.remove("SCRIPTED_API_KEY");
    fails_with(&world, 1, &["hi"], &["set SCRIPTED_API_KEY"]);
    world.configure("sandbox_mode = read-only");
    fails_with(&world, 1, &["hi"], &["config.toml:6:"]);
}

#[test]
fn a_signal_interrupts_exec_and_shows_in_its_exit_code() {
    for (name, code) in [("INT", 130), ("TERM", 143)] {
        let (world, sleep) = (world(), unique_sleep());
        world.model.then(shell(&sleep));
        let exec =
            world.command(&["exec", "--json", "hi"]).stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
        wait_until("the command runs", || is_running(&sleep));
        signal(&exec, name);
        let output = exec.wait_with_output().unwrap();
        assert!(output.status.code() == Some(code) && !is_running(&sleep));
        assert!(String::from_utf8(output.stdout).unwrap().lines().last().unwrap().contains("turn.failed"));
    }
}

const SCHEMA: &str = r##"{
    "type": "object", "properties": { "n": { "$ref": "#/$defs/count" } }, "required": ["n"],
    "$defs": { "count": { "type": "integer" } }
}"##;

#[test]
fn exec_sends_an_answer_back_until_it_fits_and_shows_that_as_one_turn() {
    let world = world();
    let utf16: Vec<u8> =
        format!("\u{feff}{}", SCHEMA.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    world.write("schema.json", utf16);
    world.model.then(say("seven")).then(say(r#"{"n": "7"}"#)).then(say(r#"{"n": 7}"#));
    let run = world.run(&["exec", "--json", "--output-schema", "schema.json", "-o", "answer", "count"]);
    let (events, repair) = (run.json_lines(), world.model.last_request());
    let turns: Vec<&str> = each(&events, "type").into_iter().filter(|kind| !kind.starts_with("item.")).collect();
    assert_eq!(turns, ["thread.started", "turn.started", "turn.completed"]);
    assert_eq!((run.code, &events.last().unwrap()["usage"]["input_tokens"]), (Some(0), &json!(300)));
    assert_eq!(events[events.len() - 2]["item"]["text"], world.read("answer"));
    assert_eq!(world.read("answer"), r#"{"n": 7}"#);
    assert!(repair.text.contains("at /n:") && repair.body["text"]["format"]["type"] == "json_schema");

    world.model.forget_requests();
    let run = world.run(&["exec", "--output-schema", "schema.json", "-o", "never", "count"]);
    assert!(run.code == Some(1) && run.stdout.is_empty() && run.stderr.contains("it is not JSON"), "{run:?}");
    assert!(world.model.requests().len() == 3 && !world.exists("never"));
}

#[test]
fn exec_does_not_fetch_what_a_schema_refers_to() {
    let world = world();
    world.model.serve_page("/schema", &json!({ "type": "object" }));
    world.write("other.json", "{}");
    let page = format!("http://127.0.0.1:{}/schema", world.model.port());
    for target in [page, format!("file://{}", world.path("other.json").display())] {
        world.write("schema.json", json!({ "$ref": target }).to_string());
        let run = world.run(&["exec", "--output-schema", "schema.json", "hi"]);
        assert!(run.code == Some(2) && run.stderr.contains(&target), "{run:?}");
    }
}

#[test]
fn exec_json_closes_its_stream_however_the_run_fails() {
    let world = world();
    world.write("schema.json", SCHEMA);
    world.write("out/keep", "");
    world.model.then(shell("rm -r out"));
    for (arguments, code) in [
        (&["--full-auto", "-o", "out/answer", "hi"][..], 1),
        (&["--output-schema", "schema.json", "hi"], 1),
        (&["-c", "model_provider=nobody", "hi"], 1),
        (&["resume", "nonsense", "hi"], 2),
        (&[], 2),
    ] {
        let run = world.run(&[&["exec", "--json"], arguments].concat());
        let events = run.json_lines();
        let closing =
            events.iter().position(|event| event["type"] == "turn.failed" || event["type"] == "turn.completed");
        assert_eq!((run.code, closing), (Some(code), Some(events.len() - 1)), "{run:?}");
        assert!(run.stderr.contains(events[events.len() - 1]["error"]["message"].as_str().unwrap()));
    }
}

#[test]
fn a_signal_ends_the_wait_for_stdin_with_a_closing_event() {
    let world = world();
    let mut exec = Client::spawn(world.command(&["exec", "--json", "-"]));
    // This is more than a pipe holds, so by its end exec is reading.
    exec.send_bytes(&[b'x'; 1 << 20]);
    signal(&exec.child, "TERM");
    exec.next_where(|event| event["type"] == "turn.failed");
    assert_eq!((exec.stop(), world.model.requests().len()), (Some(143), 0));
}

#[test]
fn exec_goes_on_without_a_pipe_that_stays_silent() {
    let world = world();
    let mut exec = world.command(&["exec", "hi"]);
    let mut exec = exec.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _open = exec.stdin.take();
    let output = exec.wait_with_output().unwrap();
    assert!(output.stdout == b"done\n" && String::from_utf8(output.stderr).unwrap().contains("Nothing came on stdin"));
}

#[cfg(target_os = "linux")]
#[test]
fn exec_waits_for_a_slow_command_before_it_in_a_pipeline() {
    for wrapper in ["", "timeout 60"] {
        let world = world();
        let script = r#"touch log; { until [ -s log ]; do sleep 0.02; done; echo LATE; } | $1 "$0" exec hi 2>log"#;
        Run::of(world.other_command("bash").args(["-c", script]).arg(&world.program).arg(wrapper), "").ok();
        assert!(world.read("log").starts_with("Waiting for") && world.model.last_request().text.contains("LATE"));
    }
}

#[test]
fn exec_fork_goes_on_in_a_copy() {
    let world = world();
    let thread = |arguments: &[&str]| {
        world.run(&[&["exec", "--json"], arguments].concat()).json_lines()[0]["thread_id"].as_str().unwrap().to_owned()
    };
    let first = thread(&["APPLE"]);
    assert_eq!(world.run(&["exec", "-i", "missing.png", "refused"]).code, Some(2));
    assert_eq!(thread(&["resume", "--last", "again"]), first);
    let fork = thread(&["fork", &first, "-m", "other", "BANANA"]);
    assert!(fork != first && thread(&["fork", "--last", "CHERRY"]) != fork);
    let request = world.model.last_request();
    assert!(request.body["model"] == "other" && request.text.contains("APPLE") && request.text.contains("BANANA"));

    assert_eq!(thread(&["resume", &first, "DATE"]), first);
    let request = world.model.last_request();
    assert!(request.body["model"] == "gpt-5.5" && !request.text.contains("BANANA"));
}

#[test]
fn a_resumed_thread_needs_a_repository_to_write_in_too() {
    let world = world();
    world.run(&["exec", "-C", "../user", "look"]).ok();
    for action in ["resume", "fork"] {
        let run = world.run(&["exec", action, "--last", "--all", "-s", "workspace-write", "write"]);
        assert!(run.code == Some(2) && run.stderr.contains("--skip-git-repo-check"), "{run:?}");
    }
    assert!(world.run(&["exec", "resume", "--last", "--all", "look"]).stderr.contains("read-only"));
}

#[test]
fn exec_does_not_write_its_answer_through_a_link_that_the_agent_made() {
    let world = world();
    world.write("../user/precious", "mine");
    world.model.then(shell("ln -s ../user/precious answer"));
    let run = world.run(&["exec", "--full-auto", "-o", "answer", "hi"]);
    assert!(run.code == Some(1) && run.stderr.contains("symbolic link"), "{run:?}");
    assert_eq!(world.read("../user/precious"), "mine");
    assert_eq!(world.run(&["exec", "-o", "/dev/stdout", "hi"]).ok(), "done\ndone");
}

#[test]
fn each_refusal_names_a_flag_and_that_flag_lifts_it() {
    let world = world();
    let outside = world.user.to_str().unwrap();
    for (step, before, flag) in [
        (patch("*** Add File: a\n+a"), &[][..], ["--sandbox", "workspace-write"]),
        (shell("touch b"), &[], ["--sandbox", "workspace-write"]),
        (patch("*** Add File: ../user/new/c\n+c"), &["--full-auto"], ["--add-dir", outside]),
        (shell("touch d"), &["--full-auto", "-c", "approval_policy=untrusted"], ["-c", "approval_policy=never"]),
        (shell("touch .git/index.lock"), &["--full-auto"], ["--allow-commit", ""]),
    ] {
        let flag = flag.join(" ");
        let flag = flag.trim();
        world.model.then(step.clone());
        let refused = world.run(&[&["exec", "hi"], before].concat());
        assert!(refused.stderr.contains(&format!("pass {flag}")), "{refused:?}");

        world.model.then(step);
        let lifted =
            world.run(&[&["exec", "--json", "hi"], before, &Vec::from_iter(flag.splitn(2, ' '))].concat()).ok();
        assert!(lifted.contains(r#""status":"completed""#) && !lifted.contains(r#""type":"error""#), "{lifted}");
    }

    world.write(
        world.home.join("rules/a.rules"),
        r#"prefix_rule(pattern=["rm"], decision="forbidden", justification="WHY")"#,
    );
    world.model.then([shell("rm a"), escalated("true")]);
    let events = world.run(&["exec", "--json", "--full-auto", "hi"]).ok();
    assert!(
        ["a rule forbids it: WHY", "no flag lifts a rule", "asked to leave the sandbox"]
            .iter()
            .all(|said| events.contains(said)),
        "{events}"
    );
}

#[test]
fn a_sandbox_flag_takes_a_resumed_thread_out_of_plan_mode() {
    let world = world();
    let (mut client, thread) = world.play(json!({}));
    let plan = json!({ "mode": "plan", "settings": { "model": "" } });
    client.call("thread/settings/update", json!({ "threadId": thread, "collaborationMode": plan }));
    world.model.then(shell("touch made")).then(say("no")).then(shell("touch made"));
    assert!(world.run(&["exec", "resume", &thread, "go"]).stderr.contains("plan mode") && !world.exists("made"));
    world.run(&["exec", "resume", &thread, "-s", "workspace-write", "go"]).ok();
    assert!(world.exists("made"));
}

#[test]
fn on_a_terminal_progress_is_live_and_coloured_unless_no_color_is_set() {
    for is_coloured in [true, false] {
        let mut world = world();
        world.variables.insert("TERM", "xterm".into());
        world.variables.extend((!is_coloured).then(|| ("NO_COLOR", "1".into())));
        world
            .model
            .then(patch("*** Add File: a\n+ADDED"))
            .then(shell("echo WAIT''ING; until [ -e go ]; do sleep 0.05; done"));

        let ours = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        pty::grantpt(&ours).and_then(|()| pty::unlockpt(&ours)).unwrap();
        let name = pty::ptsname(&ours, Vec::new()).unwrap();
        let theirs = rustix::fs::open(name, OFlags::WRONLY | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
        let mut exec = world
            .command(&["exec", "--full-auto", "hi"])
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(theirs)
            .spawn()
            .unwrap();

        let mut shown = String::new();
        for byte in BufReader::new(File::from(ours)).bytes().map_while(Result::ok) {
            shown.push(byte.into());
            if shown.ends_with(" s, 220 tokens  WAITING") {
                world.write("go", "");
            }
        }
        assert!(exec.wait().unwrap().success() && world.exists("go") && shown.contains("330 tokens"), "{shown:?}");
        assert!(shown.contains("ADDED") && shown.contains("\x1b[32m  ADDED") == is_coloured, "{shown:?}");
    }
}

#[test]
fn a_sub_agents_work_is_shown_and_its_words_are_not_taken_for_the_answer() {
    let world = world();
    delegate(&world, shell("echo FROM''CHILD"));
    let run = world.run(&["exec", "--json", "go"]);
    let events = run.json_lines();
    let items = |kind: &str| -> Vec<&Value> {
        let completed = events.iter().filter(|event| event["type"] == "item.completed").map(|event| &event["item"]);
        completed.filter(|item| item["type"] == kind).collect()
    };
    let (spawn, command) = (items("collab_tool_call")[0], items("command_execution")[0]);
    assert!(spawn["tool"] == "spawn_agent" && command["thread_id"] == spawn["receiver_thread_ids"][0]);
    assert!(each(items("agent_message"), "text").iter().all(|text| *text == "PARENT SAYS"));
    assert_eq!(events.last().unwrap()["usage"]["input_tokens"], 100 * world.model.requests().len());

    let run = world.run(&["exec", "go"]);
    assert!(run.stderr.contains("[sub-agent] $ echo") && run.stderr.contains("FROMCHILD"), "{run:?}");
    assert_eq!(run.ok(), "PARENT SAYS\n");
}

#[test]
fn hooks_that_object_or_break_are_shown() {
    let world = world();
    let hook = |command: &str| json!([{ "hooks": [{ "type": "command", "command": command }] }]);
    let hooks = json!({ "hooks": { "PreToolUse": hook("echo NOT TODAY >&2; exit 2"), "Stop": hook("exit 7") } });
    world.write(world.home.join("hooks.json"), hooks.to_string());
    for format in ["--json", "--color=never"] {
        world.model.then(shell("true"));
        let run = world.run(&["exec", format, "go"]);
        let shown = run.stdout + &run.stderr;
        assert!(
            ["a PreToolUse hook", "objected: NOT TODAY", "a Stop hook", "hooks.json failed"]
                .iter()
                .all(|words| shown.contains(words)),
            "{shown}"
        );
    }
}

#[test]
fn a_clients_tools_and_questions_do_not_hold_up_a_resumed_thread() {
    let world = world();
    let (_, thread) = world.play(json!({ "approvalPolicy": "on-request", "dynamicTools": [{ "name": "lookup" }] }));
    let question = json!({ "questions": [{ "id": "db", "question": "Which database?" }] });
    world.model.then([call("lookup", json!({})), call("request_user_input", question), escalated("touch ../outside")]);
    let events = world.run(&["exec", "--json", "resume", &thread, "go"]).ok();
    assert!(events.contains(r#""tool":"lookup","arguments":{},"status":"failed""#), "{events}");
    assert!(world.model.last_request().outputs()[1].contains("no answer") && !world.exists("../outside"));
}

#[test]
fn an_mcp_tool_that_needs_approval_names_the_flag_that_gives_it_which_a_review_ignores() {
    let (world, server) =
        (world(), McpServer::start([json!({ "name": "a.echo", "inputSchema": { "type": "object" } })]));
    world.configure(&format!("[mcp_servers.web]\nurl = '{}'\nrequired = true", server.url()));
    let run = |arguments: &[&str]| {
        world.model.then(call("mcp__web__a_echo", json!({ "say": "HELLO" })));
        let events = world.run(&[&["exec", "--json"], arguments].concat()).json_lines();
        let completed = events.into_iter().filter(|event| event["type"] == "item.completed");
        completed.map(|mut event| event["item"].take()).collect::<Vec<_>>()
    };
    let refused = run(&["go"]);
    assert!(refused[0]["type"] == "mcp_tool_call" && refused[0]["status"] == "failed");
    let setting = refused[1]["message"].as_str().unwrap().split('\'').nth(1).unwrap();
    run(&["-c", setting, "review", "it"]);
    assert!(server.received("tools/call").is_empty());

    let called = &run(&["-c", setting, "go"])[0];
    assert_eq!(json!([called["server"], called["tool"], called["status"]]), json!(["web", "a.echo", "completed"]));
    assert!(called["result"]["content"][0]["text"].as_str().unwrap().contains("HELLO"));
}

#[test]
fn a_thread_goes_on_at_the_address_that_it_was_given_or_not_at_all() {
    let (world, other) = (world(), Model::start());
    let address = format!("model_providers.scripted.base_url={}", other.url());
    world.run(&["exec", "-c", &address, "one"]).ok();
    world.run(&["exec", "resume", "--last", "two"]).ok();

    let header = "model_providers.scripted.http_headers.x-key=SECRET";
    world.run(&["exec", "-c", &address, "-c", header, "three"]).ok();
    assert!(world.run(&["exec", "resume", "--last", "four"]).stderr.contains("give its settings again"));
    world.run(&["exec", "-c", &address, "-c", header, "resume", "--last", "five"]).ok();
    assert_eq!((other.requests().len(), world.model.requests().len()), (4, 0));
}

#[test]
fn the_answer_file_is_never_emptied_waited_on_or_mixed_with_events() {
    let world = world();
    world.write("answer", "KEEP");
    world.model.then(think("nothing to say"));
    let run = world.run(&["exec", "-o", "answer", "go"]);
    assert!(run.code == Some(1) && run.stderr.contains("the agent gave none"), "{run:?}");
    assert_eq!(world.read("answer"), "KEEP");

    world.model.then(shell("mkfifo pipe"));
    assert!(world.run(&["exec", "--full-auto", "-o", "pipe", "go"]).stderr.contains("no longer a regular file"));
    for path in ["/dev/stdout", "missing/"] {
        assert_eq!(world.run(&["exec", "--json", "-o", path, "go"]).code, Some(2));
    }
}

#[test]
fn a_file_that_would_let_every_answer_through_is_no_schema() {
    let world = world();
    for (text, why) in
        [(r#"{"name": "x", "schema": {"type": "object"}}"#, "its `schema` member"), (r#"{"n": 7}"#, "no `type`")]
    {
        world.write("schema.json", text);
        let run = world.run(&["exec", "--output-schema", "schema.json", "go"]);
        assert!(run.code == Some(2) && run.stderr.contains(why), "{run:?}");
    }
}

#[test]
fn an_open_pipe_that_has_sent_only_a_newline_is_silent() {
    let world = world();
    let (reader, mut writer) = std::io::pipe().unwrap();
    std::io::Write::write_all(&mut writer, b"\n").unwrap();
    assert_eq!(world.command(&["exec", "go"]).stdin(reader).output().unwrap().stdout, b"done\n");
}
