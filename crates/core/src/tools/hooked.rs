//! The hooks around a tool call, whichever tool it is.

use std::path::Path;

use latigo_protocol::{
    HookEvent, ItemId,
    context::{Part, ToolCall, plain_text},
};
use latigo_tools::patch::Invocation;
use serde_json::{Map, Value, json};

use super::{Handler, Outcome, ToolError, ToolResult, arguments, dispatch, gate::Ground, patch, rejected};
use crate::{
    error::Stop,
    hooks::{Ruling, Verdict},
    turn::Agent,
};

const EVENTS: [HookEvent; 3] = [HookEvent::PreToolUse, HookEvent::PermissionRequest, HookEvent::PostToolUse];
const PATCH_KEY: &str = "input";
const PATCH_NAMES: [&str; 3] = ["apply_patch", "Edit", "Write"];

/// A call as hooks are shown it. Commands and patches have the names and the shape that hooks are written for.
#[derive(Clone)]
pub(crate) struct Hooked {
    /// What a matcher may call it. The first is its `tool_name`.
    names: Vec<String>,
    input: Map<String, Value>,
    /// The tool's own name for what hooks know as `command`.
    command_key: Option<&'static str>,
    /// Why a hook wants the user asked, if one does.
    demand: Option<String>,
}

impl Hooked {
    fn new(handler: &Handler, call: &ToolCall) -> Result<Self, ToolError> {
        let (aliases, mut input, command_key): (&[&str], Map<_, _>, _) = match handler {
            Handler::Patch => {
                (&PATCH_NAMES, Map::from_iter([(PATCH_KEY.into(), patch::text_of(call)?.into())]), Some(PATCH_KEY))
            }
            Handler::Command => (&["Bash"], arguments(call)?, Some("cmd")),
            Handler::Typing => (&["Bash"], arguments(call)?, Some("chars")),
            _ => (&[], arguments(call)?, None),
        };
        let (mut aliases, mut command_key) = (aliases.to_vec(), command_key);
        if let Some(key) = command_key {
            // Only `exec_command` takes `command` as another name, and it refuses to be given both.
            let given = input.remove(key).or(input.remove("command").filter(|_| key == "cmd"));
            let mut command = given.and_then(|text| text.as_str().map(String::from)).unwrap_or_default();
            if let Some(invocation) = Invocation::of(&command).filter(|_| key == "cmd") {
                command =
                    invocation.patch_from(Path::new(input.get("workdir").and_then(Value::as_str).unwrap_or_default()));
                (aliases, input, command_key) = ([&PATCH_NAMES[..], &aliases].concat(), Map::new(), Some(PATCH_KEY));
            }
            input.insert("command".into(), command.into());
        }
        let names = aliases.into_iter().map(Into::into).chain([call.name.clone()]).collect();
        Ok(Self { names, input, command_key, demand: None })
    }

    /// Takes on the input that a hook gave, and returns it as the tool's arguments.
    fn update(&mut self, updated: Value) -> Result<String, ToolError> {
        let unusable = || rejected("Not run: a PreToolUse hook gave an updatedInput that cannot be used.");
        let Value::Object(updated) = updated else { return Err(unusable()) };
        let Some(key) = self.command_key else {
            self.input = updated;
            return Ok(json!(self.input).to_string());
        };
        self.input.extend(updated);
        let mut arguments = self.input.clone();
        let command =
            arguments.remove("command").and_then(|text| text.as_str().map(String::from)).ok_or_else(unusable)?;
        arguments.insert(key.into(), command.into());
        Ok(json!(arguments).to_string())
    }

    async fn run(
        &self,
        agent: &Agent,
        event: HookEvent,
        id: &ItemId,
        more: Option<(&str, Value)>,
    ) -> Result<Verdict, Stop> {
        let mut details = json!({ "tool_name": self.names[0], "tool_input": self.input, "tool_use_id": id });
        if let Some((name, value)) = more {
            details[name] = value;
        }
        let mut names: Vec<_> = self.names.iter().map(String::as_str).collect();
        // Waiting for a command runs nothing, but it does bring output.
        if event == HookEvent::PreToolUse && self.command_key.is_some() && self.input["command"] == "" {
            names.drain(..names.len() - 1);
            details["tool_name"] = names[0].into();
        }
        agent.run_hooks(event, &names, details).await
    }
}

/// Runs a call between its hooks.
pub(super) async fn run(agent: &Agent, mut handler: &Handler, call: &ToolCall) -> ToolResult {
    if !EVENTS.into_iter().any(|event| agent.has_hooks(event)) {
        return dispatch(agent, handler, call).await;
    }
    let (mut hooked, mut call) = (Hooked::new(handler, call)?, call.clone());
    let before = hooked.run(agent, HookEvent::PreToolUse, &call.id, None).await?;
    if before.objects() {
        return Err(rejected(format_args!("Blocked by a PreToolUse hook: {}", before.reason)));
    }
    if let Some(updated) = before.updated_input {
        call.input = hooked.update(updated)?;
        // A patch that came as a script goes on as the patch that the hook was shown.
        handler = if hooked.command_key == Some(PATCH_KEY) { &Handler::Patch } else { handler };
    }
    hooked.demand = (before.ruling == Some(Ruling::Ask)).then_some(before.reason);
    agent.hooked.lock().insert(call.id.clone(), hooked.clone());
    let outcome = run_as_hooked(agent, handler, &call, &hooked).await;
    agent.hooked.lock().remove(&call.id);
    let mut outcome = outcome?;
    outcome.context.extend(before.context);
    Ok(outcome)
}

async fn run_as_hooked(agent: &Agent, handler: &Handler, call: &ToolCall, hooked: &Hooked) -> ToolResult {
    // A command or a patch asks for itself, once it has an item to show.
    if hooked.demand.is_some() && !matches!(handler, Handler::Command | Handler::Patch) {
        let asked = agent.ask_about(call, Ground::Rule, hooked.demand.clone()).await;
        asked.map_err(|refusal| rejected(format_args!("Not run: {refusal}.")))?;
    }
    let mut outcome = dispatch(agent, handler, call).await?;
    if !agent.has_hooks(HookEvent::PostToolUse) {
        return Ok(outcome);
    }
    let response = Some(("tool_response", plain_text(&outcome.for_model).into()));
    let withheld = match hooked.run(agent, HookEvent::PostToolUse, &call.id, response).await {
        Ok(after) => {
            let objection =
                after.objects().then(|| format!("The call ran, and a PostToolUse hook says: {}", after.reason));
            outcome.context.extend(after.context);
            objection
        }
        Err(Stop::Interrupted) => {
            Some("The call ran, but the turn was stopped before a hook had checked its result.".into())
        }
        Err(failed) => return Err(failed.into()),
    };
    Ok(match withheld {
        Some(text) => Outcome { for_model: vec![Part::Text(text)], ..outcome },
        None => outcome,
    })
}

impl Agent {
    /// Why a hook wants the user asked about this call, if one does.
    pub(super) fn hook_demand(&self, id: &ItemId) -> Option<String> {
        self.hooked.lock().get(id)?.demand.clone()
    }

    /// What hooks say to an approval that the call `id` needs.
    pub(super) async fn hooks_on_approval(&self, id: &ItemId, reason: Option<&str>) -> Result<Verdict, Stop> {
        let Some(mut hooked) = self.hooked.lock().get(id).cloned() else { return Ok(Verdict::default()) };
        if hooked.command_key.is_some() {
            hooked.input.insert("description".into(), reason.into());
        }
        let mut verdict = hooked.run(self, HookEvent::PermissionRequest, id, None).await?;
        // One hook's wish that the user be asked is not for another to wave through.
        verdict.ruling.take_if(|ruling| *ruling == Ruling::Allow && hooked.demand.is_some());
        Ok(verdict)
    }
}
