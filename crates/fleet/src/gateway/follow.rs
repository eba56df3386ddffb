//! One thread's events for one client, from two sources.
//!
//! The log has all that lasts. The events of a run have the same and also deltas and questions, but they lag behind
//! the log and break off when a worker dies. So the log is read whenever a run begins a turn or is over, and a run's
//! events are held back until they have reached the place that the client has been told of.

use std::{collections::HashSet, mem, sync::Arc, time::Duration};

use latigo_protocol::{CatchUpParams, Cursor, ThreadId};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{failure::Failure, queue::News, session::Session};
use crate::{
    OVERLOADED,
    hints::Alarm,
    json::{parse, text},
};

const POLL: Duration = Duration::from_secs(2);
/// A stream outlasts a restart of the database. After this long it ends, and the client connects again.
const MAX_OUTAGE: Duration = Duration::from_secs(30);
const RESOLVED: &str = "serverRequest/resolved";
/// No run has this epoch.
const NO_RUN: i64 = -1;

pub(super) struct Follower {
    session: Arc<Session>,
    thread: ThreadId,
    task: String,
    alarm: Alarm,
    told: Cursor,
    /// The items whose start the client has had, and not their end.
    open_items: HashSet<String>,
    status: Value,
    revision: i64,
    /// How long the log was when it was last read with no run under way.
    log_length: i64,
    run: Run,
}

#[derive(Default)]
struct Run {
    epoch: i64,
    next_batch: i64,
    /// The place in the log that its events have got to.
    reached: u64,
    held_back: Vec<Value>,
}

impl Follower {
    /// Answers the request `id`, and tells all that has happened so far.
    pub(super) async fn start(session: Arc<Session>, id: &Value, params: CatchUpParams) -> Result<Self, Failure> {
        let CatchUpParams { thread_id: thread, cursor } = params;
        let task = session.queue.news(thread, NO_RUN, 0).await?.task;
        let alarm = session.fleet.hints.alarm(format!("news {task}"), POLL);
        let news = session.queue.news(thread, NO_RUN, 0).await?;
        let (mut result, missed) = session.log_after(thread, cursor).await?;
        result["thread"]["status"] = news.status.clone();
        session.send(&json!({ "id": id, "result": result })).await;

        let mut follower = Self {
            session,
            thread,
            task,
            alarm,
            told: cursor,
            open_items: HashSet::new(),
            status: news.status.clone(),
            revision: news.revision,
            log_length: news.log_length,
            run: Run { epoch: NO_RUN, ..Run::default() },
        };
        follower.tell_stored(missed).await;
        if follower.take_in(news).await.is_err() {
            follower.session.hang_up().await;
        }
        Ok(follower)
    }

    pub(super) async fn run(mut self) {
        let mut last_heard = Instant::now();
        loop {
            self.alarm.rung().await;
            match self.session.queue.news(self.thread, self.run.epoch, self.run.next_batch).await {
                Ok(news) => match Box::pin(self.take_in(news)).await {
                    Ok(()) => last_heard = Instant::now(),
                    Err(_) => break,
                },
                Err(Failure(error)) if error.code == OVERLOADED && last_heard.elapsed() < MAX_OUTAGE => {}
                Err(_) => break,
            }
        }
        self.session.hang_up().await;
    }

    async fn take_in(&mut self, news: News) -> Result<(), Failure> {
        let thread = self.thread.to_string();
        if news.epoch != self.run.epoch {
            self.withdraw_questions(Some(news.epoch)).await;
            // Of a run that is over already, the log says enough.
            self.run = Run { epoch: news.epoch, next_batch: if news.is_held { 0 } else { i64::MAX }, ..Run::default() };
        }
        self.run.next_batch = news.next_batch.unwrap_or(self.run.next_batch);
        for event in news.lines.lines().map(parse) {
            if event["params"]["threadId"] != thread {
                // A sub-agent's questions are put to whoever watches the task.
                let is_for_user = question_of(&event).is_some() && thread == self.task;
                if is_for_user {
                    self.run.held_back.push(event);
                }
                continue;
            }
            let place = cursor_of(&event).map_or(0, |cursor| cursor.next);
            if event["method"] == "turn/started" {
                self.tell_live().await;
                if place > self.told.next {
                    self.catch_up().await?;
                }
            } else {
                self.run.held_back.push(event);
            }
            self.run.reached = self.run.reached.max(place);
        }
        self.tell_live().await;
        if !news.is_held {
            self.run.held_back.clear();
            self.withdraw_questions(None).await;
            if mem::replace(&mut self.log_length, news.log_length) != news.log_length {
                self.catch_up().await?;
            }
        }
        if mem::replace(&mut self.status, news.status.clone()) != news.status {
            self.notify("thread/status/changed", "status", news.status).await;
        }
        if mem::replace(&mut self.revision, news.revision) != news.revision {
            self.tell_facts().await?;
        }
        Ok(())
    }

    async fn catch_up(&mut self) -> Result<(), Failure> {
        let (_, missed) = self.session.log_after(self.thread, self.told).await?;
        self.tell_stored(missed).await;
        Ok(())
    }

    /// The log tells each item from its start, which the client may have had live.
    async fn tell_stored(&mut self, events: Vec<Value>) {
        for event in events {
            if cursor_of(&event).is_some() || !self.open_items.contains(item_of(&event)) {
                self.told = cursor_of(&event).unwrap_or(self.told);
                self.open_items.remove(item_of(&event));
                self.session.send(&event).await;
            }
        }
    }

    async fn tell_live(&mut self) {
        if self.run.reached < self.told.next {
            return;
        }
        let (events, told) = (mem::take(&mut self.run.held_back), self.told.next);
        let is_told = |event: &&Value| cursor_of(event).is_some_and(|cursor| cursor.next <= told);
        let ended: HashSet<_> = events.iter().filter(is_told).map(item_of).filter(|id| !id.is_empty()).collect();
        let settled = settled_among(&events);
        for event in events.iter().filter(|event| !is_told(event)) {
            if question_of(event).is_some() {
                tell_question(&self.session, event, &settled).await;
            } else if !ended.contains(item_of(event)) {
                match text(&event["method"]) {
                    "item/started" => drop(self.open_items.insert(item_of(event).into())),
                    "item/completed" => drop(self.open_items.remove(item_of(event))),
                    _ => {}
                }
                self.told = cursor_of(event).unwrap_or(self.told);
                self.session.send(event).await;
            }
        }
    }

    async fn tell_facts(&self) -> Result<(), Failure> {
        let info = self.session.harness.store().get(self.thread).await?;
        if info.archived {
            self.session.send(&json!({ "method": "thread/archived", "params": { "threadId": self.thread } })).await;
            return Ok(());
        }
        let settings = self.session.harness.load_thread(self.thread).await?.settings();
        self.notify("thread/name/updated", "threadName", info.name.into()).await;
        self.notify("thread/settings/updated", "threadSettings", crate::json::encode(&settings)).await;
        Ok(())
    }

    async fn notify(&self, method: &str, name: &str, value: Value) {
        self.session.send(&json!({ "method": method, "params": { "threadId": self.thread, name: value } })).await;
    }

    /// Those of this task, apart from the ones that the run `except` has asked.
    async fn withdraw_questions(&self, except: Option<i64>) {
        let current = format!("{}/{}/", self.task, except.unwrap_or(NO_RUN));
        let is_over = |id: &String, _: &mut Value| id.starts_with(&self.task) && !id.starts_with(&current);
        let withdrawn = Vec::from_iter(self.session.questions.lock().extract_if(is_over));
        for (id, thread) in withdrawn {
            self.session.send(&json!({ "method": RESOLVED, "params": { "threadId": thread, "requestId": id } })).await;
        }
    }
}

pub(super) async fn ask_open_questions(session: &Session, thread: ThreadId) -> Result<(), Failure> {
    let events = Vec::from_iter(session.queue.news(thread, NO_RUN, 0).await?.lines.lines().map(parse));
    let settled = settled_among(&events);
    for event in events.iter().filter(|event| question_of(event).is_some()) {
        tell_question(session, event, &settled).await;
    }
    Ok(())
}

/// Asks a question once on a connection, and says that it is resolved only where it was asked.
async fn tell_question(session: &Session, event: &Value, settled: &HashSet<&str>) {
    let id = question_of(event).unwrap_or_default();
    let is_news = if event["method"] == RESOLVED {
        session.questions.lock().remove(id).is_some()
    } else {
        !settled.contains(id)
            && session.questions.lock().insert(id.into(), event["params"]["threadId"].clone()).is_none()
    };
    if is_news {
        session.send(event).await;
    }
}

fn settled_among(events: &[Value]) -> HashSet<&str> {
    events.iter().filter(|event| event["method"] == RESOLVED).filter_map(question_of).collect()
}

/// The id of the question that an event asks or resolves.
fn question_of(event: &Value) -> Option<&str> {
    event["id"].as_str().or(event["params"]["requestId"].as_str())
}

fn cursor_of(event: &Value) -> Option<Cursor> {
    event["params"]["cursor"].as_str()?.parse().ok()
}

/// Empty if the event is about no item.
fn item_of(event: &Value) -> &str {
    event["params"]["itemId"].as_str().unwrap_or_else(|| text(&event["params"]["item"]["id"]))
}
