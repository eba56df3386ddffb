//! `apply_patch`: planning a patch, asking if it goes past the sandbox, and committing it.

use std::{path::PathBuf, sync::Arc};

use latigo_protocol::{
    ApprovalPolicy, FileChangeApprovalParams, ItemId, ItemStatus, ServerRequest, ThreadItem, context::ToolCall,
};
use latigo_sandbox::Access;
use latigo_tools::patch::{PatchError, Plan};
use serde::Deserialize;

use super::{
    Approved, Outcome, ToolError, ToolResult, arguments,
    gate::{Ground, Petition},
    rejected,
};
use crate::{blocking, turn::Agent};

#[derive(Deserialize)]
struct Arguments {
    #[serde(alias = "patch")]
    input: String,
}

pub(super) fn text_of(call: &ToolCall) -> Result<String, ToolError> {
    let is_json = call.input.trim_start().starts_with('{');
    Ok(if is_json { arguments::<Arguments>(call)?.input } else { call.input.clone() })
}

pub(super) async fn apply_patch(agent: &Agent, call: &ToolCall) -> ToolResult {
    apply(agent, &call.id, text_of(call)?, agent.workspace().cwd.clone()).await
}

pub(super) async fn apply(agent: &Agent, id: &ItemId, patch: String, base: PathBuf) -> ToolResult {
    let confinement = agent.workspace().confinement.clone();
    let planned = blocking(move || {
        let rules = confinement.map(|confinement| confinement.rules());
        let plan = Plan::new(&patch, &base, rules.as_ref())?;
        let outside = plan.paths().find(|path| rules.as_ref().is_some_and(|rules| rules.access(path) != Access::Write));
        Ok::<_, PatchError>((outside.map(PathBuf::from), Arc::new(plan)))
    });
    let (outside, plan) = planned.await.map_err(rejected)?;
    let item = |status| ThreadItem::FileChange { id: id.clone(), changes: plan.changes().to_vec(), status };
    agent.recorder.start_durably(item(ItemStatus::InProgress)).await?;

    let demand = agent.hook_demand(id);
    if outside.is_some() || demand.is_some() || agent.policy() == ApprovalPolicy::Untrusted {
        let leaves_sandbox = outside.is_some() || agent.workspace().confinement.is_none();
        // A hook's wish to ask must not open a way out of the sandbox that the policy keeps shut.
        let may_be_asked = outside.is_none() || agent.may_petition(Ground::Sandbox, false).is_ok();
        let ground = if demand.is_some() && may_be_asked { Ground::Rule } else { Ground::Sandbox };
        let reason = outside
            .map(|path| format!("The {} sandbox does not allow writing {}.", agent.workspace().policy, path.display()));
        let reason = reason.or(demand);
        let subjects = plan.paths().map(|path| Approved::File(path.into())).collect();
        let petition = Petition { ground, call: id, item: id, reason: reason.clone(), subjects, leaves_sandbox };
        let request = |subject| ServerRequest::FileChangeApproval(FileChangeApprovalParams { subject });
        if let Err(refusal) = agent.seek_approval(petition, request).await {
            let message = format!("The patch was not applied: {refusal}. {}", reason.unwrap_or_default());
            return Ok(Outcome::text(message.trim_end()).completing(item(ItemStatus::Declined)));
        }
        agent.thread().excuse_changes();
    }

    if agent.workspace().confinement.is_none() {
        agent.thread().excuse_changes();
    }
    Ok(match agent.tracker().commit(Arc::clone(&plan)).await {
        Ok(()) => Outcome {
            context: agent.nested_instructions(&plan.paths().map(PathBuf::from).collect::<Vec<_>>()).await?,
            ..Outcome::text(plan.success_message()).completing(item(ItemStatus::Completed))
        },
        Err(error) => Outcome::text(error.to_string()).completing(item(ItemStatus::Failed)),
    })
}
