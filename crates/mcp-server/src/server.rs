//! Serving the tools. A call is one turn, and cancelling the call interrupts it.

use std::collections::VecDeque;

use latigo_core::{Harness, Thread, ThreadOptions};
use latigo_protocol::{InvalidThreadId, TurnStatus};
use parking_lot::Mutex;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, JsonObject,
        ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    },
    service::RequestContext,
};
use serde_json::{Value, json};

use crate::arguments::{Answer, Reply, Start};

const START: &str = "codex";
const REPLY: &str = "codex-reply";
/// This many threads stay loaded between calls, so that their background commands are still there for a reply.
const KEPT_THREADS: usize = 32;

pub(crate) struct Server {
    harness: Harness,
    recent: Mutex<VecDeque<Thread>>,
}

#[derive(Debug, thiserror::Error)]
enum CallError {
    #[error("the arguments are not valid: {0}")]
    Arguments(#[from] serde_json::Error),
    #[error(transparent)]
    Id(#[from] InvalidThreadId),
    #[error(transparent)]
    Core(#[from] latigo_core::Error),
}

impl Server {
    pub(crate) fn new(harness: Harness) -> Self {
        Self { harness, recent: Mutex::default() }
    }

    async fn call(&self, is_reply: bool, arguments: Value) -> Result<CallToolResult, CallError> {
        let (prompt, thread) = if is_reply {
            let Reply { prompt, thread_id } = serde_json::from_value(arguments)?;
            (prompt, self.harness.resume_thread(thread_id.parse()?, ThreadOptions::default()).await?)
        } else {
            let (prompt, options) = serde_json::from_value::<Start>(arguments)?.into_parts();
            (prompt, self.harness.start_thread(options).await?)
        };
        self.keep(&thread);
        let turn = thread.run(prompt).await?.finish().await;
        let content = match (turn.status, &turn.error) {
            (TurnStatus::Completed, _) => turn.answer().unwrap_or_default(),
            (_, Some(error)) => &error.message,
            (_, None) => "the turn was interrupted",
        };
        let mut result = CallToolResult::success(vec![ContentBlock::text(content)]);
        result.is_error = Some(turn.status != TurnStatus::Completed);
        result.structured_content = Some(json!(Answer { thread_id: thread.id().to_string(), content: content.into() }));
        Ok(result)
    }

    fn keep(&self, thread: &Thread) {
        let mut recent = self.recent.lock();
        recent.retain(|kept| kept.id() != thread.id());
        recent.push_front(thread.clone());
        recent.truncate(KEPT_THREADS);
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
        Ok(ListToolsResult::with_all_items(vec![
            tool(START, "Give a task to a coding agent, which can read, run and change code. Returns its answer and a threadId.").with_input_schema::<Start>(),
            tool(REPLY, "Go on with the thread of an earlier call. The agent remembers all of it.").with_input_schema::<Reply>(),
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
        let call = self.call(request.name == REPLY, request.arguments.unwrap_or_default().into());
        let outcome = context
            .ct
            .run_until_cancelled(call)
            .await
            .ok_or_else(|| ErrorData::internal_error("the call was cancelled", None))?;
        Ok(outcome.unwrap_or_else(|error| CallToolResult::error(vec![ContentBlock::text(error.to_string())])).into())
    }
}
