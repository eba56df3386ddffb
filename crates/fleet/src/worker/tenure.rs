//! A worker's main loop: it holds a lease, and claims tasks for as long as that lasts.

use std::{collections::HashMap, pin::pin, sync::Arc, time::Duration};

use latigo_store::postgres::{Database, DatabaseError, Tenure};
use tokio::{
    sync::watch,
    task::{Id, JoinSet},
    time::{Instant, sleep, timeout, timeout_at},
};

use super::{
    CLAIMS, LEASES_LOST, RUNNING, TAKEOVERS, Worker,
    claim::{self, Claim},
    run,
};
use crate::{flags::Fleet, log};

const SWEEP_EVERY: Duration = Duration::from_secs(60);

/// The runs of one tenure.
#[derive(Default)]
struct Runs {
    set: JoinSet<bool>,
    tasks: HashMap<Id, String>,
    last_swept: Option<Instant>,
}

impl Worker {
    /// One tenure after another, until it has drained.
    pub(super) async fn serve(self: &Arc<Self>, out_of_time: impl Future<Output = ()>) {
        let (mut out_of_time, monitor) = (pin!(out_of_time), &self.fleet.monitor);
        // However busy the tasks keep the pool, a renewal does not wait.
        let renewals = self.fleet.database.separate_pool(1);
        while !monitor.draining.is_cancelled() {
            let asked = Instant::now();
            let begun = tokio::select! {
                begun = Tenure::begin(&renewals, self.lease) => begun,
                () = &mut out_of_time => return,
            };
            let Ok(tenure) = begun.inspect_err(|error| log(format_args!("Cannot get a lease: {error}"))) else {
                sleep(Duration::from_secs(1)).await;
                continue;
            };
            log(format_args!("Working as worker {}", tenure.0));
            // It counts from before the database was asked, so it comes no later here than there.
            let (deadline, mut runs) = (watch::Sender::new(asked + self.lease), Runs::default());
            let is_lost = tokio::select! {
                () = self.keep_renewing(tenure, &renewals, &deadline) => true,
                () = self.work(tenure, &deadline, &mut runs) => false,
                () = &mut out_of_time => false,
            };
            runs.set.shutdown().await;
            monitor.set(RUNNING, 0.0);
            if is_lost {
                monitor.add(LEASES_LOST, 1.0);
                log(format_args!("The lease has run out, so {} running tasks were stopped", runs.tasks.len()));
            } else {
                // If this fails, the tenure runs out by itself.
                timeout(self.lease, claim::hand_over(&renewals, tenure)).await.ok();
            }
        }
    }

    /// Returns when the lease is lost.
    async fn keep_renewing(&self, tenure: Tenure, database: &Database, deadline: &watch::Sender<Instant>) {
        loop {
            let renewal = async {
                sleep(self.lease / 4).await;
                (Instant::now(), tenure.renew(database, self.lease).await)
            };
            let until = *deadline.borrow();
            match timeout_at(until, renewal).await {
                Ok((asked, Ok(true))) => drop(deadline.send_replace(asked + self.lease)),
                Ok((_, Err(error))) => log(format_args!("Cannot renew the lease: {error}")),
                Ok((_, Ok(false))) | Err(_) => return,
            }
        }
    }

    /// Returns when it is draining and nothing runs.
    async fn work(self: &Arc<Self>, tenure: Tenure, deadline: &watch::Sender<Instant>, runs: &mut Runs) {
        let draining = &self.fleet.monitor.draining;
        let mut alarm = self.fleet.hints.alarm("queue".into(), (self.lease / 4).min(Duration::from_secs(2)));
        let mut is_time_to_tidy = true;
        loop {
            if let Err(error) = self.look_for_work(tenure, deadline, runs, is_time_to_tidy).await {
                log(format_args!("Cannot claim tasks: {error}"));
            }
            self.fleet.monitor.set(RUNNING, runs.tasks.len() as f64);
            let is_draining = draining.is_cancelled();
            if is_draining && runs.tasks.is_empty() {
                return;
            }
            is_time_to_tidy = tokio::select! {
                is_due = alarm.rung() => is_due,
                () = draining.cancelled(), if !is_draining => false,
                Some(ended) = runs.set.join_next_with_id() => {
                    let (id, has_finished) = ended.unwrap_or_else(|panic| (panic.id(), false));
                    runs.tasks.remove(&id);
                    !has_finished
                }
            };
        }
    }

    async fn look_for_work(
        self: &Arc<Self>,
        tenure: Tenure,
        deadline: &watch::Sender<Instant>,
        runs: &mut Runs,
        is_time_to_tidy: bool,
    ) -> Result<(), DatabaseError> {
        let Fleet { database, file, monitor, .. } = &self.fleet;
        if is_time_to_tidy {
            claim::tidy(database, tenure, &Vec::from_iter(runs.tasks.values())).await?;
        }
        if is_time_to_tidy && runs.last_swept.is_none_or(|then| then.elapsed() > SWEEP_EVERY) {
            runs.last_swept = Some(Instant::now());
            claim::sweep_events(database).await?;
        }
        let repositories = Vec::from_iter(file.repositories.keys());
        while !monitor.draining.is_cancelled() {
            let running = Vec::from_iter(runs.tasks.values());
            let has_room = running.len() < self.slots;
            let Some(claim) = Claim::next(database, tenure, &repositories, &running, has_room).await? else { break };
            monitor.add(CLAIMS, 1.0);
            if claim.attempts > 1 {
                monitor.add(TAKEOVERS, 1.0);
            }
            let task = claim.task.clone();
            let run = runs.set.spawn(Box::pin(run::run(Arc::clone(self), claim, deadline.subscribe())));
            runs.tasks.insert(run.id(), task);
        }
        Ok(())
    }
}
