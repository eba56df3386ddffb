//! Running the user's hooks for one event, and adding up what they say.

mod answer;
mod process;

use std::path::Path;

use latigo_config::Hook;
use latigo_protocol::{
    ApprovalPolicy, HookEvent, HookExecutionMode, HookNotification, HookRun, HookScope, HookStatus, ItemId,
    ServerNotification,
    context::{ContextItem, Message, Part, Role, Topic},
};
use latigo_tools::terminal::clipped;
use serde_json::{Value, json};

use self::answer::Answer;
pub(crate) use self::answer::Ruling;
use crate::{
    error::Stop,
    now_ms,
    tools::DEFAULT_OUTPUT_TOKENS,
    turn::{Agent, Recorder},
};

/// What the hooks of one event say together.
#[derive(Default)]
pub(crate) struct Verdict {
    /// That of the strictest hook.
    pub(crate) ruling: Option<Ruling>,
    pub(crate) reason: String,
    /// The run that gave the ruling.
    pub(crate) run: Option<ItemId>,
    /// For the model.
    pub(crate) context: Vec<ContextItem>,
    /// The tool's input, if a hook has changed it.
    pub(crate) updated_input: Option<Value>,
}

impl Verdict {
    pub(crate) fn objects(&self) -> bool {
        self.ruling >= Some(Ruling::Block)
    }

    fn add(&mut self, run: ItemId, answer: Answer) {
        let for_model = |text| clipped(text, DEFAULT_OUTPUT_TOKENS);
        if answer.ruling > self.ruling {
            (self.ruling, self.run) = (answer.ruling, Some(run));
            self.reason = answer.reason.map_or("it gave no reason".into(), for_model);
        }
        self.context.extend(answer.context.map(|text| {
            let parts = vec![Part::Text(for_model(text))];
            ContextItem::Message(Message { role: Role::Developer, parts, phase: None, topic: Some(Topic::Notice) })
        }));
        self.updated_input = answer.updated_input.or(self.updated_input.take());
    }
}

impl Agent {
    pub(crate) fn has_hooks(&self, event: HookEvent) -> bool {
        self.setup.config.hooks.at(event).next().is_some()
    }

    /// Runs the hooks that match any of `names`, one after another, so that each sees the input as those before left
    /// it. `details` are the event's own members of that input.
    pub(crate) async fn run_hooks(&self, event: HookEvent, names: &[&str], details: Value) -> Result<Verdict, Stop> {
        let mut verdict = Verdict::default();
        let hooks: Vec<_> = self.setup.config.hooks.at(event).filter(|hook| hook.matches(names)).collect();
        if hooks.is_empty() {
            return Ok(verdict);
        }
        // A hook may well run git, so it must not follow a command that has tampered with git's settings.
        self.guard().check_meanwhile().await?;
        let (mut input, workspace) = (self.hook_input(event, details), self.workspace());
        for hook in hooks {
            let (recorder, id, line, shell) =
                (self.recorder.clone(), ItemId::generate(), format!("{input}\n"), workspace.shell());
            if hook.metadata.is_async {
                let (hook, cwd) = (hook.clone(), workspace.cwd.clone());
                tokio::spawn(async move { run(&recorder, id, &hook, &shell, &cwd, &line).await.ok().map(drop) });
                continue;
            }
            verdict.add(id.clone(), run(&recorder, id, hook, &shell, &workspace.cwd, &line).await?);
            if let Some(updated) = &verdict.updated_input {
                input["tool_input"] = updated.clone();
            }
        }
        Ok(verdict)
    }

    fn hook_input(&self, event: HookEvent, mut input: Value) -> Value {
        let (thread, settings) = (self.thread(), self.setup.settings());
        let permission_mode = match self.policy() {
            _ if self.is_planning() => "plan",
            ApprovalPolicy::Never => "dontAsk",
            _ => "default",
        };
        let common = [
            ("session_id", json!(thread.id())),
            ("turn_id", json!(self.recorder.turn_id)),
            // A thread is not kept in a file of its own.
            ("transcript_path", Value::Null),
            ("cwd", json!(settings.cwd)),
            ("hook_event_name", json!(format!("{event:?}"))),
            ("model", json!(settings.model)),
            ("permission_mode", json!(permission_mode)),
        ];
        common.into_iter().for_each(|(name, value)| input[name] = value);
        input
    }
}

/// One hook, between the notifications of its start and its end.
async fn run(
    recorder: &Recorder,
    id: ItemId,
    hook: &Hook,
    shell: &str,
    cwd: &Path,
    input: &str,
) -> Result<Answer, Stop> {
    let (about, started_ms) = (&hook.metadata, now_ms());
    let is_once = matches!(about.event_name, HookEvent::SessionStart | HookEvent::SubagentStart);
    let mut run = HookRun {
        id,
        event_name: about.event_name,
        handler_type: about.handler_type,
        execution_mode: if about.is_async { HookExecutionMode::Async } else { HookExecutionMode::Sync },
        scope: if is_once { HookScope::Thread } else { HookScope::Turn },
        source: about.source,
        source_path: about.source_path.clone(),
        display_order: about.display_order,
        status: HookStatus::Running,
        status_message: about.status_message.clone(),
        started_at: started_ms / 1000,
        completed_at: None,
        duration_ms: None,
        entries: Vec::new(),
    };
    recorder.notify(|thread_id, turn_id| {
        ServerNotification::HookStarted(HookNotification { thread_id, turn_id, run: run.clone() })
    });
    let process = process::run(recorder, about, shell, cwd, input);
    let exit = if about.is_async { Ok(process.await) } else { recorder.unless_interrupted(process).await };
    let (answer, ended_ms) = (exit.map(|exit| Answer::of(hook, exit)), now_ms());
    (run.status, run.entries) = answer.as_ref().map_or((HookStatus::Stopped, Vec::new()), Answer::summary);
    (run.completed_at, run.duration_ms) = (Some(ended_ms / 1000), Some(ended_ms - started_ms));
    recorder
        .notify(|thread_id, turn_id| ServerNotification::HookCompleted(HookNotification { thread_id, turn_id, run }));
    answer
}
