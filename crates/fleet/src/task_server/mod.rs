//! `latigo task-server`: the app server that a worker launches for one task, in the task's folder.
//!
//! Its stdio carries the protocol, and also these messages between it and the worker:
//!
//! | From | Message | Says |
//! |---|---|---|
//! | Worker | `fleet/start` | Which thread, and how to set its workspace up |
//! | Worker | `fleet/lease` | How long the server may live if it hears no more |
//! | Worker | `fleet/takeUp` | Run the turn that is open in the log, with these messages |
//! | Server | `fleet/store` | A request to the thread's store |
//! | Server | `fleet/checkpoint` | The workspace as it is now, as a patch |
//! | Server | `fleet/failed` | Why the turn cannot be run |

mod link;
mod scripts;
mod store;

use std::{future::pending, process::ExitCode, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::{SinkExt, StreamExt};
use latigo_app_server::Server;
use latigo_client::Transport;
use latigo_core::{Approval, Approver, Course, Harness, Host, Prompt};
use latigo_protocol::{Decision, SandboxMode, ServerRequest, ThreadId};
use serde_json::Value;
use tokio::{
    sync::mpsc,
    time::{Instant, timeout_at},
};

use self::{link::Link, scripts::Scripts, store::WorkersStore};
use crate::{
    Error,
    json::{decode, parse, text},
    policy::{mode_of, operators_settings},
};

/// What is in a task's folder.
pub(crate) mod layout {
    pub(crate) const WORKSPACE: &str = "work";
    pub(crate) const HOME: &str = "home";
    pub(crate) const TEMPORARY: &str = "tmp";
    pub(crate) const CHECKPOINTS: &str = "checkpoints";
    /// In the last of those.
    pub(crate) const PATCH: &str = "patch";
}

const TAKEN_OVER: &str = "<notice>The machine that ran this turn was lost, and the turn goes on here. The workspace is \
    as it was after the last tool call that finished, without the files that git ignores and without your commits. \
    Background commands and sub-agents have ended. A call that was under way may or may not have had its effects: \
    find out before you repeat it.</notice>";
const WAIT_FOR_WORKER: Duration = Duration::from_secs(60);

/// Serve one task of a fleet to the worker that launched it
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    /// It ends as a crash would, saving nothing. Whoever takes the task over starts from what is stored.
    pub async fn run(self, host: Host) -> Result<ExitCode, Error> {
        let Transport { mut outgoing, mut incoming } = Transport::lines(tokio::io::stdout(), tokio::io::stdin());
        let ((link, mut lines), (orders, queued)) = (Link::new(), mpsc::unbounded_channel());
        tokio::spawn(async move {
            while let Some(line) = lines.recv().await {
                outgoing.send(line).await.ok();
            }
        });
        let served = Arc::clone(&link);
        tokio::spawn(async move {
            if let Err(error) = Box::pin(serve(host, &served, queued)).await {
                served.fail(&error);
            }
        });
        let mut deadline = Instant::now() + WAIT_FOR_WORKER;
        while let Ok(Some(Ok(line))) = timeout_at(deadline, incoming.next()).await {
            let message = parse(&line);
            if message["method"] == "fleet/lease" {
                deadline = Instant::now() + Duration::from_millis(message["params"]["ms"].as_u64().unwrap_or_default());
            } else if let Some(other) = link.take_response(message) {
                orders.send(other).ok();
            }
        }
        Err(Error::Orphaned)
    }
}

async fn serve(host: Host, link: &Arc<Link>, mut orders: mpsc::UnboundedReceiver<Value>) -> Result<(), Error> {
    let start = orders.recv().await.ok_or(Error::Orphaned)?["params"].take();
    let (thread, folder): (ThreadId, _) = (decode(&start["thread"])?, host.cwd.clone());
    let host = confined(host, &start)?;
    let plain = Harness::new(host.clone());
    let is_unconfined =
        mode_of(&operators_settings(&plain, &host.cwd, None)?.sandbox_policy) == SandboxMode::DangerFullAccess;
    let scripts = Scripts::new(plain.clone(), &folder, text(&start["base"]), is_unconfined);
    if let Some(script) = start["setup"].as_str() {
        scripts.set_up(script).await?;
    }
    scripts.restore().await?;
    let builder = Harness::builder(host).store(WorkersStore::new(Arc::clone(link), thread, plain, scripts));
    let may_escalate = is_unconfined || start["allowEscalation"] == true;
    let harness = if may_escalate { builder } else { builder.approver(NoEscalation) }.build();

    let (ours, theirs) = tokio::io::duplex(64 << 10);
    Server::new(harness.clone()).attach(theirs);
    let (reader, writer) = tokio::io::split(ours);
    let Transport { mut outgoing, mut incoming } = Transport::lines(writer, reader);
    let (events, (responded, mut responses)) = (Arc::clone(link), mpsc::unbounded_channel());
    let relay = async move {
        while let Some(Ok(line)) = incoming.next().await {
            // The worker's requests are the only ones whose ids are strings.
            if line.starts_with("{\"id\":\"") {
                responded.send(()).ok();
            } else {
                events.send_line(line);
            }
        }
        // The app server has cut off a reader that fell too far behind.
        Err(Error::Orphaned)
    };
    let obey = async {
        while let Some(order) = orders.recv().await {
            if order["method"] == "fleet/takeUp" {
                let prompts = prompts_of(order["params"]["messages"].as_array().map_or(&[], Vec::as_slice))?;
                harness.load_thread(thread).await?.take_up(prompts, Course::GoOn { notice: TAKEN_OVER.into() }).await?;
                continue;
            }
            outgoing.send(order.to_string()).await?;
            // So a turn is not taken up before the worker is subscribed to it.
            if order["method"].is_string() {
                responses.recv().await;
            }
        }
        pending().await
    };
    tokio::select! {
        failed = relay => failed,
        failed = obey => failed,
    }
}

/// The host as the agent is to have it: the task's own folders, and nothing that tasks share.
fn confined(mut host: Host, start: &Value) -> Result<Host, Error> {
    let folder = host.cwd.clone();
    (host.home, host.cwd) = (folder.join(layout::HOME), folder.join(layout::WORKSPACE));
    host.variables.insert("TMPDIR".into(), folder.join(layout::TEMPORARY).into());
    host.secrets = decode(&start["hidden"])?;
    host.overrides = start["overrides"].as_object().cloned().unwrap_or_default().into();
    host.overrides.set("sandbox_workspace_write.exclude_slash_tmp", true);
    Ok(host)
}

pub(crate) fn prompts_of(messages: &[Value]) -> serde_json::Result<Vec<Prompt>> {
    let prompt = |message: &Value| {
        let client_id = Some(text(&message["clientUserMessageId"]).into());
        Ok(Prompt { input: decode(&message["input"])?, client_id, ..Prompt::default() })
    };
    messages.iter().map(prompt).collect()
}

/// Declines what would leave the sandbox, before the user could approve it.
struct NoEscalation;

#[async_trait]
impl Approver for NoEscalation {
    async fn decide(&self, approval: Approval<'_>) -> Option<Decision> {
        // An MCP server is outside the sandbox because the operator has put it there.
        let is_mcp = matches!(approval.request, ServerRequest::McpElicitation(_));
        (approval.leaves_sandbox && !is_mcp).then_some(Decision::Decline)
    }
}
