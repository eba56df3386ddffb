//! MCP servers as the agent's tools.

mod approvals;
mod calls;
mod commands;
mod lifecycle;
mod offer;
mod remote;

use latigo_testkit::{Client, McpServer, Request, Value, World, json, mcp_tool};

use crate::world;

/// A world whose one server, `s`, is required and has these read-only tools.
fn world_with(tools: &[&str]) -> (World, McpServer) {
    let (world, server) = (world(), McpServer::start(tools.iter().map(|name| mcp_tool(name))));
    configure(&world, &server, "required = true");
    (world, server)
}

fn configure(world: &World, server: &McpServer, keys: &str) {
    world.configure(&format!("[mcp_servers.s]\n{}{keys}", server.stdio_keys("")));
}

/// Runs `test` with each transport in each era of the protocol.
fn in_every_dialect(tools: &[&str], test: impl Fn(&World, &McpServer)) {
    for (is_http, is_stateless) in [(false, false), (false, true), (true, false), (true, true)] {
        let (world, server) = world_with(tools);
        server.state().is_stateless = is_stateless;
        if is_http {
            world.configure(&format!("[mcp_servers.s]\nrequired = true\nurl = '{}'", server.url()));
        }
        println!("over HTTP: {is_http}, stateless: {is_stateless}");
        test(&world, &server);
    }
}

/// The names of the MCP tools that a request offers, and of `tool_search`.
fn offered(request: &Request) -> Vec<&str> {
    let names = request.body["tools"].as_array().unwrap().iter().filter_map(|tool| tool["name"].as_str());
    names.filter(|name| name.starts_with("mcp__") || *name == "tool_search").collect()
}

/// Runs the model's script in a thread that may ask, and gives each question this answer.
fn play_answering(world: &World, answer: Value) -> Client {
    let mut client = world.connect();
    client.answer = Some(answer);
    let thread = client.thread(json!({ "approvalPolicy": "on-request" }));
    client.turn(&thread, "go");
    client
}

fn await_status(client: &mut Client, status: &str) -> Value {
    let is_it = |message: &Value| {
        message["method"] == "mcpServer/startupStatus/updated" && message["params"]["status"] == status
    };
    client.next_where(is_it)["params"].take()
}
