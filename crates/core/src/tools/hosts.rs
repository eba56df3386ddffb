//! Asking about the hosts that running commands want to reach, and telling of those that they could not.

use std::{fmt::Write, time::Duration};

use latigo_protocol::{
    ApprovalPolicy, CommandAction, CommandApprovalParams, NetworkApprovalContext, NetworkProtocol, ServerRequest,
};
use tokio::time::{Instant, timeout_at};

use super::{
    Approved,
    gate::{Ground, Petition},
};
use crate::{error::Stop, network::Knock, thread::Background, turn::Agent};

pub(crate) fn may_ask_about_hosts(policy: ApprovalPolicy) -> bool {
    Ground::Sandbox.is_asked_under(policy)
}

impl Agent {
    /// Waits for `command` to exit, for at most `time` beside what the user takes to answer about hosts.
    pub(super) async fn wait_for(&self, command: &Background, time: Duration) -> Result<(), Stop> {
        let mut deadline = Instant::now() + time;
        loop {
            let exit_or_knock = async {
                let sentry = self.session().sentry.get();
                tokio::select! {
                    biased;
                    _ = timeout_at(deadline, command.terminal.exited()) => None,
                    Some(knock) = async move { Some(sentry?.next_knock().await) } => Some(knock),
                }
            };
            let Some(knock) = self.recorder.unless_interrupted(exit_or_knock).await? else { return Ok(()) };
            let asked = Instant::now();
            let is_allowed = self.ask_about_host(&knock, command).await;
            knock.answer(is_allowed);
            deadline += asked.elapsed();
        }
    }

    /// The host stands where a command would, because it is the host that "for this session" covers.
    async fn ask_about_host(&self, knock: &Knock<'_>, awaited: &Background) -> bool {
        let (target, caller) = (&knock.target, self.session().terminal(knock.session));
        let who = caller.as_ref().map_or_else(
            || "It is wanted by a process that an earlier command left running.".into(),
            |caller| format!("It is wanted by this command, which stays in the sandbox: {:.500}", caller.item.command),
        );
        // The caller's own item may have ended with an earlier turn.
        let item = &caller.as_ref().unwrap_or(awaited).item;
        let shown = if self.recorder.open_item(&item.id).is_some() { &item.id } else { &awaited.item.id };
        let petition = Petition {
            ground: Ground::Sandbox,
            call: &item.id,
            item: shown,
            reason: Some(format!("{target} is not on the network allowlist. {who}")),
            subjects: vec![Approved::Host(target.clone())],
            leaves_sandbox: true,
        };
        let protocol = if knock.is_tunnel { NetworkProtocol::Https } else { NetworkProtocol::Http };
        let request = |subject| {
            let command = format!("connect to {target}");
            ServerRequest::CommandApproval(CommandApprovalParams {
                subject,
                command_actions: vec![CommandAction::Unknown { command: command.clone() }],
                command,
                cwd: item.cwd.clone(),
                proposed_execpolicy_amendment: None,
                available_decisions: Ground::Sandbox.decisions(None),
                network_approval_context: Some(NetworkApprovalContext { host: target.host(), protocol }),
            })
        };
        self.seek_approval(petition, request).await.is_ok()
    }

    /// Lines for the model on what the proxy has refused, which few programs pass on. The user is told the cure.
    pub(super) fn refused_hosts(&self) -> String {
        let sentry = self.session().sentry.get();
        let mut lines = String::new();
        for (refusal, entry) in sentry.into_iter().flat_map(|sentry| sentry.take_refusals()) {
            write!(lines, "\nThe network proxy says: {refusal}.").ok();
            if let Some(entry) = entry {
                self.recorder
                    .warn(format!("{refusal}; pass --allow-domain {entry}, or add that to sandbox.allowed_domains"));
            }
        }
        lines
    }
}
