//! What the model is told about its surroundings. It is said again only when it changes, so requests only grow.

use std::{fmt::Write, path::PathBuf};

use latigo_protocol::{
    ApprovalPolicy, GoalStatus, HookEvent, SandboxPolicy,
    context::{ContextItem, Topic, plain_text},
};
use latigo_proxy::Allowlist;
use latigo_store::{Record, Settings, StoreError};

use super::Agent;
use crate::{
    Error,
    error::Stop,
    instructions::{self, Instructions},
};

const PLAN_MODE: &str = include_str!("../prompts/plan.md");
const GOAL: &str = include_str!("../prompts/goal.md");

impl Agent {
    /// The parts of the briefing that the model has not been told as they are now.
    pub(super) async fn news(&self) -> Result<Vec<Record>, Stop> {
        let (thread, settings, config) = (self.thread(), self.setup.settings(), &self.setup.config);
        let Instructions { files, mut warnings } =
            Instructions::standing(thread.harness(), &settings.cwd, &config.keys);
        let goal = self.setup.goal.as_ref().filter(|(_, status)| *status == GoalStatus::Active);
        let briefing = [
            (
                Topic::DeveloperInstructions,
                settings.developer_instructions.clone().filter(|text| !text.trim().is_empty()),
            ),
            (Topic::ProjectInstructions, instructions::message(&files)),
            (Topic::Skills, self.setup.skills.list(&mut warnings)),
            (Topic::Environment, Some(environment(settings, config.keys.sandbox.allowlist()))),
            (Topic::Mode, (self.is_planning() && thread.depth() == 0).then(|| PLAN_MODE.into())),
            (Topic::Goal, goal.map(|(objective, _)| GOAL.replace("{objective}", objective))),
        ];
        let untrusted = |folder: &PathBuf| {
            let folder = folder.display();
            format!(
                "{folder} is ignored, because you have not trusted it as it is now. Read it, then run `latigo trust`"
            )
        };
        let of_config =
            config.untrusted.iter().map(untrusted).chain(config.unknown_keys()).chain(config.hooks.warnings.clone());
        of_config.chain(warnings).chain(self.setup.notices()).for_each(|warning| self.recorder.warn(warning));

        let context = thread.context().await?;
        let news = |(topic, text): (Topic, Option<String>)| {
            let told = context.latest(topic).map(|(_, message)| plain_text(message.parts()));
            let text =
                text.or(told.as_ref().map(|_| withdrawal(topic).into())).filter(|text| Some(text) != told.as_ref())?;
            Some(ContextItem::about(topic, text))
        };
        let news: Vec<_> = briefing.into_iter().filter_map(news).collect();
        drop(context);
        if let Some((objective, _)) = goal.filter(|_| news.iter().any(|item| item.topic() == Some(Topic::Goal))) {
            // An objective is the user's own words, as a message is.
            if let Some(why) = self.objection_to(objective).await?.0 {
                self.thread().mark_goal(GoalStatus::Blocked).await?;
                return Err(Error::StoppedByHook(HookEvent::UserPromptSubmit, why).into());
            }
        }
        Ok(news.into_iter().map(Record::Context).collect())
    }

    /// The AGENTS.md files above `edited` that the model has not been given as they are now.
    pub(crate) async fn nested_instructions(&self, edited: &[PathBuf]) -> Result<Vec<ContextItem>, StoreError> {
        let (thread, cwd) = (self.thread(), &self.setup.settings().cwd);
        let Instructions { files, warnings } =
            Instructions::nested(thread.harness(), cwd, &self.setup.config.keys, edited);
        warnings.into_iter().for_each(|warning| self.recorder.warn(warning));
        let messages =
            files.chunks(1).filter_map(instructions::message).map(|text| ContextItem::about(Topic::Notice, text));
        let context = thread.context().await?;
        Ok(messages.filter(|message| context.items().all(|(_, told)| told != message)).collect())
    }
}

fn environment(settings: &Settings, allowlist: Option<Allowlist>) -> String {
    let today = jiff::Timestamp::now().strftime("%F");
    let mut text = format!(
        "<environment>\nWorking directory: {}\nSystem: {}, bash\nDate: {today}\n",
        settings.cwd.display(),
        std::env::consts::OS
    );
    let sandbox = match &settings.policy_in_force() {
        SandboxPolicy::DangerFullAccess => "none".into(),
        SandboxPolicy::ExternalSandbox { .. } => "managed outside Latigo".into(),
        SandboxPolicy::ReadOnly { .. } => "you can read files but not write them. Credentials are hidden".into(),
        SandboxPolicy::WorkspaceWrite(workspace) => {
            let roots: String = workspace.writable_roots.iter().map(|root| format!(", {}", root.display())).collect();
            let git = "Unless the user has granted it, .git is read-only";
            format!(
                "you can write only to the working directory{roots} and temporary files. {git}. Credentials are hidden"
            )
        }
    };
    let network = match allowlist {
        Some(hosts) => format!(
            "only through the proxy that HTTPS_PROXY names, which allows {hosts}. Any other host needs approval, and \
             the proxy asks for that itself"
        ),
        None => (if settings.sandbox_policy.has_network() { "on" } else { "off" }).into(),
    };
    let approvals = match settings.approval_policy {
        _ if settings.forbids_writes() => "commands cannot be run outside the sandbox",
        ApprovalPolicy::Never => {
            "nobody can be asked. Work within these limits, and report what they kept you from doing"
        }
        ApprovalPolicy::Untrusted => "the user is asked before every patch, and every command that is not a plain read",
        ApprovalPolicy::OnFailure => "if the sandbox makes a command fail, the user is asked whether to run it outside",
        ApprovalPolicy::Granular(asked) if !asked.sandbox_approval => "commands cannot be run outside the sandbox",
        ApprovalPolicy::OnRequest | ApprovalPolicy::Granular(_) => {
            "to run a command outside the sandbox, set sandbox_permissions to require_escalated and give a justification"
        }
    };
    write!(text, "Sandbox: {sandbox}.\nNetwork: {network}.\nApprovals: {approvals}.\n</environment>").ok();
    text
}

/// What to say when there is no longer anything to say on `topic`.
fn withdrawal(topic: Topic) -> &'static str {
    match topic {
        Topic::Mode => "<mode>Plan mode is over. Do the work that the user asks for.</mode>",
        Topic::Goal => "<goal>The earlier goal is no longer to be pursued.</goal>",
        Topic::Skills => "<skills>None of the skills listed earlier is available any more.</skills>",
        _ => "The earlier instructions from this source no longer apply.",
    }
}
