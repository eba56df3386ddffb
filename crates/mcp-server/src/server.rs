//! Serving the tools. Calls of different threads run at once, and those of one thread take turns.

use std::{collections::VecDeque, sync::Arc};

use latigo_core::{Harness, Thread, ThreadOptions};
use latigo_launch::usage_meta;
use latigo_protocol::{Decision, InvalidThreadId, ItemId, TurnStatus};
use parking_lot::Mutex;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, InputRequiredResult,
        JsonObject, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    },
    service::RequestContext,
};
use serde_json::{Value, json};
use tokio::sync::Mutex as AsyncMutex;

use crate::{
    arguments::{Answer, Reply, Start},
    call::{Call, Pause},
    elicitation::{self, Elicitation},
};

const START: &str = "codex";
const REPLY: &str = "codex-reply";
/// This many idle threads stay loaded, so that their background commands are still there for a reply.
const KEPT_THREADS: usize = 32;
/// A host need not come back with its answer. Past this many, the call that has waited longest is interrupted.
const MAX_WAITING_CALLS: usize = 256;
/// The name of the one input that a call asks for at a time.
const INPUT: &str = "question";

pub(crate) struct Server {
    harness: Harness,
    /// The most recent first, each with the lock that its calls queue for.
    recent: Mutex<VecDeque<(Thread, Arc<AsyncMutex<()>>)>>,
    waiting: Mutex<VecDeque<Waiting>>,
}

/// A call that has returned `input_required`. Its turn goes on waiting.
struct Waiting {
    request_state: String,
    call: Call,
    elicitation: Box<Elicitation>,
}

#[derive(Debug, thiserror::Error)]
enum CallError {
    #[error("the arguments are not valid: {0}")]
    Arguments(#[from] serde_json::Error),
    #[error(transparent)]
    Id(#[from] InvalidThreadId),
    #[error(transparent)]
    Core(#[from] latigo_core::Error),
    #[error("no call waits under this requestState: it was answered or replaced, or the server has restarted")]
    NotWaiting,
    #[error("the call was cancelled")]
    Cancelled,
}

impl Server {
    pub(crate) fn new(harness: Harness) -> Self {
        Self { harness, recent: Mutex::default(), waiting: Mutex::default() }
    }

    async fn call(
        &self,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, CallError> {
        let mut call = match request.request_state {
            None => self.start(request.name == REPLY, request.arguments.unwrap_or_default().into(), context).await?,
            Some(state) => {
                let Waiting { call, elicitation, .. } =
                    self.take_waiting(|waiting| waiting.request_state == state).ok_or(CallError::NotWaiting)?;
                elicitation.settle(request.input_responses.unwrap_or_default().remove(INPUT).unwrap_or_default());
                call
            }
        };
        while let Pause::Asks(elicitation) = call.follow(context).await {
            let inputs = json!({ INPUT: { "method": elicitation::METHOD, "params": elicitation.params } });
            match serde_json::from_value(inputs) {
                Ok(inputs) => return Ok(InputRequiredResult::new(inputs, Some(self.wait(call, elicitation))).into()),
                // Another server's form may be one that MCP does not allow.
                Err(_) => elicitation.question.decide(Decision::Decline),
            }
        }
        let (thread_id, usage) = (call.thread.to_string(), call.usage);
        let turn = call.end().await;
        let content = match (turn.status, &turn.error) {
            (TurnStatus::Completed, _) => turn.answer().unwrap_or_default(),
            (_, Some(error)) => &error.message,
            (_, None) => "the turn was interrupted",
        };
        let mut result = CallToolResult::success(vec![ContentBlock::text(content)]);
        result.is_error = Some(turn.status != TurnStatus::Completed);
        result.structured_content = Some(json!(Answer { thread_id, content: content.into() }));
        result.meta = Some(usage_meta(usage).into());
        Ok(result.into())
    }

    async fn start(
        &self,
        is_reply: bool,
        arguments: Value,
        context: &RequestContext<RoleServer>,
    ) -> Result<Call, CallError> {
        let (prompt, thread) = if is_reply {
            let Reply { prompt, thread_id } = serde_json::from_value(arguments)?;
            (prompt, self.harness.resume_thread(thread_id.parse()?, ThreadOptions::default()).await?)
        } else {
            let (prompt, options) = serde_json::from_value::<Start>(arguments)?.into_parts();
            (prompt, self.harness.start_thread(options).await?)
        };
        // A host that says something new has given up on the question.
        if let Some(abandoned) = self.take_waiting(|waiting| waiting.call.thread == thread.id()) {
            abandoned.call.end().await;
        }
        let guard = context.ct.run_until_cancelled(self.keep(&thread).lock_owned()).await;
        Ok(Call::start(&thread, prompt, guard.ok_or(CallError::Cancelled)?).await?)
    }

    /// Returns the thread's lock.
    fn keep(&self, thread: &Thread) -> Arc<AsyncMutex<()>> {
        let mut recent = self.recent.lock();
        let known = recent.iter().position(|(kept, _)| kept.id() == thread.id()).and_then(|at| recent.remove(at));
        let lock = known.map(|(_, lock)| lock).unwrap_or_default();
        recent.push_front((thread.clone(), Arc::clone(&lock)));
        let mut idle = 0;
        recent.retain(|(_, lock)| {
            let is_in_use = Arc::strong_count(lock) > 1;
            idle += usize::from(!is_in_use);
            is_in_use || idle <= KEPT_THREADS
        });
        lock
    }

    /// Returns the state that the host must send back.
    fn wait(&self, call: Call, elicitation: Box<Elicitation>) -> String {
        let mut waiting = self.waiting.lock();
        let request_state = ItemId::generate().to_string();
        waiting.push_front(Waiting { request_state: request_state.clone(), call, elicitation });
        waiting.truncate(MAX_WAITING_CALLS);
        request_state
    }

    fn take_waiting(&self, is_it: impl Fn(&Waiting) -> bool) -> Option<Waiting> {
        let mut waiting = self.waiting.lock();
        waiting.iter().position(is_it).and_then(|at| waiting.remove(at))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("latigo", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tool = |name, description| Tool::new(name, description, JsonObject::new()).with_output_schema::<Answer>();
        let start = "Give a task to a coding agent, which can read, run and change code. Returns its answer and a \
                     threadId.";
        let reply = "Go on with the thread of an earlier call. The agent remembers all of it.";
        Ok(ListToolsResult::with_all_items(vec![
            tool(START, start).with_input_schema::<Start>(),
            tool(REPLY, reply).with_input_schema::<Reply>(),
        ]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if ![START, REPLY].contains(&&*request.name) {
            return Err(ErrorData::invalid_params(format!("unknown tool {}", request.name), None));
        }
        let outcome = self.call(request, &context).await;
        Ok(outcome.unwrap_or_else(|error| CallToolResult::error(vec![ContentBlock::text(error.to_string())]).into()))
    }
}
