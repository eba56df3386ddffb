//! `latigo mcp`.

use latigo_testkit::{McpServer, Value, json, mcp_tool};

use crate::world;

#[test]
fn servers_are_added_listed_and_removed_without_showing_a_secret() {
    let world = world();
    world.configure("# Keep this note.");
    let before = world.read(world.home.join("config.toml"));
    world.run(&["mcp", "add", "a.b", "--env", "KEY=SECRET", "--env", "PASSED", "--", "npx", "--token", "SECRET"]).ok();
    world
        .run(&["mcp", "add", "web", "--url", "https://me:SECRET@example.com/s/SECRET-0123456789abcdef/mcp?key=SECRET"])
        .ok();
    assert!(world.read(world.home.join("config.toml")).contains(r#"args = ["--token", "SECRET"]"#));

    let shown = [&["list"][..], &["get", "a.b"], &["get", "web"], &["list", "--json"]];
    let shown = shown.map(|words| world.run(&[&["mcp"], words].concat()).ok());
    assert!(!shown.concat().contains("SECRET"), "{shown:?}");
    assert!(
        shown[0].contains("https://example.com/s/[redacted]/mcp") && shown[1].contains("env: KEY\nenv_vars: PASSED")
    );
    let listed: Value = serde_json::from_str(&shown[3]).unwrap();
    assert_eq!(listed[0]["transport"]["env"], json!({ "KEY": "[redacted]" }));

    ["a.b", "web"].iter().for_each(|name| _ = world.run(&["mcp", "remove", name]).ok());
    assert_eq!(world.read(world.home.join("config.toml")).trim(), before.trim());
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let world = world();
    world.configure("[mcp_servers.local]\ncommand = 'cat'");
    for (words, cause) in [
        (&["add", "a b", "--", "cat"][..], "use letters"),
        (&["add", "a"], "required arguments"),
        (&["add", "a", "--url", "example.com/mcp"], "starts with http"),
        (&["add", "a", "--env", "=1", "--", "cat"], "name of a variable"),
        (&["remove", "a"], "no MCP server `a`"),
        (&["login", "local"], "a program on this machine"),
        (&["-c", "mcp_servers.local.tool_timeout_sec=-1", "list"], "above zero"),
    ] {
        let run = world.run(&[&["mcp"], words].concat());
        assert!(run.code != Some(0) && run.stderr.contains(cause), "{run:?}");
    }
}

#[test]
fn a_servers_text_cannot_steer_the_terminal() {
    let (world, server) = (world(), McpServer::start([mcp_tool("a\u{1b}]0;title\u{7}\nb")]));
    world.configure(&format!("[mcp_servers.s]\n{}", server.stdio_keys("")));
    let shown = world.run(&["mcp", "get", "s", "--check"]).ok();
    assert!(shown.contains("title") && !shown.contains(['\u{1b}', '\u{7}']) && !shown.contains("\nb"), "{shown}");
}
