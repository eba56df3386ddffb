//! The one gate that every tool passes when it wants more than the sandbox gives: allow, ask or refuse.

use std::path::PathBuf;

use latigo_protocol::{
    ApprovalPolicy, ApprovalResponse, ApprovalSubject, Decision, GranularApprovals, ItemId, NetworkAction,
    ServerRequest,
};

use crate::turn::Agent;

/// Why something needs approval. The `granular` policy switches each of these separately.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ground {
    /// It goes past the sandbox, or the policy trusts nothing but reads.
    Sandbox,
    /// A rule says to ask.
    Rule,
    /// The model wants the sandbox itself widened.
    Permissions,
}

/// What the user has accepted for as long as the thread stays loaded.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Approved {
    Command { command: String, cwd: PathBuf, is_confined: bool },
    Typing { session: u32 },
    File(PathBuf),
}

/// A request to pass the gate.
pub(super) struct Petition<'a> {
    pub(super) ground: Ground,
    pub(super) item: &'a ItemId,
    pub(super) reason: Option<String>,
    /// What "for this session" covers.
    pub(super) subjects: Vec<Approved>,
}

/// Why the gate stayed shut, in words for the model.
#[derive(Clone, Copy, thiserror::Error, Debug)]
pub(super) enum Refusal {
    #[error("this needs approval, and the approval policy does not allow asking for it")]
    CannotAsk,
    #[error("the user declined")]
    Declined,
    #[error("the user stopped the turn")]
    Stopped,
}

impl Agent {
    pub(super) fn policy(&self) -> ApprovalPolicy {
        self.setup.settings().approval_policy
    }

    pub(super) fn may_ask(&self, ground: Ground) -> bool {
        match (self.policy(), ground) {
            (ApprovalPolicy::Never, _) => false,
            (ApprovalPolicy::Granular(GranularApprovals { sandbox_approval: asked, .. }), Ground::Sandbox)
            | (ApprovalPolicy::Granular(GranularApprovals { rules: asked, .. }), Ground::Rule)
            | (ApprovalPolicy::Granular(GranularApprovals { request_permissions: asked, .. }), Ground::Permissions) => {
                asked
            }
            _ => true,
        }
    }

    pub(super) async fn seek_approval(
        &self,
        petition: Petition<'_>,
        request: impl FnOnce(ApprovalSubject) -> ServerRequest,
    ) -> Result<(), Refusal> {
        let Petition { ground, item, reason, subjects } = petition;
        let approved = &self.recorder.thread.0.session.approved;
        if !self.may_ask(ground) {
            return Err(Refusal::CannotAsk);
        }
        if ground != Ground::Rule && subjects.iter().all(|subject| approved.lock().contains(subject)) {
            return Ok(());
        }
        let ApprovalResponse { decision } = self.recorder.ask(item, reason, request).await.ok_or(Refusal::Stopped)?;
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

    fn remember_prefix(&self, prefix: &[String]) {
        let path = self.recorder.thread.0.harness.host().home.join("rules/default.rules");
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
