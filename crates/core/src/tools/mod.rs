//! The tools that the model can call. A tool's failure is a result that the model reads, not the end of the turn.

mod agents;
mod command;
mod gate;
mod guard;
mod hooked;
mod hosts;
mod image;
mod mcp;
mod outcome;
mod patch;
mod permissions;
mod planning;
mod rights;
mod specs;
mod supplied;
mod terminal;
mod toolbox;
pub(crate) mod user_shell;

use futures::{TryFutureExt, future::join_all};
use latigo_protocol::{ItemStatus, context::ToolCall};
use latigo_store::Record;
use tracing::Instrument;

use self::outcome::{Outcome, ToolError, ToolResult, arguments, rejected};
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
use crate::{Error, error::Stop, spans, status::status_of, turn::Agent};

/// How many calls of one reply run at once.
const MAX_PARALLEL: usize = 32;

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
        if let Some(tracker) = agent.running_tracker() {
            tracker.after_calls();
        }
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
    let (outcome, status) = match admit(agent, call).instrument(span.clone()).await {
        Ok(outcome) => {
            let status = outcome.item.as_ref().map_or(ItemStatus::Completed, status_of);
            (outcome, Some(status))
        }
        Err(ToolError::Rejected(why)) => (Outcome::text(why), None),
        Err(ToolError::Failed(error)) => {
            spans::fail(&span, "tool", &error);
            return Err(error);
        }
    };
    let Outcome { for_model, item, context } = outcome;
    spans::end_tool(&span, &for_model, item.as_ref(), status);
    let completion = item.map(|item| recorder.completion(item));
    let for_model = [call.output(for_model)].into_iter().chain(context).map(Record::Context);
    recorder.save(for_model.chain(completion).collect()).await?;
    Ok(matches!(status, None | Some(ItemStatus::Failed | ItemStatus::Declined)))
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
        Handler::ViewImage => image::view_image(agent, call).await,
        Handler::RequestPermissions => permissions::request_permissions(agent, call).await,
        Handler::AskUser => planning::ask_user(agent, call).await,
        Handler::ProposePlan => planning::propose_plan(agent, call),
        Handler::UpdateGoal => planning::update_goal(agent, call).await,
        Handler::SubAgents(tool) => agents::run(agent, call, *tool).await,
        Handler::Mcp(handler) => mcp::run(agent, call, *handler).await,
        Handler::Embedded(tool) => supplied::embedded(agent, call, &**tool).await,
        Handler::Client(index) => supplied::of_client(agent, call, &agent.setup.settings().client_tools[*index]).await,
    }
}
