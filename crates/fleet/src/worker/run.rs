//! One run of a task: from its claim until it has no more turns, or something breaks.
//!
//! Nothing is repaired within a run. After a fault its server is killed and the task is queued again, so that a lost
//! connection, a crashed server and a dead worker all lead to the one path that rebuilds from what is stored.

use std::{collections::HashSet, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use latigo_core::{Course, Harness};
use latigo_protocol::ThreadId;
use latigo_store::{StoreError, ThreadStore, postgres::PostgresStore};
use serde_json::{Value, json};
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until},
};

use super::{
    FAILED_RUNS, Worker,
    claim::{Claim, Orders},
    fault::Fault,
    launcher::TaskServer,
    relay::Relay,
    storage,
};
use crate::{
    file::Repository,
    hints::Alarm,
    json::{parse, text},
    log,
    task_server::prompts_of,
};

const POLL: Duration = Duration::from_secs(2);
/// Times the number of the attempt.
const PAUSE_AFTER_FAULT: Duration = Duration::from_millis(250);

pub(super) struct Run<'a> {
    pub(super) worker: &'a Worker,
    pub(super) claim: &'a Claim,
    pub(super) thread: ThreadId,
    /// A task that is cancelled is claimed even by a worker that does not have its repository.
    pub(super) repository: Option<&'a Repository>,
    pub(super) store: PostgresStore,
    pub(super) deadline: watch::Receiver<Instant>,
}

/// Returns whether the task has been finished and given up.
pub(super) async fn run(worker: Arc<Worker>, claim: Claim, deadline: watch::Receiver<Instant>) -> bool {
    let fleet = &worker.fleet;
    let Ok(thread) = claim.task.parse() else { return false };
    let repository = fleet.file.repositories.get(&claim.repository);
    let store = PostgresStore::new(fleet.database.clone(), &claim.owner).under(claim.tenure).narrowed_to(thread);
    let run = Run { worker: &worker, claim: &claim, thread, repository, store, deadline };
    let Err(fault) = run.all_turns().await else { return true };
    log(format_args!("Task {thread}, attempt {}: {fault}", claim.attempts));
    fleet.monitor.add(FAILED_RUNS, 1.0);
    claim.set_problem(&fault.to_string()).await.ok();
    sleep(PAUSE_AFTER_FAULT * claim.attempts.clamp(1, 20).unsigned_abs()).await;
    false
}

impl Run<'_> {
    async fn all_turns(&self) -> Result<(), Fault> {
        let mut alarm = self.worker.fleet.hints.alarm(format!("orders {}", self.thread), POLL);
        let (mut server, mut relay, mut last_turn) = (None, Relay::default(), None);
        if self.claim.epoch > 1 {
            self.close_sub_agents_turns().await?;
        }
        loop {
            let orders = self.orders().await?;
            let Some(turn) = orders.turn.clone() else {
                let (branch, problem) = match self.push_if(orders.has_completed && self.claim.pushes).await {
                    Ok(branch) => (branch, None),
                    Err(fault @ Fault::Git { .. }) if self.claim.attempts >= self.worker.max_attempts => {
                        (None, Some(fault.to_string()))
                    }
                    Err(fault) => return Err(fault),
                };
                if self.claim.finish(branch.as_deref(), problem.as_deref()).await? {
                    return Ok(());
                }
                continue;
            };
            let is_worn_out = last_turn.is_none() && self.claim.attempts > self.worker.max_attempts;
            if last_turn.replace(turn.clone()).is_some_and(|last| last == turn) {
                return Err(Fault::Unsaved);
            }
            let course = if orders.is_cancelled {
                Course::Interrupt
            } else if is_worn_out {
                let cause = self.claim.problem.as_deref().unwrap_or("its worker was lost");
                Course::Fail {
                    cause: format!("the turn was given up after {} attempts: {cause}", self.claim.attempts - 1),
                }
            } else {
                match Box::pin(self.turn(&turn, orders, &mut server, &mut relay, &mut alarm)).await {
                    Ok(None) => continue,
                    Ok(Some(course)) => course,
                    Err(Fault::Lasting(cause)) => Course::Fail { cause },
                    Err(fault) => return Err(fault),
                }
            };
            server = None;
            Box::pin(self.end_turn(&turn, course)).await?;
        }
    }

    /// Gives a course if the turn is still open, and has to be ended without its server.
    async fn turn(
        &self,
        turn: &str,
        orders: Orders,
        server: &mut Option<TaskServer>,
        relay: &mut Relay,
        alarm: &mut Alarm,
    ) -> Result<Option<Course>, Fault> {
        let server = match server {
            Some(server) => server,
            None => tokio::select! {
                launched = self.provision() => server.insert(launched?),
                cancelled = self.until_cancelled(alarm) => return cancelled.map(|()| Some(Course::Interrupt)),
            },
        };
        let name = |message: &Value| text(&message["clientUserMessageId"]).to_owned();
        let mut delivered: HashSet<_> = orders.messages.iter().map(name).collect();
        server.send(&json!({ "method": "fleet/takeUp", "params": { "messages": orders.messages } }));
        let mut has_begun = false;
        loop {
            tokio::select! {
                line = server.receive() => {
                    let Some(line) = line else { return Err(server.cause_of_end().await) };
                    let message = parse(&line);
                    let is_own = message["params"]["turn"]["id"] == turn;
                    let (begins, ends) = (message["method"] == "turn/started", message["method"] == "turn/completed");
                    self.hear(message, server, relay).await?;
                    if is_own && ends {
                        return Ok(relay.publish(self.claim).await.map(|()| None)?);
                    }
                    // Orders that came before the turn could take them are looked at now.
                    if !(is_own && begins) {
                        continue;
                    }
                    has_begun = true;
                }
                () = sleep_until(relay.due.unwrap_or_else(Instant::now)), if relay.due.is_some() => {
                    relay.publish(self.claim).await?;
                    continue;
                }
                _ = alarm.rung() => {}
            }
            let orders = self.orders().await?;
            orders.signals.into_iter().for_each(|line| server.send_line(line));
            if orders.turn.as_deref() != Some(turn) {
                continue;
            }
            // A message that the turn refuses, because it is ending, stays stored and gets the next.
            for mut params in orders.messages.into_iter().filter(|message| has_begun && delivered.insert(name(message)))
            {
                (params["threadId"], params["expectedTurnId"]) = (json!(self.thread), turn.into());
                server.send(&json!({ "id": "steer", "method": "turn/steer", "params": params }));
            }
            match (orders.is_cancelled, has_begun) {
                (false, _) => {}
                (true, false) => return Ok(Some(Course::Interrupt)),
                (true, true) => {
                    let params = json!({ "threadId": self.thread, "turnId": turn });
                    server.send(&json!({ "id": "interrupt", "method": "turn/interrupt", "params": params }));
                }
            }
        }
    }

    async fn hear(&self, message: Value, server: &mut TaskServer, relay: &mut Relay) -> Result<(), Fault> {
        let params = &message["params"];
        match text(&message["method"]) {
            "fleet/store" => {
                let result = storage::serve(&self.store, self.thread, params).await?;
                server.send(&json!({ "id": message["id"], "result": result }));
            }
            "fleet/checkpoint" => {
                let patch = BASE64_STANDARD.decode(text(&params["patch"]));
                self.claim.set_patch(&patch.map_err(|error| Fault::Garbled(error.to_string()))?).await?;
            }
            "fleet/failed" => return Err(Fault::Lasting(text(&params["cause"]).into())),
            _ if !message.is_object() => return Err(Fault::Garbled("a line is not a message".into())),
            _ => relay.add(self.claim, message),
        }
        Ok(())
    }

    async fn until_cancelled(&self, alarm: &mut Alarm) -> Result<(), Fault> {
        loop {
            alarm.rung().await;
            if self.orders().await?.is_cancelled {
                return Ok(());
            }
        }
    }

    async fn orders(&self) -> Result<Orders, Fault> {
        Ok(self.claim.orders().await?.ok_or(StoreError::LeaseLost(self.thread))?)
    }

    /// No model is asked and no tool runs, so this needs no workspace. What the user has said is kept in the log.
    async fn end_turn(&self, turn: &str, course: Course) -> Result<(), Fault> {
        self.claim.free_threads().await?;
        self.close_sub_agents_turns().await?;
        let orders = self.orders().await?;
        if orders.turn.as_deref() == Some(turn) {
            let thread = self.harness().load_thread(self.thread).await?;
            thread.take_up(prompts_of(&orders.messages)?, course).await?;
            thread.idle().await;
        }
        Ok(())
    }

    /// Sub-agents are not taken over. Reading one closes the turn that it was in.
    async fn close_sub_agents_turns(&self) -> Result<(), Fault> {
        for info in self.store.list(storage::sub_agents()).await? {
            self.harness().load_thread(info.id).await?.cursor().await?;
        }
        Ok(())
    }

    fn harness(&self) -> Harness {
        Harness::builder(self.worker.fleet.host.clone()).store(self.store.clone()).build()
    }
}
