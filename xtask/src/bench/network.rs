//! What goes to the model's service: how much, how much of it a prompt cache can serve, and how long it takes to send.

use std::{
    sync::{
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc,
    },
    thread::sleep,
    time::Duration,
};

use latigo_testkit::{Request, Value, Wire, patch, say, shell};

use super::{Figures, Stage, figures, median, stage::prose, typical};

const ROUND_TRIP: Duration = Duration::from_millis(20);
const UPLOAD_BYTES_PER_SECOND: f64 = 10e6 / 8.0;

pub(super) fn tokens(stage: &Stage) -> Figures {
    let (sent, requests) = mpsc::channel();
    let (serial, turns) = (AtomicUsize::new(0), stage.size(5));
    stage.model.otherwise(move |request| {
        sent.send(request.text.clone()).unwrap();
        match serial.fetch_add(1, Relaxed) {
            step if step % 3 == 0 => shell(&format!("echo {}", prose(100, step))).into(),
            step if step % 3 == 1 => patch(&format!("*** Add File: {step}.txt\n+{}", prose(100, step))).into(),
            step => say(&prose(100, step)).into(),
        }
    });
    let mut server = stage.server();
    let thread = server.thread();
    (0..turns).for_each(|turn| server.turn(&thread, &prose(30, turn)));

    let requests: Vec<String> = requests.try_iter().collect();
    let prompts: Vec<String> = requests.iter().map(|request| prompt(request)).collect();
    let repeated =
        |pair: &[String]| pair[0].bytes().zip(pair[1].bytes()).take_while(|(old, new)| old == new).count() as f64;
    let lost = prompts.windows(2).map(|pair| 1.0 - repeated(pair) / pair[0].len() as f64);
    let new = prompts.windows(2).map(|pair| 1.0 - repeated(pair) / pair[1].len() as f64);
    figures([
        ("The first request, KB", requests[0].len() as f64 / 1000.0),
        ("The part of a later request that is not a repeat of the one before, %", 100.0 * median(new)),
        ("The most of a request that the next fails to repeat, %", 100.0 * lost.fold(0.0, f64::max)),
    ])
}

/// A request in the order that a model reads it, which is the order that a prompt cache goes by.
fn prompt(request: &str) -> String {
    let body: Value = serde_json::from_str(request).unwrap();
    let parts = [&body["instructions"], &body["tools"]].into_iter().chain(body["input"].as_array().unwrap());
    parts.map(Value::to_string).collect()
}

/// A late step of a thread, on a link that takes its time.
pub(super) fn slow_link(stage: &Stage) -> Figures {
    stage.model.take_websockets();
    let over = |(name, uses_sockets): (&str, bool)| {
        stage.set_up(Wire::Responses, &format!("model_providers.scripted.supports_websockets = {uses_sockets}"));
        let (mut server, thread) = stage.warm_thread();
        stage.model.otherwise(|request| say(&prose(400, request.text.len())).into());
        (0..stage.size(20)).for_each(|turn| server.turn(&thread, &prose(130, turn)));
        let (sent, sizes) = mpsc::channel();
        stage.model.otherwise(move |request: &Request| {
            sleep(ROUND_TRIP + Duration::from_secs_f64(request.text.len() as f64 / UPLOAD_BYTES_PER_SECOND));
            sent.send(request.text.len() as f64 / 1000.0).map(|()| say("done").into()).unwrap()
        });
        let time = typical(3, || server.turn(&thread, "again"));
        [
            (format!("Uploaded for a step after 20 turns, over {name}, KB"), median(sizes.try_iter())),
            (format!("That step at 10 Mbit/s and 20 ms, over {name}, ms"), time),
        ]
    };
    [("HTTP", false), ("a WebSocket", true)].into_iter().flat_map(over).collect()
}
