//! The tools through which the model finds other tools, and reads resources.

use latigo_model::ToolSpec;
use serde_json::json;

use super::{McpHandler, Member};

/// Every server is named, whatever its state, so that the text stays the same.
fn server_names(members: &[Member]) -> String {
    members.iter().map(Member::name).collect::<Vec<_>>().join(", ")
}

pub(super) fn search(members: &[Member]) -> ToolSpec {
    let description = format!(
        "Finds tools of these MCP servers and makes them callable: {}. Not all of their tools are listed here, so \
         search before you conclude that one is missing. It waits for servers that are still starting.",
        server_names(members)
    );
    let properties = json!({
        "query": { "type": "string", "description": "Keywords for what you need to do, or names of tools." },
        "server": { "type": "string", "description": "Search this server alone." },
    });
    ToolSpec::new("tool_search", description, json!({ "properties": properties, "required": ["query"] }))
}

pub(super) fn resources(members: &[Member]) -> [(ToolSpec, McpHandler); 2] {
    let server = json!({ "type": "string", "description": format!("One of: {}.", server_names(members)) });
    let list = ToolSpec::new(
        "list_mcp_resources",
        "Lists the documents and data that an MCP server offers, and its templates for further URIs.",
        json!({ "properties": { "server": server }, "required": ["server"] }),
    );
    let read = ToolSpec::new(
        "read_mcp_resource",
        "Reads a resource of an MCP server by its URI.",
        json!({ "properties": { "server": server, "uri": { "type": "string" } }, "required": ["server", "uri"] }),
    );
    [(list, McpHandler::ListResources), (read, McpHandler::ReadResource)]
}
