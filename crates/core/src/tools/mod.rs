//! The tools that the model can call. A tool's failure is a result that the model reads, not the end of the turn.

mod command;
mod gate;
mod guard;
mod patch;
mod small;
mod specs;
mod terminal;
pub(crate) mod user_shell;

use std::sync::Arc;

use futures::{TryFutureExt, future::join_all};
use latigo_protocol::{
    Permissions, ServerNotification, ThreadItem, TurnDiffNotification,
    context::{Part, ToolCall},
};
use latigo_store::{Record, StoreError};
use serde::de::DeserializeOwned;

pub(crate) use self::{
    gate::Approved,
    guard::Guard,
    specs::{PLAN_TOOL, specs},
    terminal::background_items,
};
use crate::{Workspace, error::Stop, turn::Agent};

/// How many calls of one reply run at once.
const MAX_PARALLEL: usize = 32;

/// What came of a call.
pub(crate) struct Outcome {
    for_model: Vec<Part>,
    /// The item that the call completes, if it has one.
    item: Option<ThreadItem>,
    /// The turn's whole diff, if the call changed it.
    diff: Option<String>,
}

enum ToolError {
    /// The call came to nothing, and the model is told why.
    Rejected(String),
    Store(StoreError),
}

type ToolResult = Result<Outcome, ToolError>;

impl Outcome {
    fn text(text: impl Into<String>) -> Self {
        Self { for_model: vec![Part::Text(text.into())], item: None, diff: None }
    }

    fn completing(self, item: impl Into<Option<ThreadItem>>) -> Self {
        Self { item: item.into(), ..self }
    }
}

impl From<StoreError> for ToolError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

fn rejected(why: impl ToString) -> ToolError {
    ToolError::Rejected(why.to_string())
}

fn arguments<T: DeserializeOwned>(call: &ToolCall) -> Result<T, ToolError> {
    serde_json::from_str(&call.input)
        .map_err(|error| rejected(format_args!("The arguments of {} are not valid: {error}", call.name)))
}

/// Runs the calls of one reply. Neighbours run at once, unless one of them changes what the others would see.
pub(crate) async fn run_all(agent: &mut Agent, calls: &[ToolCall]) -> Result<(), Stop> {
    let groups = calls.chunk_by(|a, b| is_independent(a) && is_independent(b));
    for batch in groups.flat_map(|group| group.chunks(MAX_PARALLEL)) {
        agent.take_up_settings()?;
        // Once one call cannot be recorded, the others should stop too.
        let running = batch.iter().map(|call| run(agent, call).inspect_err(|_| agent.recorder.interruption.cancel()));
        join_all(running).await.into_iter().collect::<Result<(), _>>()?;
        agent.guard().check().await?;
    }
    if calls.is_empty() {
        agent.guard().check().await?;
    }
    let finished = background_items(&agent.recorder, |terminal| terminal.exit_code().is_some());
    if !finished.is_empty() {
        agent.recorder.save(finished.into_iter().map(|item| agent.recorder.completion(item)).collect()).await?;
    }
    if agent.recorder.interruption.is_cancelled() && !calls.is_empty() { Err(Stop::Interrupted) } else { Ok(()) }
}

fn is_independent(call: &ToolCall) -> bool {
    matches!(call.name.as_str(), "exec_command" | "view_image" | PLAN_TOOL) && !call.input.contains("*** Begin Patch")
}

async fn run(agent: &Agent, call: &ToolCall) -> Result<(), StoreError> {
    let recorder = &agent.recorder;
    let Outcome { for_model, item, diff } = match dispatch(agent, call).await {
        Ok(outcome) => outcome,
        Err(ToolError::Rejected(why)) => Outcome::text(why),
        Err(ToolError::Store(error)) => return Err(error),
    };
    let completion = item.map(|item| recorder.completion(item));
    recorder.save([Record::Context(call.output(for_model))].into_iter().chain(completion).collect()).await?;
    if let Some(diff) = diff {
        recorder.notify(|thread_id, turn_id| {
            ServerNotification::TurnDiffUpdated(TurnDiffNotification { thread_id, turn_id, diff })
        });
    }
    Ok(())
}

async fn dispatch(agent: &Agent, call: &ToolCall) -> ToolResult {
    if agent.recorder.interruption.is_cancelled() {
        return Err(rejected("Not run: the turn was interrupted."));
    }
    let offered = &agent.setup.tools;
    match offered.iter().map(|spec| spec.name.as_str()).find(|name| *name == call.name) {
        Some("exec_command") => command::exec_command(agent, call).await,
        Some("write_stdin") => terminal::write_stdin(agent, call).await,
        Some("apply_patch") => patch::apply_patch(agent, call).await,
        Some("view_image") => small::view_image(agent, call).await,
        Some("request_permissions") => small::request_permissions(agent, call).await,
        Some(PLAN_TOOL) => small::update_plan(agent, call),
        _ => {
            let names: Vec<&str> = offered.iter().map(|spec| spec.name.as_str()).collect();
            Err(rejected(format_args!("There is no tool `{:.100}`. The tools are: {}.", call.name, names.join(", "))))
        }
    }
}

impl Agent {
    pub(crate) fn guard(&self) -> &Guard {
        &self.recorder.thread.0.session.guard
    }

    /// The workspace under the policy and every grant so far.
    fn workspace(&self) -> Arc<Workspace> {
        let make = || {
            let thread = &self.recorder.thread.0;
            let mut long_outputs = Permissions::default();
            long_outputs.file_system.read.push(thread.session.spill.path().into());
            let grants =
                [self.grants.lock().clone(), thread.session.grants.lock().clone(), vec![long_outputs]].concat();
            Arc::new(Workspace::new(&thread.harness, self.setup.settings(), &self.setup.config.keys, &grants))
        };
        Arc::clone(self.setup.workspace.lock().get_or_insert_with(make))
    }
}
