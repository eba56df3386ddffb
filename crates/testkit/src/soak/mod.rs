//! Many turns against one real app server while everything that can go wrong does, and a check of what is left.
//!
//! The seed decides what each turn does and what befalls it. How turns interleave is up to the machine.

mod audit;
mod driver;
mod gauges;
mod plan;
mod report;
mod script;
mod witness;

use std::{fs, path::Path, sync::Arc, time::Duration};

use serde_json::json;

pub use self::report::Report;
use self::{driver::Driver, gauges::Gauges, script::Script};
use crate::World;

const CONFIG: &str = "model_auto_compact_token_limit = 100000
model_providers.scripted.stream_idle_timeout_ms = 2000";

/// The long-lived server is measured after each of so many equal stretches of its work.
const STRETCHES: usize = 6;

#[derive(Clone, Copy)]
pub struct Soak {
    pub turns: usize,
    pub threads: usize,
    pub seed: u64,
    /// How long the server is left alone before it is measured.
    pub rest: Duration,
}

impl Soak {
    /// Servers are killed during the first three tenths of the turns and the last tenth. One serves all those between.
    pub fn run(self, program: &Path) -> Report {
        let world = World::new(program);
        world.configure(CONFIG);
        let script = Arc::new(Script::new(self.seed));
        let responder = Arc::clone(&script);
        world.model.otherwise(move |request| responder.reply(request));
        let threads = start_threads(&world, self.threads);

        let mut driver = Driver::new(&world, &script, &threads, self.seed);
        let gauges = self.drive(&mut driver);
        let (witness, mut report) = driver.finish();
        if let Some(gauges) = gauges {
            report.judge_growth(gauges);
            audit::run(&world, &script, &threads, &witness, &mut report);
        }
        report
    }

    /// `None` if the server stopped making progress, which the driver has reported.
    fn drive(self, driver: &mut Driver) -> Option<Vec<(usize, Gauges)>> {
        let tenth = self.turns / 10;
        driver.run_with_kills(3 * tenth)?;
        let mut readings: Vec<(usize, Gauges)> = Vec::new();
        for stretch in 1..=STRETCHES {
            driver.run(tenth)?;
            let reading = driver.measure_at_rest(self.rest, readings.first().map(|(_, first)| first));
            readings.extend(reading.map(|gauges| (stretch * tenth, gauges)));
        }
        driver.run_with_kills(self.turns - (3 + STRETCHES) * tenth)?;
        Some(readings)
    }
}

/// Each has a folder of its own, named after its place in the list.
fn start_threads(world: &World, count: usize) -> Vec<String> {
    let mut client = world.connect();
    let start = |index: usize| {
        let folder = world.path(index.to_string());
        fs::create_dir(&folder).unwrap();
        script::LEDGERS.iter().for_each(|name| world.write(folder.join(name), "begun\n"));
        client.thread(json!({ "cwd": folder, "approvalPolicy": "on-request" }))
    };
    let threads = (0..count).map(start).collect();
    client.stop();
    threads
}
