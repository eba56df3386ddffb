//! MCP servers: their state, a client's own requests to them, and signing in.

use std::{collections::HashMap, sync::Arc, time::Duration};

use latigo_core::{Error, Thread};
use latigo_protocol::*;
use parking_lot::Mutex;
use tokio::{sync::oneshot, task::JoinHandle};

use super::{Call, Failure, Serve, Served, page};

/// The logins that wait for a browser, by server.
#[derive(Default)]
pub(crate) struct McpLogins(Mutex<HashMap<String, Waiting>>);

struct Waiting {
    /// Dropping this cancels the login.
    _cancel: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl McpLogins {
    /// Returns once the login has let go of its port, which the next may need.
    async fn cancel(&self, server: &str) {
        let task = self.0.lock().remove(server).map(|waiting| waiting.task);
        if let Some(task) = task {
            task.await.ok();
        }
    }
}

impl Call {
    /// A server can take minutes to answer, and the thread's other requests, such as an interrupt, must not wait.
    async fn owner(&mut self, id: Option<ThreadId>) -> Result<Option<Thread>, Failure> {
        let thread = match id {
            Some(id) => Some(self.thread(id).await?),
            None => None,
        };
        self.leave_lane();
        Ok(thread)
    }
}

impl Serve for ListMcpServerStatusParams {
    const ONLY_READS: bool = true;

    async fn serve(self, call: &mut Call) -> Served<Self> {
        let thread = call.owner(self.thread_id).await?;
        let mut specs = call.harness().mcp_servers(thread.as_ref())?;
        specs.retain(|spec| self.server_name.as_ref().is_none_or(|name| *name == spec.name));
        let Page { data: specs, next_cursor, .. } = page(specs, self.cursor, self.limit)?;
        Ok(Page { next_cursor, ..Page::whole(call.harness().mcp_status(thread.as_ref(), &specs, self.detail).await) })
    }
}

impl Serve for McpServerReloadParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        call.harness().reload_mcp_servers()?;
        Ok(Empty {})
    }
}

impl Serve for McpServerToolCallParams {
    const ONLY_READS: bool = true;

    async fn serve(self, call: &mut Call) -> Served<Self> {
        let thread = call.thread(self.thread_id).await?;
        call.leave_lane();
        Ok(thread.call_mcp_tool(self).await?)
    }
}

impl Serve for McpResourceReadParams {
    const ONLY_READS: bool = true;

    async fn serve(self, call: &mut Call) -> Served<Self> {
        let thread = call.owner(self.thread_id).await?;
        Ok(call.harness().read_mcp_resource(thread.as_ref(), &self.server, &self.uri).await?)
    }
}

impl Serve for McpServerOauthLoginParams {
    const ONLY_READS: bool = true;

    async fn serve(self, call: &mut Call) -> Served<Self> {
        let Self { name, thread_id, scopes, timeout_secs } = self;
        let thread = call.owner(thread_id).await?;
        let spec = call.harness().mcp_server(thread.as_ref(), &name)?;
        call.connection.mcp_logins.cancel(&name).await;
        let login = spec.begin_login(&scopes).await.map_err(Error::from)?;
        let (login_id, authorization_url) = (ItemId::generate().to_string(), login.url().into());
        let response = McpServerOauthLoginResponse { authorization_url, login_id: login_id.clone() };
        let (harness, outbox) = (call.harness().clone(), Arc::clone(&call.connection.outbox));
        let (cancel, cancelled) = oneshot::channel();
        let task = tokio::spawn(async move {
            let limit = timeout_secs.map(|seconds| Duration::from_secs(seconds.max(1).into()));
            let error = tokio::select! {
                _ = cancelled => Some("the login was cancelled".into()),
                outcome = login.finish(limit) => outcome.err().map(|error| error.to_string()),
            };
            let success = error.is_none();
            if success {
                // Threads that could not start the server can now. A fault in their settings shows at their next turn.
                harness.reload_mcp_servers().ok();
            }
            let completed = McpServerOauthLoginCompletedNotification { name, login_id, thread_id, success, error };
            outbox.notify(ServerNotification::McpServerOauthLoginCompleted(completed));
        });
        call.connection.mcp_logins.0.lock().insert(spec.name, Waiting { _cancel: cancel, task });
        Ok(response)
    }
}
