//! One connection of one user. Its requests are served in order, and each through a store that has only their threads.

use std::{collections::HashMap, sync::Arc};

use latigo_core::Harness;
use latigo_protocol::{ItemsView, PROTOCOL_LEVEL, ThreadId, Turn, TurnId};
use latigo_store::postgres::PostgresStore;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{sync::mpsc, task::JoinSet};

use super::{
    admission,
    failure::{Failure, invalid},
    follow::{self, Follower},
    queue::Queue,
};
use crate::{
    flags::Fleet,
    json::{decode, encode, parse, text},
};

pub(super) const REQUESTS: &str = "latigo_gateway_requests_total";

pub(super) struct Session {
    pub(super) fleet: Arc<Fleet>,
    /// It only reads, and never runs a turn.
    pub(super) harness: Harness,
    pub(super) queue: Queue,
    /// The thread of each question that has been asked here and is still open.
    pub(super) questions: Mutex<HashMap<String, Value>>,
    /// `None` hangs up.
    outgoing: mpsc::Sender<Option<String>>,
}

impl Session {
    pub(super) fn new(fleet: Arc<Fleet>, user: &str, outgoing: mpsc::Sender<Option<String>>) -> Arc<Self> {
        let store = PostgresStore::new(fleet.database.clone(), user);
        Arc::new(Self {
            harness: Harness::builder(fleet.host.clone()).store(store).build(),
            queue: Queue { database: fleet.database.clone(), user: user.into() },
            questions: Mutex::default(),
            fleet,
            outgoing,
        })
    }

    pub(super) async fn serve(self: Arc<Self>, mut incoming: mpsc::Receiver<String>) {
        let mut followers = JoinSet::new();
        while let Some(line) = incoming.recv().await {
            let Value::Object(mut message) = parse(&line) else { continue };
            let mut take = |name| message.remove(name).unwrap_or_default();
            let (id, method, params, result) = (take("id"), take("method"), take("params"), take("result"));
            match method.as_str() {
                _ if id.is_null() => {}
                Some(method) => match Box::pin(self.respond(&id, method, params)).await {
                    Ok(Some(follower)) => drop(followers.spawn(follower.run())),
                    Ok(None) => {}
                    Err(Failure(error)) => self.send(&json!({ "id": id, "error": error })).await,
                },
                // An answer has no response, so only hanging up can say that it was not stored.
                None if self.pass_answer(text(&id), &result).await.is_err() => return self.hang_up().await,
                None => {}
            }
        }
    }

    pub(super) async fn send(&self, message: &Value) {
        self.outgoing.send(Some(message.to_string())).await.ok();
    }

    pub(super) async fn hang_up(&self) {
        self.outgoing.send(None).await.ok();
    }

    async fn respond(self: &Arc<Self>, id: &Value, method: &str, params: Value) -> Result<Option<Follower>, Failure> {
        let params = admission::params(method, params)?;
        if method == "latigo/thread/catchUp" {
            return Follower::start(Arc::clone(self), id, decode(&params)?).await.map(Some);
        }
        let result = self.result_of(method, &params).await?;
        self.send(&json!({ "id": id, "result": result })).await;
        Ok(None)
    }

    async fn result_of(&self, method: &str, params: &Value) -> Result<Value, Failure> {
        let thread = || admission::thread(params);
        Ok(match method {
            "initialize" => {
                self.fleet.monitor.add(REQUESTS, 1.0);
                let agent = format!("latigo-fleet/{PROTOCOL_LEVEL} latigo/{}", env!("CARGO_PKG_VERSION"));
                json!({ "userAgent": agent, "codexHome": "/", "platformFamily": "unix", "platformOs": "linux" })
            }
            "thread/start" => {
                let thread = ThreadId::generate();
                self.create(thread, self.repository_at(&params["cwd"])?, params).await?;
                self.resume(decode(&json!({ "threadId": thread }))?).await?
            }
            "latigo/task/submit" => {
                let input = admission::input(&json!([{ "type": "text", "text": text(&params["prompt"]) }]))?;
                let thread = if params["threadId"].is_null() { ThreadId::generate() } else { thread()? };
                self.create(thread, text(&params["repository"]), params).await?;
                // The message has a fixed name, so a submission that is sent again under its id is taken once.
                let turn = self.queue.post(thread, "submission", &input, None).await?;
                json!({ "threadId": thread, "turnId": turn })
            }
            "turn/start" | "turn/steer" => {
                let (input, made_up) = (admission::input(&params["input"])?, TurnId::generate());
                let name = admission::id(&params["clientUserMessageId"])?.unwrap_or(made_up.as_str());
                let expected = admission::id(&params["expectedTurnId"])?;
                if method == "turn/steer" && expected.is_none() {
                    return Err(invalid("turn/steer needs expectedTurnId"));
                }
                let turn = self.queue.post(thread()?, name, &input, expected).await?;
                let begun = Turn { started_at: None, ..Turn::started(turn.as_str().into(), 0, ItemsView::NotLoaded) };
                if expected.is_some() { json!({ "turnId": turn }) } else { json!({ "turn": encode(&begun) }) }
            }
            "turn/interrupt" => self.queue.cancel(thread()?, admission::id(&params["turnId"])?).await?,
            "thread/settings/update" => self.update_settings(thread()?, params).await?,
            "latigo/task/list" => json!({ "data": self.queue.list(None, params["limit"].as_i64()).await? }),
            "latigo/task/read" => self.queue.task(thread()?).await?,
            "latigo/task/diff" => self.queue.diff(thread()?).await?,
            // The web app calls this in order to be asked the open questions.
            "thread/backgroundTerminals/list" => {
                follow::ask_open_questions(self, thread()?).await?;
                json!({ "data": [], "nextCursor": null })
            }
            "thread/loaded/list" => json!({ "data": [], "nextCursor": null }),
            "thread/unsubscribe" => json!({ "status": "notSubscribed" }),
            _ if method.starts_with("thread/") => self.about_threads(method, params).await?,
            _ => self.about_the_fleet(method, params).await?,
        })
    }

    /// A question's id is `TASK/EPOCH/NUMBER`.
    async fn pass_answer(&self, id: &str, result: &Value) -> Result<(), Failure> {
        let mut parts = id.split('/');
        let mut next = || parts.next().unwrap_or_default();
        let (Ok(task), Ok(epoch), Ok(number)) = (next().parse(), next().parse(), next().parse::<u64>()) else {
            return Err(invalid("no such question"));
        };
        self.queue.signal(task, Some(epoch), &json!({ "id": number, "result": admission::answer(result) })).await
    }
}
