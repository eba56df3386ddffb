//! Undo, and the diff of what commands change.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use latigo_testkit::*;

use crate::{each, world};

/// Each path below `root`, with its kind, its mode and what it holds.
fn tree(root: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let mut all = BTreeMap::new();
    for path in fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path()) {
        let found = path.symlink_metadata().unwrap();
        all.extend(if found.is_dir() { tree(&path) } else { BTreeMap::new() });
        let link = path.read_link().map(|target| target.into_os_string().into_encoded_bytes());
        all.insert(path.clone(), (found.mode(), link.or_else(|_| fs::read(&path)).unwrap_or_default()));
    }
    all
}

fn set_up(world: &World, script: &str) {
    Run::of(world.other_command("sh").args(["-ec", script]), "").ok();
}

/// The lines of `latigo undo`, and its exit code.
fn undo(world: &World, flags: &[&str]) -> (Vec<String>, i32) {
    let run = world.run(&[&["undo"], flags].concat());
    (run.stdout.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect(), run.code.unwrap())
}

fn exec(world: &World, steps: impl IntoIterator<Item = Step>) {
    steps.into_iter().for_each(|step| _ = world.model.then(step));
    world.run(&["exec", "--full-auto", "--skip-git-repo-check", "go"]).ok();
}

fn random_step(random: &mut fastrand::Rng) -> Step {
    let mut path =
        || (0..random.usize(1..4)).map(|_| ["a", "b", "c d", "é"][random.usize(..4)]).collect::<Vec<_>>().join("/");
    let ([a, b], n) = ([path(), path()], random.u32(..));
    match random.usize(..13) {
        0 => patch(&format!("*** Add File: {a}\n+{n}")),
        1 => patch(&format!("*** Delete File: {a}")),
        2 => patch(&format!("*** Update File: {a}\n*** Move to: {b}\n@@\n+{n}")),
        3 => patch(&format!("*** Update File: {a}\n@@\n+{n}")),
        4 => shell(&format!("echo {n} >> '{a}'")),
        5 => shell(&format!("rm -rf '{a}'; mkdir -p '{a}'; printf '\\0\\r\\n{n}' > '{a}/a'")),
        6 => shell(&format!("rm -rf '{a}'")),
        7 => shell(&format!("mv '{a}' '{b}'")),
        8 => shell(&format!("rm -rf '{a}'; ln -s '{b}' '{a}'")),
        9 => shell(&format!("chmod {} '{a}'", ["700", "755", "750"][random.usize(..3)])),
        10 => shell(&format!("cp -R '{a}' '{b}'")),
        11 => shell(&format!("rm -rf '{a}'; echo {n} > '{a}'")),
        _ => shell(&format!("mkdir -p '{a}'")),
    }
}

#[test]
fn random_changes_are_undone_to_the_byte_and_a_later_edit_stays() {
    for seed in 0..12 {
        let (world, mut random) = (world(), fastrand::Rng::with_seed(seed));
        set_up(
            &world,
            r"mkdir -p a/a a/b 'c d' é/é; printf 'one\r\n' > a/a/a; echo two > b; echo 3 > a/é; ln -s ../b 'c d/a'",
        );
        world.write("shared", "first\n");
        let (mut client, mut states, mut turns) = (world.connect(), vec![tree(&world.cwd)], Vec::new());
        let thread = client.thread(json!({}));
        for _ in 0..3 {
            (0..8).for_each(|_| _ = world.model.then(random_step(&mut random)));
            world.model.then(shell("echo more >> shared"));
            turns.push(client.turn(&thread, "go")["id"].take());
            states.push(tree(&world.cwd));
        }
        world.write("shared", "the user's\n");
        world.write("notes", "the user's too\n");
        let edits =
            tree(&world.cwd).into_iter().filter(|(path, _)| path.ends_with("shared") || path.ends_with("notes"));
        let edits = Vec::from_iter(edits);
        states.iter_mut().for_each(|state| state.extend(edits.clone()));

        let steps = [
            ("undo", json!({ "dryRun": true }), 3),
            ("undo", json!({}), 2),
            ("undo", json!({ "toTurnId": turns[0] }), 0),
            ("redo", json!({}), 2),
            ("redo", json!({}), 3),
            ("undo", json!({ "toTurnId": turns[0] }), 0),
        ];
        for (method, mut params, state) in steps {
            params["threadId"] = thread.clone().into();
            let done = client.call(&format!("latigo/thread/{method}"), params);
            assert!(tree(&world.cwd) == states[state], "seed {seed}: {done:#}");
            let left = done["paths"].as_array().unwrap().iter().filter(|path| path["reason"].is_string());
            assert_eq!(each(left, "outcome"), if method == "undo" { &["conflict"][..] } else { &[] });
        }
    }
}

#[test]
fn the_command_undoes_an_exec_with_no_git_and_the_model_is_told() {
    let world = world();
    assert!(world.run(&["undo"]).stderr.contains("nothing to undo"));
    set_up(&world, "rm -r .git; mkdir sub; echo old > file; echo old > mine");
    let before = tree(&world.cwd);
    exec(&world, [shell("echo new | tee file mine > made; chmod +x file")]);
    let after = tree(&world.cwd);
    assert_eq!(
        undo(&world, &["--dry-run"]),
        (vec!["restored file".into(), "removed made".into(), "restored mine".into()], 0)
    );
    assert_eq!(tree(&world.cwd), after);
    Run::of(world.command(&["undo"]).current_dir(world.path("sub")), "").ok();
    assert_eq!(tree(&world.cwd), before);
    assert!(world.run(&["undo"]).stderr.contains("nothing to undo"));

    world.write("mine", "edited");
    let (lines, code) = undo(&world, &["--redo"]);
    assert_eq!(
        (&*lines[2], code, world.read("mine")),
        ("conflict mine: it has been changed since", 3, "edited".into())
    );
    world.run(&["exec", "resume", "--last", "--skip-git-repo-check", "and now?"]).ok();
    let told = &world.model.last_request().text;
    assert!(told.contains("has undone your changes") && told.contains("has brought back your changes"));
}

#[test]
fn what_has_no_copy_is_named_and_never_deleted() {
    let world = world();
    world.configure("undo.max_file_mib = 1");
    set_up(
        &world,
        r"printf '.env\nbuild/\n*.log\nkeys/\n' > .gitignore; mkdir build keys; echo k > keys/k; echo o > build/o",
    );
    set_up(
        &world,
        "sleep 0.1; echo secret > .env; echo old > patched.log; echo old > run.log; head -c 2000000 /dev/zero > big",
    );
    exec(
        &world,
        [
            patch("*** Update File: patched.log\n@@\n-old\n+new"),
            shell("echo newer >> patched.log; echo new > run.log; echo x >> big; mv keys moved"),
            shell("rm .gitignore"),
        ],
    );
    let expected = [
        "restored .gitignore",
        "not covered big: it is larger than undo.max_file_mib",
        "not covered keys: git ignores it",
        "not covered moved: it comes from something that has no copy",
        "restored patched.log",
        "not covered run.log: git ignores it",
    ];
    assert_eq!(undo(&world, &[]), (expected.map(Into::into).into(), 0));
    assert_eq!(
        [".env", "build/o", "moved/k", "patched.log"].map(|file| world.read(file)),
        ["secret\n", "o\n", "k\n", "old\n"]
    );
}

#[test]
fn the_last_trace_of_a_file_that_has_no_copy_stays_and_one_that_had_a_copy_comes_back() {
    let world = world();
    if !crate::has("birth times of files", world.cwd.metadata().unwrap().created().is_ok()) {
        return;
    }
    world.configure("undo.max_file_mib = 1");
    set_up(
        &world,
        r"printf 'data/\n.env\n*.log\n' > .gitignore; mkdir data; echo r > data/r; echo e > .env; echo l > a.log",
    );
    set_up(&world, "echo old | tee grows hidden plain; sleep 0.1");
    let script = "mv data/r .; mv .env env; echo more >> env; cp a.log a.log.gz; rm a.log; mv plain renamed
                  head -c 2000000 /dev/zero > grows; echo hidden >> .gitignore; echo new > hidden";
    exec(&world, [shell(script)]);
    let (lines, _) = undo(&world, &[]);
    assert!(["r", "env", "a.log.gz"].iter().all(|kept| world.exists(kept)) && !world.exists("renamed"), "{lines:#?}");
    assert_eq!(["grows", "hidden", "plain"].map(|file| world.read(file)), ["old\n"; 3]);
}

#[test]
fn each_undo_reaches_the_run_before_and_one_that_only_left_a_cache_is_passed_over() {
    let world = world();
    set_up(&world, "mkdir shut empty; echo old > shut/f; chmod 555 shut");
    let before = tree(&world.cwd);
    exec(&world, [shell("echo new > shut/f; rmdir empty")]);
    exec(&world, [shell("touch second")]);
    world.model.then(shell("mkdir cache; echo '*' > cache/.gitignore"));
    world.run(&["exec", "resume", "--last", "test it"]).ok();
    assert_eq!(undo(&world, &["--list"]).0.len(), 3);
    assert_eq!(
        undo(&world, &[]),
        (vec!["not covered cache/.gitignore: git ignores it".into(), "removed second".into()], 0)
    );
    assert_eq!(undo(&world, &[]), (vec!["restored empty".into(), "restored shut/f".into()], 0));
    set_up(&world, "rm -r cache");
    assert!(tree(&world.cwd) == before);
    assert_eq!([(); 2].map(|()| undo(&world, &["--redo"]).1), [0, 0]);
    assert!(world.exists("second") && !world.exists("empty"));
    set_up(&world, "chmod 755 shut");
}

#[test]
fn what_a_worktree_or_the_user_tells_git_to_ignore_is_not_copied() {
    let world = world();
    set_up(&world, "mkdir -p ../main/worktrees/w ../main/info; echo ../.. > ../main/worktrees/w/commondir");
    set_up(&world, "rm -r .git; echo 'gitdir: ../main/worktrees/w' > .git; echo one > ../main/info/exclude");
    world.write(world.user.join(".gitconfig"), "[core]\n\texcludesFile = ~/ignored\n");
    world.write(world.user.join("ignored"), "two\n");
    exec(&world, [shell("touch one two")]);
    assert_eq!(undo(&world, &[]).0, ["not covered one: git ignores it", "not covered two: git ignores it"]);
}

#[test]
fn a_command_that_outlives_its_turn_is_owned_up_to() {
    let world = world();
    exec(
        &world,
        [call("exec_command", json!({ "cmd": format!("touch x; {}", unique_sleep()), "yield_time_ms": 250 }))],
    );
    assert!(undo(&world, &[]).0[0].contains("a command was still running"));
}

#[test]
fn a_command_that_runs_on_while_the_workspace_is_looked_over_is_undone_whole() {
    let world = world();
    set_up(&world, "for n in 1 2 3 4 5 6 7 8; do mkdir -p d/$n/$n; echo $n > d/$n/$n/f; done");
    let before = tree(&world.cwd);
    let churn = "until [ -e stop ]; do rm -rf d; mkdir -p d/1/1 d/2; echo x > d/1/1/f; ln -s 1 d/3; done; touch ended";
    let steps = [call("exec_command", json!({ "cmd": churn, "yield_time_ms": 250 }))];
    let end = shell("touch stop; until [ -e ended ]; do sleep 0.01; done");
    exec(&world, steps.into_iter().chain((0..30).map(|n| shell(&format!("touch {n}")))).chain([end]));
    let (lines, code) = undo(&world, &[]);
    assert!(code == 0 && tree(&world.cwd) == before, "{lines:#?}");
}

#[test]
fn an_edit_of_the_users_during_the_turn_is_not_the_turns() {
    let world = world();
    set_up(&world, "echo old > mine; echo old > both");
    world.model.then([shell("echo agent >> both"), escalated("echo again >> both; touch made")]);
    let mut client = world.connect();
    let thread = client.thread(json!({ "approvalPolicy": "on-request" }));
    client.answer = None;
    let turn = client.begin(&thread, "go");
    let asked = client.next_where(|message| message.get("id").is_some() && message.get("method").is_some());
    wait_until("the first command's change is known", || {
        client.try_next(std::time::Duration::ZERO);
        !client.seen("turn/diff/updated").is_empty()
    });
    assert!(client.refusal("latigo/thread/undo", json!({ "threadId": thread })).contains("still running"));
    set_up(&world, "echo user >> mine; echo user >> both; sleep 1.1");
    client.send(&json!({ "id": asked["id"], "result": { "decision": "accept" } }));
    client.finish(&turn);

    client.turn(&thread, "only talk");
    let done = client.call("latigo/thread/undo", json!({ "threadId": thread, "conversation": true }));
    assert_eq!(done["turnsToErase"], 2);
    assert_eq!(each(done["paths"].as_array().unwrap(), "outcome"), ["conflict", "removed"]);
    assert_eq!([world.read("mine"), world.read("both")], ["old\nuser\n", "old\nagent\nuser\n"]);
    assert!(client.history(&thread).is_empty());
}

#[test]
fn the_turns_diff_has_what_commands_and_sub_agents_changed() {
    let world = world();
    world.write("text", "one\n");
    world.model.then(shell(r"echo two >> text; printf '\0' > data")).then(patch("*** Update File: text\n@@\n-one\n+1"));
    world.model.then(call("spawn_agent", json!({ "message": "HELP" })));
    world.model.otherwise(|request| match request.text.contains("spawn_agent") || !request.outputs().is_empty() {
        true => say("done").into(),
        false => shell("echo hi > theirs").into(),
    });
    let (mut client, thread) = world.play(json!({}));
    let last = client.seen("turn/diff/updated").pop().unwrap().clone();
    assert_eq!(last["threadId"], thread);
    insta::assert_snapshot!(last["diff"].as_str().unwrap());
    client.call("latigo/thread/undo", json!({ "threadId": thread }));
    assert!(world.read("text") == "one\n" && !world.exists("theirs"));
}

#[test]
fn a_folder_that_became_a_link_leads_no_write_outside() {
    let world = world();
    set_up(&world, "mkdir src ../outside; echo mine > src/file");
    exec(&world, [shell("rm src/file")]);
    set_up(&world, "rmdir src; ln -s ../outside src");
    let (lines, code) = undo(&world, &[]);
    assert!(lines[0].starts_with("conflict src/file") && code == 3 && !world.exists("../outside/file"), "{lines:?}");
}

#[test]
fn nothing_is_copied_from_a_home_folder_nor_for_a_turn_that_cannot_write() {
    let mut world = world();
    world.write("private", "PRIVATE-WORDS");
    world.model.then(shell("touch refused"));
    world.run(&["exec", "go"]).ok();
    world.run(&["exec", "--full-auto", "just talk"]).ok();
    for flag in ["--ephemeral", "-cundo.enabled=false"] {
        world.model.then(shell("touch made"));
        world.run(&["exec", "--full-auto", flag, "go"]).ok();
    }
    let vault = world.home.join("latigo/undo");
    assert!(!vault.exists());

    world.variables.insert("HOME", world.cwd.clone().into());
    exec(&world, [shell("touch by-command"), patch("*** Add File: by-patch\n+x")]);
    let (lines, _) = undo(&world, &[]);
    assert!(
        lines[0].ends_with("a home or root folder is not copied") && lines[1..] == ["removed by-patch"],
        "{lines:?}"
    );
    assert!(tree(&vault).values().all(|(_, bytes)| !String::from_utf8_lossy(bytes).contains("PRIVATE-WORDS")));
}

#[test]
fn after_a_crash_an_undo_does_what_it_can_and_says_what_it_cannot() {
    let (world, sleep) = (world(), unique_sleep());
    world.model.then(patch("*** Add File: known\n+x")).then(shell(&format!("touch unknown; {sleep}")));
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    client.begin(&thread, "go");
    wait_until("the command runs", || is_running(&sleep));
    assert!(world.run(&["undo"]).stderr.contains("active writer"));
    client.kill();
    let (lines, _) = undo(&world, &[]);
    assert!(lines[0].contains("the turn was cut off") && lines[1..] == ["removed known"], "{lines:?}");
}

#[test]
fn a_vault_that_cannot_be_written_costs_the_undo_and_not_the_work() {
    let world = world();
    world.write(world.home.join("latigo/undo"), "in the way");
    world.model.then(shell("touch made")).then(patch("*** Add File: added\n+x"));
    let run = world.run(&["exec", "--full-auto", "go"]);
    assert!(run.stderr.contains("an undo may not cover") && run.code == Some(0), "{run:?}");
    assert!(world.exists("made") && world.exists("added"));
}

#[test]
fn an_undo_that_failed_is_tried_again_and_does_not_reach_the_turn_before() {
    let world = world();
    world.write("large", "x".repeat(4 << 20));
    exec(&world, [shell("touch earlier")]);
    exec(&world, [shell("rm large; touch later")]);
    let mut with_little_room = world.other_command("bash");
    with_little_room.args(["-c", "trap '' XFSZ; ulimit -f 3072; exec \"$0\" undo"]).arg(&world.program);
    let failed = Run::of(&mut with_little_room, "");
    assert!(failed.stdout.contains("failed") && failed.code == Some(3), "{failed:?}");
    assert!(!world.exists("large") && !world.exists("later"));

    assert_eq!(undo(&world, &[]), (vec!["restored large".into()], 0));
    assert!(world.read("large").len() == 4 << 20 && world.exists("earlier"));
}

#[test]
fn a_client_cannot_reach_the_open_databases_as_files() {
    let world = world();
    world.model.then(shell("touch made"));
    let (mut client, _) = world.play(json!({}));
    for database in ["latigo/undo/checkpoints.db", "latigo/store/threads.db"] {
        let at = json!({ "path": world.home.join(database) });
        assert!(client.refusal("fs/readFile", at.clone()).contains("in use"));
        assert!(client.refusal("fs/remove", at).contains("in use") && world.home.join(database).exists());
    }
}

#[test]
fn a_folder_that_there_was_no_room_for_is_owned_up_to() {
    let (world, deep) = (world(), format!("{}file", "d/".repeat(101)));
    world.write(&deep, "mine");
    world.model.then(shell(&format!("echo changed > {deep}; touch made")));
    assert!(world.run(&["exec", "--full-auto", "go"]).stderr.contains("an undo may not cover"));
    let (lines, _) = undo(&world, &[]);
    assert!(lines[0].contains("too large or too deep") && lines[1..] == ["removed made"], "{lines:?}");
}
