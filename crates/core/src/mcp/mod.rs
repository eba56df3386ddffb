//! The MCP servers of a loaded thread. They have state, and their questions need an owner, so threads share none.

mod catalog;
mod clients;
pub(crate) mod content;
mod offer;
mod schema;
mod search;
mod specs;

use std::{collections::BTreeMap, path::Path, sync::Arc};

use futures::future::join_all;
use latigo_config::{Keys, McpServerKeys};
use latigo_mcp_client::{Answer, Connection, Elicitation, McpError, Server, Spec, State};
use latigo_model::ToolSpec;
use latigo_protocol::{
    ElicitationAction, ElicitationMode, McpElicitationParams, McpElicitationResponse, McpServerStartupFailureReason,
    McpServerStartupState, McpServerStatusUpdatedNotification, ServerNotification, ServerRequest, TurnId,
};
use parking_lot::Mutex;

pub(crate) use self::{
    catalog::{Hints, TOOL_PREFIX},
    offer::{McpHandler, Offer},
};
use crate::{Error, Thread};

#[derive(Default)]
pub(crate) struct Servers {
    members: Mutex<BTreeMap<String, Member>>,
    pub(crate) offer: Mutex<Offer>,
}

/// A server, with its keys as they are now. Its limits can change without a restart.
#[derive(Clone)]
pub(crate) struct Member {
    pub(crate) server: Arc<Server>,
    pub(crate) keys: Arc<McpServerKeys>,
}

impl Member {
    pub(crate) fn name(&self) -> &str {
        &self.server.spec().name
    }

    /// For a request, which is reason enough to try a failed server again.
    pub(crate) async fn connect(&self) -> Result<Arc<Connection>, McpError> {
        self.server.retry();
        self.server.connection().await
    }
}

impl Servers {
    pub(crate) fn members(&self) -> Vec<Member> {
        self.members.lock().values().cloned().collect()
    }

    pub(crate) fn member(&self, name: &str) -> Result<Member, Error> {
        self.members.lock().get(name).cloned().ok_or_else(|| Error::UnknownMcpServer(name.into()))
    }

    /// The tools to offer the model, after all others.
    pub(crate) fn specs(&self) -> Vec<(ToolSpec, McpHandler)> {
        let members = self.members();
        self.offer.lock().specs(&members)
    }

    pub(crate) async fn stop(&self) {
        let members = std::mem::take(&mut *self.members.lock());
        join_all(members.values().map(|member| member.server.stop())).await;
    }
}

impl Thread {
    /// Starts the configured MCP servers in the background, which the first turn would do otherwise. Those that
    /// run already are left alone unless their keys have changed, and those that have failed get another try.
    fn start_mcp_servers(&self) -> Result<(), Error> {
        let chosen = self.chosen();
        self.sync_mcp_servers(&chosen.config(self.harness().host())?.keys, &chosen.settings.cwd, |_| true);
        Ok(())
    }

    /// Makes the thread's servers those of `keys`. One that is replaced lives until its calls have ended.
    pub(crate) fn sync_mcp_servers(&self, keys: &Keys, cwd: &Path, retries: impl Fn(&McpServerKeys) -> bool) {
        let mut members = self.session().mcp.members.lock();
        let mut old = std::mem::take(&mut *members);
        if self.state().is_closed {
            return;
        }
        for (name, keys) in keys.mcp_servers.iter().filter(|(_, keys)| keys.is_defined() && keys.is_enabled()) {
            let spec = Spec::new(name, keys, self.harness().host(), cwd);
            let kept = old.remove(name).map(|member| member.server).filter(|old| old.spec().is_same_server(&spec));
            kept.iter().filter(|_| retries(keys)).for_each(|server| server.retry());
            let server = kept.unwrap_or_else(|| Arc::new(Server::start(spec, self.reporter(name.clone()))));
            members.insert(name.clone(), Member { server, keys: Arc::new(keys.clone()) });
        }
    }

    /// Tells the thread's listeners how a server fares, and does not keep the thread loaded.
    fn reporter(&self, name: String) -> impl Fn(&State) + Send + Sync + use<> {
        let thread = self.downgrade();
        move |state| {
            let Some(thread) = thread.upgrade() else { return };
            let (status, error) = match state {
                State::Starting => (McpServerStartupState::Starting, None),
                State::Ready(_) => (McpServerStartupState::Ready, None),
                State::Failed(error) => (McpServerStartupState::Failed, Some(error)),
                State::Stopped => (McpServerStartupState::Cancelled, None),
            };
            let needs_login = error.is_some_and(McpError::needs_login);
            thread.state().notify(ServerNotification::McpServerStatusUpdated(McpServerStatusUpdatedNotification {
                thread_id: thread.id(),
                name: name.clone(),
                status,
                error: error.map(ToString::to_string),
                failure_reason: needs_login.then_some(McpServerStartupFailureReason::ReauthenticationRequired),
            }));
        }
    }

    /// Puts a server's question to the user. It carries no `_meta`, so it cannot pass for a request for approval.
    pub(crate) async fn elicit(&self, server: &str, turn_id: Option<TurnId>, question: Elicitation) -> Answer {
        let (message, mode) = match question {
            Elicitation::Form { message, schema } => (message, ElicitationMode::Form { requested_schema: schema }),
            Elicitation::Url { message, url, id } => (message, ElicitationMode::Url { url, elicitation_id: id }),
        };
        let params = McpElicitationParams {
            thread_id: self.id(),
            turn_id,
            server_name: server.into(),
            message,
            mode,
            meta: None,
        };
        let answer = self.pose(ServerRequest::McpElicitation(params)).await;
        let McpElicitationResponse { action, content, .. } = serde_json::from_value(answer).unwrap_or_default();
        match action {
            ElicitationAction::Accept => Answer::Accept(content),
            ElicitationAction::Decline => Answer::Decline,
            ElicitationAction::Cancel => Answer::Cancel,
        }
    }
}
