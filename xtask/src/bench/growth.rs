//! How costs grow with the amount that is stored or said. Each row compares a small case with a large one.

use std::{fs, path::Path};

use latigo_core::protocol::{SessionSource, ThreadId};
use latigo_store::{Origin, ReadQuery, Record, SqliteStore, ThreadInfo, ThreadStore};
use latigo_testkit::{Client, Value, World, call, json, say};
use tokio::{runtime::Runtime, task::JoinSet};

use super::{milliseconds, typical};
use crate::Outcome;

const RUNS: usize = 21;

pub(super) fn run(program: &Path) -> Outcome {
    let runtime = Runtime::new()?;
    println!("| Figure | Small | Large |\n|---|---|---|");

    let [few, many] = [100, 100_000].map(|threads| with_threads(&runtime, program, threads));
    let (few, many) = (few?, many?);
    for (name, params) in [
        ("A page of thread/list", json!({})),
        ("The same, by folder and last activity", json!({ "cwd": "/project/7", "sortKey": "updated_at" })),
    ] {
        let time = |world: &World| {
            let mut client = world.connect();
            typical(RUNS, || drop(client.call("thread/list", params.clone())))
        };
        println!("| {name}, at 100 and 100,000 threads | {:.2} ms | {:.2} ms |", time(&few), time(&many));
    }
    let [small, large] =
        [&few, &many].map(|world| milliseconds(|| drop(world.run(&["threads", "search", "nowhere"]).ok())));
    println!("| A search with no hit, at 100 and 100,000 threads | {small:.0} ms | {large:.0} ms |");

    let [small, large] = [20, 2000].map(|turns| long_thread(program, turns));
    for ((name, small), (_, large)) in small.iter().zip(large) {
        println!("| {name}, after 20 and 2,000 turns | {small} | {large} |");
    }
    let [small, large] = [2_000_000, 2_000_000_000].map(|bytes| flood(program, bytes));
    println!("| Peak memory, with 2 MB and 2 GB of command output | {small:.1} MiB | {large:.1} MiB |");
    Ok(())
}

/// A home with copies of one real thread, spread over two sources and three folders.
fn with_threads(runtime: &Runtime, program: &Path, count: i64) -> Result<World, Box<dyn std::error::Error>> {
    let world = World::new(program);
    let (mut client, original) = world.play(json!({}));
    client.stop();
    let store = std::sync::Arc::new(SqliteStore::at(world.home.join("latigo/store")));
    runtime.block_on(async {
        let original = store.get(original.parse()?).await?;
        let records: Vec<Record> =
            store.read(original.id, ReadQuery::of(&[])).await?.into_iter().map(|(_, record)| record).collect();
        let mut creations = JoinSet::new();
        for number in 1..count {
            let source = if number % 7 == 0 { SessionSource::Exec } else { SessionSource::Vscode };
            let mut info = ThreadInfo {
                id: ThreadId::generate(),
                created_at_ms: number,
                updated_at_ms: number,
                source,
                ..original.clone()
            };
            info.settings.cwd = format!("/project/{}", 6 + number % 3).into();
            let (store, records) = (store.clone(), records.clone());
            creations.spawn(async move { store.create(info, Origin::Records(records)).await });
            if creations.len() > 1000 {
                creations.join_next().await.transpose()?.transpose()?;
            }
        }
        creations.join_all().await.into_iter().collect::<Result<(), _>>()?;
        Ok(world)
    })
}

/// A thread that is compacted every twenty turns, so that its live context stays small while its history grows.
fn long_thread(program: &Path, turns: usize) -> [(&'static str, String); 4] {
    let world = World::new(program);
    world.model.otherwise(|_| say(&"an answer ".repeat(300)).into());
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    let compact = |client: &mut Client| {
        client.call("thread/compact/start", json!({ "threadId": thread }));
        client.next("turn/completed");
    };
    for turn in 1..=turns {
        client.turn(&thread, &"a question ".repeat(100));
        if turn % 20 == 0 {
            compact(&mut client);
            client.log.clear();
            world.model.forget_requests();
        }
    }
    client.stop();

    let about = |more: &str, value: Value| json!({ "threadId": thread, more: value });
    let growth = |work: &dyn Fn(&mut Client)| {
        let size = || fs::metadata(world.home.join("latigo/store/threads.db")).map_or(0, |file| file.len());
        let (before, mut client) = (size(), world.connect());
        (0..RUNS).for_each(|_| work(&mut client));
        client.stop();
        format!("{:.1} KB", (size() - before) as f64 / 1000.0 / RUNS as f64)
    };
    let per_fork = growth(&|client| drop(client.call("thread/fork", about("excludeTurns", true.into()))));
    let per_compaction = growth(&compact);
    let mut client = world.connect();
    let resume = |client: &mut Client| drop(client.call("thread/resume", about("excludeTurns", true.into())));
    let mut from_unloaded = |then_a_turn: bool| {
        typical(RUNS, || {
            resume(&mut client);
            then_a_turn.then(|| client.turn(&thread, "more"));
            client.call("thread/unsubscribe", json!({ "threadId": thread }));
        })
    };
    [
        ("Resume with excludeTurns, and unload", format!("{:.2} ms", from_unloaded(false))),
        ("The same with a turn between", format!("{:.2} ms", from_unloaded(true))),
        ("Disk for each fork", per_fork),
        ("Disk for each compaction with a 3 KB summary", per_compaction),
    ]
}

fn flood(program: &Path, bytes: u64) -> f64 {
    let world = World::new(program);
    let script = format!("yes a line of a build log | head -c {bytes}");
    world.model.then(call("exec_command", json!({ "cmd": script, "yield_time_ms": 30_000 })));
    let (client, _) = world.play(json!({}));
    assert!(world.model.last_output().contains("exited with code 0"), "the command did not finish in time");
    client.peak_memory().unwrap_or(f64::NAN)
}
