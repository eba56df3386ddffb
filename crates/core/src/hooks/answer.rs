//! What a hook's exit code and output mean.

use latigo_config::Hook;
use latigo_protocol::{HookEntry, HookEntryKind, HookEvent, HookStatus};
use serde::Deserialize;
use serde_json::Value;

use super::process::{Crash, Exit};

/// With this exit code a hook objects, and gives its reason on stderr.
const OBJECTION: i32 = 2;
/// Output with one of these in it was meant as an answer, so it must not pass for idle chatter.
const SIGNS_OF_AN_ANSWER: [&str; 4] = ["\"decision\"", "'decision'", "permissionDecision", "\"continue\""];

/// From the mildest to the strictest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Ruling {
    #[serde(alias = "approve")]
    Allow,
    Ask,
    #[serde(alias = "deny")]
    Block,
    /// `continue: false`.
    #[serde(skip)]
    Halt,
}

#[derive(Default)]
pub(super) struct Answer {
    pub(super) ruling: Option<Ruling>,
    pub(super) reason: Option<String>,
    pub(super) context: Option<String>,
    pub(super) updated_input: Option<Value>,
    warning: Option<String>,
    failure: Option<String>,
}

/// The members that matter are taken from either level, since hooks are written both ways.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Output {
    #[serde(rename = "continue")]
    goes_on: Option<bool>,
    stop_reason: Option<String>,
    system_message: Option<String>,
    decision: Option<Decision>,
    reason: Option<String>,
    permission_decision: Option<Ruling>,
    permission_decision_reason: Option<String>,
    updated_input: Option<Value>,
    additional_context: Option<String>,
    hook_specific_output: Option<Box<Output>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "the decision is none of allow, ask, block and deny")]
enum Decision {
    Bare(Ruling),
    #[serde(rename_all = "camelCase")]
    Reasoned {
        behavior: Ruling,
        message: Option<String>,
        updated_input: Option<Value>,
    },
}

impl Answer {
    pub(super) fn of(hook: &Hook, exit: Result<Exit, Crash>) -> Self {
        let answer =
            exit.map_err(|crash| crash.to_string()).and_then(|exit| Self::read(hook.metadata.event_name, exit));
        answer.unwrap_or_else(|why| {
            let failure = Some(format!("the hook `{:.100}` failed: {why:.2000}", hook.metadata.command));
            let ruling = hook.blocks_on_failure.then_some(Ruling::Block);
            Self { ruling, reason: failure.clone(), failure, ..Self::default() }
        })
    }

    fn read(event: HookEvent, Exit { code, stdout, stderr }: Exit) -> Result<Self, String> {
        let mut answer = Self::default();
        let is_meant_as_json =
            stdout.starts_with('{') || event.is_guard() && SIGNS_OF_AN_ANSWER.iter().any(|sign| stdout.contains(sign));
        match code {
            OBJECTION => (answer.ruling, answer.reason) = (Some(Ruling::Block), Some(stderr)),
            0 if is_meant_as_json => answer
                .take_in(serde_json::from_str(&stdout).map_err(|error| format!("its answer cannot be read: {error}"))?),
            0 if matches!(event, HookEvent::SessionStart | HookEvent::SubagentStart | HookEvent::UserPromptSubmit) => {
                answer.context = Some(stdout).filter(|text| !text.is_empty())
            }
            0 => {}
            code => return Err(format!("exit code {code}. {stderr}").trim_end().into()),
        }
        if event == HookEvent::PermissionRequest && answer.updated_input.is_some() {
            return Err("it is too late for updatedInput; give that at PreToolUse".into());
        }
        answer.reason.take_if(|reason| reason.trim().is_empty());
        Ok(answer)
    }

    fn take_in(&mut self, output: Output) {
        let decision = output.decision.map(|decision| match decision {
            Decision::Bare(ruling) => (ruling, output.reason.clone()),
            Decision::Reasoned { behavior, message, updated_input } => {
                self.updated_input = updated_input.or(self.updated_input.take());
                (behavior, message)
            }
        });
        let permission =
            output.permission_decision.map(|ruling| (ruling, output.permission_decision_reason.or(output.reason)));
        let halt = (output.goes_on == Some(false)).then_some((Ruling::Halt, output.stop_reason));
        for (ruling, reason) in [decision, permission, halt].into_iter().flatten() {
            if Some(ruling) > self.ruling {
                (self.ruling, self.reason) = (Some(ruling), reason);
            }
        }
        self.context = output.additional_context.or(self.context.take());
        self.updated_input = output.updated_input.or(self.updated_input.take());
        self.warning = output.system_message.or(self.warning.take());
        if let Some(inner) = output.hook_specific_output {
            self.take_in(*inner);
        }
    }

    /// The answer as clients are shown it.
    pub(super) fn summary(&self) -> (HookStatus, Vec<HookEntry>) {
        let (status, kind) = match self.ruling {
            Some(Ruling::Block) if self.failure.is_some() => (HookStatus::Blocked, HookEntryKind::Error),
            _ if self.failure.is_some() => (HookStatus::Failed, HookEntryKind::Error),
            Some(Ruling::Block) => (HookStatus::Blocked, HookEntryKind::Feedback),
            Some(Ruling::Halt) => (HookStatus::Stopped, HookEntryKind::Stop),
            _ => (HookStatus::Completed, HookEntryKind::Feedback),
        };
        let texts =
            [(kind, &self.reason), (HookEntryKind::Warning, &self.warning), (HookEntryKind::Context, &self.context)];
        (status, texts.into_iter().filter_map(|(kind, text)| Some(HookEntry { kind, text: text.clone()? })).collect())
    }
}
