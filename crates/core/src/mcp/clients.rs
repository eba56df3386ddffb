//! What a client can ask about MCP servers, and of them, without the model.

use std::{path::PathBuf, sync::Arc};

use async_trait::async_trait;
use futures::future::join_all;
use latigo_config::{Config, Keys, Overrides};
use latigo_mcp_client::{Answer, Caller, Elicitation, Server, Spec};
use latigo_protocol::{
    McpResourceReadResponse, McpServerConnectionStatus, McpServerStatus, McpServerStatusDetail,
    McpServerToolCallParams, McpServerToolCallResponse,
};
use serde_json::{Map, Value};

use crate::{Error, Harness, Thread};

/// A request that a client made, outside any turn.
struct OfClient<'a> {
    thread: Option<&'a Thread>,
    server: &'a str,
}

#[async_trait]
impl Caller for OfClient<'_> {
    async fn elicit(&self, question: Elicitation) -> Answer {
        match self.thread {
            Some(thread) => thread.elicit(self.server, None, question).await,
            None => Answer::Decline,
        }
    }
}

impl Harness {
    /// The servers that `thread` has, or else that a new thread would, enabled or not. Nothing is started.
    pub fn mcp_servers(&self, thread: Option<&Thread>) -> Result<Vec<Spec>, Error> {
        let (keys, cwd) = self.keys_and_folder(thread)?;
        let defined = keys.mcp_servers.iter().filter(|(_, keys)| keys.is_defined());
        Ok(defined.map(|(name, keys)| Spec::new(name, keys, self.host(), &cwd)).collect())
    }

    pub fn mcp_server(&self, thread: Option<&Thread>, name: &str) -> Result<Spec, Error> {
        let named = self.mcp_servers(thread)?.into_iter().find(|spec| spec.name == name);
        named.ok_or_else(|| Error::UnknownMcpServer(name.into()))
    }

    /// Has every loaded thread take up the configuration as it is.
    pub fn reload_mcp_servers(&self) -> Result<(), Error> {
        self.keys_and_folder(None)?;
        // One thread's bad project file must not keep the others as they were.
        self.loaded_threads().iter().map(Thread::start_mcp_servers).fold(Ok(()), Result::and)
    }

    /// The state of each of `specs`, once it has started or failed.
    pub async fn mcp_status(
        &self,
        thread: Option<&Thread>,
        specs: &[Spec],
        detail: McpServerStatusDetail,
    ) -> Vec<McpServerStatus> {
        join_all(specs.iter().map(|spec| self.status_of(thread, spec, detail))).await
    }

    pub async fn read_mcp_resource(
        &self,
        thread: Option<&Thread>,
        server: &str,
        uri: &str,
    ) -> Result<McpResourceReadResponse, Error> {
        let spec = self.mcp_server(thread, server)?;
        if !spec.keys.is_enabled() {
            return Err(Error::UnknownMcpServer(spec.name));
        }
        let running = self.running(thread, &spec);
        running.retry();
        Ok(running
            .connection()
            .await?
            .read_resource(uri, spec.keys.tool_timeout(), &OfClient { thread, server })
            .await?)
    }

    async fn status_of(&self, thread: Option<&Thread>, spec: &Spec, detail: McpServerStatusDetail) -> McpServerStatus {
        let mut status = McpServerStatus {
            name: spec.name.clone(),
            runtime_status: McpServerConnectionStatus::Disabled,
            auth_status: spec.auth_status(),
            server_info: None,
            tools: Default::default(),
            tools_error: None,
            resources: Vec::new(),
            resource_templates: Vec::new(),
        };
        if !spec.keys.is_enabled() {
            return status;
        }
        let server = self.running(thread, spec);
        match server.connection().await {
            Ok(connection) => {
                status.runtime_status = McpServerConnectionStatus::Connected;
                status.server_info = connection.server_info();
                let tools = connection.tools();
                let allowed = tools.iter().filter(|tool| spec.keys.allows(&tool.name));
                status.tools = allowed.map(|tool| (tool.name.clone(), tool.clone())).collect();
                if detail == McpServerStatusDetail::Full {
                    (status.resources, status.resource_templates) = connection.resources().await.unwrap_or_default();
                }
            }
            Err(error) => {
                status.runtime_status = match error.needs_login() {
                    true => McpServerConnectionStatus::AuthenticationRequired,
                    false => McpServerConnectionStatus::Failed,
                };
                status.tools_error = Some(error.to_string());
            }
        }
        McpServerStatus { auth_status: spec.auth_status(), ..status }
    }

    /// The thread's own server. With no thread, any thread's will do, or else one that lasts as long as the handle.
    fn running(&self, thread: Option<&Thread>, spec: &Spec) -> Arc<Server> {
        let threads = thread.map_or_else(|| self.loaded_threads(), |thread| vec![thread.clone()]);
        let mut servers =
            threads.iter().filter_map(|thread| Some(thread.session().mcp.member(&spec.name).ok()?.server));
        let found = servers.find(|server| server.spec().is_same_server(spec));
        found.unwrap_or_else(|| Arc::new(Server::start(spec.clone(), |_| {})))
    }

    fn keys_and_folder(&self, thread: Option<&Thread>) -> Result<(Keys, PathBuf), Error> {
        let host = self.host();
        let Some(thread) = thread else {
            // Trust is recorded by real path.
            let cwd = host.cwd.canonicalize().unwrap_or_else(|_| host.cwd.clone());
            return Ok((Config::inspect(host, Some(&cwd), &Overrides::default())?.keys, cwd));
        };
        let chosen = thread.chosen();
        Ok((chosen.config(host)?.keys, chosen.settings.cwd))
    }
}

impl Thread {
    /// Calls a tool for the user, so no approval is asked. The model is not told.
    pub async fn call_mcp_tool(&self, params: McpServerToolCallParams) -> Result<McpServerToolCallResponse, Error> {
        let McpServerToolCallParams { server, tool, arguments, meta, .. } = params;
        let (arguments, meta) = (object(arguments)?.unwrap_or_default(), object(meta)?);
        let (keys, cwd) = self.harness().keys_and_folder(Some(self))?;
        self.sync_mcp_servers(&keys, &cwd, |_| false);
        let member = self.session().mcp.member(&server)?;
        if !member.keys.allows(&tool) {
            return Err(Error::Invalid("that tool is switched off in the server's configuration"));
        }
        let caller = OfClient { thread: Some(self), server: &server };
        Ok(member.connect().await?.call_tool(&tool, arguments, meta, member.keys.tool_timeout(), &caller).await?)
    }
}

fn object(value: Option<Value>) -> Result<Option<Map<String, Value>>, Error> {
    value.map(serde_json::from_value).transpose().map_err(|_| Error::Invalid("arguments and _meta must be objects"))
}
