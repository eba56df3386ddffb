//! `request_permissions`: asking the user to widen the sandbox, for a turn or for the session.

use latigo_protocol::{
    GrantScope, Permissions, PermissionsApprovalParams, PermissionsResponse, ServerRequest, context::ToolCall,
};
use serde::Deserialize;

use super::{
    Outcome, ToolResult, arguments,
    gate::{Ground, Refusal},
    rejected,
};
use crate::turn::Agent;

pub(super) async fn request_permissions(agent: &Agent, call: &ToolCall) -> ToolResult {
    #[derive(Deserialize)]
    struct Arguments {
        reason: Option<String>,
        permissions: Permissions,
    }
    let (Arguments { reason, permissions: mut asked }, workspace) = (arguments(call)?, agent.workspace());
    if workspace.confinement.is_none() {
        return Err(rejected("There is no sandbox to widen."));
    }
    let refused = |refusal: Refusal| rejected(format_args!("Nothing was granted: {refusal}."));
    agent.may_petition(Ground::Permissions, asked.file_system.write.is_empty()).map_err(refused)?;
    // The user is shown where each path really leads, and that is what they grant.
    let host = agent.thread().harness().host();
    for path in asked.file_system.read.iter_mut().chain(&mut asked.file_system.write) {
        let real = host
            .expand(path, &workspace.cwd)
            .canonicalize()
            .map_err(|error| rejected(format_args!("Cannot ask for {}: {error}", path.display())))?;
        *path = real.to_str().ok_or_else(|| rejected("A path is not UTF-8."))?.into();
    }
    if asked == Permissions::default() {
        return Err(rejected("Name a path or the network."));
    }
    let request = ServerRequest::PermissionsApproval(PermissionsApprovalParams {
        subject: agent.recorder.subject(&call.id, reason.clone()),
        cwd: workspace.cwd.clone(),
        permissions: asked.clone(),
    });
    let PermissionsResponse { permissions: mut granted, scope } =
        agent.put_to_user(&call.id, reason.as_deref(), request, true).await.map_err(refused)?;

    granted.network.enabled &= asked.network.enabled;
    granted.file_system.read.retain(|path| asked.file_system.read.contains(path));
    granted.file_system.write.retain(|path| asked.file_system.write.contains(path));
    if granted == Permissions::default() {
        return Err(refused(Refusal::Declined));
    }
    let (grants, span) = match scope {
        GrantScope::Turn => (&agent.grants, "turn"),
        GrantScope::Session => (&agent.session().grants, "session"),
    };
    let message = format!("Granted for this {span}: {}", serde_json::json!(granted));
    grants.lock().push(granted);
    *agent.setup.workspace.lock() = None;
    Ok(Outcome::text(message))
}
