//! What a client can do by itself: run commands, work with files, and search for them.

use std::os::unix::fs::symlink;

use latigo_testkit::*;

use crate::{each, world};

#[test]
fn command_exec_runs_in_the_sandbox_that_it_names_within_its_limits() {
    let world = world();
    let mut client = world.connect();
    let mut run = |script: &str, mut params: Value| {
        params["command"] = json!(["sh", "-c", script]);
        client.call("command/exec", params)
    };
    let result = run("echo $A$LANG; echo err >&2; exit 3", json!({ "env": { "A": "set", "LANG": null } }));
    assert_eq!(result, json!({ "exitCode": 3, "stdout": "set\n", "stderr": "err\n" }));
    run("touch refused", json!({}));
    run("touch allowed", json!({ "sandboxPolicy": { "type": "workspaceWrite" } }));
    assert!(!world.exists("refused") && world.exists("allowed"));
    assert_eq!(run("echo 日本語", json!({ "outputBytesCap": 7 }))["stdout"], "日本");
    assert_eq!(run("sleep 100", json!({ "timeoutMs": 100 }))["exitCode"], 124);
    assert!(client.refusal("command/exec", json!({ "command": [] })).contains("empty"));
    assert!(client.refusal("command/exec", json!({ "command": ["no-such-program"] })).contains("PATH"));
    assert!(client.refusal("command/exec", json!({ "command": ["sh"], "tty": true })).contains("processId"));
}

#[test]
fn a_running_command_can_be_written_to_resized_and_ended() {
    let world = world();
    let mut client = world.connect();
    let piped = client.post(
        "command/exec",
        json!({ "command": ["cat"], "processId": "cat", "streamStdin": true, "disableTimeout": true }),
    );
    client.post("command/exec/write", json!({ "processId": "cat", "deltaBase64": "aGk=", "closeStdin": true }));
    assert_eq!(client.response(piped).unwrap()["stdout"], "hi");

    let script = r#"read _; [ "$(stty size)" = "30 100" ] && printf yes && sleep 100"#;
    let terminal = client.post(
        "command/exec",
        json!({ "command": ["sh", "-c", script], "processId": "t", "tty": true, "disableTimeout": true }),
    );
    client.call("command/exec/resize", json!({ "processId": "t", "size": { "rows": 30, "cols": 100 } }));
    client.call("command/exec/write", json!({ "processId": "t", "deltaBase64": "Cg==" }));
    // "yes", alone or after the echo of the line that was typed.
    client.next_where(|message| ["eWVz", "DQp5ZXM="].map(Value::from).contains(&message["params"]["deltaBase64"]));
    client.call("command/exec/terminate", json!({ "processId": "t" }));
    assert_eq!(client.response(terminal).unwrap()["exitCode"], 143);
    assert!(client.refusal("command/exec/terminate", json!({ "processId": "t" })).contains("no active"));
}

#[test]
fn files_are_written_read_copied_and_removed() {
    let world = world();
    let mut client = world.connect();
    let at = |path: &str| json!({ "path": world.path(path) });
    client.call("fs/createDirectory", at("a/b"));
    client.call("fs/writeFile", json!({ "path": world.path("a/b/f"), "dataBase64": "AP8K" }));
    symlink("b/f", world.path("a/link")).unwrap();
    let copy = |from: &str, to: &str| json!({ "sourcePath": world.path(from), "destinationPath": world.path(to), "recursive": true });
    client.call("fs/copy", copy("a", "c"));
    assert!(client.refusal("fs/copy", copy("a", "a/b/inside")).contains("into itself"));
    assert!(client.refusal("fs/copy", copy("a/b/f", "a/link")).contains("onto itself"));
    client.call("fs/remove", at("a"));
    client.call("fs/remove", at("a"));

    assert_eq!(client.call("fs/readFile", at("c/link"))["dataBase64"], "AP8K");
    let metadata = client.call("fs/getMetadata", at("c/link"));
    assert_eq!(json!([metadata["isSymlink"], metadata["isFile"], metadata["sizeBytes"]]), json!([true, true, 3]));
    assert_eq!(
        each(client.call("fs/readDirectory", at("c"))["entries"].as_array().unwrap(), "fileName"),
        ["b", "link"]
    );
    let unique = client.call("fs/createUniqueDirectory", json!({ "path": world.path("c"), "subdirectories": ["out"] }));
    assert!(unique["path"] == json!(world.path("c-2")) && world.exists("c-2/out"));
    assert!(client.refusal("fs/readFile", json!({ "path": "relative" })).contains("not an absolute path"));
    assert!(client.refusal("fs/readFile", at("a/missing")).contains("a/missing"));
    client.thread(json!({}));
    assert!(
        client.refusal("fs/readFile", json!({ "path": world.home.join("latigo/store/threads.db") })).contains("in use")
    );
}

#[test]
fn a_watched_file_is_reported_even_when_it_is_replaced() {
    let world = world();
    world.write("watched", "one");
    let mut client = world.connect();
    client.call("fs/watch", json!({ "watchId": "w", "path": world.path("watched") }));
    world.write("other", "two");
    std::fs::rename(world.path("other"), world.path("watched")).unwrap();
    assert_eq!(client.next("fs/changed"), json!({ "watchId": "w", "changedPaths": [world.path("watched")] }));
    client.call("fs/unwatch", json!({ "watchId": "w" }));
}

#[test]
fn a_client_can_have_many_watches_and_ending_one_leaves_the_others() {
    let world = world();
    let mut client = world.connect();
    for id in (0..1100).map(|number| number.to_string()) {
        client.call("fs/watch", json!({ "watchId": id, "path": world.path(&id) }));
    }
    client.call("fs/unwatch", json!({ "watchId": "0" }));
    ["0", "1"].iter().for_each(|name| world.write(name, ""));
    assert_eq!(client.next("fs/changed"), json!({ "watchId": "1", "changedPaths": [world.path("1")] }));
}

#[test]
fn file_search_honours_gitignore_and_notices_changes() {
    let world = world();
    world.write(".gitignore", "target/\n");
    ["src/é/needle.rs", "src/hay.rs", "target/needle.o", ".git/needle"].iter().for_each(|path| world.write(path, ""));
    let mut client = world.connect();
    let mut search = || {
        client.call("fuzzyFileSearch", json!({ "query": "NeEdle", "roots": [world.cwd] }))["files"]
            .as_array()
            .unwrap()
            .clone()
    };
    let found = search();
    assert_eq!((each(&found, "path"), &found[0]["indices"]), (vec!["src/é/needle.rs"], &json!([6, 7, 8, 9, 10, 11])));

    world.write("src/new/needle", "");
    assert_eq!(each(&search(), "path"), ["src/new/needle", "src/é/needle.rs"]);
    world.write(".gitignore", "src/\n");
    assert_eq!(each(&search(), "path"), ["target/needle.o"]);
}
