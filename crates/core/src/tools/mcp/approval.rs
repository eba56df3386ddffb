//! Whether an MCP tool may be called.

use latigo_config::{McpApproval, write_user_config};
use latigo_protocol::{
    ApprovalPolicy, ConfigBatchWriteParams, ConfigEdit, ElicitationAction, ElicitationMode, McpElicitationParams,
    McpElicitationResponse, McpTool, MergeStrategy, ServerRequest, context::ToolCall,
};
use serde_json::{Map, Value, json};

use super::Failure;
use crate::{
    blocking,
    mcp::{Hints, Member},
    tools::gate::{Approved, Ground, Refusal},
    turn::Agent,
};

/// A server runs outside the sandbox, so all that limits a call is what is decided here.
pub(super) async fn admit(
    agent: &Agent,
    call: &ToolCall,
    member: &Member,
    tool: &McpTool,
    given: &Map<String, Value>,
) -> Result<(), Failure> {
    let (Hints { only_reads, is_contained }, mode) = (tool.into(), member.keys.approval(&tool.name));
    let (server, approved) = (member.name(), &agent.session().approved);
    let subject = Approved::Tool(json!([server, tool.name]).to_string());
    let is_free = match (mode, agent.policy()) {
        (McpApproval::Approve, _) => true,
        (McpApproval::Prompt, _) => false,
        (McpApproval::Writes, _) | (McpApproval::Auto, ApprovalPolicy::Untrusted) => only_reads,
        // With neither approvals nor a sandbox, a command could do all that a tool can.
        (McpApproval::Auto, ApprovalPolicy::Never) if agent.workspace().confinement.is_none() => true,
        (McpApproval::Auto, _) => only_reads || is_contained,
    };
    match agent.may_petition(Ground::Mcp, only_reads) {
        Err(refusal @ Refusal::OnlyReads) => return Err(refusal.into()),
        // If a hook wanted the user asked about this call, they have just allowed it.
        _ if is_free || agent.hook_demand(&call.id).is_some() => return Ok(()),
        Err(refusal) => {
            let cure = format!("approval_mode = \"approve\" under [mcp_servers.{server}.tools.{}]", tool.name);
            return Err(Failure(format!("{refusal}. The user can allow it with {cure}")));
        }
        Ok(()) if mode != McpApproval::Prompt && approved.lock().contains(&subject) => return Ok(()),
        Ok(()) => {}
    }

    let shown: Vec<_> =
        given.iter().map(|(name, value)| json!({ "name": name, "display_name": name, "value": value })).collect();
    let spans: &[&str] = if mode == McpApproval::Prompt { &[] } else { &["session", "always"] };
    let request = ServerRequest::McpElicitation(McpElicitationParams {
        thread_id: agent.thread().id(),
        turn_id: Some(agent.recorder.turn_id.clone()),
        server_name: server.into(),
        message: format!("Let the agent call {:?} on the MCP server {server:?}?", tool.name),
        mode: ElicitationMode::Form { requested_schema: json!({ "type": "object", "properties": {} }) },
        meta: Some(json!({
            "codex_approval_kind": "mcp_tool_call",
            "persist": spans,
            "tool_name": tool.name,
            "tool_description": tool.description,
            "tool_params": given,
            "tool_params_display": shown,
        })),
    });
    let answer = agent.put_to_user(&call.id, None, request, true).await?;
    let McpElicitationResponse { action, meta, .. } = answer;
    // Clients match on these two texts.
    match action {
        ElicitationAction::Accept => {}
        ElicitationAction::Decline => return Err(Failure("user rejected MCP tool call".into())),
        ElicitationAction::Cancel => return Err(Failure("user cancelled MCP tool call".into())),
    }
    if let Some(span) = meta.as_ref().and_then(|meta| meta["persist"].as_str()).filter(|span| spans.contains(span)) {
        approved.lock().insert(subject);
        if span == "always" {
            approve_for_good(agent, server, &tool.name).await;
        }
    }
    Ok(())
}

async fn approve_for_good(agent: &Agent, server: &str, tool: &str) {
    let value = json!({ server: { "tools": { tool: { "approval_mode": "approve" } } } });
    let edits = vec![ConfigEdit { key_path: "mcp_servers".into(), value, merge_strategy: MergeStrategy::Upsert }];
    let (harness, write) =
        (agent.thread().harness().clone(), ConfigBatchWriteParams { edits, file_path: None, expected_version: None });
    if let Err(error) = blocking(move || write_user_config(harness.host(), &write)).await {
        agent.recorder.warn(format!("the approval holds for this session only: {error}"));
    }
}
