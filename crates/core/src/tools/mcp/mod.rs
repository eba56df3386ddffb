//! Calls of MCP tools, and the tools that find them and read a server's resources.

mod approval;

use std::time::Instant;

use async_trait::async_trait;
use futures::future::{join_all, try_join_all};
use latigo_mcp_client::{Answer, Caller, Elicitation, McpError, State};
use latigo_model::Wire;
use latigo_protocol::{
    CallStatus, McpServerToolCallResponse, McpToolCall, McpToolCallError, McpToolCallProgressNotification,
    McpToolCallResult, ServerNotification, ThreadItem,
    context::{Part, ToolCall, plain_text},
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    Outcome, ToolResult, arguments,
    gate::{Ground, Refusal},
    rejected,
};
use crate::{
    Error,
    error::Stop,
    mcp::{McpHandler, Member, Servers, content},
    turn::Agent,
};

/// An item is stored, and sent whenever its thread is read. Past this it holds what the model got instead.
const MAX_ITEM_BYTES: usize = 4 << 20;
const UNKNOWN_OUTCOME: &str = "The call may have taken effect, so check before you repeat it.";

/// Why a call gave no result, in words for the model and the user.
struct Failure(String);

type Reply = Result<McpServerToolCallResponse, Failure>;

impl From<McpError> for Failure {
    fn from(error: McpError) -> Self {
        Self(error.to_string())
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self(refusal.to_string())
    }
}

impl From<Stop> for Failure {
    fn from(_: Stop) -> Self {
        Self("the turn was interrupted".into())
    }
}

impl Agent {
    fn mcp(&self) -> &Servers {
        &self.session().mcp
    }

    /// Before each step: waits for the required servers, and offers the model what all of them have by then.
    pub(crate) async fn offer_mcp_tools(
        &mut self,
        context_window: Option<u64>,
        wire: Option<Wire>,
    ) -> Result<(), Stop> {
        let members = self.mcp().members();
        let required = members.iter().filter(|member| member.keys.required).map(|member| member.server.connection());
        self.recorder.unless_interrupted(try_join_all(required)).await?.map_err(Error::RequiredServer)?;
        self.mcp().offer.lock().set_reader(context_window, wire);
        self.update_offer();
        let specs = self.mcp().specs();
        self.setup.tools.set_mcp_tools(specs);
        Ok(())
    }

    fn update_offer(&self) {
        let members = self.mcp().members();
        let warnings = self.mcp().offer.lock().update(&members);
        warnings.into_iter().for_each(|warning| self.recorder.warn(warning));
    }

    /// Waits until each of `members` has started or failed, and takes in their tools.
    async fn await_servers(&self, members: &[Member]) -> Result<(), Stop> {
        let starts = join_all(members.iter().map(|member| member.server.connection()));
        self.recorder.unless_interrupted(starts).await?;
        self.update_offer();
        Ok(())
    }
}

pub(super) async fn run(agent: &Agent, call: &ToolCall, handler: McpHandler) -> ToolResult {
    match handler {
        McpHandler::Search => search(agent, call).await,
        McpHandler::ListResources | McpHandler::ReadResource => resources(agent, call, handler).await,
        McpHandler::Tool { .. } => call_tool(agent, call).await,
    }
}

async fn search(agent: &Agent, call: &ToolCall) -> ToolResult {
    #[derive(Deserialize)]
    struct Arguments {
        #[serde(default)]
        query: String,
        server: Option<String>,
    }
    let Arguments { query, server } = arguments(call)?;
    let members = match server.filter(|name| !name.is_empty()) {
        Some(name) => vec![agent.mcp().member(&name).map_err(rejected)?],
        None => agent.mcp().members(),
    };
    agent.await_servers(&members).await?;
    let mut report = agent.mcp().offer.lock().search(&format!("{query:.1000}"), &members);
    for member in members {
        if let State::Failed(error) = member.server.state() {
            report += &format!("Not searched: {error}\n");
        }
    }
    Ok(Outcome::text(report))
}

async fn resources(agent: &Agent, call: &ToolCall, handler: McpHandler) -> ToolResult {
    #[derive(Deserialize)]
    struct Arguments {
        server: String,
        #[serde(default)]
        uri: String,
    }
    let Arguments { server, uri } = arguments(call)?;
    let member = agent.mcp().member(&server).map_err(rejected)?;
    let work = async {
        let connection = member.connect().await?;
        let content = if let McpHandler::ReadResource = handler {
            let caller = InTurn { agent, call, server: &server };
            let read = connection.read_resource(&uri, member.keys.tool_timeout(), &caller).await?;
            read.contents.into_iter().map(|resource| json!({ "type": "resource", "resource": resource })).collect()
        } else {
            let (resources, templates) = connection.resources().await?;
            let listing = json!({ "resources": resources, "templates": templates }).to_string();
            vec![json!({ "type": "text", "text": listing })]
        };
        Ok(McpServerToolCallResponse { content, structured_content: None, is_error: false, meta: None })
    };
    as_item(agent, call, &server, &call.name, async { agent.recorder.unless_interrupted(work).await? }).await
}

async fn call_tool(agent: &Agent, call: &ToolCall) -> ToolResult {
    let owner = || agent.mcp().offer.lock().owner(&call.name);
    // After a resume, the model remembers tools whose server is still starting.
    if owner().is_none() {
        agent.await_servers(&agent.mcp().members()).await?;
    }
    let (server, name) = owner().ok_or_else(|| rejected(format_args!("There is no tool `{:.100}`.", call.name)))?;
    let given: Map<String, Value> = arguments(call)?;
    let work = async {
        let member = agent.mcp().member(&server).ok().filter(|member| member.keys.allows(&name));
        let member = member.ok_or_else(|| Failure("the user has switched this tool off".into()))?;
        let tools = agent.recorder.unless_interrupted(member.connect()).await??.tools();
        let tool = tools.iter().find(|tool| tool.name == name);
        let tool = tool.ok_or_else(|| Failure("the server no longer has this tool".into()))?;
        approval::admit(agent, call, &member, tool, &given).await?;

        // The server may have been restarted while the user was asked.
        let connection = agent.recorder.unless_interrupted(member.connect()).await??;
        let caller = InTurn { agent, call, server: &server };
        let sent = connection.call_tool(&name, given.clone(), None, member.keys.tool_timeout(), &caller);
        match agent.recorder.unless_interrupted(sent).await {
            Ok(Err(error)) if error.fault.leaves_outcome_unknown() => {
                Err(Failure(format!("{error}\n{UNKNOWN_OUTCOME}")))
            }
            Ok(reply) => Ok(reply?),
            Err(_) => Err(Failure(format!("the turn was interrupted\n{UNKNOWN_OUTCOME}"))),
        }
    };
    as_item(agent, call, &server, &name, work).await
}

/// Does `work` between the start and the end of the call's item.
async fn as_item(
    agent: &Agent,
    call: &ToolCall,
    server: &str,
    tool: &str,
    work: impl Future<Output = Reply>,
) -> ToolResult {
    let mut item = McpToolCall {
        id: call.id.clone(),
        server: server.into(),
        tool: tool.into(),
        arguments: arguments(call)?,
        status: CallStatus::InProgress,
        result: None,
        error: None,
        duration_ms: None,
    };
    agent.recorder.start_durably(ThreadItem::McpToolCall(item.clone())).await?;
    let started = Instant::now();
    let reply = work.await;
    item.duration_ms = Some(started.elapsed().as_millis() as i64);
    item.status =
        if reply.as_ref().is_ok_and(|reply| !reply.is_error) { CallStatus::Completed } else { CallStatus::Failed };
    let outcome = match reply {
        Ok(reply) => {
            let heading = reply.is_error.then(|| Part::Text("The tool reported an error.".into()));
            let outcome = Outcome::clipped(heading.into_iter().chain(content::parts(&reply)));
            let mut result = McpToolCallResult { content: reply.content, structured_content: reply.structured_content };
            if json!(result).to_string().len() > MAX_ITEM_BYTES {
                let content = vec![json!({ "type": "text", "text": plain_text(&outcome.for_model) })];
                result = McpToolCallResult { content, structured_content: None };
            }
            item.result = Some(result);
            outcome
        }
        Err(Failure(message)) => {
            let outcome = Outcome::text(format!("The call failed: {message}"));
            item.error = Some(McpToolCallError { message });
            outcome
        }
    };
    Ok(outcome.completing(ThreadItem::McpToolCall(item)))
}

/// A request that the model made.
struct InTurn<'a> {
    agent: &'a Agent,
    call: &'a ToolCall,
    server: &'a str,
}

#[async_trait]
impl Caller for InTurn<'_> {
    fn progress(&self, message: String) {
        let item_id = self.call.id.clone();
        self.agent.recorder.notify(|thread_id, turn_id| {
            ServerNotification::McpToolCallProgress(McpToolCallProgressNotification {
                thread_id,
                turn_id,
                item_id,
                message,
            })
        });
    }

    async fn elicit(&self, question: Elicitation) -> Answer {
        let recorder = &self.agent.recorder;
        match self.agent.may_petition(Ground::Mcp, true) {
            Ok(()) => recorder.thread.elicit(self.server, Some(recorder.turn_id.clone()), question).await,
            Err(_) => Answer::Decline,
        }
    }
}
