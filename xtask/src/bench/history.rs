//! Long threads, many threads, and many files.

use latigo_testkit::{Value, json, say};

use super::{Figures, Stage, figures, milliseconds, peer::result, stage::prose, typical};

pub(super) fn long_thread(stage: &Stage) -> Figures {
    let ((mut server, thread), turns) = (stage.warm_thread(), stage.size(200));
    for index in 1..turns {
        stage.model.then(say(&prose(400, index)));
        server.turn(&thread, &prose(130, turns + index));
    }
    let written = server.statistic("io", "\nwrite_bytes:") / 1000.0 / turns as f64;
    let late_turn = typical(9, || server.turn(&thread, "again"));
    server.stop();

    let mut server = stage.server();
    let mut per_turn = |method| {
        let mut response = String::new();
        let time = milliseconds(|| {
            server.post(method, json!({ "threadId": thread }));
            response = server.response();
        });
        assert_eq!(result(&response)["thread"]["turns"].as_array().unwrap().len(), turns + 9, "turns were lost");
        time * 1000.0 / turns as f64
    };
    figures([
        ("A turn after 200, for each earlier turn, µs", late_turn * 1000.0 / turns as f64),
        ("Resuming them, for each turn, µs", per_turn("thread/resume")),
        ("Forking them, for each turn, µs", per_turn("thread/fork")),
        ("Written to disk for each, KB", written),
    ])
}

pub(super) fn list(stage: &Stage) -> Figures {
    let (mut server, count) = (stage.server(), stage.size(200));
    for index in 0..count {
        let thread = server.thread();
        server.turn(&thread, &prose(20, index));
    }
    server.stop();
    let mut server = stage.server();
    let time = typical(3, || {
        let (mut cursor, mut listed) = (Value::Null, 0);
        while listed < count {
            let mut page = server.call("thread/list", json!({ "cursor": cursor, "limit": 50 }));
            (listed, cursor) = (listed + page["data"].as_array().unwrap().len(), page["nextCursor"].take());
            assert!(listed == count || !cursor.is_null(), "threads were lost");
        }
    });
    figures([("Listing a thread, of 200, µs", time * 1000.0 / count as f64)])
}

pub(super) fn file_search(stage: &Stage) -> Figures {
    let count = stage.size(10_000);
    for index in 0..count {
        stage.write(format!("{}/src/{}{index}.rs", prose(1, index / 60).trim(), prose(2, index).replace(' ', "_")), "");
    }
    let (wanted, mut server, mut found) = ("ledger_export", stage.server(), Value::Null);
    stage.write(format!("billing/src/{wanted}.rs"), "");
    let mut search = |typed| server.call("fuzzyFileSearch", json!({ "query": &wanted[..typed], "roots": [stage.cwd] }));
    let time = milliseconds(|| (1..=8).for_each(|typed| found = search(typed)));
    assert!(found["files"][0]["path"].as_str().unwrap().contains(wanted), "the file was not found");
    figures([("Eight keystrokes of a search, for each of 10,000 files, µs", time * 1000.0 / count as f64)])
}
