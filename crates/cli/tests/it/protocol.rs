//! The connection itself: the handshake, bad input, limits, and clients that misbehave.

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use latigo_testkit::*;

use crate::world;

fn next_error(client: &mut Client, line: impl AsRef<[u8]>) -> (Value, i64, String) {
    client.send_bytes(&[line.as_ref(), b"\n"].concat());
    let reply = client.next_where(|message| message.get("error").is_some());
    (reply["id"].clone(), reply["error"]["code"].as_i64().unwrap(), reply["error"]["message"].as_str().unwrap().into())
}

#[test]
fn initialize_comes_first_and_once() {
    let world = world();
    let mut client = Client::spawn(world.command(&["app-server"]));
    assert_eq!(client.refusal("thread/list", json!({})), "Not initialized");
    let hello = json!({ "clientInfo": { "name": "ide", "version": "1" } });
    let greeting = client.call("initialize", hello.clone());
    assert!(greeting["userAgent"].as_str().unwrap().starts_with("ide/0.177.4 ("));
    assert_eq!(greeting["codexHome"], json!(world.home));
    assert_eq!(client.refusal("initialize", hello), "Already initialized");
    assert!(!world.home.join("latigo").exists(), "nothing is opened before it is needed");
}

#[test]
fn each_bad_line_gets_an_error_and_the_server_goes_on() {
    let world = world();
    let mut client = world.connect();
    let deep = format!(r#"{{"id":"deep","method":"thread/start","params":{{"config":{}"#, "[".repeat(100_000));
    let wide = format!(r#"{{"id":"wide","method":"thread/start","params":{{"config":[{}"#, "0,".repeat(1_000_000));
    let long = json!({ "id": "long", "method": "thread/list", "params": { "limit": "x".repeat(100_000) } }).to_string();
    let cases: [(&[u8], Value, i64, &str); 13] = [
        (b"{not json", json!(null), -32700, "not JSON"),
        (b"[1, \"thread/list\", {}, 1, 1]", json!(null), -32600, "one JSON object"),
        (b"{}", json!(null), -32600, "needs a method"),
        (br#"{"id":1.5,"method":"thread/list"}"#, json!(null), -32600, "integer or a string"),
        (b"{\"id\":70,\"method\":\"thread/list\",\"params\":{\"searchTerm\":\"\xff\"}}", json!(70), -32700, "UTF-8"),
        (br#"{"id":71,"method":"no/such"}"#, json!(71), -32601, "unknown method"),
        (br#"{"id":72,"method":"thread/list","params":{"limit":"x"}}"#, json!(72), -32602, "limit"),
        (br#"{"id":73,"method":"thread/read","params":{"threadId":"x"}}"#, json!(73), -32600, "invalid thread id:"),
        (deep.as_bytes(), json!("deep"), -32600, "64 levels"),
        (br#"{"id":{},"method":"thread/list","id":75}"#, json!(75), -32600, "integer or a string"),
        (wide.as_bytes(), json!("wide"), -32600, "1000000 values"),
        (long.as_bytes(), json!("long"), -32602, "limit"),
        (b"\xef\xbb\xbf{\"id\":74,\"method\":5}", json!(74), -32600, "not JSON-RPC"),
    ];
    for (line, id, code, words) in cases {
        let error = next_error(&mut client, line);
        assert!((&error.0, error.1) == (&id, code) && error.2.contains(words), "{error:?}");
        assert!(error.2.len() < 5000);
    }
    client.send_bytes(b"\n\xef\xbb\xbf{\"jsonrpc\":\"2.0\",\"id\":\"a\",\"method\":\"thread/start\",\"params\":{\"new\":1,\"ephemeral\":null}}\r\n");
    assert!(client.next_where(|message| message["id"] == "a")["result"]["thread"].is_object());
    assert_eq!(client.stop(), Some(0));
}

#[test]
fn a_line_past_the_limit_is_refused_in_bounded_memory() {
    let world = world();
    let mut client = world.connect();
    client.send_bytes(br#"{"id":"big","method":"thread/list","params":{"searchTerm":""#);
    (0..200).for_each(|_| client.send_bytes(&[b'x'; 1 << 20]));
    let (id, _, message) = next_error(&mut client, r#""}}"#);
    assert!(id == "big" && message.contains("64 MiB"), "{message}");
    client.call("thread/list", json!({}));
    assert!(client.peak_memory().is_none_or(|mib| mib < 150.0));
}

#[test]
fn every_pipelined_request_gets_one_answer_and_those_of_a_thread_keep_their_order() {
    let world = world();
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    let mut ids: BTreeSet<u64> = (0..3000).map(|_| client.post("thread/list", json!({}))).collect();
    for number in 0..20 {
        ids.insert(client.post("thread/name/set", json!({ "threadId": thread, "name": number.to_string() })));
    }
    let read = client.post("thread/read", json!({ "threadId": thread }));
    ids.insert(read);
    while !ids.is_empty() {
        let answer = client.next_where(|message| message.get("id").is_some());
        assert!(ids.remove(&answer["id"].as_u64().unwrap()), "answered twice: {answer}");
        assert!(answer.get("result").is_some() || answer["error"]["code"] == -32001);
    }
    assert_eq!(client.response(read).unwrap()["thread"]["name"], "19");
}

#[test]
fn requests_past_the_limit_in_flight_are_refused_as_overload() {
    let world = world();
    let mut client = world.connect();
    // A write that the command never reads holds up the rest of its lane.
    let command = json!({ "command": ["sleep", "100"], "processId": "p", "streamStdin": true, "disableTimeout": true });
    client.post("command/exec", command);
    (0..1200).for_each(|_| {
        client.post("command/exec/write", json!({ "processId": "p", "deltaBase64": "AAAA".repeat(8000) }));
    });
    let refused = client.next_where(|message| message["error"]["code"] == -32001);
    assert!(refused["error"]["message"].as_str().unwrap().contains("1024"));
}

#[test]
fn a_reader_that_stalls_loses_nothing_and_holds_up_no_other_process() {
    let world = world();
    let pieces: Vec<String> = (0..20_000).map(|index| format!("\"w{index}\"\n日 ")).collect();
    world.model.then(say_in_pieces(&pieces));
    let mut stalled = world.connect();
    let thread = stalled.thread(json!({}));
    let turn = stalled.begin(&thread, "talk");

    let mut other = world.connect();
    wait_until("the turn is stored", || other.history(&thread)[0]["status"] == "completed");
    assert_eq!(other.turn(&thread, "meanwhile")["status"], "completed");
    stalled.finish(&turn);
    assert_eq!(stalled.streamed("item/agentMessage/delta"), pieces.concat());
    assert!(stalled.seen("item/agentMessage/delta").len() < pieces.len() / 2, "queued deltas merge");
}

#[test]
fn notifications_that_a_client_opts_out_of_are_not_sent() {
    let world = world();
    let capabilities = json!({ "optOutNotificationMethods": ["item/agentMessage/delta", "thread/started"] });
    let mut client = Client::spawn(world.command(&["app-server"])).initialized(capabilities);
    let thread = client.thread(json!({}));
    client.turn(&thread, "hello");
    assert!(client.seen("item/agentMessage/delta").is_empty() && client.seen("thread/started").is_empty());
    assert_eq!(client.items("agentMessage").len(), 1);
}

#[test]
fn unicode_line_separators_are_escaped_and_requests_before_the_end_of_input_are_answered() {
    let world = world();
    let mut server = world.command(&["app-server"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let hello =
        json!({ "id": 1, "method": "initialize", "params": { "clientInfo": { "name": "a\u{2028}b\u{2029}" } } });
    writeln!(server.stdin.take().unwrap(), "{hello}\n{}", json!({ "id": 2, "method": "thread/loaded/list" })).unwrap();
    let lines: Vec<String> = BufReader::new(server.stdout.take().unwrap()).lines().map(Result::unwrap).collect();
    assert!(lines.len() == 2 && lines[0].contains(r"a\u2028b\u2029"), "{lines:?}");
    assert!(server.wait().unwrap().success());
}

#[test]
fn the_end_of_input_ends_the_turn_its_commands_and_the_server() {
    for sandbox in ["workspace-write", "danger-full-access"] {
        let (world, sleep) = (world(), unique_sleep());
        world.model.then(shell(&format!("trap '' TERM; {sleep}; true")));
        let mut client = world.connect();
        let thread = client.thread(json!({ "sandbox": sandbox }));
        client.begin(&thread, "go");
        wait_until("the command runs", || is_running(&sleep));
        assert_eq!(client.stop(), Some(0));
        wait_until("the command ends", || !is_running(&sleep));
        assert_eq!(world.connect().history(&thread)[0]["status"], "interrupted");
    }
}

#[test]
fn a_setting_that_would_narrow_the_agent_is_refused_if_it_cannot_be_enforced() {
    let world = world();
    let mut client = world.connect();
    assert!(client.refusal("thread/start", json!({ "permissions": "strict" })).contains("cannot enforce"));
    assert!(client.refusal("thread/start", json!({ "environments": [] })).contains("cannot enforce"));
    let thread = client.thread(json!({}));
    let restricted = json!({ "type": "readOnly", "access": { "type": "restricted", "readableRoots": [] } });
    assert!(
        client
            .refusal("thread/settings/update", json!({ "threadId": thread, "sandboxPolicy": restricted }))
            .contains("not supported")
    );
    let opened = client.call("thread/start", json!({ "permissions": ":read-only", "sandbox": null }));
    assert_eq!(opened["sandbox"]["type"], "readOnly");
}
