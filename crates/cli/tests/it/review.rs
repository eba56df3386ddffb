//! Code review: `review/start`, `latigo review` and `exec review`.

use latigo_testkit::*;

use crate::{assert_all_ended, each, has_program, world};

fn git(world: &World, arguments: &[&str]) -> String {
    let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
    Run::of(world.other_command("git").args(identity).args(arguments), "").ok().trim().into()
}

fn commit(world: &World, file: &str, text: &str) -> String {
    world.write(file, format!("{text}\n"));
    git(world, &["add", "--", file]);
    git(world, &["commit", "-m", file]);
    git(world, &["rev-parse", "HEAD"])
}

/// An answer with one finding for each priority.
fn findings(world: &World, priorities: &[u8]) -> Step {
    let finding = |priority: &u8| {
        let location =
            json!({ "absolute_file_path": world.path("src/a b.py"), "line_range": { "start": 3, "end": 4 } });
        json!({ "title": format!("[P{priority}] Divides by zero"), "body": "With [] or {}.", "priority": priority, "code_location": location })
    };
    let verdict = if priorities.is_empty() { "patch is correct" } else { "patch is incorrect" };
    let findings: Value = priorities.iter().map(finding).collect();
    say(&json!({ "findings": findings, "overall_correctness": verdict, "overall_explanation": "SUMMARY" }).to_string())
}

fn start(client: &mut Client, thread: &str) -> String {
    let target = json!({ "type": "custom", "instructions": "the parser" });
    let started = client.call("review/start", json!({ "threadId": thread, "target": target, "delivery": "inline" }));
    assert_eq!(started["reviewThreadId"], thread);
    started["turn"]["id"].as_str().unwrap().into()
}

#[test]
fn the_reviewer_starts_afresh_and_the_thread_keeps_and_knows_its_findings() {
    let world = world();
    world.configure("review_model = 'critic'");
    world.write("AGENTS.md", "HOUSE RULES");
    world.model.then(say("EARLIER")).then([think("hm"), shell("echo SCRATCH")]).then(findings(&world, &[2, 1]));
    let (mut client, thread) = world.play(json!({}));
    client.log.clear();
    let turn = start(&mut client, &thread);
    assert_eq!(client.finish(&turn)["status"], "completed");
    let asked = world.model.last_request();
    assert!(asked.body["model"] == "critic" && asked.text.contains("the parser") && asked.text.contains("HOUSE RULES"));
    assert!(!asked.text.contains("EARLIER") && !asked.text.contains("propose_plan"));

    let kinds =
        ["userMessage", "enteredReviewMode", "reasoning", "commandExecution", "exitedReviewMode", "agentMessage"];
    assert_eq!(each(&client.items(""), "type"), kinds);
    assert_eq!(client.streamed("item/commandExecution/outputDelta"), "SCRATCH\n");
    assert_eq!(client.seen("thread/tokenUsage/updated").last().unwrap()["tokenUsage"]["total"]["inputTokens"], 300);
    assert_all_ended(&client);
    client.stop();

    let mut client = world.connect();
    let exited = client.history(&thread)[1]["items"][4].take();
    let location = json!({ "path": "src/a b.py", "startLine": 3, "endLine": 4 });
    let first = json!({ "priority": "P1", "title": "Divides by zero", "body": "With [] or {}.", "location": location });
    assert_eq!((&exited["report"]["findings"][0], &exited["report"]["verdict"]), (&first, &json!("incorrect")));
    client.turn(&thread, "fix them");
    let asked = world.model.last_request();
    assert!(asked.body["model"] == "gpt-5.5" && asked.text.contains("[P1] Divides by zero — src/a b.py:3-4"));
    assert!(asked.text.contains("EARLIER") && !asked.text.contains("SCRATCH"));
}

#[test]
fn a_reviewer_can_write_nothing_and_ask_nothing_whatever_the_thread_may() {
    let world = world();
    world.write(world.home.join("rules/a.rules"), r#"prefix_rule(pattern=["touch"], decision="allow")"#);
    let wider = call("request_permissions", json!({ "permissions": { "file_system": { "write": ["."] } } }));
    world.model.then([wider, shell("touch a"), escalated("mkdir b"), patch("*** Add File: c\n+c"), shell("echo > d")]);
    world.model.then(findings(&world, &[])).then(shell("touch e"));
    let mut client = world.connect();
    client.answer = Some(json!({ "decision": "accept" }));
    let thread = client.thread(json!({ "sandbox": "danger-full-access", "approvalPolicy": "on-request" }));
    let turn = start(&mut client, &thread);
    client.finish(&turn);
    assert!(
        world.model.last_request().outputs().len() == 5 && !["a", "b", "c", "d"].iter().any(|file| world.exists(file))
    );
    assert!(!client.log.iter().any(|message| message.get("method").is_some() && message.get("id").is_some()));
    client.turn(&thread, "go on");
    assert!(world.exists("e"), "the thread has its own rights again");
}

#[test]
fn a_review_that_is_interrupted_or_fails_still_leaves_review_mode() {
    let (world, sleep) = (world(), unique_sleep());
    world.model.then(shell(&sleep)).then(refuse(401, "invalid_api_key", "no such key"));
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    let turn = start(&mut client, &thread);
    wait_until("the command runs", || is_running(&sleep));
    let another = json!({ "threadId": thread, "target": { "type": "custom", "instructions": "more" } });
    assert!(client.refusal("review/start", another).contains("still running"));
    client.call("turn/interrupt", json!({ "threadId": thread }));
    assert!(client.finish(&turn)["status"] == "interrupted" && !is_running(&sleep));

    let turn = start(&mut client, &thread);
    assert_eq!(client.finish(&turn)["error"]["codexErrorInfo"], "unauthorized");
    let exited = client.items("exitedReviewMode");
    assert!(exited.len() == 2 && exited.iter().all(|item| item.get("report").is_none()));
    assert_all_ended(&client);
}

#[test]
fn each_target_shows_the_reviewer_its_own_change() {
    if !has_program("git") {
        return;
    }
    let world = world();
    let clean = findings(&world, &[]);
    world.model.otherwise(move |_| clean.clone().into());
    let shown = |arguments: &[&str]| {
        world.run(&[&["review"], arguments].concat()).ok();
        let sent = &world.model.last_request().text;
        ["FIRST", "THEIRS", "OURS", "STAGED", "UNSTAGED", "UNTRACKED", "IGNORED"]
            .into_iter()
            .filter(|line| sent.contains(&format!("+{line}")))
            .collect::<Vec<_>>()
    };
    world.write("first", "FIRST\n");
    assert_eq!(shown(&["--uncommitted"]), ["FIRST"], "a repository needs no commit yet");
    let first = commit(&world, "first", "FIRST");
    let base = "a;$(touch>pwned)`id`";
    git(&world, &["checkout", "-b", base]);
    commit(&world, "theirs", "THEIRS");
    git(&world, &["checkout", "main"]);
    commit(&world, "ours", "OURS");

    world.model.forget_requests();
    let nothing = world.run(&["review", "--uncommitted", "--fail-on", "P3"]).ok();
    assert!(nothing.contains("no changes") && world.model.requests().is_empty());

    world.write("staged", "STAGED\n");
    git(&world, &["add", "staged"]);
    world.write("first", "UNSTAGED\n");
    world.write("deep/-é \"new\"", "UNTRACKED\n");
    world.write("ignored", "IGNORED\n");
    world.write(".git/info/exclude", "ignored\n");
    assert_eq!(shown(&["--uncommitted", "-C", "deep"]), ["STAGED", "UNSTAGED", "UNTRACKED"]);
    assert_eq!(shown(&["--base", base]), ["OURS", "STAGED", "UNSTAGED"]);
    assert_eq!(shown(&["--commit", "HEAD", "--title", "ours"]), ["OURS"]);
    assert_eq!(shown(&["--commit", &first]), ["FIRST"]);

    world.write("first", "UNSTAGED\n".repeat(100_000));
    assert!(shown(&["--uncommitted"]).is_empty(), "a large change is listed, not cut");
    let sent = &world.model.last_request().text;
    assert!(sent.contains(r"100000\t1\tfirst") && sent.contains("deep/-é") && !world.exists("pwned"));
}

#[test]
fn a_target_that_cannot_be_reviewed_names_the_cause() {
    if !has_program("git") {
        return;
    }
    let world = world();
    commit(&world, "a", "a");
    commit(&world, "b", "b");
    git(&world, &["clone", "--depth=1", &format!("file://{}", world.cwd.display()), "../shallow"]);
    for (arguments, code, cause) in [
        (&["--base", "nowhere"][..], 2, "origin/main"),
        (&["--base=--output=pwned"], 2, "no branch or commit"),
        (&["--commit", "^HEAD"], 2, "no branch or commit"),
        (&["--commit", "HEAD", "-C", "../shallow"], 1, "--unshallow"),
        (&["--uncommitted", "-C", "../user"], 2, "not in a git repository"),
        (&["-"], 2, "empty"),
        (&["--uncommitted", "-i", "a"], 2, "--image"),
        (&["--base", "main", "also this"], 2, "cannot be used with"),
        (&["--uncommitted", "--fail-on", "high"], 2, "P0, P1"),
        (&[], 2, "--uncommitted"),
    ] {
        let run = world.run(&[&["review"], arguments].concat());
        assert!(run.code == Some(code) && run.stderr.contains(cause), "{run:?}");
    }
    assert!(world.model.requests().is_empty());
}

#[test]
fn findings_print_as_text_json_or_sarif_and_set_the_exit_code() {
    let world = world();
    world.configure("review_model = 'critic'");
    let review = |priorities: &[u8], arguments: &[&str]| {
        world.model.then(findings(&world, priorities));
        world.run(&[arguments, &["the parser"]].concat())
    };
    let text = review(&[1], &["review"]);
    assert!(text.stderr.starts_with("critic (scripted), read-only"), "{text:?}");
    assert_eq!(text.ok(), "SUMMARY\n\n- [P1] Divides by zero — src/a b.py:3-4\n  With [] or {}.\n");
    for (priorities, gate, code) in [(&[2, 3][..], "P1", 0), (&[2, 1], "p1", 3), (&[0], "1", 3), (&[], "P3", 0)] {
        let run = review(priorities, &["review", "--format", "json", "--fail-on", gate]);
        let report: Value = serde_json::from_str(&run.stdout).unwrap();
        assert_eq!((run.code, report["findings"].as_array().unwrap().len()), (Some(code), priorities.len()));
    }

    let run =
        review(&[3, 0], &["exec", "--json", "-m", "chosen", "review", "--format=sarif", "-o", "out", "--fail-on=0"]);
    let events = run.json_lines();
    assert!(run.code == Some(3) && events.last().unwrap()["type"] == "turn.failed");
    assert!(
        events[2]["item"]["report"]["findings"][0]["priority"] == "P0"
            && world.model.last_request().body["model"] == "chosen"
    );
    insta::assert_snapshot!(world.read("out").replace(env!("CARGO_PKG_VERSION"), "VERSION"));
}

#[test]
fn an_answer_that_is_not_findings_is_shown_and_never_passes_the_gate() {
    let world = world();
    let clean = r#"{"findings": [], "overall_correctness": "patch is correct"}"#;
    for (answer, code) in [
        (format!("```json\n{clean}\n```\n"), 0),
        ("a.py divides by zero".into(), 4),
        (format!("It divides by zero, although a comment says {clean}"), 4),
        ("{}".into(), 4),
        (clean.replace("[]", "null"), 4),
        (clean.replace("[]", r#"[{"title": "No priority"}]"#), 4),
        (clean.replace("[]", r#"[{"title": "[P0] Says two things", "priority": 3}]"#), 3),
        (clean.replace("is correct", "is incorrect"), 4),
        (clean.replace("patch is correct", "inconclusive"), 4),
        (String::new(), 1),
    ] {
        let said = answer.clone();
        world.model.otherwise(move |_| say(&said).into());
        assert_eq!(world.run(&["review", "it", "--fail-on", "P1"]).code, Some(code), "{answer}");
    }

    world.model.then(say("PROSE")).then(refuse(400, "bad", "no schemas here"));
    assert_eq!(world.run(&["review", "it"]).ok(), "PROSE\n");
    world.model.then(say("PROSE")).then(say("MORE PROSE"));
    let run = world.run(&["review", "it", "--format", "sarif"]);
    let sarif = serde_json::from_str::<Value>(&run.stdout).unwrap()["runs"][0].take();
    assert!(
        run.code == Some(4)
            && sarif.get("results").is_none()
            && sarif["invocations"][0]["executionSuccessful"] == false
    );

    world.model.then(say("PROSE")).then(findings(&world, &[1]));
    assert_eq!(world.run(&["review", "it", "--fail-on", "P1"]).code, Some(3));
    assert_eq!(world.model.last_request().body["text"]["format"]["type"], "json_schema");
}

#[test]
fn the_reviewer_has_no_way_to_the_network_and_sees_what_is_only_staged() {
    if !has_program("git") {
        return;
    }
    let (world, server) = (world(), McpServer::start([mcp_tool("fetch")]));
    world.configure(&format!("web_search = 'live'\n[mcp_servers.s]\nrequired = true\nurl = '{}'", server.url()));
    git(&world, &["init"]);
    commit(&world, "file", "good");
    world.write("file", "STAGED\n");
    git(&world, &["add", "file"]);
    world.write("file", "good\n");
    world.model.then(findings(&world, &[]));
    world.run(&["review", "--uncommitted"]).ok();
    assert_eq!(
        ["+STAGED", "web_search", "mcp__s"].map(|text| world.model.last_request().text.contains(text)),
        [true, false, false]
    );
}
