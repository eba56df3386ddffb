//! One call of a tool, which is one turn: its progress, its questions and its end.

use std::{collections::HashMap, path::PathBuf, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use latigo_core::{Error, Event, Question, RunningTurn, Thread};
use latigo_launch::{Activity, OpenWork, printable, retry_in, warning_in};
use latigo_protocol::{Decision, MessagePhase, ServerNotification, ThreadId, ThreadItem, TokenUsage, Turn};
use rmcp::{
    Peer, RoleServer,
    model::{CancelledNotificationParam, ClientResult, CustomRequest, ProgressNotificationParam, ServerRequest},
    service::{PeerRequestOptions, RequestContext},
};
use serde_json::Value;
use tokio::{sync::OwnedMutexGuard, time::sleep};
use tokio_util::sync::CancellationToken;

use crate::elicitation::{self, Elicitation};

/// Many hosts give up on a call after a minute without progress.
const HEARTBEAT: Duration = Duration::from_secs(15);

pub(crate) struct Call {
    pub(crate) thread: ThreadId,
    cwd: PathBuf,
    /// With that of its sub-agents.
    pub(crate) usage: TokenUsage,
    running: RunningTurn,
    work: OpenWork,
    /// The progress that was last reported.
    doing: String,
    reports: u32,
    _only_call_of_thread: OwnedMutexGuard<()>,
}

pub(crate) enum Pause {
    Ended,
    /// In the 2026 protocol a server cannot ask. It returns the question, and the host calls again with the answer.
    Asks(Box<Elicitation>),
}

impl Call {
    pub(crate) async fn start(thread: &Thread, prompt: String, guard: OwnedMutexGuard<()>) -> Result<Self, Error> {
        Ok(Self {
            thread: thread.id(),
            cwd: thread.settings().cwd,
            usage: TokenUsage::default(),
            running: thread.run(prompt).await?,
            work: OpenWork::default(),
            // With this, the host can go on with a thread whose first call it has cancelled.
            doing: format!("Working in thread {}", thread.id()),
            reports: 0,
            _only_call_of_thread: guard,
        })
    }

    /// Follows the turn for the length of one request. Cancelling the request interrupts the turn.
    pub(crate) async fn follow(&mut self, request: &RequestContext<RoleServer>) -> Pause {
        let can_be_asked = request.protocol_version().is_none_or(|version| version.has_initialize());
        let (mut asking, mut withdrawals) = (FuturesUnordered::new(), HashMap::new());
        let mut news = Some(self.doing.clone());
        let pause = loop {
            if let Some(doing) = news.take() {
                self.report(doing, request).await;
            }
            let event = tokio::select! {
                event = self.running.next_event() => event,
                () = request.ct.cancelled() => None,
                Some(()) = asking.next() => continue,
                () = sleep(HEARTBEAT) => {
                    news = Some(self.doing.clone());
                    continue;
                }
            };
            match event {
                None => break Pause::Ended,
                Some(Event::Notification(ServerNotification::ServerRequestResolved(resolved))) => {
                    withdrawals.remove(&resolved.request_id);
                }
                Some(Event::Notification(ServerNotification::TokenUsageUpdated(updated))) => {
                    self.usage += updated.token_usage.last;
                }
                Some(Event::Notification(notification)) => {
                    self.work.observe(&notification);
                    news = self.news(&notification);
                }
                Some(Event::Question(question)) => match self.elicitation(&question, request) {
                    None => question.decide(Decision::Decline),
                    Some(elicitation) if can_be_asked => {
                        let withdrawn = CancellationToken::new();
                        withdrawals.insert(question.id, withdrawn.clone().drop_guard());
                        asking.push(ask(&request.peer, elicitation, withdrawn));
                    }
                    Some(elicitation) => break Pause::Asks(Box::new(elicitation)),
                },
            }
        };
        drop(withdrawals);
        asking.collect::<()>().await;
        pause
    }

    /// Interrupts the turn unless it has ended, and waits until it is saved.
    pub(crate) async fn end(self) -> Turn {
        self.running.interrupt();
        self.running.finish().await
    }

    fn elicitation(&self, question: &Question, request: &RequestContext<RoleServer>) -> Option<Elicitation> {
        let host = request.client_capabilities()?.elicitation?;
        Elicitation::new(question, self.work.inquiry(&question.request, &self.cwd)?, self.thread, &host)
    }

    fn news(&self, notification: &ServerNotification) -> Option<String> {
        match notification {
            ServerNotification::ItemStarted(started) => Some(Activity::of(&started.item, &self.cwd)?.title),
            ServerNotification::ItemCompleted(completed) if completed.thread_id == self.thread => match &completed.item
            {
                ThreadItem::AgentMessage { text, phase: Some(MessagePhase::Commentary), .. } => Some(text.clone()),
                _ => None,
            },
            ServerNotification::TurnCompleted(completed) if completed.thread_id == self.thread => {
                (self.usage.billed_tokens() > 0).then(|| format!("Used {}", self.usage))
            }
            _ => warning_in(notification).or_else(|| retry_in(notification)),
        }
    }

    async fn report(&mut self, doing: String, request: &RequestContext<RoleServer>) {
        let Some(token) = request.meta.get_progress_token() else { return };
        self.doing = printable(&format!("{doing:.500}"));
        self.reports += 1;
        let progress = ProgressNotificationParam::new(token, self.reports.into()).with_message(&self.doing);
        request.ct.run_until_cancelled(request.peer.notify_progress(progress)).await;
    }
}

/// Waits as long as the user takes. If the turn stops waiting first, the host is told to take the question down.
async fn ask(host: &Peer<RoleServer>, elicitation: Elicitation, withdrawn: CancellationToken) {
    let request =
        ServerRequest::CustomRequest(CustomRequest::new(elicitation::METHOD, Some(elicitation.params.clone())));
    let Ok(sent) = host.send_cancellable_request(request, PeerRequestOptions::no_options()).await else {
        return elicitation.settle(Value::Null);
    };
    let id = sent.id.clone();
    match withdrawn.run_until_cancelled(sent.await_response()).await {
        Some(Ok(ClientResult::CustomResult(answer))) => elicitation.settle(answer.0),
        Some(_) => elicitation.settle(Value::Null),
        None => drop(host.notify_cancelled(CancelledNotificationParam::new(Some(id), None)).await),
    }
}
