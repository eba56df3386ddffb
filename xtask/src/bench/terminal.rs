//! The terminal app, in a pseudo-terminal whose emulator answers at once.

use std::{fs, process::Command, thread::sleep, time::Duration};

use latigo_testkit::{Reply, Terminal, Wire, json, render, say, say_in_pieces};

use super::{
    Figures, Stage, figures, median, milliseconds,
    peer::{processor_time, statistic},
    stage::prose,
};

const MODEL: &str = "bench-model";
/// Long enough for whatever a program does at its start to be over.
const TIME_TO_SETTLE: Duration = Duration::from_secs(2);
const ITEMS_PER_TURN: usize = 500;
const KEYS: usize = 200;
const BETWEEN_KEYS: Duration = Duration::from_millis(7);
const BETWEEN_DELTAS: Duration = Duration::from_micros(100);

/// Ends whatever the program has left running, when it is dropped.
struct Leftovers<'a>(&'a Stage);

impl Drop for Leftovers<'_> {
    fn drop(&mut self) {
        Command::new("kill").arg("-9").args(processes(self.0).iter().map(u32::to_string)).output().ok();
    }
}

pub(super) fn launch(stage: &Stage) -> Figures {
    // Codex would otherwise ask whether to trust the folder, and look for an update.
    let trusted = format!("projects.{}.trust_level = 'trusted'\ncheck_for_update_on_startup = false", json!(stage.cwd));
    stage.set_up(Wire::Responses, &trusted);
    // The first launch makes the store. Codex's also installs and starts a daemon, which the second finds running.
    let _daemons = Leftovers(stage);
    open(stage).wait_for(MODEL);
    sleep(TIME_TO_SETTLE);

    let mut app = None;
    let first_frame = milliseconds(|| app.insert(open(stage)).wait_until("a frame", |screen| !screen.is_empty()));
    let app = app.unwrap();
    let ready = first_frame + milliseconds(|| app.wait_for(MODEL));
    sleep(TIME_TO_SETTLE);
    let memory = memory(stage);
    let busy = || processes(stage).into_iter().map(processor_time).sum::<f64>();
    let before = busy();
    sleep(Duration::from_secs(2));
    let idle = (busy() - before) / 2.0;
    // It was the real thing, and no screen of questions.
    app.press("hello").wait_for("hello");
    sleep(Duration::from_millis(200));
    app.press("\r").wait_for("done");
    figures([
        ("Terminal app: launch to the first frame, ms", first_frame),
        ("Terminal app: launch to the frame that names the model, ms", ready),
        ("Terminal app: memory with its server (PSS), MiB", memory),
        ("Terminal app: processor time in an idle second, with its server, ms", idle),
    ])
}

/// Every item of the thread has passed through the app, as it does in a long day's work.
pub(super) fn typing(stage: &Stage) -> Figures {
    stage.set_up(Wire::Responses, "model_context_window = 100_000_000");
    let app = open(stage);
    for turn in 0..stage.size(5000) / ITEMS_PER_TURN {
        let item = |index| say(&format!("{} #{turn}.{index}", prose(12, turn * ITEMS_PER_TURN + index)));
        stage.model.then(Reply::Events(render(&Vec::from_iter((1..ITEMS_PER_TURN).map(item)), Some(100))));
        let last = format!("#{turn}.{}", ITEMS_PER_TURN - 1);
        app.press("more\r").wait_until(&last, |screen| screen.contains(&last) && !screen.contains("Esc stops"));
    }

    let section = |seed| format!("## {}\n\n{}\n\n```rust\nlet n = {seed};\n```\n\n", prose(3, seed), prose(90, seed));
    let answer: String = (0..1000).map(section).collect();
    let words = Vec::from_iter(answer.split_inclusive(' '));
    stage.model.then(Reply::Slow(render(&[say_in_pieces(&words)], Some(100)), BETWEEN_DELTAS));
    app.press("stream\r").wait_for("let n =");
    let press = |index: usize| {
        sleep(BETWEEN_KEYS);
        let (key, is_shown) = if index.is_multiple_of(2) { ("%", true) } else { ("\x7f", false) };
        milliseconds(|| app.press(key).wait_until("the key", |screen| screen.contains("▌ %") == is_shown))
    };
    let times: Vec<f64> = (0..KEYS).map(press).collect();
    let screen = app.wait_for("Esc stops");
    assert!(!screen.contains("let n = 0;"), "the stream stood still");
    figures([
        ("A key drawn during a fast stream, after 5,000 items: the median, ms", median(times.clone())),
        ("The slowest of 200 such keys, ms", times.into_iter().fold(0.0, f64::max)),
        ("The app's and its server's memory then (PSS), MiB", memory(stage)),
    ])
}

fn open(stage: &Stage) -> Terminal {
    Terminal::open(&stage.command(&["--model", MODEL]), 120, 40)
}

/// In MiB. A page that two processes share counts once.
fn memory(stage: &Stage) -> f64 {
    processes(stage).iter().map(|id| statistic(&format!("/proc/{id}/smaps_rollup"), "\nPss:")).sum::<f64>() / 1024.0
}

/// Those that work in the stage's folders, whoever their parent is. Elsewhere than on Linux none are found.
fn processes(stage: &Stage) -> Vec<u32> {
    let all = fs::read_dir("/proc").into_iter().flatten().flatten();
    let own = all.filter(|entry| entry.path().join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(&stage.root)));
    own.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}
