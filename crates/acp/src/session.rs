//! An open session. One task takes its requests and its thread's events in order, so a prompt's response always
//! follows its updates, and a cancellation its prompt.

use std::{collections::HashMap, mem, path::PathBuf, sync::Arc};

use agent_client_protocol_schema::v1::{PromptResponse, SessionModeId, StopReason};
use async_trait::async_trait;
use latigo_core::{Error, Event, Harness, Listener, Question, Thread};
use latigo_launch::{Inquiry, OpenWork, usage_meta};
use latigo_protocol::{
    Decision, Empty, ItemsCursor, ServerNotification, SortDirection, ThreadId, ThreadItemsListParams, TokenUsage, Turn,
    TurnId, TurnStatus, UserInput,
    jsonrpc::{RequestId, RpcError},
};
use serde_json::{Value, json};
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinHandle,
};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{client::Client, command, mode, permission::Asking, refusal, transcript::Transcript};

const REPLAY_PAGE: u32 = 100;

pub(crate) enum Order {
    Open {
        id: RequestId,
        opening: Opening,
        extra_roots: Vec<PathBuf>,
    },
    Prompt(RequestId, Vec<UserInput>),
    SetMode(RequestId, SessionModeId),
    Cancel,
    Close,
    Hear(Box<Event>),
    /// Dropped once all before it has been handled.
    Marker(oneshot::Sender<()>),
}

#[derive(PartialEq)]
pub(crate) enum Opening {
    New,
    /// With its history.
    Load,
    Resume,
}

pub(crate) struct SessionHandle {
    inbox: Arc<Inbox>,
    task: JoinHandle<()>,
}

struct Inbox(mpsc::UnboundedSender<Order>);

pub(crate) struct Session {
    harness: Harness,
    client: Arc<Client>,
    thread: Thread,
    extra_roots: Vec<PathBuf>,
    transcript: Transcript,
    work: OpenWork,
    /// That of the running turn, with its sub-agents.
    usage: TokenUsage,
    /// The prompts that wait for a turn's end. There are several if one was sent to steer another.
    prompts: Vec<(RequestId, TurnId)>,
    /// The turns that the user has cancelled, and that have yet to end.
    cancelled: Vec<TurnId>,
    /// Dropping one withdraws its question.
    questions: HashMap<u64, DropGuard>,
}

impl SessionHandle {
    pub(crate) fn order(&self, order: Order) {
        self.inbox.0.send(order).ok();
    }

    /// Cancels the session's turn, and waits until its prompt has been answered.
    pub(crate) async fn close(self) {
        self.order(Order::Cancel);
        self.order(Order::Close);
        self.task.await.ok();
    }
}

#[async_trait]
impl Listener for Inbox {
    fn hear(&self, _: ThreadId, event: &Event) {
        self.0.send(Order::Hear(Box::new(event.clone()))).ok();
    }

    async fn caught_up(&self) {
        let (marker, reached) = oneshot::channel();
        self.0.send(Order::Marker(marker)).ok();
        reached.await.ok();
    }
}

impl Session {
    pub(crate) fn start(harness: Harness, client: Arc<Client>, thread: Thread) -> SessionHandle {
        let (sender, mut orders) = mpsc::unbounded_channel();
        let inbox = Arc::new(Inbox(sender));
        let listener: Arc<dyn Listener> = inbox.clone();
        thread.subscribe(&listener);
        let offered = client.capabilities.get().and_then(|capabilities| capabilities.session.as_ref());
        let transcript = Transcript::new(thread.id(), offered.is_some_and(|offered| offered.notices.is_some()));
        let mut session = Self {
            harness,
            client,
            thread,
            extra_roots: Vec::new(),
            transcript,
            work: OpenWork::default(),
            usage: TokenUsage::default(),
            prompts: Vec::new(),
            cancelled: Vec::new(),
            questions: HashMap::new(),
        };
        let task = tokio::spawn(async move {
            let mut is_closing = false;
            while !(is_closing && session.prompts.is_empty())
                && let Some(order) = orders.recv().await
            {
                is_closing |= matches!(order, Order::Close);
                session.obey(order).await;
            }
            session.thread.unsubscribe(&listener);
        });
        SessionHandle { inbox, task }
    }

    async fn obey(&mut self, order: Order) {
        match order {
            Order::Open { id, opening, extra_roots } => {
                self.transcript.cwd = self.thread.settings().cwd;
                self.extra_roots = extra_roots;
                let opened = self.open(opening).await.map_err(refusal);
                let commands = opened.is_ok().then(command::offer);
                self.client.respond(&id, opened).await;
                self.client.update(self.thread.id(), commands).await;
            }
            Order::Prompt(id, input) => match command::submit(&self.thread, input).await {
                Ok(turn) => self.prompts.push((id, turn.id)),
                Err(error) => self.client.respond(&id, Err::<Empty, _>(refusal(error))).await,
            },
            Order::SetMode(id, mode) => {
                let changed = mode::set(&self.harness, &self.thread, &mode, &self.extra_roots).await;
                self.client.respond(&id, changed.map(|()| Empty {}).map_err(refusal)).await;
            }
            Order::Cancel => {
                self.cancelled = self.prompts.iter().map(|(_, turn)| turn.clone()).collect();
                self.thread.interrupt(None).ok();
            }
            Order::Hear(event) => match *event {
                Event::Notification(notification) => self.tell(&notification).await,
                Event::Question(question) => self.ask(question),
            },
            Order::Marker(marker) => drop(marker),
            Order::Close => {}
        }
    }

    async fn open(&mut self, opening: Opening) -> Result<Value, Error> {
        self.thread.warm_up()?;
        let mut response = json!({ "modes": mode::state(&self.thread) });
        match opening {
            Opening::New => response["sessionId"] = json!(self.thread.id()),
            Opening::Load => self.replay().await?,
            Opening::Resume => {}
        }
        Ok(response)
    }

    async fn replay(&mut self) -> Result<(), Error> {
        let (thread_id, mut cursor) = (self.thread.id(), None);
        loop {
            let (limit, sort_direction) = (Some(REPLAY_PAGE), Some(SortDirection::Asc));
            let params = ThreadItemsListParams { thread_id, turn_id: None, cursor, limit, sort_direction };
            let page = self.harness.list_items(params).await?;
            for entry in &page.data {
                self.client.update(thread_id, self.transcript.replay(&entry.item)).await;
            }
            cursor = page.next_cursor.map(ItemsCursor::Opaque);
            if cursor.is_none() {
                return Ok(());
            }
        }
    }

    async fn tell(&mut self, notification: &ServerNotification) {
        self.work.observe(notification);
        self.client.update(self.thread.id(), self.transcript.live(notification)).await;
        match notification {
            ServerNotification::ServerRequestResolved(resolved) => drop(self.questions.remove(&resolved.request_id)),
            ServerNotification::TokenUsageUpdated(updated) => self.usage += updated.token_usage.last,
            ServerNotification::TurnCompleted(completed) if completed.thread_id == self.thread.id() => {
                self.end(&completed.turn).await
            }
            _ => {}
        }
    }

    async fn end(&mut self, turn: &Turn) {
        // The protocol wants a cancelled prompt reported as cancelled, even if it ended otherwise in the meantime.
        let outcome = match &turn.error {
            _ if turn.status == TurnStatus::Interrupted || self.cancelled.contains(&turn.id) => {
                Ok(StopReason::Cancelled)
            }
            Some(error) => Err(RpcError::internal(&error.message)),
            None => Ok(StopReason::EndTurn),
        };
        let meta = usage_meta(mem::take(&mut self.usage));
        let response = outcome.map(|reason| PromptResponse::new(reason).meta(meta));
        for (id, _) in self.prompts.extract_if(.., |(_, awaited)| *awaited == turn.id).collect::<Vec<_>>() {
            self.client.respond(&id, response.clone()).await;
        }
    }

    fn ask(&mut self, question: Question) {
        let Some(inquiry) = self.work.inquiry(&question.request, &self.transcript.cwd) else {
            return question.decide(Decision::Decline);
        };
        let withdrawn = CancellationToken::new();
        self.questions.insert(question.id, withdrawn.clone().drop_guard());
        let asking = Asking { client: Arc::clone(&self.client), session: self.thread.id(), question, withdrawn };
        match inquiry {
            Inquiry::Approval(approval) => {
                let origin = self.transcript.origin(approval.thread);
                tokio::spawn(asking.approve(approval, origin))
            }
            Inquiry::Form { message, mode } => tokio::spawn(asking.fill_in(message, mode)),
        };
    }
}
