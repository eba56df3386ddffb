//! Starting the app server, and the parts of a turn.

use std::{sync::mpsc, time::Duration};

use latigo_testkit::{Reply, Wire, json, patch, shell, wire::Piece};

use super::{Figures, Stage, figures, milliseconds, stage::prose, typical};

pub(super) fn start(stage: &Stage) -> Figures {
    // The first start makes the store.
    stage.warm_thread().0.stop();
    let mut server = None;
    let ready = milliseconds(|| server = Some(stage.server()));
    let mut server = server.unwrap();
    let first_turn = milliseconds(|| {
        let thread = server.thread();
        server.turn(&thread, "hello");
    });
    figures([
        ("Spawn to initialized, ms", ready),
        ("Spawn to the first reply, ms", ready + first_turn),
        ("Memory after one turn, MiB", server.memory()),
    ])
}

pub(super) fn text(stage: &Stage) -> Figures {
    let (mut server, thread) = stage.warm_thread();
    figures([
        ("A turn of text, of 30, ms", typical(stage.size(30), || server.turn(&thread, "hello"))),
        ("`thread/start`, of 15, ms", typical(stage.size(15), || server.thread())),
    ])
}

pub(super) fn tools(stage: &Stage) -> Figures {
    let ((mut server, thread), count) = (stage.warm_thread(), stage.size(30));
    let command = stage.per_command(Wire::Responses, count, || server.turn(&thread, "work"));
    let line = |index| format!("{index}: {}", prose(6, index).trim());
    stage.write("big.txt", (0..3000).map(|index| line(index) + "\n").collect::<String>());
    let edit = |index| patch(&format!("*** Update File: big.txt\n@@\n-{}\n+edited", line(index * 7919 % 3000)));
    let thread = server.thread();
    let patch = stage.per_step(count, edit, || server.turn(&thread, "edit"));
    assert_eq!(stage.read("big.txt").matches("edited\n").count(), count, "patches were lost");
    figures([("A sandboxed command, of 30, ms", command), ("A patch to 3,000 lines, of 30, ms", patch)])
}

pub(super) fn stream(stage: &Stage) -> Figures {
    figures([("A delta, of 20,000, µs", per_delta(stage, Wire::Responses))])
}

fn per_delta(stage: &Stage, wire: Wire) -> f64 {
    let ((mut server, thread), count) = (stage.warm_thread(), stage.size(20_000));
    stage.model.then(wire.reply(&[Piece::Words(&prose(count, 1))]));
    milliseconds(|| server.turn(&thread, "talk")) * 1000.0 / count as f64
}

pub(super) fn other_formats(stage: &Stage) -> Figures {
    let on = |wire: Wire| {
        stage.set_up(wire, "");
        let (mut server, thread) = stage.warm_thread();
        let all = [
            ("a turn of text, ms", typical(stage.size(30), || server.turn(&thread, "hello"))),
            ("a sandboxed command, ms", stage.per_command(wire, stage.size(30), || server.turn(&thread, "work"))),
            ("a delta, µs", per_delta(stage, wire)),
        ];
        all.map(|(name, value)| (format!("On `{}`: {name}", wire.name()), value))
    };
    [Wire::Chat, Wire::Anthropic].into_iter().flat_map(on).collect()
}

pub(super) fn flood(stage: &Stage) -> Figures {
    let ((mut server, thread), megabytes) = (stage.warm_thread(), stage.size(100));
    stage.model.then(shell(&format!("yes 'compiling one more crate' | head -c {megabytes}000000; touch end")));
    let time = milliseconds(|| server.turn(&thread, "build"));
    assert!(stage.exists("end"), "the command did not finish");
    figures([
        ("A megabyte of output, of 100, ms", time / megabytes as f64),
        ("Peak memory with that, MiB", server.peak_memory()),
    ])
}

pub(super) fn interrupt(stage: &Stage) -> Figures {
    let ((mut server, thread), (asked, was_asked)) = (stage.warm_thread(), mpsc::channel());
    stage.model.otherwise(move |_| asked.send(()).map(|()| Reply::Stall(String::new())).unwrap());
    let started =
        server.call("turn/start", json!({ "threadId": thread, "input": [{ "type": "text", "text": "wait" }] }));
    was_asked.recv_timeout(Duration::from_secs(10)).unwrap();
    let time = milliseconds(|| {
        server.post("turn/interrupt", json!({ "threadId": thread, "turnId": started["turn"]["id"] }));
        server.ending("interrupted");
    });
    figures([("An interrupt, ms", time)])
}
