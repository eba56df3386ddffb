//! Starting, restarting and ending servers.

use latigo_testkit::{API_KEY, McpServer, Model, call, is_running, json, mcp_tool, unique_sleep, wait_until};

use super::{await_status, configure, offered, world_with};
use crate::{each, world};

#[test]
fn a_server_that_dies_is_restarted_and_the_call_is_not_repeated() {
    let (world, server) = world_with(&["crash", "echo"]);
    world.model.then(call("mcp__s__crash", json!({}))).then(call("mcp__s__echo", json!({})));
    let (client, _) = world.play(json!({}));
    let request = world.model.last_request();
    assert!(request.outputs()[0].contains("has stopped") && request.outputs()[0].contains("may have taken effect"));
    assert_eq!(each(&server.received("tools/call"), "name"), ["crash", "echo"]);
    assert_eq!(
        each(client.seen("mcpServer/startupStatus/updated"), "status"),
        ["starting", "ready", "starting", "ready"]
    );
    assert_eq!(request.body["tools"], world.model.requests()[0].body["tools"]);
}

#[test]
fn a_server_that_keeps_dying_is_left_alone_until_it_is_needed() {
    let (world, server) = world_with(&["crash", "echo"]);
    configure(&world, &server, "");
    for tool in ["crash", "crash", "crash"] {
        world.model.then(call(&format!("mcp__s__{tool}"), json!({})));
    }
    let (mut client, thread) = world.play(json!({}));
    let status = client.call("mcpServerStatus/list", json!({ "threadId": thread }));
    assert_eq!(status["data"][0]["runtimeStatus"], "failed");
    assert_eq!(server.received("initialize").len(), 3);
    world.model.then(call("mcp__s__echo", json!({})));
    client.turn(&thread, "again");
    assert_eq!(world.model.last_output(), "echo got {}");
}

#[test]
fn a_server_that_exits_at_an_unknown_first_request_gets_the_old_handshake() {
    let (world, server) = world_with(&["echo"]);
    server.state().is_strict = true;
    world.play(json!({}));
    assert_eq!(offered(&world.model.last_request()), ["mcp__s__echo"]);
}

#[test]
fn a_required_server_that_cannot_start_fails_the_turn_with_the_cause() {
    let (world, server) = world_with(&[]);
    server.state().has_endless_list = true;
    let complains = "command = 'bash'\nargs = ['-c', 'echo bad key $KEY >&2; exit 3']\nenv.KEY = 'SECRET-VALUE'";
    for (keys, cause) in [
        (complains, "has stopped with exit code 3: bad key [redacted]"),
        ("command = 'no-such-program'", "not on the PATH"),
        ("command = 'cat'\ncwd = 'nowhere'", "there is no folder"),
        ("command = 'sleep'\nargs = ['100']\nstartup_timeout_ms = 50", "did not start within 50ms"),
        ("command = 'cat'\nurl = 'http://127.0.0.1'", "exactly one of `command` and `url`"),
        (&format!("url = '{}'\nbearer_token_env_var = 'UNSET'", server.url()), "the variable UNSET is not set"),
        (&server.stdio_keys(""), "goes past 1000 pages"),
    ] {
        world.configure(&format!("[mcp_servers.s]\nrequired = true\n{keys}"));
        let run = world.run(&["exec", "go"]);
        assert!(run.code == Some(1) && run.stderr.contains(cause), "{run:?}");
    }
    assert!(world.model.requests().is_empty());
}

#[test]
fn an_optional_server_that_cannot_start_is_only_a_warning() {
    let world = world();
    world.configure("[mcp_servers.s]\ncommand = 'no-such-program'");
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    assert!(await_status(&mut client, "failed")["error"].as_str().unwrap().contains("no-such-program"));
    assert_eq!(client.turn(&thread, "go")["status"], "completed");
    assert!(each(client.seen("warning"), "message").concat().contains("the MCP server `s` cannot be started"));
    assert!(offered(&world.model.last_request()).is_empty());
}

#[test]
fn servers_start_side_by_side() {
    let (world, servers) = (world(), ["a", "b"].map(|name| (name, McpServer::start([mcp_tool("echo")]))));
    servers.iter().for_each(|(_, server)| server.state().is_held = true);
    let table = |(name, server): &(&str, McpServer)| {
        format!("[mcp_servers.{name}]\nrequired = true\n{}", server.stdio_keys(""))
    };
    world.configure(&servers.each_ref().map(table).concat());
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    let turn = client.begin(&thread, "go");
    wait_until("both were asked", || servers.iter().all(|(_, server)| !server.received("tools/list").is_empty()));
    assert!(world.model.requests().is_empty());
    servers.iter().for_each(|(_, server)| server.state().is_held = false);
    client.finish(&turn);
    assert_eq!(offered(&world.model.last_request()), ["mcp__a__echo", "mcp__b__echo"]);
}

#[test]
fn nothing_that_a_server_started_outlives_its_thread_or_latigo() {
    for end in ["unsubscribe", "stop", "kill"] {
        let ((world, server), sleep) = (world_with(&[]), unique_sleep());
        world.configure(&format!("[mcp_servers.s]\n{}", server.stdio_keys(&format!("{sleep} &"))));
        let mut client = world.connect();
        let thread = client.thread(json!({}));
        await_status(&mut client, "ready");
        wait_until("the server's child runs", || is_running(&sleep));
        match end {
            "unsubscribe" => drop(client.call("thread/unsubscribe", json!({ "threadId": thread }))),
            "stop" => assert_eq!(client.stop(), Some(0)),
            _ => client.kill(),
        }
        wait_until("the server's child has ended", || !is_running(&sleep));
    }
}

#[test]
fn a_program_gets_only_the_variables_that_are_named() {
    let (mut world, server) = world_with(&[]);
    world.variables.extend([("PASSED", "1".into()), ("OTHER", "2".into())]);
    let keys = "required = true\nenv.SET = '3'\nenv_vars = ['PASSED', 'ABSENT']";
    world.configure(&format!("[mcp_servers.s]\n{}{keys}", server.stdio_keys("echo not JSON; env > seen")));
    assert_eq!(world.play(json!({})).0.seen("turn/completed")[0]["turn"]["status"], "completed");
    let seen = world.read("seen");
    assert!(["PASSED=1", "SET=3", "HOME=", "PATH="].iter().all(|line| seen.contains(line)));
    assert!(!seen.contains("OTHER") && !seen.contains(API_KEY));
}

#[test]
fn a_reload_changes_only_the_servers_whose_keys_have_changed() {
    let ((world, kept), added) = (world_with(&["echo"]), McpServer::start([mcp_tool("new")]));
    let (mut client, thread) = world.play(json!({}));
    let more = format!(
        "tool_timeout_sec = 9\n[mcp_servers.t]\n{}[mcp_servers.u]\ncommand = 'x'\nenabled = false",
        added.stdio_keys("")
    );
    configure(&world, &kept, &more);
    client.call("config/mcpServer/reload", json!(null));
    assert_eq!(await_status(&mut client, "ready")["name"], "t");

    let page = client.call("mcpServerStatus/list", json!({ "limit": 2 }));
    assert_eq!(each(page["data"].as_array().unwrap(), "name"), ["s", "t"]);
    let first = &page["data"][0];
    assert_eq!(
        [&first["tools"]["echo"]["name"], &first["resources"][0]["uri"], &first["serverInfo"]["name"]],
        ["echo", "memo://1", "mock"]
    );
    let rest = client.call("mcpServerStatus/list", json!({ "cursor": page["nextCursor"] }));
    assert_eq!(rest["data"][0]["runtimeStatus"], "disabled");
    client.turn(&thread, "again");
    assert_eq!(offered(&world.model.last_request()), ["mcp__s__echo", "mcp__t__new"]);
    assert_eq!([kept.received("initialize").len(), added.received("initialize").len()], [1, 1]);
}

#[test]
fn an_untrusted_project_starts_no_server() {
    let world = world();
    world.write(".codex/config.toml", "[mcp_servers.s]\ncommand = 'touch'\nargs = ['started']\nrequired = true");
    let (mut client, _) = world.play(json!({}));
    assert_eq!(client.call("mcpServerStatus/list", json!({}))["data"], json!([]));
    assert!(!world.exists("started"));
}

#[test]
fn a_sub_agent_has_servers_of_its_own_under_its_parents_limits() {
    let ((world, server), helper) = (world_with(&["echo", "hidden"]), Model::start());
    configure(&world, &server, &format!("required = true\n[model_providers.helper]\nbase_url = '{}'", helper.url()));
    helper.then(call("mcp__s__echo", json!({})));
    let spawn = call("spawn_agent", json!({ "message": "go", "provider": "helper", "model": "small" }));
    world.model.then([spawn, call("wait_agent", json!({}))]);
    world.play(json!({ "config": { "mcp_servers.s.disabled_tools": ["hidden"] } }));
    assert_eq!(offered(&helper.last_request()), ["mcp__s__echo"]);
    assert_eq!((helper.last_output(), server.received("initialize").len()), ("echo got {}".into(), 2));
}
