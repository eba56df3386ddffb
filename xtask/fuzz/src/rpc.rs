//! JSON-RPC: lines, envelopes and the params of requests.

use std::io::BufReader;

use latigo_protocol::{
    ClientRequest,
    jsonrpc::{Envelope, write_line},
};
use serde_json::Value;

use crate::{
    Target,
    framing::{Lines, parse},
};

pub(crate) const TARGET: Target = Target {
    name: "rpc",
    check,
    example: r#"{"id":1,"method":"initialize","params":{"clientInfo":{"name":"a","version":"1"},"capabilities":{"optOutNotificationMethods":["error"]}}}
{"id":"b","method":"thread/start","params":{"cwd":"/a","sandbox":"workspace-write","approvalPolicy":{"granular":{"rules":true,"sandbox_approval":false}},"config":{"a.b":1},"dynamicTools":[{"name":"t","description":"","inputSchema":{}},{"type":"namespace","name":"n","description":"","tools":[]}]}}
{"id":3,"method":"turn/start","params":{"threadId":"01900000-0000-7000-8000-000000000000","input":[{"type":"text","text":"\u2028"},{"type":"localImage","path":"/a"}],"sandboxPolicy":{"type":"workspaceWrite","writableRoots":["/b"]},"outputSchema":{},"effort":null}}
{"id":4,"method":"thread/list","params":{"limit":5,"cursor":"c","cwd":["/a"],"sourceKinds":["exec"],"archived":true}}
{"id":5,"method":"command/exec","params":{"command":["ls"],"timeoutMs":1,"env":{"A":null},"size":{"rows":1,"cols":2}}}
{"id":6,"method":"fs/writeFile","params":{"path":"/a","dataBase64":"YQ=="}}
{"id":7,"method":"config/batchWrite","params":{"edits":[{"keyPath":"a","value":1.5,"mergeStrategy":"upsert"}]}}
{"id":8,"method":"review/start","params":{"threadId":"01900000-0000-7000-8000-000000000000","target":{"type":"commit","sha":"a"}}}
{"id":9,"method":"thread/goal/set","params":{"threadId":"01900000-0000-7000-8000-000000000000","objective":"a","tokenBudget":null}}
{"id":0,"result":{"decision":"accept"}}
{"jsonrpc":"2.0","id":0,"error":{"code":1,"message":"no"}}"#,
};

fn check(input: &[u8]) {
    let all = lines(input, input.len() + 1);
    assert_eq!(all, lines(input, 3), "the size of a read changes the lines");
    for line in all {
        match parse(&line) {
            Ok(envelope) => envelope.into_iter().for_each(survives_the_wire),
            Err((id, _)) => assert!(id.is_some() || !is_request(&line), "a client would wait for ever"),
        }
    }
}

fn lines(input: &[u8], read_size: usize) -> Vec<Vec<u8>> {
    let mut lines = Lines::new(BufReader::with_capacity(read_size, input));
    std::iter::from_fn(|| lines.read().unwrap()).collect()
}

fn is_request(line: &[u8]) -> bool {
    let message: Value =
        serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)).unwrap_or_default();
    message.get("method").is_some() && (message["id"].is_string() || message["id"].is_i64())
}

/// A gateway passes requests on, so each must be written as one line that reads back the same.
fn survives_the_wire(envelope: Envelope) {
    let Some(request) = request_in(envelope) else { return };
    let mut line = Vec::new();
    write_line(&mut line, &request).unwrap();
    assert_eq!(str::from_utf8(&line).unwrap().matches(['\n', '\r', '\u{2028}', '\u{2029}']).count(), 1);
    assert_eq!(request_in(serde_json::from_slice(&line).unwrap()), Some(request));
}

fn request_in(Envelope { method, params, .. }: Envelope) -> Option<ClientRequest> {
    ClientRequest::parse(&method?, params?.get()).ok()
}
