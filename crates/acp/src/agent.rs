//! The editor's requests. They are taken in order; those about a session are handed to it, so none waits for a turn.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use agent_client_protocol_schema::{ProtocolVersion, v1::*};
use latigo_core::{Harness, Thread, ThreadOptions};
use latigo_protocol::{
    AbsolutePath, CwdFilter, SandboxMode, SandboxPolicy, SessionSource, ThreadId, ThreadListParams, ThreadSortKey,
    jsonrpc::{Envelope, RequestId, RpcError},
};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::{
    client::Client,
    content, refusal,
    session::{Opening, Order, Session, SessionHandle},
};

pub(crate) struct Agent {
    harness: Harness,
    client: Arc<Client>,
    client_name: Option<String>,
    sessions: HashMap<ThreadId, SessionHandle>,
}

impl Agent {
    pub(crate) fn new(harness: Harness, client: Arc<Client>) -> Self {
        Self { harness, client, client_name: None, sessions: HashMap::new() }
    }

    pub(crate) async fn receive(&mut self, Envelope { id, method, params, result, error }: Envelope) {
        let params = params.as_ref().map_or("{}", |params| params.get());
        match (id, method.as_deref()) {
            (Some(id), Some(method)) => {
                if let Some(outcome) = self.serve(&id, method, params).await.transpose() {
                    self.client.respond(&id, outcome).await;
                }
            }
            (Some(id), None) => self.client.hear_response(&id, result.filter(|_| error.is_none())),
            (None, Some("session/cancel")) => {
                parse(params).and_then(|cancel: CancelNotification| self.order(&cancel.session_id, Order::Cancel)).ok();
            }
            (None, _) => {}
        }
    }

    pub(crate) async fn close_sessions(self) {
        futures::future::join_all(self.sessions.into_values().map(SessionHandle::close)).await;
    }

    /// `None` if a session will respond.
    async fn serve(&mut self, id: &RequestId, method: &str, params: &str) -> Result<Option<Value>, RpcError> {
        let id = id.clone();
        match method {
            "initialize" => return Ok(Some(json!(self.initialize(parse(params)?)))),
            "session/list" => return Ok(Some(json!(self.list(parse(params)?).await?))),
            "session/close" => {
                let CloseSessionRequest { session_id, .. } = parse(params)?;
                self.sessions.remove(&thread_id(&session_id)?).ok_or_else(|| not_open(&session_id))?.close().await;
                return Ok(Some(json!({})));
            }
            "session/new" => {
                let NewSessionRequest { cwd, additional_directories, mcp_servers, .. } = parse(params)?;
                let options = self.options(cwd, additional_directories, mcp_servers)?;
                let thread = self.harness.start_thread(options.clone()).await.map_err(refusal)?;
                self.open(id, thread, options, Opening::New);
            }
            // The two differ only in whether the history is sent.
            "session/load" | "session/resume" => {
                let ResumeSessionRequest { session_id, cwd, additional_directories, mcp_servers, .. } = parse(params)?;
                let options = self.options(cwd, additional_directories, mcp_servers)?;
                let thread = self.resume(thread_id(&session_id)?, options.clone()).await;
                let opening = if method == "session/load" { Opening::Load } else { Opening::Resume };
                self.open(id, thread.map_err(refusal)?, options, opening);
            }
            "session/prompt" => {
                let PromptRequest { session_id, prompt, .. } = parse(params)?;
                let input = prompt.into_iter().map(content::input).collect::<Result<_, _>>()?;
                self.order(&session_id, Order::Prompt(id, input))?;
            }
            "session/set_mode" => {
                let SetSessionModeRequest { session_id, mode_id, .. } = parse(params)?;
                self.order(&session_id, Order::SetMode(id, mode_id))?;
            }
            _ => return Err(RpcError::unknown_method(method)),
        }
        Ok(None)
    }

    async fn resume(&self, id: ThreadId, mut options: ThreadOptions) -> Result<Thread, latigo_core::Error> {
        let thread = self.harness.resume_thread(id, options.clone()).await?;
        let SandboxPolicy::WorkspaceWrite(_) = thread.settings().sandbox_policy else { return Ok(thread) };
        // Naming the mode builds its folders anew, without any that the editor no longer lists.
        options.choices.sandbox = Some(SandboxMode::WorkspaceWrite);
        self.harness.resume_thread(id, options).await
    }

    fn initialize(&mut self, request: InitializeRequest) -> InitializeResponse {
        self.client.capabilities.get_or_init(|| request.client_capabilities);
        self.client_name = request.client_info.map(|client| client.name);
        let sessions = SessionCapabilities::new()
            .list(SessionListCapabilities::new())
            .resume(SessionResumeCapabilities::new())
            .close(SessionCloseCapabilities::new())
            .additional_directories(SessionAdditionalDirectoriesCapabilities::new());
        let capabilities = AgentCapabilities::new()
            .load_session(true)
            .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
            .mcp_capabilities(McpCapabilities::new().http(true))
            .session_capabilities(sessions);
        InitializeResponse::new(ProtocolVersion::V1)
            .agent_capabilities(capabilities)
            .agent_info(Implementation::new("latigo", env!("CARGO_PKG_VERSION")).title("Latigo"))
    }

    async fn list(&self, request: ListSessionsRequest) -> Result<ListSessionsResponse, RpcError> {
        let params = ThreadListParams {
            cwd: request.cwd.map(CwdFilter::One),
            cursor: request.cursor,
            sort_key: Some(ThreadSortKey::UpdatedAt),
            ..ThreadListParams::default()
        };
        let page = self.harness.list_threads(params).await.map_err(refusal)?;
        let describe = |thread: latigo_protocol::Thread| {
            let updated_at = jiff::Timestamp::from_second(thread.updated_at).ok().map(|time| time.to_string());
            let title = thread.name.or(thread.preview.lines().next().map(Into::into));
            SessionInfo::new(thread.id.to_string(), thread.cwd).title(title).updated_at(updated_at)
        };
        Ok(ListSessionsResponse::new(page.data.into_iter().map(describe).collect()).next_cursor(page.next_cursor))
    }

    fn options(&self, cwd: PathBuf, roots: Vec<PathBuf>, servers: Vec<McpServer>) -> Result<ThreadOptions, RpcError> {
        for path in roots.iter().chain([&cwd]) {
            AbsolutePath::try_from(path.clone()).map_err(RpcError::invalid_params)?;
        }
        let mut options = ThreadOptions {
            extra_roots: roots,
            source: SessionSource::Vscode,
            originator: self.client_name.clone().or(Some("latigo-acp".into())),
            ..ThreadOptions::default()
        };
        options.choices.cwd = Some(cwd);
        if !servers.is_empty() {
            let servers = servers.into_iter().map(server_config).collect::<Result<Map<_, _>, _>>()?;
            options.choices.config.insert("mcp_servers".into(), servers.into());
        }
        Ok(options)
    }

    fn open(&mut self, id: RequestId, thread: Thread, options: ThreadOptions, opening: Opening) {
        let start = || Session::start(self.harness.clone(), Arc::clone(&self.client), thread.clone());
        let session = self.sessions.entry(thread.id()).or_insert_with(start);
        session.order(Order::Open { id, opening, extra_roots: options.extra_roots });
    }

    fn order(&self, session: &SessionId, order: Order) -> Result<(), RpcError> {
        self.sessions.get(&thread_id(session)?).ok_or_else(|| not_open(session))?.order(order);
        Ok(())
    }
}

/// An entry of `mcp_servers` in config.toml.
fn server_config(server: McpServer) -> Result<(String, Value), RpcError> {
    match server {
        McpServer::Stdio(McpServerStdio { name, command, args, env, .. }) => {
            let env: Value = env.into_iter().map(|variable| (variable.name, variable.value)).collect();
            Ok((name, json!({ "command": command, "args": args, "env": env })))
        }
        McpServer::Http(McpServerHttp { name, url, headers, .. }) => {
            let headers: Value = headers.into_iter().map(|header| (header.name, header.value)).collect();
            Ok((name, json!({ "url": url, "http_headers": headers })))
        }
        _ => Err(RpcError::invalid_params("an MCP server must use stdio or streamable HTTP")),
    }
}

fn parse<T: DeserializeOwned>(params: &str) -> Result<T, RpcError> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(params))
        .map_err(|error| RpcError::invalid_params(format_args!("invalid params: {error}")))
}

fn thread_id(session: &SessionId) -> Result<ThreadId, RpcError> {
    session.0.parse().map_err(RpcError::invalid_params)
}

fn not_open(session: &SessionId) -> RpcError {
    RpcError::invalid_params(format_args!("session {session} is not open; load it first"))
}
