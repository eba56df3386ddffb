//! `latigo worker`: claims tasks and runs them, for as long as it can renew its tenure.

mod claim;
mod fault;
mod git;
mod launcher;
mod relay;
mod run;
mod storage;
mod yard;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    pin::pin,
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use latigo_core::{Harness, Host};
use latigo_launch::{ConfigFlags, stop_signal};
use latigo_protocol::SandboxMode;
use latigo_store::postgres::{DatabaseError, Tenure};
use tokio::{
    sync::watch,
    task::{Id, JoinSet},
    time::{Instant, sleep, timeout, timeout_at},
};

use self::{claim::Claim, yard::Yard};
use crate::{
    Error, FleetFlags,
    flags::Fleet,
    log,
    policy::{mode_of, operators_settings},
};

const CLAIMS: &str = "latigo_worker_claims_total";
const TAKEOVERS: &str = "latigo_worker_takeovers_total";
const FAILED_RUNS: &str = "latigo_worker_failed_runs_total";
const LEASES_LOST: &str = "latigo_worker_leases_lost_total";
const CHECKOUT_SECONDS: &str = "latigo_worker_checkout_seconds_total";
const RUNNING: &str = "latigo_worker_tasks_running";
const SWEEP_EVERY: Duration = Duration::from_secs(60);

/// Run a fleet's tasks on this machine
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigFlags,
    /// How many tasks to run at once
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..))]
    slots: u16,
    /// Where to check tasks out [default: latigo/workspaces in the home]
    #[arg(long, value_name = "DIR")]
    workspaces: Option<PathBuf>,
    /// How long this worker may be silent before others take its tasks over
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..))]
    lease: u16,
    /// How often a turn is begun or taken over before it fails
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    max_attempts: u16,
    /// How long running tasks get to finish after a signal, before they are handed over
    #[arg(long, value_name = "SECONDS", default_value_t = 25)]
    drain_timeout: u32,
    #[command(flatten)]
    fleet: FleetFlags,
}

struct Worker {
    fleet: Fleet,
    yard: Yard,
    slots: usize,
    lease: Duration,
    max_attempts: i32,
}

/// The runs of one tenure.
#[derive(Default)]
struct Runs {
    set: JoinSet<bool>,
    tasks: HashMap<Id, String>,
    last_swept: Option<Instant>,
}

impl Args {
    pub async fn run(self, mut host: Host) -> Result<ExitCode, Error> {
        self.config.apply(&mut host);
        let fleet = Box::pin(self.fleet.join(host)).await?;
        expect_confined(&fleet)?;
        let host = &fleet.host;
        let workspaces = self.workspaces.map(|folder| host.expand(&folder, &host.cwd));
        let workspaces = workspaces.unwrap_or_else(|| host.state_dir().join("workspaces"));
        let worker = Arc::new(Worker {
            yard: Yard::open(&workspaces).map_err(|error| Error::in_file(&workspaces, error))?,
            slots: self.slots.into(),
            lease: Duration::from_secs(self.lease.into()),
            max_attempts: self.max_attempts.into(),
            fleet,
        });
        let monitor = &worker.fleet.monitor;
        for name in [CLAIMS, TAKEOVERS, FAILED_RUNS, LEASES_LOST, CHECKOUT_SECONDS, RUNNING] {
            monitor.set(name, 0.0);
        }
        monitor.set("latigo_worker_slots", self.slots.into());

        let told_to_stop = stop_signal()?;
        let out_of_time = async {
            told_to_stop.await;
            let told_again = stop_signal();
            monitor.draining.cancel();
            log("Stopping when the running tasks have finished. Another signal hands them over");
            if let Ok(told_again) = told_again {
                timeout(Duration::from_secs(self.drain_timeout.into()), told_again).await.ok();
            }
        };
        Box::pin(worker.serve(out_of_time)).await;
        Ok(ExitCode::SUCCESS)
    }
}

/// Outside every sandbox, a command could read the worker's credentials and other users' workspaces.
fn expect_confined(fleet: &Fleet) -> Result<(), Error> {
    let policy = operators_settings(&Harness::new(fleet.host.clone()), Path::new("/"), None)?.sandbox_policy;
    match mode_of(&policy) {
        _ if !fleet.file.launcher.is_empty() => Ok(()),
        SandboxMode::DangerFullAccess => Err(Error::Unconfined("danger-full-access")),
        _ if fleet.file.allow_escalation => Err(Error::Unconfined("allow_escalation")),
        _ => Ok(()),
    }
}

impl Worker {
    /// One tenure after another, until it has drained.
    async fn serve(self: &Arc<Self>, out_of_time: impl Future<Output = ()>) {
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
            let renew = async {
                loop {
                    let renewal = async {
                        sleep(self.lease / 4).await;
                        (Instant::now(), tenure.renew(&renewals, self.lease).await)
                    };
                    let until = *deadline.borrow();
                    match timeout_at(until, renewal).await {
                        Ok((asked, Ok(true))) => drop(deadline.send_replace(asked + self.lease)),
                        Ok((_, Err(error))) => log(format_args!("Cannot renew the lease: {error}")),
                        Ok((_, Ok(false))) | Err(_) => return,
                    }
                }
            };
            let is_lost = tokio::select! {
                () = renew => true,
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
            monitor.add(TAKEOVERS, f64::from(u8::from(claim.attempts > 1)));
            let task = claim.task.clone();
            let run = runs.set.spawn(Box::pin(run::run(Arc::clone(self), claim, deadline.subscribe())));
            runs.tasks.insert(run.id(), task);
        }
        Ok(())
    }
}
