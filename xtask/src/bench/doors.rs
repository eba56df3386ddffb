//! The same work through `exec`, the MCP server, ACP and the library.

use latigo_core::{Harness, Host, ThreadOptions};
use latigo_testkit::{Wire, json};

use super::{Figures, Stage, figures, median, milliseconds, peer::Peer, typical};

const MAY_WRITE: &str = "sandbox_mode = 'workspace-write'";

pub(super) fn exec(stage: &Stage) -> Figures {
    let run = || drop(stage.run(&["exec", "--json", "--sandbox", "workspace-write", "work"]).ok());
    figures([
        ("`exec` with one command, ms", median((0..5).map(|_| stage.per_command(Wire::Responses, 1, run)))),
        ("`exec`: a command, of 30, ms", stage.per_command(Wire::Responses, stage.size(30), run)),
    ])
}

pub(super) fn mcp_server(stage: &Stage) -> Figures {
    measure(stage, "MCP server", || {
        let mut server = Peer::spawn(stage.command(&["mcp-server"]));
        let client = json!({ "name": "bench", "version": "1" });
        server.call("initialize", json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client }));
        server.send(json!({ "method": "notifications/initialized" }));
        let (mut name, mut arguments) = ("codex", json!({ "prompt": "go" }));
        move || {
            let result = server.call("tools/call", json!({ "name": name, "arguments": arguments }));
            (name, arguments["threadId"]) = ("codex-reply", result["structuredContent"]["threadId"].clone());
            assert_eq!(result["structuredContent"]["content"], "done");
        }
    })
}

pub(super) fn acp(stage: &Stage) -> Figures {
    measure(stage, "ACP", || {
        let mut server = Peer::spawn(stage.command(&["acp"]));
        server.call("initialize", json!({ "protocolVersion": 1, "clientCapabilities": {} }));
        let session = server.call("session/new", json!({ "cwd": stage.cwd, "mcpServers": [] }))["sessionId"].take();
        let prompt = json!({ "sessionId": session, "prompt": [{ "type": "text", "text": "go" }] });
        move || assert_eq!(server.call("session/prompt", prompt.clone())["stopReason"], "end_turn")
    })
}

pub(super) fn library(stage: &Stage) -> Figures {
    let runtime = &tokio::runtime::Runtime::new().unwrap();
    measure(stage, "Library", || {
        let variables = stage.variables.iter().map(|(name, value)| (name.into(), value.clone())).collect();
        let harness = Harness::new(Host { variables, ..Host::new(&stage.home, &stage.cwd) });
        let thread = runtime.block_on(harness.start_thread(ThreadOptions::default())).unwrap();
        move || assert_eq!(runtime.block_on(thread.ask("go")).unwrap(), "done")
    })
}

/// `open` starts a conversation, and returns what runs a turn of it.
fn measure<T: FnMut()>(stage: &Stage, door: &str, open: impl Fn() -> T) -> Figures {
    stage.set_up(Wire::Responses, MAY_WRITE);
    stage.warm_thread().0.stop();
    let mut turn = None;
    let first = milliseconds(|| turn.insert(open())());
    let mut turn = turn.unwrap();
    let all = [
        ("start to the first reply, ms", first),
        ("a turn of text, ms", typical(stage.size(30), &mut turn)),
        ("a sandboxed command, ms", stage.per_command(Wire::Responses, stage.size(30), &mut turn)),
    ];
    all.map(|(name, value)| (format!("{door}: {name}"), value)).into()
}
