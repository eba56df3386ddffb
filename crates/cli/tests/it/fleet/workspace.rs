//! What a checkpoint holds, and how a later turn gets it back.

use latigo_testkit::*;

use super::{fleet_in, message, tasks};
use crate::world;

#[test]
fn the_set_up_runs_on_the_base_alone_and_the_checkpoint_comes_back_whole() {
    let world = world();
    let fleet = fleet_in!(world);
    fleet.configure("", "allow_push = true\nsetup = 'echo built >> README.md; [ ! -e hook.sh ] || sh hook.sh'");
    let work = r#"echo 'exit 9' > hook.sh; git init -q 'an "app"'; cd 'an "app"'; echo code > main.c; git init -q inner
        echo deep > inner/f; cd ..; echo 'wide working-tree-encoding=UTF-16LE' > .gitattributes; printf 'h\0i\0' > wide"#;
    let (gateway, worker) = (fleet.gateway(), fleet.worker(&[]));
    let api = gateway.api("first");
    world.model.then(shell(work));
    let id = api.submit("Work", json!({ "push": true }));
    assert_eq!(api.ended(&id)["state"], "completed");
    let diff = tasks(&world, &api, &["diff", &id]).ok();

    world.model.then(shell("cat README.md an*/main.c an*/inner/f; wc -c < wide"));
    api.call("turn/start", message(&id, "Look"));
    assert_eq!(api.ended(&id)["state"], "completed", "{}", worker.log());
    assert!(world.model.last_output().ends_with("A project\nbuilt\ncode\ndeep\n4\n"), "{}", world.model.last_output());
    assert_eq!(tasks(&world, &api, &["diff", &id]).ok(), diff);

    world.model.then(shell("rm -rf an* hook.sh wide .gitattributes; echo 'A project' > README.md"));
    api.call("turn/start", message(&id, "Take it all back"));
    assert_eq!(api.ended(&id)["state"], "completed");
    assert_eq!(fleet.git(&["diff", "main", &format!("latigo/{id}")]), "");
}

#[test]
fn a_link_in_place_of_the_checkpoint_is_not_followed() {
    let mut world = world();
    world.write("../private", "NOT-FOR-TASKS");
    // This stands in for a repository that gets code to run while a checkpoint is made.
    let git = format!(
        "#!/bin/sh\nPATH=${{PATH#*:}}\ngit \"$@\" || exit\n[ \"$1\" != diff-index ] || ln -sf {} ../checkpoints/patch\n",
        world.root.join("private").display()
    );
    world.write("../bin/git", git);
    Run::of(world.other_command("chmod").args(["+x", "../bin/git"]), "").ok();
    let path = format!("{}:{}", world.root.join("bin").display(), world.variables["PATH"].display());
    world.variables.insert("PATH", path.into());
    let fleet = fleet_in!(world);
    let (gateway, _worker) = (fleet.gateway(), fleet.worker(&[]));
    let api = gateway.api("first");
    world.model.then(shell("touch made"));
    let id = api.submit("Work", json!({}));
    assert_eq!(api.ended(&id)["state"], "failed");
    assert!(!tasks(&world, &api, &["diff", &id]).stdout.contains("NOT-FOR-TASKS"));
}

#[test]
fn a_task_is_cancelled_although_no_worker_has_its_repository_and_takes_no_message_meanwhile() {
    let world = world();
    let fleet = fleet_in!(world);
    let gateway = fleet.gateway();
    let api = gateway.api("first");
    let id = api.submit("Work", json!({}));
    fleet.postgres.sql("UPDATE tasks SET repository = 'retired'");
    tasks(&world, &api, &["cancel", &id]).ok();
    assert!(api.try_call("turn/start", message(&id, "Do this instead")).unwrap_err().1.contains("being stopped"));
    let _worker = fleet.worker(&[]);
    assert_eq!(api.ended(&id)["state"], "interrupted");
}
