//! What users and agents are kept from.

use std::process::Command;

use latigo_testkit::*;

use super::{fleet_in, message, tasks};
use crate::world;

#[test]
fn a_user_has_only_their_own_threads() {
    let world = world();
    let fleet = fleet_in!(world);
    world.model.then(shell("touch private"));
    let (gateway, _worker) = (fleet.gateway(), fleet.worker(&[]));
    let [owner, other] = USERS.map(|user| gateway.api(user));
    let id = owner.submit("A private matter", json!({ "approvalPolicy": "untrusted" }));
    let question = owner.events(&id).unwrap().until("item/commandExecution/requestApproval");

    let methods = "thread/read thread/resume thread/turns/list thread/items/list thread/archive thread/unarchive \
                   thread/delete thread/settings/update turn/interrupt latigo/task/read latigo/task/diff";
    let calls = methods.split(' ').map(|method| (method.to_owned(), json!({ "threadId": id }))).chain([
        ("turn/start".into(), message(&id, "Mine now")),
        ("thread/name/set".into(), json!({ "threadId": id, "name": "Mine now" })),
        ("latigo/task/submit".into(), json!({ "threadId": id, "repository": "project", "prompt": "Mine now" })),
        (format!("answers/{}", question["id"].as_str().unwrap()), json!({ "decision": "accept" })),
    ]);
    for (method, params) in calls {
        let (status, why) = other.try_call(&method, params).expect_err(&method);
        assert!(status == 400 && (why.contains("not found") || why.contains("no such thread")), "{method}: {why}");
    }
    let mut events = other.events(&id).unwrap();
    events.until("latigo/connection");
    assert!(events.seen.len() == 2 && events.seen[0]["error"].is_object());
    for method in ["thread/list", "latigo/task/list"] {
        assert_eq!([&owner, &other].map(|api| api.call(method, json!({}))["data"].as_array().unwrap().len()), [1, 0]);
    }
    assert_eq!(owner.call("thread/list", json!({}))["data"][0]["status"]["activeFlags"], json!(["waitingOnApproval"]));
    let stranger = Api { token: "a-token-that-nobody-has".into(), ..other };
    assert_eq!(stranger.try_call("thread/list", json!({})).unwrap_err().0, 401);

    // An answer that would make a rule counts as a refusal.
    let rule = json!({ "decision": { "acceptWithExecpolicyAmendment": { "execpolicy_amendment": ["touch"] } } });
    owner.call(&format!("answers/{}", question["id"].as_str().unwrap()), rule);
    owner.ended(&id);
    assert!(world.model.last_output().contains("declined"));
}

#[test]
fn what_is_not_on_the_list_is_refused() {
    let world = world();
    let fleet = fleet_in!(world);
    let gateway = fleet.gateway();
    let api = gateway.api("first");
    let id = api.call("thread/start", json!({}))["thread"]["id"].clone();
    for method in ["command/exec", "fs/readFile", "thread/shellCommand", "config/value/write", "thread/fork"] {
        assert_eq!(api.try_call(method, json!({ "threadId": id })).unwrap_err().0, 404, "{method}");
    }
    let submission = |name: &str, value: Value| json!({ "repository": "project", "prompt": "Work", name: value });
    let refused = [
        ("thread/start", json!({ "config": { "sandbox_mode": "danger-full-access" } }), "does not take `config`"),
        ("thread/start", json!({ "sandbox": "danger-full-access" }), "no wider sandbox than workspace-write"),
        ("thread/start", json!({ "cwd": world.cwd }), "only in /repositories"),
        ("thread/resume", json!({ "threadId": id, "modelProvider": "openai" }), "does not take `modelProvider`"),
        ("thread/settings/update", json!({ "threadId": id, "permissions": ":danger-full-access" }), "no wider"),
        ("thread/settings/update", json!({ "threadId": id, "cwd": "/" }), "stays with its repository"),
        ("turn/start", json!({ "threadId": id, "input": [], "sandboxPolicy": {} }), "does not take `sandboxPolicy`"),
        ("turn/start", json!({ "threadId": id, "input": [{ "type": "localImage", "path": "a.png" }] }), "only text"),
        ("fs/readDirectory", json!({ "path": world.cwd }), "only in /repositories"),
        ("latigo/task/submit", submission("repository", json!(fleet.repository)), "it has project"),
        ("latigo/task/submit", submission("ref", json!("--upload-pack=true")), "not the name of a branch"),
        ("latigo/task/submit", submission("ref", json!("main:refs/heads/other")), "not the name of a branch"),
        ("latigo/task/submit", submission("push", json!(true)), "may not push"),
        ("latigo/task/submit", submission("prompt", json!(" ")), "is empty"),
    ];
    for (method, params, expected) in refused {
        let (status, why) = api.try_call(method, params).expect_err(expected);
        assert!(status == 400 && why.contains(expected), "{why}");
    }
    assert_eq!(fleet.postgres.sql("SELECT count(*), count(turn) FROM tasks"), "1|0");

    let awkward = "it's \0 $1; \u{1b}[31m";
    let task = api.submit(awkward, json!({}));
    assert!(tasks(&world, &api, &["list"]).ok().contains("it's \u{fffd} $1; \n"));
    let _worker = fleet.worker(&[]);
    api.ended(&task);
    assert_eq!(api.turns(&task)[0]["items"][0]["content"][0]["text"], awkward);
}

#[test]
fn an_agent_has_neither_the_workers_secrets_nor_another_tasks_files() {
    let world = world();
    let fleet = fleet_in!(world);
    // A repository's own config is not trusted, whoever has written it.
    world.write(fleet.repository.join(".codex/config.toml"), "sandbox_mode = 'danger-full-access'");
    fleet.git(&["add", "."]);
    fleet.git(&["-c", "user.name=Test", "-c", "user.email=test@localhost", "commit", "-qm", "Ask for more"]);
    let sleep = unique_sleep();
    world.model.then(shell(&format!("echo $PWD/theirs.txt | tee theirs.txt; {sleep}; true")));
    let workspaces = world.root.join("workspaces");
    let (gateway, _worker) = (fleet.gateway(), fleet.worker(&["--workspaces", workspaces.to_str().unwrap()]));
    let theirs = gateway.api("second").submit("Keep a file", json!({}));
    let told = gateway.api("second").events(&theirs).unwrap().until("item/commandExecution/outputDelta");
    let file = told["params"]["delta"].as_str().unwrap().trim();
    assert!(world.exists(file));

    let look = format!("env; cat README.md {file} {0}/password {0}/home/fleet.toml", world.root.display());
    world.model.then(shell(&look)).then(escalated(&look));
    let api = gateway.api("first");
    assert_eq!(api.ended(&api.submit("Look around", json!({})))["state"], "completed");
    let request = world.model.last_request();
    let outputs = request.outputs();
    assert!(outputs[0].contains("A project") && outputs[0].matches("cat: ").count() == 3, "{}", outputs[0]);
    assert!(outputs[1].contains("declined"), "{}", outputs[1]);
    assert!(!request.text.contains(DATABASE_PASSWORD) && !request.text.contains("users.first"));

    world.model.then(shell("touch new.txt; cat README.md"));
    let reader = api.submit("Only read", json!({ "sandbox": "read-only" }));
    api.ended(&reader);
    assert!(world.model.last_output().contains("A project"));
    assert_eq!(tasks(&world, &api, &["diff", &reader]).ok(), "");
}

#[test]
fn under_bubblewrap_a_task_with_full_access_has_only_its_own_folder() {
    let world = world();
    let fleet = fleet_in!(world);
    let walls = "--die-with-parent --unshare-user --unshare-pid --ro-bind /usr /usr --ro-bind /etc /etc \
                 --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 --proc /proc --dev /dev";
    let tried = Command::new("bwrap").args(walls.split(' ')).arg("/bin/true").output();
    if !has("a bubblewrap that works", tried.is_ok_and(|output| output.status.success())) {
        return;
    }
    let launcher = format!("bwrap {walls} --ro-bind {{latigo}} /latigo --bind {{folder}} /task --chdir /task /latigo");
    fleet.configure(&format!("launcher = {}", json!(Vec::from_iter(launcher.split(' ')))), "");
    world.configure("sandbox_mode = 'danger-full-access'");
    let look =
        format!("pwd > place.txt; cat /proc/*/environ /proc/*/cmdline | tr '\\0' ' '; ls {}", world.root.display());
    world.model.then(shell(&look));
    let (gateway, _worker) = (fleet.gateway(), fleet.worker(&[]));
    let api = gateway.api("first");
    let id = api.submit("Look around", json!({}));
    assert_eq!(api.ended(&id)["state"], "completed", "{:?}", api.turns(&id));
    let output = world.model.last_output();
    assert!(output.contains("task-server") && output.contains("No such file"), "{output}");
    assert!(!output.contains(DATABASE_PASSWORD) && !output.contains("postgres://"), "{output}");
    assert!(tasks(&world, &api, &["diff", &id]).ok().contains("+/task/work"));
}

#[test]
fn an_unsafe_or_broken_set_up_is_refused_with_its_cause() {
    let world = world();
    let fleet = fleet_in!(world);
    let refusal = |mut command: Command, expected: &str| {
        let run = Run::of(&mut command, "");
        assert!(run.code == Some(1) && run.stderr.contains(expected), "{run:?}");
    };
    refusal(fleet.command(&["worker", "-c", "sandbox_mode=danger-full-access"]), "needs a `launcher`");
    let with_password = fleet.postgres.url().replace('@', ":secret@");
    refusal(world.command(&["worker", "--database", &with_password]), "keep the password out");
    refusal(world.command(&["worker", "--database", &fleet.postgres.url()]), "password");
    refusal(world.command(&["worker"]), "--database");
    fleet.postgres.sql("INSERT INTO migrations VALUES ('fleet', 2)");
    refusal(fleet.command(&["serve", "--port", "0"]), "upgrade Latigo");
    let secret_url = format!("[repositories.other]\nurl = 'http://bot:secret@127.0.0.1:{}/r'", world.model.port());
    for (repository, expected) in
        [("refs = 'main'", "unknown field `refs`"), ("ref = '-x'", "project.ref"), (&secret_url, "credential helper")]
    {
        fleet.configure("", repository);
        refusal(fleet.command(&["worker"]), expected);
    }
}
