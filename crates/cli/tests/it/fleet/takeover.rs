//! A worker that dies, freezes, drains, is upgraded or loses its database in the middle of a command.

use std::{fs, os::unix::fs::PermissionsExt};

use latigo_testkit::*;

use super::{fleet_in, items_of, tasks};
use crate::{each, world};

/// A task whose first command has finished, and whose second is running. Also gives the second.
fn task_in_mid_command(world: &World, api: &Api) -> (String, String) {
    let sleep = unique_sleep();
    world.model.then(shell("echo kept > first.txt; rm README.md"));
    world.model.then(shell(&format!("echo lost > second.txt; {sleep}; true"))).then(shell("ls"));
    let id = api.submit("Work", json!({}));
    wait_until("the second command runs", || is_running(&sleep));
    (id, sleep)
}

#[track_caller]
fn assert_it_went_on(world: &World, api: &Api, id: &str) {
    assert_eq!(api.ended(id)["state"], "completed");
    let turns = api.turns(id);
    assert_eq!(each(&turns, "status"), ["completed"]);
    assert_eq!(each(items_of(&turns[0]), "status"), ["-", "completed", "failed", "completed", "-"]);
    let request = world.model.last_request();
    let outputs = request.outputs();
    assert!(outputs[1].contains("outcome is unknown") && request.text.contains("machine that ran this turn was lost"));
    assert!(outputs[2].contains("first.txt") && !outputs[2].contains("second.txt") && !outputs[2].contains("README"));
    assert!(tasks(world, api, &["diff", id]).ok().contains("+kept"));
}

#[test]
fn a_dead_workers_task_goes_on_from_its_checkpoint() {
    let world = world();
    let fleet = fleet_in!(world);
    let (gateway, worker) = (fleet.gateway(), fleet.worker(&["--lease", "4"]));
    let api = gateway.api("first");
    let (id, sleep) = task_in_mid_command(&world, &api);
    let mut events = api.events(&id).unwrap();
    events.until("latigo/connection");
    drop(worker);
    wait_until("the command has ended", || !is_running(&sleep));
    let heir = fleet.worker(&[]);
    assert_it_went_on(&world, &api, &id);
    assert_eq!(heir.metric("latigo_worker_takeovers_total"), 1.0);
    events.until("turn/completed");
    let told = |method: &str| events.seen.iter().filter(|event| event["method"] == method).count();
    assert_eq!([told("turn/started"), told("item/started"), told("item/completed")], [1, 5, 5]);
}

#[test]
fn a_frozen_workers_commands_end_and_it_writes_nothing_when_it_wakes() {
    let world = world();
    let fleet = fleet_in!(world);
    let (gateway, stale) = (fleet.gateway(), fleet.worker(&["--lease", "4"]));
    let api = gateway.api("first");
    let (id, sleep) = task_in_mid_command(&world, &api);
    signal(&stale.child, "STOP");
    wait_until("the command has ended", || !is_running(&sleep));
    let _heir = fleet.worker(&[]);
    assert_it_went_on(&world, &api, &id);
    // A row's xmin changes with any write to it.
    let versions =
        ["threads", "records", "tasks", "checkpoints", "events"].map(|table| format!("SELECT xmin::text FROM {table}"));
    let stored = || fleet.postgres.sql(&format!("{} ORDER BY 1", versions.join(" UNION ALL ")));
    let before = stored();
    signal(&stale.child, "CONT");
    wait_until("it has a new tenure", || stale.log().matches("Working as worker").count() == 2);
    assert_eq!((stored(), stale.metric("latigo_worker_leases_lost_total")), (before, 1.0));
}

#[test]
fn a_worker_without_its_database_kills_its_commands_and_then_recovers() {
    let world = world();
    let mut fleet = fleet_in!(world);
    let (gateway, worker) = (fleet.gateway(), fleet.worker(&["--lease", "4"]));
    let api = gateway.api("first");
    let (id, sleep) = task_in_mid_command(&world, &api);
    fleet.postgres.stop();
    assert_eq!((gateway.monitor("/readyz").0, gateway.monitor("/healthz").0), (503, 200));
    wait_until("the command has ended", || !is_running(&sleep));
    wait_until("the worker says why", || worker.log().contains("The lease has run out"));
    fleet.postgres.restart();
    assert_it_went_on(&world, &api, &id);
}

#[test]
fn a_signal_drains_and_a_second_hands_over() {
    let world = world();
    let fleet = fleet_in!(world);
    // With such a lease, only a hand-over can free the task in time.
    let (gateway, mut worker) = (fleet.gateway(), fleet.worker(&["--lease", "600", "--drain-timeout", "600"]));
    let api = gateway.api("first");
    let (id, sleep) = task_in_mid_command(&world, &api);
    signal(&worker.child, "TERM");
    wait_until("it drains", || worker.monitor("/readyz").0 == 503);
    assert!(is_running(&sleep));
    signal(&worker.child, "TERM");
    assert!(worker.child.wait().unwrap().success());
    let mut heir = fleet.worker(&["--drain-timeout", "600"]);
    assert_it_went_on(&world, &api, &id);

    let (feed, fed) = std::sync::mpsc::channel();
    world.model.then(Reply::Fed(fed)).forget_requests();
    let running = api.submit("Finish this", json!({}));
    wait_until("the model is asked", || world.model.requests().len() == 1);
    signal(&heir.child, "TERM");
    wait_until("it drains", || heir.monitor("/readyz").0 == 503);
    let later = api.submit("Leave this", json!({}));
    feed.send(render(&[say("finished")], Some(100))).unwrap();
    drop(feed);
    assert!(heir.child.wait().unwrap().success());
    assert_eq!(each(&[api.task(&running), api.task(&later)], "state"), ["completed", "queued"]);
}

#[test]
fn a_worker_whose_binary_is_replaced_keeps_its_task_and_launches_the_new_one() {
    let mut world = world();
    // A hard link needs the file system that the binary is on.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let [installed, upgrade, launches] = ["latigo", "upgrade", "launches"].map(|name| folder.path().join(name));
    let built = std::mem::replace(&mut world.program, installed.clone());
    fs::hard_link(&built, &installed).unwrap();
    let fleet = fleet_in!(world);
    let (gateway, mut worker) = (fleet.gateway(), fleet.worker(&["--drain-timeout", "0"]));
    let api = gateway.api("first");
    let (id, sleep) = task_in_mid_command(&world, &api);

    world.write(&upgrade, format!("#!/bin/sh\necho $1 >> {launches:?}\nexec {built:?} \"$@\"\n"));
    fs::set_permissions(&upgrade, fs::Permissions::from_mode(0o755)).unwrap();
    fs::rename(&upgrade, &installed).unwrap();
    assert_eq!(api.ended(&api.submit("Meanwhile", json!({})))["state"], "completed");
    assert!(is_running(&sleep) && world.read(&launches) == "task-server\n");

    world.model.then(shell("ls"));
    signal(&worker.child, "TERM");
    assert!(worker.child.wait().unwrap().success());
    let _heir = fleet.worker(&[]);
    assert_it_went_on(&world, &api, &id);
}
