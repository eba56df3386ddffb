//! A fleet on one machine: how soon a task starts, many at once, a takeover, and what a task costs the database.

use std::{
    sync::{
        Arc, RwLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc,
    },
    thread::sleep,
    time::{Duration, Instant},
};

use latigo_testkit::{Fleet, Reply, json, say, say_in_pieces, shell, wait_until};

use super::{Figures, Stage, figures, median, milliseconds, stage::prose};

/// Commits are synced to disk, as they are in earnest.
const DURABLE: &str = "fsync = on\nshared_buffers = 128MB\nmax_wal_size = 4GB";
const AT_ONCE: usize = 200;
const LEASE_SECONDS: u32 = 4;
const SAMPLED_TASKS: usize = 20;
const COMMANDS: usize = 10;

pub(super) fn fleet(stage: &Stage) -> Figures {
    let fleet = Fleet::new(stage, DURABLE).expect("this workload needs PostgreSQL");
    [start(&fleet), crowd(&fleet), takeover(&fleet), load(&fleet)].concat()
}

fn start(fleet: &Fleet) -> Figures {
    let (asked, times) = mpsc::channel();
    fleet.world.model.otherwise(move |request| {
        asked.send(request.at).unwrap();
        say("done").into()
    });
    let (gateway, worker) = (fleet.gateway(), fleet.worker(&[]));
    let (api, checkouts) = (gateway.api("first"), || worker.metric("latigo_worker_checkout_seconds_total") * 1000.0);
    let samples = Vec::from_iter((0..21).map(|_| {
        let (before, submitted) = (checkouts(), Instant::now());
        let id = api.submit("work", json!({}));
        let whole = (times.recv_timeout(Duration::from_secs(60)).unwrap() - submitted).as_secs_f64() * 1000.0;
        api.ended(&id);
        (whole, checkouts() - before)
    }));
    figures([
        ("From a task's submission to its first model request, ms", median(samples.iter().map(|(whole, _)| *whole))),
        ("The same without the checkout, ms", median(samples.iter().map(|(whole, checkout)| whole - checkout))),
    ])
}

/// The model answers none of the tasks until all have asked, so they do all run at once.
fn crowd(fleet: &Fleet) -> Figures {
    let (asked, gate) = (Arc::new(AtomicUsize::new(0)), Arc::new(RwLock::new(())));
    let (count, closed, waited_at) = (Arc::clone(&asked), gate.write().unwrap(), Arc::clone(&gate));
    fleet.world.model.otherwise(move |request| {
        if request.text.contains("function_call_output") {
            return say("done").into();
        }
        count.fetch_add(1, Relaxed);
        drop(waited_at.read());
        shell("echo more >> README.md").into()
    });
    let slots = AT_ONCE.div_ceil(3).to_string();
    let (gateways, _workers) =
        ([(); 2].map(|()| fleet.gateway()), [(); 3].map(|()| fleet.worker(&["--slots", &slots])));
    let (apis, mut ids) = (gateways.each_ref().map(|gateway| gateway.api("second")), Vec::new());
    let all_running = milliseconds(|| {
        ids.extend((0..AT_ONCE).map(|number| apis[number % 2].submit("work", json!({}))));
        wait_until("every task has asked the model", || asked.load(Relaxed) >= AT_ONCE);
    });
    drop(closed);
    let all_ended = milliseconds(|| ids.iter().for_each(|id| assert_eq!(apis[0].ended(id)["state"], "completed")));
    assert_eq!(asked.load(Relaxed), AT_ONCE, "tasks were begun twice");
    figures([
        ("Until 200 tasks are all running, on three workers, s", all_running / 1000.0),
        ("Until each of them has then run a command and ended, s", all_ended / 1000.0),
    ])
}

fn takeover(fleet: &Fleet) -> Figures {
    let (asked, times) = mpsc::channel();
    fleet.world.model.otherwise(move |request| {
        asked.send(request.at).unwrap();
        if request.text.contains("was lost") { say("done").into() } else { Reply::Stall(String::new()) }
    });
    let lease = LEASE_SECONDS.to_string();
    let (gateway, doomed) = (fleet.gateway(), fleet.worker(&["--lease", &lease]));
    let id = gateway.api("first").submit("work", json!({}));
    times.recv_timeout(Duration::from_secs(60)).unwrap();
    let (_heir, killed) = (fleet.worker(&["--lease", &lease]), Instant::now());
    drop(doomed);
    let time = times.recv_timeout(Duration::from_secs(60)).unwrap() - killed;
    assert_eq!(gateway.api("first").ended(&id)["state"], "completed");
    figures([(
        "From a worker's death to the next model request, leases",
        time.as_secs_f64() / f64::from(LEASE_SECONDS),
    )])
}

/// Each task has ten commands that print 2 kB and add it to a file, a message before each, and a client that watches.
fn load(fleet: &Fleet) -> Figures {
    fleet.world.model.otherwise(|request| match request.text.matches("function_call_output").count() {
        COMMANDS => say("done").into(),
        step => {
            let words = Vec::from_iter(prose(50, step).split_inclusive(' ').map(String::from));
            [say_in_pieces(&words), shell("head -c 1500 /dev/urandom | base64 | tee -a notes")].into()
        }
    });
    let before = totals(fleet);
    {
        let (gateway, _worker) = (fleet.gateway(), fleet.worker(&[]));
        let api = gateway.api("first");
        for _ in 0..SAMPLED_TASKS {
            let ended = api.events(&api.submit("work", json!({}))).unwrap().until("turn/completed");
            assert_eq!(ended["params"]["turn"]["status"], "completed");
        }
    }
    let names = [
        "A watched task of ten commands: statements",
        "Of those, commits that write",
        "Its write-ahead log, KiB",
        "What stays stored of it, KiB",
        "The database's processor time for it, ms",
    ];
    let spent = totals(fleet).into_iter().zip(before).map(|(after, before)| (after - before) / SAMPLED_TASKS as f64);
    names.map(String::from).into_iter().zip(spent).collect()
}

/// A connection's work is counted for certain only once it has closed, so no gateway or worker may be running.
fn totals(fleet: &Fleet) -> Vec<f64> {
    while fleet.postgres.sql("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'latigo'") != "0" {
        sleep(Duration::from_millis(100));
    }
    let row = fleet.postgres.sql(
        "SELECT xact_commit + xact_rollback, pg_snapshot_xmax(pg_current_snapshot()),
                (pg_current_wal_lsn() - '0/0') / 1024,
                (SELECT sum(pg_total_relation_size(name::regclass)) / 1024
                 FROM unnest('{threads,records,tasks,messages}'::text[]) name)
                    + (SELECT coalesce(sum(pg_column_size(patch)), 0) / 1024 FROM checkpoints)
         FROM pg_stat_database WHERE datname = current_database()",
    );
    row.split('|').map(|number| number.parse().unwrap()).chain([fleet.postgres.cpu_seconds() * 1000.0]).collect()
}
