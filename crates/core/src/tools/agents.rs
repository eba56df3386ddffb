//! The tools for sub-agents: `spawn_agent`, `send_input`, `wait_agent` and `close_agent`.

use std::{collections::BTreeMap, time::Duration};

use latigo_protocol::{
    CallStatus, CollabAgentState, CollabAgentStatus, CollabAgentTool, CollabAgentToolCall, ThreadId, ThreadItem,
    context::ToolCall,
};
use latigo_tools::terminal::clipped;
use serde::Deserialize;
use serde_json::json;

use super::{DEFAULT_OUTPUT_TOKENS, Outcome, ToolResult, arguments, terminal::Wait};
use crate::{Error, Thread, providers, turn::Agent};

const DEFAULT_WAIT: Duration = Duration::from_secs(10 * 60);
const LONGEST_WAIT: Duration = Duration::from_secs(60 * 60);

/// Those of all four tools.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    message: Option<String>,
    model: Option<String>,
    provider: Option<String>,
    reasoning_effort: Option<String>,
    read_only: Option<bool>,
    #[serde(alias = "id")]
    target: Option<ThreadId>,
    #[serde(alias = "ids")]
    targets: Option<Vec<ThreadId>>,
    interrupt: Option<bool>,
    timeout_ms: Option<f64>,
}

type States = BTreeMap<ThreadId, CollabAgentState>;

pub(super) async fn run(agent: &Agent, call: &ToolCall, tool: CollabAgentTool) -> ToolResult {
    let (arguments, thread): (Arguments, _) = (arguments(call)?, agent.thread());
    let named = arguments.target.iter().chain(arguments.targets.iter().flatten()).copied().collect();
    let mut item = CollabAgentToolCall {
        id: call.id.clone(),
        tool,
        status: CallStatus::InProgress,
        sender_thread_id: thread.id(),
        receiver_thread_ids: named,
        prompt: arguments.message.clone(),
        model: arguments.model.clone(),
        reasoning_effort: arguments.reasoning_effort.clone(),
        agents_states: States::new(),
    };
    agent.recorder.start_durably(ThreadItem::CollabAgentToolCall(item.clone())).await?;
    let done = match tool {
        CollabAgentTool::SpawnAgent => spawn(agent, arguments).await,
        CollabAgentTool::SendInput => send(agent, arguments).await,
        CollabAgentTool::Wait => wait(agent, &item.receiver_thread_ids, arguments.timeout_ms).await,
        CollabAgentTool::CloseAgent => close(agent, &arguments).await,
    };
    item.status = if done.is_ok() { CallStatus::Completed } else { CallStatus::Failed };
    let text = match done {
        Ok(states) => {
            (item.receiver_thread_ids, item.agents_states) = (states.keys().copied().collect(), states);
            for_model(&item.agents_states)
        }
        Err(error) => format!("{} failed: {error}", call.name),
    };
    Ok(Outcome::text(text).completing(ThreadItem::CollabAgentToolCall(item)))
}

/// A line of JSON for each sub-agent.
pub(crate) fn for_model(states: &States) -> String {
    let line = |(id, CollabAgentState { status, message }): (_, &CollabAgentState)| {
        let mut line = json!({ "agent_id": id, "status": status });
        if let Some(text) = &message {
            line["message"] = clipped(text.clone(), DEFAULT_OUTPUT_TOKENS).into();
        }
        line.to_string()
    };
    states.iter().map(line).collect::<Vec<_>>().join("\n")
}

async fn spawn(agent: &Agent, arguments: Arguments) -> Result<States, Error> {
    let (thread, keys, mut own) = (agent.thread(), &agent.setup.config.keys, agent.setup.settings().clone());
    let (message, given) = (message(&arguments)?, |name: Option<String>| name.filter(|name| !name.trim().is_empty()));
    if let Some(provider) = given(arguments.provider).filter(|provider| *provider != own.provider) {
        // The conversation goes only where the user has said that it may, not wherever there happens to be a key.
        if !keys.model_providers.contains_key(&provider) {
            return Err(Error::Invalid(
                "a sub-agent can use only your own provider, or one in the user's model_providers",
            ));
        }
        (own.model, own.effort, own.provider) = (providers::default_model(keys, &provider).into(), None, provider);
    }
    own.model = given(arguments.model).unwrap_or(own.model);
    own.effort = given(arguments.reasoning_effort).or(own.effort);
    own.is_read_only = arguments.read_only == Some(true);
    let child = thread.spawn_child(&own, keys.agents.max_threads).await?;
    thread.direct(&child, message.into()).await.map(|()| only(&child, CollabAgentStatus::Running))
}

async fn send(agent: &Agent, arguments: Arguments) -> Result<States, Error> {
    let (message, child) = (message(&arguments)?, target(agent, &arguments).await?);
    agent.thread().open(&child, agent.setup.config.keys.agents.max_threads).await?;
    if arguments.interrupt == Some(true) {
        child.interrupt(None).ok();
    }
    agent.thread().direct(&child, message.into()).await.map(|()| only(&child, CollabAgentStatus::Running))
}

/// Ends when one of the sub-agents has something new to report, or the user has something to say.
async fn wait(agent: &Agent, named: &[ThreadId], timeout_ms: Option<f64>) -> Result<States, Error> {
    let (recorder, thread) = (&agent.recorder, agent.thread());
    let mut children = thread.awaited();
    children.retain(|child| named.is_empty() || named.contains(&child.id()));
    if named.is_empty() && children.is_empty() {
        return Err(Error::Invalid("no sub-agent is at work"));
    }
    let awaited = children.clone();
    for id in named.iter().filter(|id| awaited.iter().all(|child| child.id() != **id)) {
        children.push(thread.child(*id).await?);
    }
    let time = Wait::time(timeout_ms, DEFAULT_WAIT, Duration::from_secs(1)..=LONGEST_WAIT);
    recorder.unless_spoken_to(tokio::time::timeout(time, Thread::any_idle(&awaited))).await.ok();
    let mut states = States::new();
    for child in children {
        states.insert(child.id(), thread.report_on(&child).await?);
    }
    Ok(states)
}

async fn close(agent: &Agent, arguments: &Arguments) -> Result<States, Error> {
    let child = target(agent, arguments).await?;
    agent.thread().dismiss(&child).await;
    Ok(only(&child, CollabAgentStatus::Shutdown))
}

fn message(arguments: &Arguments) -> Result<String, Error> {
    arguments.message.clone().filter(|text| !text.trim().is_empty()).ok_or(Error::Invalid("the message is empty"))
}

async fn target(agent: &Agent, arguments: &Arguments) -> Result<Thread, Error> {
    let id = arguments.target.ok_or(Error::Invalid("name a target"))?;
    agent.thread().child(id).await
}

fn only(child: &Thread, status: CollabAgentStatus) -> States {
    [(child.id(), CollabAgentState { status, message: None })].into()
}
