//! The other ways in: `exec`, the MCP server and the demo.

use std::process::{Command, Stdio};

use latigo_testkit::*;

use crate::{each, world};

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
    let fails_with = |world: &World, arguments: &[&str], words: &[&str]| {
        let run = world.run(&[&["exec"], arguments].concat());
        assert!(
            run.code == Some(1) && run.stdout.is_empty() && words.iter().all(|word| run.stderr.contains(word)),
            "{run:?}"
        );
        assert_eq!(run.stderr.matches("error: ").count(), 1, "{run:?}");
    };
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let unreachable = format!("model_providers.scripted={{ base_url = 'http://{closed}', request_max_retries = 1 }}");
    fails_with(&world, &["-c", &unreachable, "hi"], &["cannot reach the model", "base_url"]);
    fails_with(&world, &["-c", "model_provider=nobody", "hi"], &["[model_providers.nobody]"]);
    fails_with(&world, &["-c", "sandbox_mode=nonsense", "hi"], &["sandbox_mode", "workspace-write"]);
    fails_with(&world, &["-C", "missing", "hi"], &["cannot work in", "missing"]);
    fails_with(&world, &["-C", "../user", "--full-auto", "hi"], &["--skip-git-repo-check"]);
    fails_with(&world, &["-i", "missing.png", "hi"], &["missing.png"]);
    fails_with(&world, &["resume", "--last", "--all", "--output-schema", ".git/HEAD", "hi"], &["not a JSON Schema"]);
    fails_with(&world, &[], &["empty"]);
    world.variables.remove("SCRIPTED_API_KEY");
    fails_with(&world, &["hi"], &["set SCRIPTED_API_KEY"]);
    world.configure("sandbox_mode = read-only");
    fails_with(&world, &["hi"], &["config.toml:6:"]);
}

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
fn a_signal_interrupts_exec_and_shows_in_its_exit_code() {
    for (signal, code) in [("INT", 130), ("TERM", 143)] {
        let (world, sleep) = (world(), unique_sleep());
        world.model.then(shell(&sleep));
        let exec =
            world.command(&["exec", "--json", "hi"]).stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
        wait_until("the command runs", || is_running(&sleep));
        Run::of(Command::new("sh").args(["-c", &format!("kill -{signal} {}", exec.id())]), "").ok();
        let output = exec.wait_with_output().unwrap();
        assert!(output.status.code() == Some(code) && !is_running(&sleep));
        assert!(String::from_utf8(output.stdout).unwrap().lines().last().unwrap().contains("turn.failed"));
    }
}

struct Mcp(Client, u64);

impl Mcp {
    fn connect(world: &World) -> Self {
        let mut mcp = Self(Client::spawn(world.command(&["mcp-server"])), 0);
        mcp.call("initialize", json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } }));
        mcp.0.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        mcp
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.1 += 1;
        self.0.send(&json!({ "jsonrpc": "2.0", "id": self.1, "method": method, "params": params }));
        self.0.response(self.1).unwrap()
    }

    fn tool(&mut self, name: &str, arguments: Value) -> Value {
        self.call("tools/call", json!({ "name": name, "arguments": arguments }))
    }
}

#[test]
fn the_mcp_server_starts_a_thread_and_goes_on_with_it_after_a_restart() {
    let world = world();
    world.model.then([shell("touch made"), escalated("touch ../outside")]).then(say("APPLE")).then(say("BANANA"));
    let mut mcp = Mcp::connect(&world);
    assert_eq!(each(mcp.call("tools/list", json!({}))["tools"].as_array().unwrap(), "name"), ["codex", "codex-reply"]);
    let first =
        mcp.tool("codex", json!({ "prompt": "one", "sandbox": "workspace-write", "approval-policy": "on-request" }));
    assert!(first["content"][0]["text"] == "APPLE" && world.exists("made") && !world.exists("../outside"));
    assert_eq!(mcp.0.stop(), Some(0));

    let (mut mcp, thread) = (Mcp::connect(&world), &first["structuredContent"]["threadId"]);
    let second = mcp.tool("codex-reply", json!({ "prompt": "two", "threadId": thread }));
    assert_eq!(second["structuredContent"], json!({ "threadId": thread, "content": "BANANA" }));
    world.model.then(refuse(400, "bad", "no such widget"));
    for (name, arguments) in [
        ("codex", json!({ "prompt": "x" })),
        ("codex", json!({ "prompt": "x", "sandbx": "read-only" })),
        ("codex-reply", json!({ "prompt": "x", "threadId": "x" })),
    ] {
        assert_eq!(mcp.tool(name, arguments)["isError"], true);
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
