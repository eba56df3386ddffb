//! Threads from their start to their deletion.

use std::{fs, path::Path};

use latigo_testkit::*;

use crate::{each, world};

fn talk(client: &mut Client, prompts: &[&str]) -> (String, Vec<String>) {
    let thread = client.thread(json!({}));
    let turns = prompts.iter().map(|prompt| client.turn(&thread, prompt)["id"].as_str().unwrap().into()).collect();
    (thread, turns)
}

/// Every entry of a list, two at a time.
fn pages(client: &mut Client, method: &str, mut params: Value) -> Vec<Value> {
    let mut entries = Vec::new();
    params["limit"] = 2.into();
    loop {
        let mut page = client.call(method, params.clone());
        entries.append(page["data"].as_array_mut().unwrap());
        params["cursor"] = page["nextCursor"].take();
        if params["cursor"].is_null() {
            return entries;
        }
    }
}

fn fruit_sent(world: &World) -> Vec<&'static str> {
    ["APPLE", "BANANA", "CHERRY"].into_iter().filter(|fruit| world.model.last_request().text.contains(fruit)).collect()
}

fn is_on_disk(folder: &Path, text: &str) -> bool {
    fs::read_dir(folder).unwrap().flatten().any(|entry| match entry.file_type().unwrap() {
        kind if kind.is_dir() => is_on_disk(&entry.path(), text),
        kind => kind.is_file() && String::from_utf8_lossy(&fs::read(entry.path()).unwrap()).contains(text),
    })
}

#[test]
fn stored_history_equals_what_was_streamed_and_a_resumed_thread_keeps_its_settings() {
    let world = world();
    world.write("sub/keep", "");
    world.model.then([think("hm"), shell("seq 20000")]).then(patch("*** Add File: x\n+x")).then(shell("exit 2"));
    let (mut client, thread) = world.play(json!({ "cwd": "sub", "model": "other", "approvalPolicy": "on-request" }));
    client.stop();

    world.configure("sandbox_mode = 'danger-full-access'\napproval_policy = 'never'");
    let resumed = world.connect().call("thread/resume", json!({ "threadId": thread }));
    assert_eq!(resumed["thread"]["turns"][0]["items"], json!(client.items("")));
    let kept = json!([resumed["cwd"], resumed["model"], resumed["approvalPolicy"], resumed["sandbox"]["type"]]);
    assert_eq!(kept, json!([world.path("sub"), "other", "on-request", "workspaceWrite"]));
}

#[test]
fn threads_are_listed_by_every_filter_and_order() {
    let world = world();
    world.write("sub/keep", "");
    let mut client = world.connect();
    let threads: Vec<String> =
        ["one", "two", "Ärger", "four"].iter().map(|prompt| talk(&mut client, &[prompt]).0).collect();
    let elsewhere = client.thread(json!({ "cwd": "sub", "modelProvider": "openai" }));
    client.turn(&threads[0], "again");
    world.run(&["exec", "from a script"]).ok();
    let [one, two, three, four] = [0, 1, 2, 3].map(|index| threads[index].as_str());

    let cases = [
        (json!({}), vec![&*elsewhere, four, three, two, one]),
        (json!({ "sortDirection": "asc", "cwd": world.cwd }), vec![one, two, three, four]),
        (json!({ "sortKey": "updated_at", "modelProviders": ["scripted"] }), vec![one, four, three, two]),
        (json!({ "cwd": [world.path("sub"), "/nowhere"] }), vec![&*elsewhere]),
        (json!({ "searchTerm": "äRG" }), vec![three]),
        (json!({ "searchTerm": "%" }), vec![]),
        (json!({ "includedThreadIds": [one, two, four], "excludedThreadIds": [two] }), vec![four, one]),
        (json!({ "sectionId": "pinned" }), vec![]),
        (json!({ "archived": true }), vec![]),
    ];
    for (params, expected) in cases {
        assert_eq!(each(&pages(&mut client, "thread/list", params.clone()), "id"), expected, "{params}");
    }
    assert_eq!(
        each(&pages(&mut client, "thread/list", json!({ "sourceKinds": ["exec"] })), "preview"),
        ["from a script"]
    );
    assert!(client.refusal("thread/list", json!({ "cursor": "junk" })).contains("invalid cursor"));
    assert_eq!(pages(&mut client, "thread/loaded/list", json!({})).len(), 5);
}

#[test]
fn turns_and_items_come_in_pages_both_ways() {
    let world = world();
    world.model.then([say("looking"), shell("true")]);
    let mut client = world.connect();
    let (thread, turns) = talk(&mut client, &["a", "b", "c", "d", "e"]);
    let items = client.items("");

    let newest_first = pages(&mut client, "thread/turns/list", json!({ "threadId": thread }));
    assert!(each(&newest_first, "id").into_iter().rev().eq(&turns));
    assert_eq!(newest_first[4]["items"], json!([items[0], items[3]]), "a summary is the request and the answer");
    let whole = pages(
        &mut client,
        "thread/turns/list",
        json!({ "threadId": thread, "sortDirection": "asc", "itemsView": "full" }),
    );
    assert_eq!(whole, client.history(&thread));

    let resumed = client
        .call("thread/resume", json!({ "threadId": thread, "excludeTurns": true, "initialTurnsPage": { "limit": 1 } }));
    assert_eq!(
        (&resumed["thread"]["turns"], &resumed["initialTurnsPage"]["data"][0]["id"]),
        (&json!([]), &json!(turns[4]))
    );
    client.turn(&thread, "later");
    let mut listed = |params| {
        pages(&mut client, "thread/items/list", params)
            .into_iter()
            .map(|mut entry| entry["item"].take())
            .collect::<Vec<_>>()
    };
    let backwards =
        listed(json!({ "threadId": thread, "sortDirection": "desc", "cursor": resumed["itemsBackwardsCursor"] }));
    assert!(backwards.iter().rev().eq(&items));
    assert_eq!(
        listed(
            json!({ "threadId": thread, "turnId": turns[0], "cursor": { "type": "item", "itemId": items[0]["id"] } })
        ),
        items[1..4]
    );
}

#[test]
fn a_thread_is_named_annotated_archived_and_brought_back() {
    let world = world();
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    client.call("thread/name/set", json!({ "threadId": thread, "name": " Läuft " }));
    assert_eq!(client.next("thread/name/updated")["threadName"], "Läuft");
    assert!(client.refusal("thread/name/set", json!({ "threadId": thread, "name": " " })).contains("name"));
    client.call("thread/metadata/update", json!({ "threadId": thread, "gitInfo": { "sha": "abc", "branch": "main" } }));
    let updated = client.call("thread/metadata/update", json!({ "threadId": thread, "gitInfo": { "sha": null } }));
    assert_eq!(updated["thread"]["gitInfo"], json!({ "sha": null, "branch": "main", "originUrl": null }));
    client.call("thread/settings/update", json!({ "threadId": thread, "model": "small", "effort": "low" }));
    assert_eq!(client.next("thread/settings/updated")["threadSettings"]["model"], "small");

    client.call("thread/archive", json!({ "threadId": thread }));
    client.next("thread/archived");
    assert!(client.refusal("thread/resume", json!({ "threadId": thread })).contains("archived"));
    assert_eq!(client.call("thread/list", json!({ "archived": true }))["data"][0]["status"]["type"], "notLoaded");
    assert_eq!(client.call("thread/unarchive", json!({ "threadId": thread }))["thread"]["name"], "Läuft");
    client.next("thread/unarchived");
    world.connect().turn(&thread, "hello");
    let body = &world.model.last_request().body;
    assert_eq!((&body["model"], &body["reasoning"]["effort"]), (&json!("small"), &json!("low")));
}

#[test]
fn a_fork_shares_the_past_and_outlives_its_parent() {
    let world = world();
    let mut client = world.connect();
    let (parent, turns) = talk(&mut client, &["APPLE", "BANANA"]);
    let fork = client.call("thread/fork", json!({ "threadId": parent, "lastTurnId": turns[0] }))["thread"].take();
    assert_eq!(
        (&fork["forkedFromId"], &fork["preview"], fork["turns"].as_array().unwrap().len()),
        (&json!(parent), &json!("APPLE"), 1)
    );
    client.call("thread/delete", json!({ "threadId": parent }));
    assert!(is_on_disk(&world.home, "APPLE") && !is_on_disk(&world.home, "BANANA"));

    let fork = fork["id"].as_str().unwrap();
    client.turn(fork, "CHERRY");
    assert_eq!(fruit_sent(&world), ["APPLE", "CHERRY"]);
    assert!(
        client.refusal("thread/fork", json!({ "threadId": fork, "beforeTurnId": turns[1] })).contains("turn not found")
    );
}

#[test]
fn a_fork_of_a_running_turn_has_it_interrupted_and_leaves_the_parent_alone() {
    let world = world();
    world.model.then(shell("touch started; until [ -e go ]; do sleep 0.02; done"));
    let mut client = world.connect();
    let parent = client.thread(json!({}));
    let turn = client.begin(&parent, "work");
    wait_until("the command runs", || world.exists("started"));
    let fork = client.call("thread/fork", json!({ "threadId": parent }))["thread"].take();
    assert_eq!(
        (&fork["turns"][0]["status"], &client.history(&parent)[0]["status"]),
        (&json!("interrupted"), &json!("inProgress"))
    );
    assert_eq!(client.turn(fork["id"].as_str().unwrap(), "other work")["status"], "completed");
    world.write("go", "");
    assert_eq!(client.finish(&turn)["status"], "completed");
}

#[test]
fn revert_and_rollback_drop_later_turns() {
    let world = world();
    let mut client = world.connect();
    let (thread, turns) = talk(&mut client, &["APPLE", "BANANA"]);
    client.call("thread/revert", json!({ "threadId": thread, "beforeTurnId": turns[1] }));
    client.next("thread/reverted");
    client.turn(&thread, "CHERRY");
    assert_eq!(fruit_sent(&world), ["APPLE", "CHERRY"]);

    let emptied = client.call("thread/rollback", json!({ "threadId": thread, "numTurns": 9 }))["thread"].take();
    assert_eq!((&emptied["turns"], &emptied["preview"]), (&json!([]), &json!("")));
    client.turn(&thread, "BANANA");
    assert_eq!(fruit_sent(&world), ["BANANA"]);
    assert!(world.model.last_request().text.contains("<environment>"));
}

#[test]
fn delete_ends_a_running_turn_and_leaves_no_trace() {
    let (world, sleep) = (world(), unique_sleep());
    world.model.then(shell("yes CANARY | head -100000")).then(shell(&sleep));
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    let turn = client.begin(&thread, "CANARY");
    client.call("thread/name/set", json!({ "threadId": thread, "name": "CANARY" }));
    client.next_where(|message| {
        message["params"]["item"]["command"].as_str().is_some_and(|command| command.contains(&sleep))
    });
    client.call("thread/delete", json!({ "threadId": thread }));
    client.next("thread/deleted");

    assert_eq!(client.finish(&turn)["status"], "interrupted");
    assert!(!is_running(&sleep) && !is_on_disk(&world.home, "CANARY"));
    assert_eq!(
        client.refusal("thread/resume", json!({ "threadId": thread })),
        format!("no rollout found for thread id {thread}")
    );
    assert_eq!(client.refusal("thread/read", json!({ "threadId": thread })), format!("thread not found: {thread}"));
}

#[test]
fn an_ephemeral_thread_never_reaches_the_disk_and_is_gone_once_unloaded() {
    let world = world();
    let mut client = world.connect();
    let (stored, _) = talk(&mut client, &["APPLE"]);
    let opened = client.call("thread/fork", json!({ "threadId": stored, "ephemeral": true }));
    assert_eq!((&opened["thread"]["path"], &opened["thread"]["ephemeral"]), (&json!(null), &json!(true)));
    let thread = opened["thread"]["id"].as_str().unwrap();
    client.turn(thread, "BANANA");
    assert_eq!((fruit_sent(&world), client.history(thread).len()), (vec!["APPLE", "BANANA"], 2));
    assert!(!is_on_disk(&world.home, "BANANA"));

    assert_eq!(client.call("thread/unsubscribe", json!({ "threadId": thread }))["status"], "unsubscribed");
    client.next("thread/closed");
    assert_eq!(client.call("thread/unsubscribe", json!({ "threadId": thread }))["status"], "notLoaded");
    assert!(client.refusal("thread/resume", json!({ "threadId": thread })).contains("no rollout"));
}

#[test]
fn injected_items_reach_the_model_and_unpaired_ones_do_no_harm() {
    let world = world();
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    let items = json!([
        { "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": "APPLE" }] },
        { "type": "function_call", "call_id": "lonely", "name": "lookup", "arguments": "{}" },
        { "type": "function_call_output", "call_id": "orphan", "output": "BANANA" },
    ]);
    client.call("thread/inject_items", json!({ "threadId": thread, "items": items }));
    assert!(
        client
            .refusal("thread/inject_items", json!({ "threadId": thread, "items": [{ "type": "teleport" }] }))
            .contains("teleport")
    );
    assert_eq!(client.turn(&thread, "CHERRY")["status"], "completed");
    assert_eq!(fruit_sent(&world), ["APPLE", "CHERRY"]);
}

#[test]
fn processes_take_turns_on_a_thread_and_never_write_it_at_once() {
    let world = world();
    let (mut first, mut second) = (world.connect(), world.connect());
    let (thread, _) = talk(&mut first, &["APPLE"]);
    world.model.then(Reply::Stall(String::new()));
    let turn = second.begin(&thread, "BANANA");
    wait_until("the model is asked", || world.model.requests().len() == 2);

    let input = json!({ "threadId": thread, "input": [{ "type": "text", "text": "too soon" }] });
    assert_eq!(first.refusal("turn/start", input), format!("thread {thread} already has an active writer"));
    assert!(first.refusal("thread/delete", json!({ "threadId": thread })).contains("active writer"));
    assert_eq!(first.history(&thread)[1]["status"], "inProgress");
    second.call("turn/interrupt", json!({ "threadId": thread, "turnId": turn }));
    second.finish(&turn);
    first.turn(&thread, "CHERRY");
    assert_eq!(fruit_sent(&world), ["APPLE", "BANANA", "CHERRY"]);
}

#[test]
fn many_runs_can_start_at_once_on_a_new_home() {
    let world = world();
    std::thread::scope(|scope| (0..16).for_each(|_| drop(scope.spawn(|| world.run(&["exec", "task"]).ok()))));
    assert_eq!(world.run(&["threads", "list"]).ok().lines().count(), 16);
}

#[test]
fn settings_are_the_threads_own_whichever_process_changed_them_and_a_refused_turn_changes_none() {
    let world = world();
    let (mut first, mut second) = (world.connect(), world.connect());
    let thread = first.thread(json!({ "sandbox": "danger-full-access" }));
    second.call("thread/resume", json!({ "threadId": thread, "sandbox": "read-only" }));
    world.model.then(shell("touch refused")).then(Reply::Stall(String::new()));
    first.begin(&thread, "go");
    assert_eq!(first.next("thread/settings/updated")["threadSettings"]["sandboxPolicy"]["type"], "readOnly");
    wait_until("the command has been tried", || world.model.requests().len() == 2);

    let widening = |text| json!({ "threadId": thread, "sandboxPolicy": { "type": "dangerFullAccess" }, "input": [{ "type": "text", "text": text }] });
    assert!(second.refusal("turn/start", widening("now")).contains("active writer"));
    assert!(first.refusal("turn/start", widening(" ")).contains("empty"));
    assert_eq!(world.connect().call("thread/resume", json!({ "threadId": thread }))["sandbox"]["type"], "readOnly");
    assert!(!world.exists("refused"));
}
