//! Many agents in one server: all at work, all in the middle of a command, and all idle.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread::sleep,
    time::Duration,
};

use latigo_testkit::{Reply, Request, Wire, call, json, shell, wait_until, wire::Piece};

use super::{
    Figures, Stage, figures, milliseconds,
    peer::{Peer, statistic},
    stage::prose,
};

fn has_output(request: &Request) -> bool {
    request.text.contains(r#""function_call_output""#)
}

/// Starts `count` threads, and a turn of each.
fn launch(server: &mut Peer, count: usize) -> Vec<String> {
    let threads: Vec<_> = (0..count).map(|_| server.thread()).collect();
    threads.iter().for_each(|thread| server.begin(thread, "work"));
    threads
}

/// Each agent runs a command, and then streams an answer.
fn work_to_the_end(stage: &Stage, server: &mut Peer, count: usize) {
    let answer = Wire::Responses.events(&[Piece::Words(&prose(100, 1))], Some(100));
    stage.model.otherwise(move |request| {
        if has_output(request) { Reply::Events(answer.clone()) } else { shell("echo >> log").into() }
    });
    launch(server, count).iter().for_each(|_| drop(server.ending("completed")));
    assert_eq!(stage.read("log").len(), count, "commands were lost");
}

pub(super) fn parallel(stage: &Stage) -> Figures {
    let (mut server, count) = (stage.server(), stage.size(100));
    let time = milliseconds(|| work_to_the_end(stage, &mut server, count));
    figures([
        ("An agent, of 100 at once, ms", time / count as f64),
        ("Peak memory with them, MiB", server.peak_memory()),
    ])
}

/// Each agent has a command running and a request to the model open.
pub(super) fn hold(stage: &Stage) -> Figures {
    let ((mut server, probe), count) = (stage.warm_thread(), stage.size(100));
    let alone = stage.per_command(Wire::Responses, 30, || server.turn(&probe, "work"));

    let (probe, waiting) = (server.thread(), Arc::new(AtomicUsize::new(0)));
    let counter = Arc::clone(&waiting);
    stage.model.otherwise(move |request| match has_output(request) {
        true if request.text.contains("Process running") => {
            counter.fetch_add(1, Relaxed);
            Reply::Stall(String::new())
        }
        true => Wire::Responses.say("done"),
        false => call("exec_command", json!({ "cmd": "exec sleep 600", "yield_time_ms": 250 })).into(),
    });
    let threads = launch(&mut server, count);
    wait_until("every agent has its command running", || waiting.load(Relaxed) == count);
    // All that the server has said so far is read now, so that reading it is not timed.
    server.post("thread/loaded/list", json!({}));
    server.line_with(&[r#""result":{"data""#]);
    let among = stage.per_command(Wire::Responses, 30, || server.turn(&probe, "work"));
    let peak = server.peak_memory();
    threads.iter().for_each(|thread| server.post("turn/interrupt", json!({ "threadId": thread })));
    threads.iter().for_each(|_| drop(server.ending("interrupted")));
    figures([
        ("Peak memory with 100 agents whose commands are running, MiB", peak),
        ("A sandboxed command among them, over one in an empty server", among / alone),
    ])
}

pub(super) fn idle(stage: &Stage) -> Figures {
    let (mut server, count) = (stage.warm_thread().0, stage.size(100));
    let of_kernel = || {
        ["SUnreclaim:", "KernelStack:", "Percpu:"].map(|label| statistic("/proc/meminfo", label)).iter().sum::<f64>()
    };
    stage
        .model
        .otherwise(|request| if has_output(request) { Wire::Responses.say("done") } else { shell("true").into() });
    let mut add_threads = |count| {
        for _ in 0..count {
            let thread = server.thread();
            server.turn(&thread, "work");
        }
        // Long enough for whatever was set aside for a busy thread to be given back.
        sleep(Duration::from_secs(12));
        (server.memory() * 1024.0, of_kernel())
    };
    let (before, after) = (add_threads(10), add_threads(count));
    let busy = server.processor_time();
    sleep(Duration::from_secs(2));
    figures([
        ("An idle thread that has run a command, of 100, KiB", (after.0 - before.0) / count as f64),
        ("The kernel's memory for it, KiB", (after.1 - before.1) / count as f64),
        ("Processor time of the idle server in a second, ms", (server.processor_time() - busy) / 2.0),
    ])
}
