//! The main job: one turn over the app server.

use latigo_testkit::*;

use crate::world;

/// Replaces what differs from run to run.
fn stable(world: &World, text: &str) -> insta::Settings {
    let mut settings = insta::Settings::clone_current();
    settings.set_description(text);
    settings.set_omit_expression(true);
    let root = world.root.to_str().unwrap().replace('.', r"\.");
    for (pattern, replacement) in [
        (root.as_str(), ""),
        (r"[0-9a-f]{8}-[0-9a-f-]{27}", "UUID"),
        (r"call_\d+", "CALL"),
        (r#""cursor":"\d+-\d+""#, r#""cursor":"C""#),
        (r#"(At|Ms)": ?\d+"#, r#"$1":0"#),
        (r#""processId":"\d+""#, r#""processId":"N""#),
        (r#""cliVersion":"[^"]+""#, r#""cliVersion":"V""#),
        (r"Chunk ID: \w+\\nWall time: [\d.]+", r"Chunk ID: C\nWall time: T"),
        (r"System: \w+, bash\\nDate: [\d-]+", r"System: S, bash\nDate: D"),
    ] {
        settings.add_filter(pattern, replacement);
    }
    settings
}

fn play_the_main_job(world: &World) -> Client {
    world.write("AGENTS.md", "Keep it short.\n");
    world.write("answer.txt", "41\n");
    world.model.then([think("check first"), shell("grep 42 answer.txt")]);
    world.model.then(patch("*** Update File: answer.txt\n@@\n-41\n+42"));
    world.model.then(escalated("echo fixed > ../report"));
    world.model.then(say_in_pieces(&["One test failed. ", "It passes now."]).with(json!({ "phase": "final_answer" })));
    let mut client = world.connect();
    client.answer = Some(json!({ "decision": "accept" }));
    let thread = client.thread(json!({ "approvalPolicy": "on-request" }));
    client.turn(&thread, "run tests and summarize failures");
    client
}

#[test]
fn the_main_job_streams_these_messages() {
    let world = world();
    let client = play_the_main_job(&world);
    assert_eq!((world.read("answer.txt"), world.read("../report")), ("42\n".into(), "fixed\n".into()));
    let transcript: Vec<String> = client.log[1..].iter().map(Value::to_string).collect();
    let transcript = transcript.join("\n");
    stable(&world, "all that the server sends after initialize").bind(|| insta::assert_snapshot!(transcript));
}

#[test]
fn the_main_job_sends_the_model_this_request() {
    let world = world();
    play_the_main_job(&world);
    let request = world.model.last_request();
    assert_eq!(request.headers["authorization"], format!("Bearer {API_KEY}"));
    assert!(request.headers["user-agent"].starts_with("latigo/"));
    let body = format!("{:#}", request.body);
    stable(&world, "the turn's last request").bind(|| insta::assert_snapshot!(body));
}

#[test]
fn calls_of_one_reply_run_at_once_and_come_back_in_call_order() {
    let world = world();
    // The first can finish only after the second has.
    world.model.then([
        shell("until [ -e second ]; do sleep 0.01; done; sleep 0.2; echo first"),
        shell("touch second; echo second"),
    ]);
    let (mut client, thread) = world.play(json!({}));
    let last_lines = || {
        world
            .model
            .last_request()
            .outputs()
            .iter()
            .map(|text| text.lines().last().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(last_lines(), ["first", "second"]);

    client.stop();
    world.connect().turn(&thread, "again");
    assert_eq!(last_lines(), ["first", "second"]);
}

#[test]
fn a_patch_waits_for_the_calls_before_it_and_holds_back_those_after() {
    let world = world();
    world.model.then([shell("sleep 0.2; echo a > f"), patch("*** Update File: f\n@@\n-a\n+b"), shell("cat f")]);
    world.play(json!({}));
    assert!(world.model.last_output().ends_with("Output:\nb\n"));
}

#[test]
fn many_threads_run_at_once() {
    let world = world();
    const THREADS: usize = 12;
    let meet = format!("mktemp here.XXXXXX; until [ $(ls here.* | wc -l) -ge {THREADS} ]; do sleep 0.05; done");
    world
        .model
        .otherwise(move |request| if request.outputs().is_empty() { shell(&meet).into() } else { say("met").into() });
    let mut client = world.connect();
    let turns: Vec<String> = (0..THREADS)
        .map(|_| {
            let thread = client.thread(json!({}));
            client.begin(&thread, "go")
        })
        .collect();
    turns.iter().for_each(|turn| assert_eq!(client.finish(turn)["status"], "completed"));
    assert!(client.items("commandExecution").iter().all(|item| item["exitCode"] == 0));
}

#[test]
fn a_command_that_cannot_start_is_still_an_item() {
    let world = world();
    world.model.then([call("exec_command", json!({ "cmd": "true", "workdir": "missing" })), shell("echo \0")]);
    let (client, _) = world.play(json!({}));
    let items = client.items("commandExecution");
    assert_eq!(items.iter().map(|item| &item["status"]).collect::<Vec<_>>(), ["failed", "failed"]);
    let request = world.model.last_request();
    assert!(
        request.outputs()[0].contains("cannot work in") && request.outputs()[1].contains("NUL"),
        "{:?}",
        request.outputs()
    );
}

#[test]
fn bad_calls_go_back_to_the_model_and_do_not_poison_the_thread() {
    let world = world();
    let same_id = || shell("echo x >> count").with(json!({ "call_id": "0" }));
    world.model.then([
        call("exec_command", json!({})).with(json!({ "arguments": "{\"cmd\": \"tou" })),
        call("tele port!", json!({})),
    ]);
    world
        .model
        .then([same_id(), same_id()])
        .then(same_id())
        .then(shell("true").with(json!({ "call_id": "x".repeat(100) })));
    let (client, _) = world.play(json!({}));
    assert_eq!(
        (world.read("count"), &client.seen("turn/completed")[0]["turn"]["status"]),
        ("x\nx\nx\n".into(), &json!("completed"))
    );

    let request = world.model.last_request();
    assert!(request.outputs()[0].contains("not valid") && request.outputs()[1].contains("There is no tool"));
    let calls: Vec<&Value> = request.input().iter().filter(|item| item["type"] == "function_call").collect();
    assert_eq!(calls[1]["name"], "tele_port_");
    assert!(calls.iter().all(|call| call["call_id"].as_str().unwrap().len() <= 64));
    assert!(calls.iter().all(|call| serde_json::from_str::<Value>(call["arguments"].as_str().unwrap()).is_ok()));
}

#[test]
fn each_request_extends_the_one_before_even_when_settings_change() {
    let world = world();
    world.write("AGENTS.md", "OLD-RULE");
    world.model.then([think("hm"), shell("true")]);
    let (mut client, thread) = world.play(json!({}));
    client.stop();
    world.write("AGENTS.md", "NEW-RULE");
    let mut client = world.connect();
    client.call("thread/resume", json!({ "threadId": thread, "sandbox": "read-only" }));
    client.turn(&thread, "more");

    for pair in world.model.requests().windows(2) {
        assert!(pair[1].text.starts_with(pair[0].text.strip_suffix("]}").unwrap()));
    }
    let last = &world.model.last_request().text;
    assert!(last.contains("NEW-RULE") && last.contains("read files but not write"));
}

#[test]
fn instruction_files_load_from_the_root_down_however_they_were_saved() {
    let world = world();
    world.write(world.home.join("AGENTS.md"), "GLOBAL-RULE");
    world.write("AGENTS.md", "\u{feff}ROOT-RULE é\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    world.write("pkg/AGENTS.md", "HIDDEN-RULE");
    world.write("pkg/AGENTS.override.md", "\u{feff}PKG-RULE");
    world.play(json!({ "cwd": "pkg" }));
    let text = world.model.last_request().text.clone();
    let places = ["GLOBAL-RULE", "ROOT-RULE é", "PKG-RULE"].map(|rule| text.find(rule).unwrap());
    assert!(places.is_sorted() && !text.contains("HIDDEN-RULE") && !text.contains('\u{feff}'));
}

#[test]
fn an_instruction_file_cannot_link_to_a_secret() {
    let world = world();
    world.write(world.user.join(".ssh/id_ed25519"), "CANARY");
    std::os::unix::fs::symlink(world.user.join(".ssh/id_ed25519"), world.path("AGENTS.md")).unwrap();
    let (client, _) = world.play(json!({ "sandbox": "danger-full-access" }));
    assert!(!world.model.last_request().text.contains("CANARY"));
    assert!(client.seen("warning")[0]["message"].as_str().unwrap().contains("AGENTS.md is ignored"));
}

#[test]
fn the_plan_and_an_image_reach_client_and_model() {
    const GIF: &[u8] = b"GIF89a\x01\x00\x01\x00\x80\x00\x00\x00\x00\x00\xff\xff\xff,\x00\x00\x00\x00\x01\x00\x01\x00\x00\x02\x02D\x01\x00;";
    let world = world();
    world.write("dot.gif", GIF);
    world.write("fake.png", "this is only text, whatever its name says");
    world.write(world.user.join(".aws/secret.gif"), GIF);
    let view = |path: &str| call("view_image", json!({ "path": path }));
    let plan = call("update_plan", json!({ "plan": [{ "step": "look", "status": "in_progress" }] }));
    world.model.then([plan, view("dot.gif"), view("fake.png"), view("../user/.aws/secret.gif")]);
    let (client, _) = world.play(json!({}));

    assert_eq!(client.seen("turn/plan/updated")[0]["plan"], json!([{ "step": "look", "status": "inProgress" }]));
    assert_eq!(client.items("imageView").len(), 1);
    let request = world.model.last_request();
    assert_eq!(request.text.matches("data:image/gif;base64,").count(), 1);
    let [planned, fake, hidden] = request.outputs()[..] else { panic!("{:?}", request.outputs()) };
    assert!(planned == "Plan updated" && fake.contains("not a PNG") && hidden.contains("hides"));
}

#[test]
fn a_tool_that_is_switched_off_is_neither_offered_nor_run() {
    for keys in [
        "features = { shell_tool = false, view_image = false, multi_agent = false }",
        "agents.max_depth = 0\nfeatures.shell_tool = false\ntools = { view_image = false, web_search = true }",
    ] {
        let world = world();
        world.configure(keys);
        world.model.then(shell("touch ran"));
        let (client, _) = world.play(json!({}));
        assert!(!world.exists("ran") && client.seen("warning").is_empty());
        assert!(world.model.last_output().ends_with("The tools are: apply_patch, update_plan, request_permissions."));
    }
}
