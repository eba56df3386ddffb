//! The tools that the model can call. A tool's failure is a result that the model reads, not the end of the turn.

mod agents;
mod command;
mod gate;
mod guard;
mod hooked;
mod hosts;
mod mcp;
mod patch;
mod planning;
mod small;
mod specs;
mod supplied;
mod terminal;
mod toolbox;
pub(crate) mod user_shell;

use std::sync::Arc;

use futures::{TryFutureExt, future::join_all};
use latigo_protocol::{
    CallStatus, CollabAgentToolCall, CommandExecution, DynamicToolCall, ItemStatus, McpToolCall, Permissions,
    SandboxPolicy, ThreadItem,
    context::{ContextItem, Part, ToolCall, plain_text},
};
use latigo_store::{Record, StoreError};
use latigo_tools::terminal::clipped;
use serde::de::DeserializeOwned;
use tracing::Instrument;

pub(crate) use self::{
    agents::for_model as agent_report,
    gate::Approved,
    guard::Guard,
    hooked::Hooked,
    hosts::may_ask_about_hosts,
    specs::PLAN_TOOL,
    supplied::flatten_client_tools,
    terminal::{DEFAULT_OUTPUT_TOKENS, background_items},
    toolbox::{Handler, Toolbox, free_name},
};
use crate::{
    Error, Workspace,
    error::Stop,
    spans,
    turn::Agent,
    undo::{Tracker, Writing},
};

/// How many calls of one reply run at once.
const MAX_PARALLEL: usize = 32;

/// What came of a call.
#[derive(Default)]
pub(crate) struct Outcome {
    for_model: Vec<Part>,
    /// The item that the call completes, if it has one.
    item: Option<ThreadItem>,
    /// What else the model should now be told.
    context: Vec<ContextItem>,
}

enum ToolError {
    /// The call came to nothing, and the model is told why.
    Rejected(String),
    /// The turn cannot go on.
    Failed(Error),
}

type ToolResult = Result<Outcome, ToolError>;

impl Outcome {
    fn text(text: impl Into<String>) -> Self {
        Self { for_model: vec![Part::Text(text.into())], ..Self::default() }
    }

    /// What a tool that is not Latigo's own gave back. Long text keeps its start and end, as a command's output does.
    fn clipped(parts: impl IntoIterator<Item = Part>) -> Self {
        let (mut for_model, texts): (Vec<_>, Vec<_>) =
            parts.into_iter().partition(|part| matches!(part, Part::Image(_)));
        if !texts.is_empty() || for_model.is_empty() {
            for_model.insert(0, Part::Text(clipped(plain_text(&texts), DEFAULT_OUTPUT_TOKENS)));
        }
        Self { for_model, ..Self::default() }
    }

    fn completing(self, item: impl Into<Option<ThreadItem>>) -> Self {
        Self { item: item.into(), ..self }
    }
}

impl From<StoreError> for ToolError {
    fn from(error: StoreError) -> Self {
        Self::Failed(error.into())
    }
}

impl From<Stop> for ToolError {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Interrupted => rejected("Not run: the turn was interrupted."),
            Stop::Failed(error) => Self::Failed(error),
        }
    }
}

fn rejected(why: impl ToString) -> ToolError {
    ToolError::Rejected(why.to_string())
}

fn arguments<T: DeserializeOwned>(call: &ToolCall) -> Result<T, ToolError> {
    // Some models write nothing at all for a tool that takes nothing.
    serde_json::from_str(if call.input.trim().is_empty() { "{}" } else { &call.input })
        .map_err(|error| rejected(format_args!("The arguments of {} are not valid: {error}", call.name)))
}

/// Runs the calls of one reply. Neighbours run at once, unless one of them changes what the others would see.
/// Returns whether every one of them failed.
pub(crate) async fn run_all(agent: &mut Agent, calls: &[ToolCall]) -> Result<bool, Stop> {
    let (tools, mut have_all_failed) = (&agent.setup.tools, true);
    let groups: Vec<_> = calls.chunk_by(|a, b| tools.is_independent(a) && tools.is_independent(b)).collect();
    for batch in groups.into_iter().flat_map(|group| group.chunks(MAX_PARALLEL)) {
        agent.take_up_settings()?;
        // Once one call cannot be recorded, the others should stop too.
        let running = batch.iter().map(|call| run(agent, call).inspect_err(|_| agent.recorder.interruption.cancel()));
        let failures = join_all(running).await.into_iter().collect::<Result<Vec<_>, _>>()?;
        have_all_failed &= failures.into_iter().all(|has_failed| has_failed);
        agent.running_tracker().into_iter().for_each(Tracker::after_calls);
        agent.guard().check().await?;
    }
    if calls.is_empty() {
        agent.guard().check().await?;
    }
    let finished = background_items(&agent.recorder, |terminal| terminal.exit_code().is_some());
    if !finished.is_empty() {
        agent.recorder.save(finished.into_iter().map(|item| agent.recorder.completion(item)).collect()).await?;
    }
    if agent.recorder.interruption.is_cancelled() && !calls.is_empty() {
        Err(Stop::Interrupted)
    } else {
        Ok(have_all_failed)
    }
}

/// Returns whether the call failed.
async fn run(agent: &Agent, call: &ToolCall) -> Result<bool, Error> {
    let recorder = &agent.recorder;
    let span = spans::tool(call, agent.setup.tools.handler(call).is_some());
    let (Outcome { for_model, item, context }, was_rejected) = match admit(agent, call).instrument(span.clone()).await {
        Ok(outcome) => (outcome, false),
        Err(ToolError::Rejected(why)) => (Outcome::text(why), true),
        Err(ToolError::Failed(error)) => {
            spans::fail(&span, "tool", &error);
            return Err(error);
        }
    };
    spans::end_tool(&span, &for_model, item.as_ref(), was_rejected);
    let has_failed = was_rejected || item.as_ref().is_some_and(is_failure);
    let completion = item.map(|item| recorder.completion(item));
    let for_model = [call.output(for_model)].into_iter().chain(context).map(Record::Context);
    recorder.save(for_model.chain(completion).collect()).await?;
    Ok(has_failed)
}

fn is_failure(item: &ThreadItem) -> bool {
    match item {
        ThreadItem::CommandExecution(CommandExecution { status, .. }) | ThreadItem::FileChange { status, .. } => {
            matches!(status, ItemStatus::Failed | ItemStatus::Declined)
        }
        ThreadItem::McpToolCall(McpToolCall { status, .. })
        | ThreadItem::DynamicToolCall(DynamicToolCall { status, .. })
        | ThreadItem::CollabAgentToolCall(CollabAgentToolCall { status, .. }) => *status == CallStatus::Failed,
        _ => false,
    }
}

async fn admit(agent: &Agent, call: &ToolCall) -> ToolResult {
    if agent.recorder.interruption.is_cancelled() {
        return Err(Stop::Interrupted.into());
    }
    let Some(handler) = agent.setup.tools.handler(call) else {
        let names: Vec<&str> = agent.setup.tools.specs().iter().map(|spec| spec.name.as_str()).collect();
        return Err(rejected(format_args!(
            "There is no tool `{:.100}`. The tools are: {}.",
            call.name,
            names.join(", ")
        )));
    };
    hooked::run(agent, handler, call).await
}

async fn dispatch(agent: &Agent, handler: &Handler, call: &ToolCall) -> ToolResult {
    match handler {
        Handler::Command => command::exec_command(agent, call).await,
        Handler::Typing => terminal::write_stdin(agent, call).await,
        Handler::Patch => patch::apply_patch(agent, call).await,
        Handler::UpdatePlan => planning::update_plan(agent, call).await,
        Handler::ViewImage => small::view_image(agent, call).await,
        Handler::RequestPermissions => small::request_permissions(agent, call).await,
        Handler::AskUser => planning::ask_user(agent, call).await,
        Handler::ProposePlan => planning::propose_plan(agent, call),
        Handler::UpdateGoal => planning::update_goal(agent, call).await,
        Handler::SubAgents(tool) => agents::run(agent, call, *tool).await,
        Handler::Mcp(handler) => mcp::run(agent, call, *handler).await,
        Handler::Embedded(tool) => supplied::embedded(agent, call, &**tool).await,
        Handler::Client(index) => supplied::of_client(agent, call, &agent.setup.settings().client_tools[*index]).await,
    }
}

impl Agent {
    pub(crate) fn guard(&self) -> &Guard {
        &self.recorder.thread.0.session.guard
    }

    /// The model has begun to write a call.
    pub(crate) fn expect_call(&self, tool: &str) {
        if tool == specs::COMMAND_TOOL && self.may_write(true) {
            self.tracker().prepare();
        }
    }

    /// For a command that is about to start or be waited for, if it could change the workspace.
    async fn writing(&self, is_confined: bool) -> Option<Writing> {
        if !self.may_write(is_confined) {
            return None;
        }
        self.recorder.unless_interrupted(self.tracker().before_command()).await.ok()
    }

    fn may_write(&self, is_confined: bool) -> bool {
        !is_confined
            || !matches!(self.setup.settings().policy_in_force(), SandboxPolicy::ReadOnly { .. })
            || self
                .grants
                .lock()
                .iter()
                .chain(&*self.recorder.thread.0.session.grants.lock())
                .any(|grant| !grant.file_system.write.is_empty())
    }

    /// The workspace under the policy and every grant so far.
    pub(crate) fn workspace(&self) -> Arc<Workspace> {
        let make = || {
            let thread = &self.recorder.thread.0;
            let mut long_outputs = Permissions::default();
            long_outputs.file_system.read.push(thread.session.spill.path().into());
            let mut grants =
                [self.grants.lock().clone(), thread.session.grants.lock().clone(), vec![long_outputs]].concat();
            if self.forbids_writes() {
                grants.iter_mut().for_each(|grant| grant.file_system.write.clear());
            }
            Arc::new(Workspace::new(&thread.harness, self.setup.settings(), &self.setup.config.keys, &grants))
        };
        Arc::clone(self.setup.workspace.lock().get_or_insert_with(make))
    }
}
