//! Traces, as a collector on loopback gets them, and logs.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use latigo_testkit::*;

use crate::{each, world};

/// A world whose environment names the collector, and asks for JSON.
fn traced(collector: &Site) -> World {
    let mut world = world();
    world.variables.extend([
        ("OTEL_EXPORTER_OTLP_ENDPOINT", url(collector).into()),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json".into()),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "60000".into()),
    ]);
    world
}

fn url(collector: &Site) -> String {
    format!("http://127.0.0.1:{}/", collector.port())
}

fn exporter(collector: &Site, more: &str) -> String {
    format!("otel.trace_exporter={{ otlp-http = {{ endpoint = '{}own'{more} }} }}", url(collector))
}

/// `owner` with each of its attributes as a member.
fn flattened(owner: &Value) -> Value {
    let mut flat = owner.clone();
    for attribute in owner["attributes"].as_array().unwrap() {
        let value = attribute["value"].as_object().unwrap().values().next().unwrap();
        flat[attribute["key"].as_str().unwrap()] = value.clone();
    }
    flat
}

fn batches(collector: &Site) -> Vec<Value> {
    let batch = |visit: Visit| serde_json::from_slice::<Value>(&visit.body).unwrap()["resourceSpans"][0].take();
    collector.visits().into_iter().map(batch).collect()
}

/// In the order that they ended.
fn spans(collector: &Site) -> Vec<Value> {
    batches(collector)
        .iter()
        .flat_map(|batch| batch["scopeSpans"][0]["spans"].as_array().unwrap())
        .map(flattened)
        .collect()
}

fn converse(world: &World, flags: &[&str]) -> Run {
    world.model.then(shell("echo SECRET-OUT$((1+1)); exit 3")).then(say("SECRET-ANSWER"));
    world.run(&[&["exec"], flags, &["SECRET-PROMPT"]].concat())
}

#[test]
fn a_turn_is_a_trace_of_steps_and_tools_with_nothing_that_was_said() {
    let collector = Site::saying("{}");
    let mut world = traced(&collector);
    world.variables.extend([
        ("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20HIDDEN, x-team=a".into()),
        ("OTEL_RESOURCE_ATTRIBUTES", "team=a%2Cb,service.name=loses".into()),
        ("OTEL_SERVICE_NAME", "nightly".into()),
    ]);
    world
        .model
        .then(refuse(500, "server_error", "SECRET-ERROR"))
        .then(call("SECRET-TOOL", json!({})))
        .then(shell("env"));
    assert_eq!(converse(&world, &[]).ok(), "SECRET-ANSWER\n");

    let spans = spans(&collector);
    let (chat, command) = ("chat gpt-5.5", "execute_tool exec_command");
    assert_eq!(
        each(&spans, "name"),
        [chat, chat, "execute_tool unknown", chat, command, chat, command, chat, "invoke_agent latigo"]
    );
    assert_eq!(each(&spans, "error.type"), ["internalServerError", "-", "rejected", "-", "-", "-", "failed", "-", "-"]);
    let (turn, within) = spans.split_last().unwrap();
    let time = |span: &Value, name: &str| span[name].as_str().unwrap().parse::<u64>().unwrap();
    for span in within {
        assert_eq!((&span["traceId"], &span["parentSpanId"]), (&turn["traceId"], &turn["spanId"]));
        assert!(time(span, "startTimeUnixNano") <= time(span, "endTimeUnixNano"));
        assert_eq!(span["status"]["code"] == 2, span["error.type"].is_string());
    }
    assert!(turn["parentSpanId"].is_null() && turn["latigo.outcome"] == "completed");
    let of_step =
        ["gen_ai.operation.name", "gen_ai.provider.name", "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"];
    assert_eq!(of_step.map(|name| spans[1][name].clone()), ["chat", "scripted", "100", "10"]);
    assert!(spans[1]["kind"] == 3 && spans[1]["gen_ai.conversation.id"] == turn["gen_ai.conversation.id"]);
    assert_eq!(spans[6]["process.exit.code"], "3");

    let (visit, resource) = (&collector.visits()[0], flattened(&batches(&collector)[0]["resource"]));
    assert_eq!((&*visit.path, &*visit.headers["authorization"]), ("/v1/traces", "Bearer HIDDEN"));
    assert!(resource["service.name"] == "nightly" && resource["team"] == "a,b");
    assert!(!json!(spans).to_string().contains("SECRET") && !world.model.last_request().text.contains("HIDDEN"));
}

#[test]
fn what_was_said_is_sent_only_as_far_as_the_user_asks() {
    let secrets = ["SECRET-PROMPT", "exit 3", "SECRET-OUT2", "SECRET-ANSWER"];
    for (key, sent) in
        [("otel.log_user_prompt=true", [true, false, false, false]), ("otel.capture_content=true", [true; 4])]
    {
        let collector = Site::saying("{}");
        let world = traced(&collector);
        world.model.then([say("one"), say("two"), shell("true")]);
        converse(&world, &["-c", key]).ok();
        let spans = spans(&collector);
        assert_eq!(secrets.map(|secret| json!(spans).to_string().contains(secret)), sent, "{key}");
        let messages =
            |span: &Value, name| span[name].as_str().map(|text| serde_json::from_str::<Value>(text).unwrap());
        let asked = json!([{ "role": "user", "parts": [{ "type": "text", "content": "SECRET-PROMPT" }] }]);
        assert_eq!(messages(spans.last().unwrap(), "gen_ai.input.messages"), Some(asked));
        let second = messages(&spans[0], "gen_ai.output.messages").map(|said| said[1]["parts"][0]["content"].clone());
        assert_eq!(second, sent[3].then(|| json!("two")));
    }
}

#[test]
fn sub_agents_and_compaction_join_the_trace_that_the_environment_names() {
    let (collector, helper, trace) = (Site::saying("{}"), Model::start(), "0af7".repeat(8));
    let mut world = traced(&collector);
    world.variables.insert("TRACEPARENT", format!("00-{trace}-00000000000000ab-01").into());
    world.configure(&format!("model_providers.helper.base_url = '{}'", helper.url()));
    let spawn = call("spawn_agent", json!({ "message": "task", "provider": "helper", "model": "small" }));
    world.model.then([spawn, call("wait_agent", json!({}))]);
    let (mut client, thread) = world.play(json!({}));
    client.call("thread/compact/start", json!({ "threadId": thread }));
    client.next("turn/completed");
    assert_eq!(client.stop(), Some(0));

    let spans = spans(&collector);
    let find = |member: &str, value: &Value| spans.iter().find(|span| span[member] == *value).unwrap();
    let parent = |span: &Value| spans.iter().find(|other| other["spanId"] == span["parentSpanId"]).cloned();
    let line: Vec<_> = std::iter::successors(Some(find("name", &json!("chat small")).clone()), parent).collect();
    assert_eq!(
        each(&line, "name"),
        ["chat small", "invoke_agent latigo", "execute_tool spawn_agent", "invoke_agent latigo"]
    );
    assert!(line[3]["parentSpanId"] == "00000000000000ab" && spans.iter().all(|span| span["traceId"] == trace));
    assert_eq!(find("latigo.compaction", &json!(true))["gen_ai.usage.input_tokens"], "100");
}

/// The contents of the length-delimited fields with this number, in a message of Protocol Buffers.
fn fields(mut message: &[u8], number: u64) -> Vec<&[u8]> {
    fn varint(bytes: &mut &[u8]) -> u64 {
        let digits = bytes.split_off(..=bytes.iter().position(|byte| *byte < 0x80).unwrap()).unwrap();
        digits.iter().rev().fold(0, |value, digit| value << 7 | u64::from(digit & 0x7f))
    }
    let mut found = Vec::new();
    while !message.is_empty() {
        let tag = varint(&mut message);
        let length = match tag & 7 {
            0 => {
                varint(&mut message);
                continue;
            }
            1 => 8,
            _ => varint(&mut message),
        };
        found.extend(message.split_off(..length as usize).filter(|_| tag == number << 3 | 2));
    }
    found
}

#[test]
fn the_config_wins_over_the_environment_and_sends_protocol_buffers() {
    let (collector, passed_over) = (Site::saying(""), Site::saying(""));
    let mut world = traced(&passed_over);
    world.variables.insert("OTEL_EXPORTER_OTLP_HEADERS", "x-other=1".into());
    converse(&world, &["-c", &exporter(&collector, ", headers = { x-key = 'HIDDEN' }")]).ok();
    let visits = collector.visits();
    let Visit { path, headers, .. } = &visits[0];
    assert_eq!([path, &headers["content-type"], &headers["x-key"]], ["/own", "application/x-protobuf", "HIDDEN"]);
    assert!(!headers.contains_key("x-other") && passed_over.visits().is_empty());
    let spans: Vec<_> = visits.iter().flat_map(|visit| fields(fields(fields(&visit.body, 1)[0], 2)[0], 2)).collect();
    let names: Vec<_> = spans.iter().map(|span| String::from_utf8_lossy(fields(span, 5)[0])).collect();
    assert_eq!(names, ["chat gpt-5.5", "execute_tool exec_command", "chat gpt-5.5", "invoke_agent latigo"]);
    assert!(fields(spans[0], 1)[0].len() == 16 && fields(spans[0], 4) == fields(spans[3], 2));

    let thread = world.connect().call("thread/list", json!({ "sourceKinds": ["exec"] }))["data"][0]["id"].take();
    assert!(!world.run(&["threads", "export", thread.as_str().unwrap()]).ok().contains("HIDDEN"));
}

#[test]
fn nothing_is_sent_unless_the_user_asks() {
    let collector = Site::saying("{}");
    let world = world();
    world.write(".latigo/config.toml", exporter(&collector, ""));
    converse(&world, &[]).ok();
    world.run(&["trust"]).ok();
    converse(&world, &[]).ok();
    for (name, value) in [("OTEL_SDK_DISABLED", "true"), ("OTEL_TRACES_EXPORTER", "none")] {
        let mut world = traced(&collector);
        world.variables.insert(name, value.into());
        converse(&world, &["-c", &exporter(&collector, "")]).ok();
    }
    converse(&traced(&collector), &["-c", "otel.trace_exporter=none"]).ok();
    assert!(collector.visits().is_empty());
}

#[test]
fn a_server_sends_as_it_goes_and_tries_again() {
    let has_failed = AtomicBool::new(false);
    let collector = Site::start(move |_| (if has_failed.swap(true, Relaxed) { 200 } else { 503 }, Vec::new()));
    let mut world = traced(&collector);
    world.variables.insert("OTEL_BSP_SCHEDULE_DELAY", "1".into());
    world.model.then(Reply::Stall(String::new()));
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    let turn = client.begin(&thread, "go");
    wait_until("the model is asked", || !world.model.requests().is_empty());
    client.call("turn/interrupt", json!({ "threadId": thread, "turnId": turn }));
    wait_until("the turn's span comes", || {
        collector.visits().len() > 1 && each(&spans(&collector), "name").contains(&"invoke_agent latigo")
    });
    assert_eq!(collector.visits()[0].body, collector.visits()[1].body);
    assert!(spans(&collector).iter().all(|span| span["latigo.outcome"] == "interrupted" && span["status"].is_null()));
}

#[test]
fn a_bad_setting_or_a_refusing_collector_costs_a_warning_and_not_the_work() {
    let collector = Site::start(|_| (401, Vec::new()));
    let cases = [
        ("OTEL_SERVICE_NAME", "any", "4 of the spans could not be exported: the collector answered 401"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "over OTLP/HTTP only, not grpc"),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "HIDDEN", "not an http:// or https:// URL"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "HIDDEN", "OTEL_EXPORTER_OTLP_HEADERS is not a list"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "a=HIDDEN%0D%0Ab: c", "a character that HTTP does not allow"),
        ("OTEL_BSP_SCHEDULE_DELAY", "soon", "not a number of milliseconds"),
    ];
    for (name, value, warning) in cases {
        let mut world = traced(&collector);
        world.variables.insert(name, value.into());
        let run = converse(&world, &[]);
        assert!(run.code == Some(0) && run.stderr.contains(warning) && !run.stderr.contains("HIDDEN"), "{run:?}");
    }
    let world = world();
    world.configure("[otel]\nexporter = 'none'\ntrace_exporter.otlp-grpc.endpoint = 'http://127.0.0.1:1'");
    let run = converse(&world, &[]);
    assert!(run.code == Some(0) && run.stderr.contains("not otlp-grpc") && !run.stderr.contains("unknown"), "{run:?}");
}

#[test]
fn logs_are_text_or_json_and_never_hold_the_conversation() {
    let mut world = world();
    assert_eq!(converse(&world, &["--json"]).stderr, "");
    world.variables.insert("RUST_LOG", "latigo_core=info".into());
    let text = converse(&world, &["--json"]).stderr;
    assert!(text.lines().count() == 4 && text.contains("tool failed") && text.contains("turn completed"), "{text}");

    world.variables.extend([("RUST_LOG", "trace".into()), ("LOG_FORMAT", "json".into())]);
    let log = converse(&world, &["--json"]).stderr;
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let step = lines.iter().find(|line| line["fields"]["message"] == "step completed").unwrap();
    assert!(step["level"] == "INFO" && step["span"]["gen_ai.usage.input_tokens"] == 100, "{step}");
    assert!(!log.contains("SECRET") && !log.contains(API_KEY), "{log}");
}
