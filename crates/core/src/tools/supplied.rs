//! Tools that others supply: the client's, which it runs when asked, and the embedding program's.

use std::{collections::HashSet, time::Instant};

use latigo_protocol::{
    ApprovalPolicy, CallStatus, DynamicToolCall, DynamicToolCallParams, DynamicToolCallResponse, DynamicToolSpec,
    ServerRequest, ThreadItem, ToolContent,
    context::{Part, ToolCall},
};
use serde_json::{Map, Value};

use super::{
    Outcome, ToolResult, arguments,
    gate::{Ground, Refusal},
};
use crate::{Error, Tool, ToolUse, turn::Agent};

/// With the built-in ones, this stays within the 128 that the strictest provider takes.
const MAX_CLIENT_TOOLS: usize = 100;
const INTERRUPTED: &str = "The turn was interrupted before the tool answered, so its outcome is unknown.";

/// Whether the call succeeded, and what it gave back.
type Answer = (bool, Vec<ToolContent>);

/// A client's tools as one list, each naming its namespace.
pub(crate) fn flatten_client_tools(specs: Vec<DynamicToolSpec>) -> Result<Vec<DynamicToolSpec>, Error> {
    let members = |mut spec: DynamicToolSpec| match spec.tools.take() {
        Some(tools) => {
            let in_namespace = |tool| DynamicToolSpec { namespace: Some(spec.name.clone()), ..tool };
            tools.into_iter().map(in_namespace).collect()
        }
        None => vec![spec],
    };
    let (tools, mut names): (Vec<_>, _) = (specs.into_iter().flat_map(members).collect(), HashSet::new());
    for tool in &tools {
        let is_object = |schema: &Value| schema.is_object() && schema.get("type").is_none_or(|kind| kind == "object");
        let problem = match tool {
            _ if tool.name.trim().is_empty() => "it has no name",
            _ if !names.insert((&tool.namespace, &tool.name)) => "there are two of that name",
            _ if names.len() > MAX_CLIENT_TOOLS => "a thread takes at most 100 tools from its client",
            DynamicToolSpec { tools: Some(_), .. } => "a namespace cannot hold another",
            _ if !tool.input_schema.as_ref().is_none_or(is_object) => "its inputSchema must describe an object",
            _ => continue,
        };
        return Err(Error::BadTool { name: tool.name.clone(), problem });
    }
    Ok(tools)
}

/// The client decides for itself whether to run its tool, so being asked to is its approval.
pub(super) async fn of_client(agent: &Agent, call: &ToolCall, spec: &DynamicToolSpec) -> ToolResult {
    let recorder = &agent.recorder;
    let work = async |arguments| {
        let request = ServerRequest::DynamicToolCall(DynamicToolCallParams {
            thread_id: recorder.thread.id(),
            turn_id: recorder.turn_id.clone(),
            call_id: call.id.clone(),
            namespace: spec.namespace.clone(),
            tool: spec.name.clone(),
            arguments,
        });
        let Some(answer) = recorder.ask(request).await else { return failure(INTERRUPTED) };
        match serde_json::from_value(answer) {
            Ok(DynamicToolCallResponse { success, content_items: mut content, structured_content, error_message }) => {
                let texts = structured_content.map(|value| value.to_string()).into_iter().chain(error_message);
                content.extend(texts.map(ToolContent::from));
                (success, content)
            }
            Err(_) => failure("The client gave no result."),
        }
    };
    as_item(agent, call, spec.namespace.clone(), spec.name.clone(), work).await
}

pub(super) async fn embedded(agent: &Agent, call: &ToolCall, tool: &dyn Tool) -> ToolResult {
    let work = async |arguments| {
        let admitted = match tool.only_reads() {
            true => Ok(()),
            false if agent.forbids_writes() => Err(Refusal::OnlyReads),
            false if agent.policy() == ApprovalPolicy::Untrusted => agent.ask_about(call, Ground::Sandbox, None).await,
            false => Ok(()),
        };
        if let Err(refusal) = admitted {
            return failure(format!("The tool was not run: {refusal}."));
        }
        let tool_use = ToolUse { thread: agent.thread().id(), cwd: agent.setup.settings().cwd.clone(), arguments };
        match agent.recorder.unless_interrupted(tool.call(tool_use)).await {
            Ok(Ok(content)) => (true, content),
            Ok(Err(error)) => failure(error),
            Err(_) => failure(INTERRUPTED),
        }
    };
    as_item(agent, call, None, tool.spec().name, work).await
}

fn failure(why: impl ToString) -> Answer {
    (false, vec![why.to_string().into()])
}

/// Does `work` between the start and the end of the call's item.
async fn as_item(
    agent: &Agent,
    call: &ToolCall,
    namespace: Option<String>,
    tool: String,
    work: impl AsyncFnOnce(Value) -> Answer,
) -> ToolResult {
    let mut item = DynamicToolCall {
        id: call.id.clone(),
        namespace,
        tool,
        arguments: arguments::<Map<String, Value>>(call)?.into(),
        status: CallStatus::InProgress,
        content_items: None,
        success: None,
        duration_ms: None,
    };
    agent.recorder.start_durably(ThreadItem::DynamicToolCall(item.clone())).await?;
    let started = Instant::now();
    let (success, content) = work(item.arguments.clone()).await;
    let parts = content.iter().map(|content| match content {
        ToolContent::InputText { text } => Part::Text(text.clone()),
        ToolContent::InputImage { image_url } => Part::Image(image_url.clone()),
        ToolContent::InputAudio { .. } => Part::Text("[audio, which you cannot hear]".into()),
    });
    let outcome = Outcome::clipped((!success).then(|| Part::Text("The call failed.".into())).into_iter().chain(parts));
    item.status = if success { CallStatus::Completed } else { CallStatus::Failed };
    (item.success, item.content_items) = (Some(success), Some(content));
    item.duration_ms = Some(started.elapsed().as_millis() as i64);
    Ok(outcome.completing(ThreadItem::DynamicToolCall(item)))
}
