//! The one gate that every tool passes when it wants more than the sandbox gives: allow, ask or refuse.

use std::path::PathBuf;

use latigo_protocol::{
    ApprovalPolicy, ApprovalResponse, ApprovalSubject, CommandAction, CommandApprovalParams, Decision,
    GranularApprovals, ItemId, ModeKind, NetworkAction, ServerRequest, context::ToolCall,
};
use latigo_proxy::Target;
use serde::de::DeserializeOwned;

use crate::{Approval, event::result_of, hooks::Ruling, turn::Agent};

/// Why something needs approval. The `granular` policy switches each of these separately.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ground {
    /// It goes past the sandbox, or the policy trusts nothing but reads.
    Sandbox,
    /// A rule or a hook says to ask.
    Rule,
    /// The model wants the sandbox itself widened.
    Permissions,
    /// An MCP tool may have effects, or its server has a question.
    Mcp,
}

impl Ground {
    pub(super) fn is_asked_under(self, policy: ApprovalPolicy) -> bool {
        match (policy, self) {
            (ApprovalPolicy::Never, _) => false,
            (ApprovalPolicy::Granular(GranularApprovals { sandbox_approval: asked, .. }), Self::Sandbox)
            | (ApprovalPolicy::Granular(GranularApprovals { rules: asked, .. }), Self::Rule)
            | (ApprovalPolicy::Granular(GranularApprovals { mcp_elicitations: asked, .. }), Self::Mcp)
            | (ApprovalPolicy::Granular(GranularApprovals { request_permissions: asked, .. }), Self::Permissions) => {
                asked
            }
            _ => true,
        }
    }

    /// The answers to offer. `prefix` is what "always allow" would remember.
    pub(super) fn decisions(self, prefix: Option<Vec<String>>) -> Vec<Decision> {
        let for_session = (self == Self::Sandbox).then_some(Decision::AcceptForSession);
        let for_good =
            prefix.map(|execpolicy_amendment| Decision::AcceptWithExecpolicyAmendment { execpolicy_amendment });
        [Decision::Accept]
            .into_iter()
            .chain(for_session)
            .chain(for_good)
            .chain([Decision::Decline, Decision::Cancel])
            .collect()
    }
}

/// What the user has accepted for as long as the thread stays loaded.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Approved {
    Command {
        command: String,
        cwd: PathBuf,
        is_confined: bool,
    },
    Typing {
        session: u32,
    },
    File(PathBuf),
    Host(Target),
    /// Every call of a tool, by the name that the model knows.
    Tool(String),
}

/// A request to pass the gate.
pub(super) struct Petition<'a> {
    pub(super) ground: Ground,
    /// The call that asks, and the item that it asks about. They differ for typing into a running command.
    pub(super) call: &'a ItemId,
    pub(super) item: &'a ItemId,
    pub(super) reason: Option<String>,
    /// What "for this session" covers.
    pub(super) subjects: Vec<Approved>,
    pub(super) leaves_sandbox: bool,
}

/// Why the gate stayed shut, in words for the model.
#[derive(thiserror::Error, Debug)]
pub(super) enum Refusal {
    #[error("this needs approval, and the approval policy does not allow asking for it")]
    CannotAsk,
    #[error("nothing can be changed in plan mode, or by an agent that may only read")]
    OnlyReads,
    #[error("a hook refused it: {0}")]
    Hook(String),
    #[error("the user declined")]
    Declined,
    #[error("the user stopped the turn")]
    Stopped,
}

impl Agent {
    pub(crate) fn policy(&self) -> ApprovalPolicy {
        self.setup.settings().approval_policy
    }

    pub(crate) fn is_planning(&self) -> bool {
        self.setup.settings().mode == ModeKind::Plan
    }

    pub(super) fn forbids_writes(&self) -> bool {
        self.setup.settings().forbids_writes()
    }

    /// Whether the user may be asked at all. Where writes are forbidden, not even they can allow what might write.
    pub(super) fn may_petition(&self, ground: Ground, only_reads: bool) -> Result<(), Refusal> {
        if self.forbids_writes() && !only_reads {
            return Err(Refusal::OnlyReads);
        }
        if ground.is_asked_under(self.policy()) { Ok(()) } else { Err(Refusal::CannotAsk) }
    }

    pub(super) async fn seek_approval(
        &self,
        petition: Petition<'_>,
        request: impl FnOnce(ApprovalSubject) -> ServerRequest,
    ) -> Result<(), Refusal> {
        let Petition { ground, call, item, reason, subjects, leaves_sandbox } = petition;
        let approved = &self.session().approved;
        // Whether a tool may write is settled by its own handler, and reaching a host writes nothing here.
        self.may_petition(ground, !leaves_sandbox || matches!(subjects[..], [Approved::Tool(_) | Approved::Host(_)]))?;
        if ground != Ground::Rule && subjects.iter().all(|subject| approved.lock().contains(subject)) {
            return Ok(());
        }
        let request = request(self.recorder.subject(item, reason.clone()));
        let ApprovalResponse { decision } = self.put_to_user(call, reason.as_deref(), request, leaves_sandbox).await?;
        match decision {
            Decision::Accept => {}
            Decision::AcceptForSession => approved.lock().extend(subjects),
            Decision::AcceptWithExecpolicyAmendment { execpolicy_amendment } => {
                self.remember_prefix(&execpolicy_amendment)
            }
            Decision::ApplyNetworkPolicyAmendment { network_policy_amendment }
                if network_policy_amendment.action == NetworkAction::Allow => {}
            Decision::ApplyNetworkPolicyAmendment { .. } | Decision::Decline => return Err(Refusal::Declined),
            Decision::Cancel => {
                self.recorder.interruption.cancel();
                return Err(Refusal::Stopped);
            }
        }
        Ok(())
    }

    /// Asks about a call that the protocol has no approval of its own for, as if it were a command.
    pub(super) async fn ask_about(
        &self,
        call: &ToolCall,
        ground: Ground,
        reason: Option<String>,
    ) -> Result<(), Refusal> {
        let petition = Petition {
            ground,
            call: &call.id,
            item: &call.id,
            reason,
            subjects: vec![Approved::Tool(call.name.clone())],
            leaves_sandbox: true,
        };
        self.ask_about_text(petition, format!("{} {}", call.name, call.input), self.setup.settings().cwd.clone()).await
    }

    /// Shows `text` where a command would be. No rule can be made of it.
    pub(super) async fn ask_about_text(
        &self,
        petition: Petition<'_>,
        text: String,
        cwd: PathBuf,
    ) -> Result<(), Refusal> {
        let available_decisions = petition.ground.decisions(None);
        let request = |subject| {
            ServerRequest::CommandApproval(CommandApprovalParams {
                subject,
                command_actions: vec![CommandAction::Unknown { command: text.clone() }],
                command: text,
                cwd,
                proposed_execpolicy_amendment: None,
                available_decisions,
                network_approval_context: None,
            })
        };
        self.seek_approval(petition, request).await
    }

    /// The answer to an approval, from a hook, the embedding program or else the listeners. One that cannot be read counts
    /// as the default, which declines.
    pub(super) async fn put_to_user<T: DeserializeOwned + Default>(
        &self,
        call: &ItemId,
        reason: Option<&str>,
        request: ServerRequest,
        leaves_sandbox: bool,
    ) -> Result<T, Refusal> {
        let verdict = self.hooks_on_approval(call, reason).await.map_err(|_| Refusal::Stopped)?;
        let decided = match &self.thread().harness().0.approver {
            _ if verdict.objects() => return Err(Refusal::Hook(verdict.reason)),
            _ if verdict.ruling == Some(Ruling::Allow) => Some(Decision::Accept),
            Some(approver) => self
                .recorder
                .unless_interrupted(approver.decide(Approval { request: &request, leaves_sandbox }))
                .await
                .ok()
                .flatten(),
            None => None,
        };
        let answer = match decided {
            Some(decision) => result_of(&request, decision),
            None => self.recorder.ask(request).await.ok_or(Refusal::Stopped)?,
        };
        // The call was made ready under the settings from before the wait.
        if self.thread().state().chosen.settings.forbids_writes() && !self.forbids_writes() {
            return Err(Refusal::OnlyReads);
        }
        Ok(serde_json::from_value(answer).unwrap_or_default())
    }

    fn remember_prefix(&self, prefix: &[String]) {
        let path = self.thread().harness().host().home.join("rules/default.rules");
        // No words at all would be the start of every command.
        if !prefix.is_empty()
            && let Err(error) = self.setup.rules.lock().remember(&path, prefix)
        {
            self.recorder.warn(format!(
                "the rule holds for this turn only, because {} cannot be written: {error}",
                path.display()
            ));
        }
    }
}
