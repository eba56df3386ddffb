//! `latigo worker`: claims tasks and runs them, for as long as it can renew its tenure.

mod claim;
mod fault;
mod git;
mod launcher;
mod relay;
mod run;
mod storage;
mod tenure;
mod workspace;
mod yard;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use latigo_core::{Harness, Host};
use latigo_launch::{ConfigFlags, stop_signal};
use latigo_protocol::SandboxMode;
use tokio::time::timeout;

use self::yard::Yard;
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
