//! The client of a soak. It keeps several turns running, and does to each what its [`Plan`] says.

use std::{
    collections::{BTreeMap, HashMap},
    mem, thread,
    time::{Duration, Instant},
};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    Report,
    gauges::{self, Gauges},
    plan::{Mischief, Plan, dice},
    script::{FORBIDDEN, Script, TURN},
    witness::{Witness, text},
};
use crate::{Client, PATIENCE, World};

pub(super) const TURNS_AT_ONCE: usize = 16;
const TICK: Duration = Duration::from_millis(5);

pub(super) struct Driver<'a> {
    world: &'a World,
    script: &'a Script,
    /// The first is the resident: it gets many turns and is never left, so that what a loaded thread leaks adds up.
    threads: &'a [String],
    seed: u64,
    random: Rng,
    client: Client,
    /// By thread.
    jobs: BTreeMap<String, Job>,
    /// The thread and purpose of each request that has no response yet.
    requests: HashMap<u64, (String, Purpose)>,
    turns_begun: usize,
    witness: Witness,
    report: Report,
}

/// A turn, from its request until the client knows how it ended and is back on its thread.
struct Job {
    plan: Plan,
    turn: Option<String>,
    presence: Presence,
    may_be_interrupted: bool,
    has_ended: bool,
}

#[derive(PartialEq)]
enum Presence {
    Here,
    /// The server has yet to answer that the client has left, or come back.
    Moving,
    AwayUntil(Instant),
}

enum Purpose {
    Start,
    /// With the number of the turn, which may be over by the time of the response.
    Steer(usize),
    Interrupt,
    Leave(Duration),
    Resume,
    CatchUp,
    Unload,
}

impl<'a> Driver<'a> {
    pub(super) fn new(world: &'a World, script: &'a Script, threads: &'a [String], seed: u64) -> Self {
        Self {
            world,
            script,
            threads,
            seed,
            random: dice(seed, "threads"),
            client: connect(world),
            jobs: BTreeMap::new(),
            requests: HashMap::new(),
            turns_begun: 0,
            witness: Witness::default(),
            report: Report::default(),
        }
    }

    pub(super) fn run(&mut self, turns: usize) -> Option<()> {
        self.run_turns(turns, false)
    }

    /// It ends with a kill too, so that what follows has a fresh server.
    pub(super) fn run_with_kills(&mut self, turns: usize) -> Option<()> {
        self.run_turns(turns, true)?;
        self.kill_and_restart();
        Some(())
    }

    /// Measures the server with only the resident loaded, and no command running.
    pub(super) fn measure_at_rest(&mut self, rest: Duration, first: Option<&Gauges>) -> Option<Gauges> {
        self.client.call("thread/backgroundTerminals/clean", json!({ "threadId": self.threads[0] }));
        for thread in &self.threads[1..] {
            self.client.call("thread/unsubscribe", json!({ "threadId": thread }));
        }
        self.read_log();
        thread::sleep(rest);
        Gauges::settled(self.client.child.id(), first)
    }

    pub(super) fn finish(mut self) -> (Witness, Report) {
        self.report.count("Turns with a model fault", self.script.faulted_turns());
        (self.witness, self.report)
    }

    /// `None` if the server has died or hangs.
    fn run_turns(&mut self, turns: usize, may_kill: bool) -> Option<()> {
        let (last, mut last_heard) = (self.turns_begun + turns, Instant::now());
        while self.turns_begun < last || !self.jobs.is_empty() || !self.requests.is_empty() {
            while self.turns_begun < last && self.jobs.len() < TURNS_AT_ONCE.min(self.threads.len()) {
                self.begin_job(may_kill);
            }
            if self.client.try_next(TICK).is_some() {
                last_heard = Instant::now();
                self.read_log();
            } else if let Some(status) = self.client.child.try_wait().unwrap() {
                self.report.breach(format!("the server ended by itself: {status}"));
                return None;
            } else if last_heard.elapsed() > PATIENCE {
                let stuck = Vec::from_iter(self.jobs.iter().map(|(thread, job)| (job.plan.number, thread)));
                self.report.breach(format!("these turns never ended: {stuck:?}"));
                return None;
            }
            self.tend_jobs();
        }
        Some(())
    }

    fn begin_job(&mut self, may_kill: bool) {
        let index = if self.random.u32(..10) == 0 { 0 } else { self.random.usize(..self.threads.len()) };
        let mut from_there = self.threads.iter().cycle().skip(index);
        let thread = from_there.find(|thread| !self.jobs.contains_key(*thread)).unwrap();
        self.turns_begun += 1;
        let mut plan = Plan::new(self.seed, self.turns_begun, may_kill);
        if *thread == self.threads[0] {
            plan.unsubscribes_afterwards = false;
            plan.mischief.take_if(|mischief| matches!(mischief, Mischief::Leave(_)));
        }
        let job = Job { plan, turn: None, presence: Presence::Here, may_be_interrupted: false, has_ended: false };
        self.jobs.insert(thread.clone(), job);
        self.start_turn(thread);
        self.world.model.forget_requests();
    }

    /// Sends whatever has become due.
    fn tend_jobs(&mut self) {
        for thread in Vec::from_iter(self.jobs.keys().cloned()) {
            let job = self.job(&thread);
            match job.presence {
                Presence::AwayUntil(time) if time <= Instant::now() => self.come_back(&thread),
                Presence::Here if job.has_ended => {
                    if job.plan.unsubscribes_afterwards {
                        self.post(&thread, Purpose::Unload, "thread/unsubscribe", json!({}));
                    }
                    self.jobs.remove(&thread);
                }
                Presence::Here if job.turn.is_some() && job.plan.fuse == 0 => {
                    if let Some(mischief) = job.plan.mischief.take() {
                        self.make_mischief(&thread, mischief);
                    }
                }
                _ => {}
            }
        }
    }

    fn make_mischief(&mut self, thread: &str, mischief: Mischief) {
        let job = self.job(thread);
        let (turn, number) = (job.turn.clone(), job.plan.number);
        match mischief {
            Mischief::Interrupt => {
                job.may_be_interrupted = true;
                self.post(thread, Purpose::Interrupt, "turn/interrupt", json!({ "turnId": turn }));
            }
            Mischief::Steer => {
                let mut params = message(number, "steer");
                params["expectedTurnId"] = turn.into();
                self.post(thread, Purpose::Steer(number), "turn/steer", params);
            }
            Mischief::Leave(time) => {
                job.presence = Presence::Moving;
                self.post(thread, Purpose::Leave(time), "thread/unsubscribe", json!({}));
            }
            Mischief::StopReading(time) => {
                self.report.count("Pauses in reading", 1);
                thread::sleep(time);
            }
            Mischief::KillServer => self.kill_and_restart(),
        }
    }

    fn kill_and_restart(&mut self) {
        self.report.count("Servers killed", 1);
        self.client.kill();
        self.read_log();
        self.requests.clear();
        if let Some(survivors) = gauges::survivors(self.world, &self.script.sleep) {
            self.report.breach(format!("these outlived their server: {survivors}"));
        }
        self.client = connect(self.world);
        for thread in Vec::from_iter(self.jobs.keys().cloned()) {
            self.witness.crashed(&thread);
            let job = self.job(&thread);
            job.may_be_interrupted = true;
            // Without a response, the client cannot know whether the server took the message.
            if job.turn.is_none() { self.start_turn(&thread) } else { self.come_back(&thread) }
        }
    }

    fn start_turn(&mut self, thread: &str) {
        let params = message(self.job(thread).plan.number, "start");
        self.post(thread, Purpose::Start, "turn/start", params);
    }

    fn come_back(&mut self, thread: &str) {
        let cursor = self.witness.cursor(thread).cloned();
        let job = self.job(thread);
        job.presence = Presence::Moving;
        match cursor.filter(|_| job.plan.catches_up) {
            Some(cursor) => self.post(thread, Purpose::CatchUp, "latigo/thread/catchUp", json!({ "cursor": cursor })),
            None => {
                let params = json!({ "excludeTurns": true, "initialTurnsPage": { "limit": 1, "itemsView": "full" } });
                self.post(thread, Purpose::Resume, "thread/resume", params);
            }
        }
    }

    fn post(&mut self, thread: &str, purpose: Purpose, method: &str, mut params: Value) {
        params["threadId"] = thread.into();
        self.requests.insert(self.client.post(method, params), (thread.into(), purpose));
    }

    fn read_log(&mut self) {
        for message in mem::take(&mut self.client.log) {
            match (message["method"].as_str(), message["id"].as_u64()) {
                (Some(_), Some(id)) => self.answer(id, &message["params"]),
                (Some(method), None) => self.hear(method, &message["params"]),
                (None, id) => {
                    if let Some((thread, purpose)) = id.and_then(|id| self.requests.remove(&id)) {
                        self.take_response(&thread, purpose, &message);
                    }
                }
            }
        }
    }

    fn answer(&mut self, id: u64, approval: &Value) {
        self.report.count("Approvals", 1);
        let decision = if text(&approval["command"]).contains(FORBIDDEN) { "decline" } else { "accept" };
        self.client.send(&json!({ "id": id, "result": { "decision": decision } }));
    }

    fn hear(&mut self, method: &str, params: &Value) {
        if let Err(fault) = self.witness.hear(method, params) {
            self.report.breach(fault);
        }
        let thread = text(&params["threadId"]);
        if let Some(job) = self.jobs.get_mut(thread) {
            job.plan.fuse = job.plan.fuse.saturating_sub(1);
            if method == "turn/completed" {
                self.note_state(thread, &params["turn"]);
            }
        }
    }

    fn take_response(&mut self, thread: &str, purpose: Purpose, response: &Value) {
        let result = &response["result"];
        if let Some(error) = response["error"]["message"].as_str() {
            let is_too_late = matches!(purpose, Purpose::Steer(_) | Purpose::Interrupt) && error.contains("no active");
            if !is_too_late {
                self.report.breach(format!("a request about thread {thread} failed: {error}"));
                self.jobs.remove(thread);
            }
            return;
        }
        match purpose {
            Purpose::Start => {
                let (turn, job) = (&result["turn"], self.job(thread));
                job.turn = Some(text(&turn["id"]).into());
                let name = message_name(job.plan.number, "start");
                self.witness.accepted(thread, text(&turn["id"]), name);
                // A message that is sent again is answered with the turn that took it.
                if turn["status"] != "inProgress" {
                    self.witness.snapshot(thread, turn, &Value::Null);
                    self.note_state(thread, turn);
                }
            }
            Purpose::Steer(number) => {
                self.report.count("Steers", 1);
                self.witness.accepted(thread, text(&result["turnId"]), message_name(number, "steer"));
            }
            Purpose::Interrupt => self.report.count("Interrupts", 1),
            Purpose::Leave(time) => {
                self.witness.left(thread);
                self.job(thread).presence = Presence::AwayUntil(Instant::now() + time);
            }
            Purpose::Resume => {
                self.report.count("Resumes", 1);
                let turn = &result["initialTurnsPage"]["data"][0];
                self.witness.snapshot(thread, turn, &result["cursor"]);
                self.job(thread).presence = Presence::Here;
                self.note_state(thread, turn);
            }
            Purpose::CatchUp => {
                self.report.count("Catch-ups", 1);
                self.job(thread).presence = Presence::Here;
            }
            Purpose::Unload => {}
        }
    }

    /// A turn may end badly only for a cause that the soak gave it.
    fn note_state(&mut self, thread: &str, turn: &Value) {
        let script = self.script;
        let job = self.job(thread);
        if job.turn.as_deref() != turn["id"].as_str() || turn["status"] == "inProgress" {
            return;
        }
        job.has_ended = true;
        let (number, status) = (job.plan.number, text(&turn["status"]));
        let has_cause = match status {
            "interrupted" => job.may_be_interrupted,
            "failed" => script.has_faulted(number),
            _ => true,
        };
        if !has_cause {
            self.report.breach(format!("turn {number} is {status} for no reason: {}", turn["error"]));
        }
    }

    fn job(&mut self, thread: &str) -> &mut Job {
        self.jobs.get_mut(thread).expect("the thread has a turn under way")
    }
}

fn connect(world: &World) -> Client {
    let mut client = world.connect();
    client.answer = None;
    client
}

fn message(turn: usize, kind: &str) -> Value {
    let input = json!([{ "type": "text", "text": format!("{TURN}{turn}, {kind}") }]);
    json!({ "input": input, "clientUserMessageId": message_name(turn, kind) })
}

fn message_name(turn: usize, kind: &str) -> String {
    format!("{kind}-{turn}")
}
