//! A task from its submission to its result.

use std::{process::Command, sync::mpsc};

use latigo_testkit::*;

use super::{fleet_in, items_of, message, tasks};
use crate::{each, world};

#[test]
fn a_task_is_submitted_watched_and_comes_back_as_a_diff_and_a_branch() {
    let world = world();
    let fleet = fleet_in!(world);
    fleet.configure("", "allow_push = true\nsetup = 'echo ready > prepared.tmp'");
    world.model.then(shell(r"cat prepared.tmp >> README.md; printf '\0\377' > data.bin")).then(say("It is done."));
    let gateway = fleet.gateway();
    let api = gateway.api("first");

    let id = tasks(&world, &api, &["submit", "project", "Extend the README", "--push", "--ref", "main"]).ok();
    let id = id.trim();
    assert!(tasks(&world, &api, &["list"]).ok().contains(&format!("{id}  queued       project  Extend the README")));
    assert_eq!(gateway.metric("latigo_fleet_tasks_queued"), 1.0);
    let worker = fleet.worker(&[]);
    let shown = tasks(&world, &api, &["watch", id]).ok();
    assert!(
        shown.starts_with("> Extend the README\n* cat prepared.tmp") && shown.ends_with("It is done.\n"),
        "{shown}"
    );

    let diff = tasks(&world, &api, &["diff", id]).ok();
    Run::of(world.other_command("git").current_dir(&fleet.repository).args(["apply", "--index"]), diff).ok();
    assert_eq!(world.read(fleet.repository.join("README.md")), "A project\nready\n");
    assert_eq!(std::fs::read(fleet.repository.join("data.bin")).unwrap(), b"\0\xff");
    assert_eq!(fleet.git(&["write-tree"]), fleet.git(&["rev-parse", &format!("latigo/{id}^{{tree}}")]));
    assert_eq!((worker.metric("latigo_worker_claims_total"), worker.monitor("/readyz").0), (1.0, 200));

    // A later turn finds the workspace as the first left it, although the branch has moved on.
    fleet.git(&["-c", "user.name=Test", "-c", "user.email=test@localhost", "commit", "-qm", "Move on"]);
    world.model.then(shell("git log --format=%s; cat README.md"));
    api.call("turn/start", message(id, "Look again"));
    assert_eq!(api.ended(id)["state"], "completed");
    assert!(world.model.last_output().contains("Begin\nA project\nready\n"), "{}", world.model.last_output());
    assert_eq!(each(&api.turns(id), "status"), ["completed", "completed"]);
}

#[test]
fn deltas_steering_approvals_and_interrupts_pass_through_any_gateway() {
    let world = world();
    let fleet = fleet_in!(world);
    let (feed, fed) = mpsc::channel();
    let sleep = unique_sleep();
    world.model.then(Reply::Fed(fed)).then(shell(&sleep));
    let (gateways, _worker) = ([fleet.gateway(), fleet.gateway()], fleet.worker(&[]));
    let [one, other] = gateways.each_ref().map(|gateway| gateway.api("first"));

    // These are the web app's own calls.
    let cwd = one.call("hooks/list", json!({}))["data"][0]["cwd"].clone();
    assert_eq!(one.call("config/read", json!({ "cwd": cwd }))["config"]["sandbox_mode"], "workspace-write");
    let thread = one.call("thread/start", json!({ "cwd": cwd }))["thread"]["id"].clone();
    let id = thread.as_str().unwrap();
    let choices = json!({ "threadId": id, "cwd": cwd, "permissions": ":workspace", "approvalPolicy": "untrusted" });
    other.call("thread/settings/update", choices);
    let mut events = one.events(id).unwrap();
    events.until("latigo/connection");
    let turn = other.call("turn/start", message(id, "Begin"))["turn"]["id"].clone();
    assert_eq!(events.until("turn/started")["params"]["turn"]["id"], turn);

    let reply = render(&[say_in_pieces(&["Half", " of it"])], Some(100));
    let pieces = Vec::from_iter(reply.split_inclusive("\n\n"));
    feed.send(pieces[..3].concat()).unwrap();
    assert_eq!(events.until("item/agentMessage/delta")["params"]["delta"], "Half");
    assert_eq!(other.events(id).unwrap().until("item/agentMessage/delta")["params"]["delta"], "Half");
    let mut steer = message(id, "Also sleep");
    (steer["expectedTurnId"], steer["clientUserMessageId"]) = (turn.clone(), json!("once"));
    for api in [&one, &other] {
        assert_eq!(api.call("turn/steer", steer.clone())["turnId"], turn);
    }
    feed.send(pieces[3..].concat()).unwrap();
    drop(feed);

    let question = events.until("item/commandExecution/requestApproval");
    assert_eq!(world.model.last_request().text.matches("Also sleep").count(), 1);
    assert_eq!(one.task(id)["state"], "waiting");
    let answer = format!("answers/{}", question["id"].as_str().unwrap());
    other.call(&answer, json!({ "decision": "accept" }));
    assert_eq!(events.until("serverRequest/resolved")["params"]["requestId"], question["id"]);
    assert_eq!(other.try_call(&answer, json!({ "decision": "accept" })).unwrap_err().0, 410);
    wait_until("the command runs", || is_running(&sleep));

    tasks(&world, &other, &["cancel", id]).ok();
    assert_eq!(events.until("turn/completed")["params"]["turn"]["status"], "interrupted");
    wait_until("the command has ended", || !is_running(&sleep));
    assert_eq!(one.ended(id)["state"], "interrupted");
    let items = |phase: &str| {
        let told = events.seen.iter().filter(|event| event["method"] == phase);
        told.map(|event| event["params"]["item"]["id"].as_str().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(items("item/started"), items("item/completed"));
}

#[test]
fn a_queued_task_is_cancelled_while_every_slot_is_taken() {
    let world = world();
    let fleet = fleet_in!(world);
    world.model.then(Reply::Stall(String::new()));
    let (gateway, _worker) = (fleet.gateway(), fleet.worker(&["--slots", "1"]));
    let api = gateway.api("first");
    let busy = api.submit("Wait", json!({}));
    wait_until("the model is asked", || world.model.requests().len() == 1);
    let queued = api.submit("Never mind", json!({}));
    assert!(api.try_call("thread/delete", json!({ "threadId": queued })).unwrap_err().1.contains("has not ended"));
    tasks(&world, &api, &["cancel", &queued]).ok();
    assert_eq!(tasks(&world, &api, &["watch", &queued]).code, Some(1));
    assert_eq!((&api.task(&queued)["state"], &api.task(&busy)["state"]), (&json!("interrupted"), &json!("running")));
    assert_eq!(each(items_of(&api.turns(&queued)[0]), "type"), ["userMessage"]);
    assert_eq!(world.model.requests().len(), 1);
    api.call("thread/delete", json!({ "threadId": queued }));
    assert_eq!(fleet.postgres.sql("SELECT count(*) FROM tasks"), "1");
}

#[test]
fn a_cancel_that_comes_as_its_turn_ends_stops_only_what_was_said_before_it() {
    let world = world();
    let fleet = fleet_in!(world);
    let (gateway, _worker) = (fleet.gateway(), fleet.worker(&[]));
    let api = gateway.api("first");
    // Only the database can put them this close: a gateway's statements, just before the first turn's end is stored.
    let late_message =
        r#"PERFORM post_message(new.thread, 'first', 'late', '[{"type":"text","text":"Late"}]', '', NULL);"#;
    for (before_cancel, statuses) in [("", &["completed"][..]), (late_message, &["completed", "interrupted"])] {
        fleet.postgres.sql(&format!(
            "CREATE OR REPLACE FUNCTION race() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                 IF (SELECT outcome FROM tasks WHERE id = new.thread) IS NULL THEN
                     {before_cancel} PERFORM cancel_turn(new.thread, 'first', NULL);
                 END IF;
                 RETURN new;
             END $$;
             DROP TRIGGER IF EXISTS race ON records;
             CREATE TRIGGER race BEFORE INSERT ON records FOR EACH ROW WHEN (new.kind = 1) EXECUTE FUNCTION race()"
        ));
        world.model.forget_requests();
        let id = api.submit("Work", json!({}));
        assert_eq!(api.ended(&id)["state"], statuses[statuses.len() - 1]);
        assert_eq!((each(&api.turns(&id), "status"), world.model.requests().len()), (statuses.into(), 1));
        assert!(api.try_call("turn/interrupt", json!({ "threadId": id })).unwrap_err().1.contains("no active turn"));

        api.call("turn/start", message(&id, "More"));
        assert_eq!(api.ended(&id)["state"], "completed");
        assert_eq!(world.model.last_request().text.contains("Late"), !before_cancel.is_empty());
    }
}

#[test]
fn a_task_that_cannot_be_provisioned_fails_and_says_why() {
    let world = world();
    let fleet = fleet_in!(world);
    fleet.configure("", "setup = 'echo no compiler here; exit 3'");
    let (gateway, _worker) = (fleet.gateway(), fleet.worker(&["--max-attempts", "2"]));
    let api = gateway.api("first");
    for (at, why) in [("main", "exit code 3: no compiler here"), ("nowhere", "after 2 attempts: git fetch failed")] {
        let run = tasks(&world, &api, &["watch", &api.submit("Work", json!({ "ref": at }))]);
        assert!(run.code == Some(1) && run.stderr.contains(why) && run.stdout == "> Work\n", "{run:?}");
    }
    assert!(world.model.requests().is_empty());
}

#[test]
fn a_sub_agents_thread_and_changes_belong_to_its_task() {
    let world = world();
    let fleet = fleet_in!(world);
    world.model.otherwise(|request| match (request.text.contains("Delegate"), request.outputs().len()) {
        (true, 0) => [call("spawn_agent", json!({ "message": "Write" })), call("wait_agent", json!({}))].into(),
        (false, 0) => shell("echo from below > child.txt").into(),
        _ => say("done").into(),
    });
    let (gateway, _worker) = (fleet.gateway(), fleet.worker(&[]));
    let api = gateway.api("first");
    let id = api.submit("Delegate", json!({}));
    assert_eq!(api.ended(&id)["state"], "completed");
    assert!(tasks(&world, &api, &["diff", &id]).ok().contains("+from below"));
    let children = api.call("thread/list", json!({ "parentThreadId": id }));
    assert_eq!(each(&api.turns(children["data"][0]["id"].as_str().unwrap()), "status"), ["completed"]);
}

#[test]
fn the_databases_certificate_is_checked() {
    let world = world();
    let mut fleet = fleet_in!(world);
    if !has("openssl", Command::new("openssl").arg("version").output().is_ok()) {
        return;
    }
    let former = world.root.join("former.pem");
    std::fs::copy(fleet.postgres.serve_tls(), &former).unwrap();
    let authority = fleet.postgres.serve_tls();
    let refusal = Run::of(&mut fleet.command(&["worker", "--database-ca", former.to_str().unwrap()]), "");
    assert!(refusal.code == Some(1) && refusal.stderr.contains("certificate"), "{refusal:?}");
    let worker = fleet.worker(&["--database-ca", authority.to_str().unwrap()]);
    assert_eq!(worker.metric("latigo_fleet_workers"), 1.0);
}
