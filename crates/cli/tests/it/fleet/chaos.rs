//! Two gateways and three workers, under faults in a seeded order. `LATIGO_TEST_SEED` changes the seed.

use std::{
    collections::BTreeSet,
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use latigo_testkit::*;

use super::{fleet_in, items_of, tasks};
use crate::{each, world};

const TASKS: usize = 6;
const WORKER_FLAGS: [&str; 6] = ["--lease", "4", "--slots", "3", "--max-attempts", "1000"];

/// Stands beside the product's own checks, and notes each write that is made for a task by anyone but a living holder.
const AUDIT: &str = "
    CREATE TABLE stale_writes (what text);
    CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        INSERT INTO stale_writes SELECT tg_table_name FROM tasks k
        WHERE k.id = coalesce(to_jsonb(new) ->> 'thread', to_jsonb(new) ->> 'task') AND NOT EXISTS (
            SELECT FROM tenures WHERE id = k.holder AND ends_at > statement_timestamp()
        ) OR k.id = to_jsonb(new) ->> 'task' AND k.epoch <> (to_jsonb(new) ->> 'epoch')::bigint;
        RETURN new;
    END $$;
    CREATE TRIGGER audit BEFORE INSERT ON records FOR EACH ROW WHEN (new.kind <> 0) EXECUTE FUNCTION audit();
    CREATE TRIGGER audit BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION audit();
    CREATE TRIGGER audit BEFORE INSERT ON checkpoints FOR EACH ROW EXECUTE FUNCTION audit()";

#[derive(Clone, Copy, Debug)]
enum Fault {
    KillWorker,
    KillGateway,
    FreezeWorker,
    RestartPostgres,
}

#[test]
fn every_task_ends_once_and_nothing_is_lost_or_repeated() {
    let world = world();
    let seed = std::env::var("LATIGO_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);
    let mut fleet = fleet_in!(world);

    // Each command notes itself in the workspace, which a takeover rolls back, and outside it, where nothing does.
    let outside = world.root.join("outside");
    world.write(outside.join("ran"), "");
    let roots = format!("sandbox_workspace_write.writable_roots = ['{}']", outside.display());
    world.configure(&format!("sandbox_mode = 'workspace-write'\n{roots}"));
    static IS_OVER: AtomicBool = AtomicBool::new(false);
    static COMMANDS: AtomicUsize = AtomicUsize::new(0);
    let ledger = outside.join("ran").display().to_string();
    world.model.otherwise(move |_| match IS_OVER.load(Relaxed) {
        true => say("done").into(),
        false => {
            let name = format!("c{}", COMMANDS.fetch_add(1, Relaxed));
            [say_in_pieces(&["On", "wards"]), shell(&format!("echo {name} | tee -a {ledger} >> steps; sleep 1"))].into()
        }
    });

    let mut gateways = [fleet.gateway(), fleet.gateway()];
    fleet.postgres.sql(AUDIT);
    let mut workers = [(); 3].map(|()| fleet.worker(&WORKER_FLAGS));
    let apis = Mutex::new(gateways.each_ref().map(|gateway| gateway.api("first")));
    let api = |number: usize| apis.lock().unwrap()[number % 2].clone();
    let ids = Vec::from_iter((0..TASKS).map(|number| api(number).submit("Keep working", json!({}))));

    let watched = thread::scope(|scope| {
        let watchers = Vec::from_iter(ids.iter().enumerate().map(|(number, id)| {
            let api = &api;
            scope.spawn(move || watch(id, (number..).map(api)))
        }));
        let mut faults = [Fault::KillWorker, Fault::KillGateway].repeat(2);
        faults.extend([Fault::FreezeWorker, Fault::RestartPostgres]);
        random.shuffle(&mut faults);
        for fault in faults {
            let before = COMMANDS.load(Relaxed);
            wait_until("the tasks get on", || COMMANDS.load(Relaxed) >= before + TASKS);
            thread::sleep(Duration::from_millis(random.u64(..400)));
            let first = random.usize(..6);
            let mut busy = (first..first + 3).map(|number| number % 3);
            let busy = busy.find(|&number| workers[number].metric("latigo_worker_tasks_running") > 0.0).unwrap_or(0);
            println!("seed {seed}: {fault:?}");
            match fault {
                Fault::KillWorker => workers[busy] = fleet.worker(&WORKER_FLAGS),
                Fault::KillGateway => {
                    gateways[first % 2] = fleet.gateway();
                    apis.lock().unwrap()[first % 2] = gateways[first % 2].api("first");
                }
                Fault::FreezeWorker => {
                    signal(&workers[busy].child, "STOP");
                    let log = workers[busy].log();
                    let tenure = log.rsplit("Working as worker ").next().unwrap().lines().next().unwrap();
                    let sql = format!("SELECT count(*) FROM tenures WHERE id = {tenure}");
                    wait_until("its tasks are taken from it", || {
                        thread::sleep(Duration::from_millis(200));
                        fleet.postgres.sql(&sql) == "0"
                    });
                    signal(&workers[busy].child, "CONT");
                }
                Fault::RestartPostgres => fleet.postgres.restart(),
            }
        }
        IS_OVER.store(true, Relaxed);
        Vec::from_iter(watchers.into_iter().map(|watcher| watcher.join().unwrap()))
    });

    let ledger = world.read(outside.join("ran"));
    assert_eq!(ledger.lines().count(), BTreeSet::from_iter(ledger.lines()).len(), "a command ran twice");
    let mut recorded = String::new();
    for (id, events) in ids.iter().zip(watched) {
        assert_eq!(api(0).ended(id)["state"], "completed");
        let turns = api(1).turns(id);
        assert_eq!(each(&turns, "status"), ["completed"]);
        let told = |method: &'static str| events.iter().filter(move |event| event["method"] == method);
        assert_eq!([told("turn/started").count(), told("turn/completed").count()], [1, 1]);
        assert_eq!(
            Vec::from_iter(told("item/completed").map(|event| event["params"]["item"].clone())),
            items_of(&turns[0])
        );

        let diff = tasks(&world, &api(0), &["diff", id]).ok();
        for command in items_of(&turns[0]).iter().filter(|item| item["type"] == "commandExecution") {
            let script = command["command"].as_str().unwrap();
            let name = script.split_once("echo ").unwrap().1.split(' ').next().unwrap();
            assert!(command["status"] != "completed" || diff.contains(&format!("+{name}\n")), "{name} is lost");
            recorded += script;
        }
    }
    assert!(ledger.lines().all(|name| recorded.contains(&format!("echo {name} "))), "a command ran unrecorded");
    assert_eq!(fleet.postgres.sql("SELECT count(*) FROM records WHERE kind = 1"), TASKS.to_string());
    assert_eq!(fleet.postgres.sql("SELECT * FROM stale_writes"), "");
    assert_eq!(fleet.postgres.sql("SELECT sum(epoch - 1) >= 3 FROM tasks"), "t", "too few tasks were taken over");
}

/// All that a client is told until the turn ends. Whenever its stream breaks, it goes on at the next gateway.
fn watch(id: &str, gateways: impl Iterator<Item = Api>) -> Vec<Value> {
    let mut seen: Vec<Value> = Vec::new();
    for api in gateways.take(600) {
        let cursor = seen.iter().rev().find_map(|event| event["params"]["cursor"].as_str());
        if let Ok(mut events) = api.events(&cursor.map_or(id.into(), |cursor| format!("{id}:{cursor}"))) {
            let has_ended = events.try_until("turn/completed").is_some();
            seen.extend(events.seen);
            if has_ended {
                return seen;
            }
        }
        thread::sleep(Duration::from_millis(100));
    }
    panic!("no gateway told how {id} ended");
}
