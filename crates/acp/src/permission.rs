//! A turn's questions, put to the editor's user.

use std::sync::Arc;

use agent_client_protocol_schema::v1::{
    PermissionOption, PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SessionUpdate, ToolCall, ToolCallStatus,
};
use latigo_core::Question;
use latigo_launch::{Approval, fill_in, in_full};
use latigo_protocol::{Decision, ElicitationMode, ItemId, ThreadId};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::{
    client::Client,
    tool_call::{self, Origin},
};

pub(crate) struct Asking {
    pub(crate) client: Arc<Client>,
    pub(crate) session: ThreadId,
    pub(crate) question: Question,
    /// Cancelled once the turn no longer waits.
    pub(crate) withdrawn: CancellationToken,
}

impl Asking {
    pub(crate) fn approve(self, approval: Approval, origin: Origin<'_>) -> impl Future<Output = ()> + use<> {
        let Approval { item, title, details, decisions, .. } = approval;
        // A request that has no item of its own needs a call all the same, which ends with the answer.
        let of_item = item.and_then(|item| tool_call::describe(&item, origin, false));
        let has_item = of_item.is_some();
        let mut call = of_item.unwrap_or_else(|| ToolCall::new(origin.id(&ItemId::generate()), ""));
        call.title = origin.title(&title);
        call.status = ToolCallStatus::Pending;
        call.content.extend((!details.is_empty()).then(|| tool_call::verbatim(&details.join("\n"))));

        async move {
            let id = call.tool_call_id.clone();
            let Self { client, session, question, withdrawn } = self;
            client.update(session, (!has_item).then(|| SessionUpdate::ToolCall(call.clone()))).await;
            let options = decisions.iter().filter_map(option).collect();
            let request = RequestPermissionRequest::new(session.to_string(), call.into(), options);
            let answer: Option<RequestPermissionResponse> =
                client.ask("session/request_permission", request, &withdrawn).await;
            let decision = match answer.map(|answer| answer.outcome) {
                Some(RequestPermissionOutcome::Selected(selected)) => decisions
                    .into_iter()
                    .find(|decision| option(decision).is_some_and(|option| option.option_id == selected.option_id))
                    .unwrap_or_default(),
                Some(RequestPermissionOutcome::Cancelled) => Decision::Cancel,
                _ => Decision::Decline,
            };
            let status = match (matches!(decision, Decision::Decline | Decision::Cancel), has_item) {
                (true, true) => None,
                (true, false) => Some(ToolCallStatus::Failed),
                (false, true) => Some(ToolCallStatus::InProgress),
                (false, false) => Some(ToolCallStatus::Completed),
            };
            let update = status.map(|status| tool_call::update(id, |call| call.status(status)));
            client.update(session, update.map(SessionUpdate::ToolCallUpdate)).await;
            question.decide(decision);
        }
    }

    /// An editor that cannot show the form declines it.
    pub(crate) async fn fill_in(self, message: String, mode: ElicitationMode) {
        let offered = self.client.capabilities.get().and_then(|capabilities| capabilities.elicitation.as_ref());
        let can_ask = offered.is_some_and(|offered| match mode {
            ElicitationMode::Form { .. } => offered.form.is_some(),
            ElicitationMode::Url { .. } => offered.url.is_some(),
        });
        let mut params = json!(mode);
        params["sessionId"] = json!(self.session);
        params["message"] = in_full(&message).into();
        let response =
            if can_ask { self.client.ask("elicitation/create", params, &self.withdrawn).await } else { None };
        fill_in(&self.question, response.unwrap_or_default());
    }
}

/// Cancelling has no option: the editor has its own button for that.
fn option(decision: &Decision) -> Option<PermissionOption> {
    let (id, name, kind) = match decision {
        Decision::Accept => ("allow", "Allow".into(), PermissionOptionKind::AllowOnce),
        Decision::AcceptForSession => ("session", "Allow for this session".into(), PermissionOptionKind::AllowAlways),
        Decision::AcceptWithExecpolicyAmendment { execpolicy_amendment } => {
            let prefix = in_full(&shlex::try_join(execpolicy_amendment.iter().map(String::as_str)).ok()?);
            ("always", format!("Always allow {prefix} outside the sandbox"), PermissionOptionKind::AllowAlways)
        }
        Decision::Decline => ("reject", "Reject".into(), PermissionOptionKind::RejectOnce),
        Decision::ApplyNetworkPolicyAmendment { .. } | Decision::Cancel => return None,
    };
    Some(PermissionOption::new(id, name, kind))
}
