//! The model of a soak. Each command and patch that it asks for writes a mark of its own into a ledger, so that the
//! audit can count how often it ran.

use std::collections::{HashMap, HashSet};

use fastrand::Rng;
use parking_lot::Mutex;
use serde_json::json;

use super::plan::{dice, is_in_storm};
use crate::{
    Reply, Request, Step, call, escalated, patch, refuse, render, say, say_in_pieces, shell, think, unique_sleep,
};

/// In each thread's folder: one for commands, and one for patches.
pub(super) const LEDGERS: [&str; 2] = ["ran", "patched"];
/// How every mark starts.
pub(super) const MARK: &str = "mark-";
/// How the mark of something that must never run ends: the client declines it, or its reply breaks off.
pub(super) const FORBIDDEN: &str = "-forbidden";
/// Each message of the user's has this, and then the number of its turn.
pub(super) const TURN: &str = "soak turn ";

const MOST_STEPS: usize = 5;

pub(super) struct Script {
    seed: u64,
    /// What background commands run.
    pub(super) sleep: String,
    /// How many requests each turn has made.
    requests: Mutex<HashMap<usize, usize>>,
    faulted: Mutex<HashSet<usize>>,
}

impl Script {
    pub(super) fn new(seed: u64) -> Self {
        Self { seed, sleep: unique_sleep(), requests: Mutex::default(), faulted: Mutex::default() }
    }

    pub(super) fn has_faulted(&self, turn: usize) -> bool {
        self.faulted.lock().contains(&turn)
    }

    pub(super) fn faulted_turns(&self) -> usize {
        self.faulted.lock().len()
    }

    pub(super) fn reply(&self, request: &Request) -> Reply {
        let is_compaction = request.body["tools"].as_array().is_none_or(Vec::is_empty);
        let Some(turn) = turn_of(request).filter(|_| !is_compaction) else { return say("All is well.").into() };
        let step = *self.requests.lock().entry(turn).and_modify(|count| *count += 1).or_default();
        let (mut random, mark) = (dice(self.seed, ("reply", turn, step)), format!("{MARK}{turn}-{step}"));
        if is_in_storm(turn) && step == 0 {
            return flood(&mark, 2 << 20).into();
        }
        let steps = match random.u32(..100) {
            _ if step >= MOST_STEPS => vec![prose(&mut random)],
            0..5 => {
                self.faulted.lock().insert(turn);
                return fault(&mut random, &mark);
            }
            5..45 => self.work(&mut random, &mark),
            45..60 => vec![think("It is done."), prose(&mut random)],
            _ => vec![prose(&mut random)],
        };
        // Now and then the context seems full, so that it is compacted and stays small. Twice in a row would fail.
        let tokens = if step == 1 && random.u32(..5) == 0 { 150_000 } else { 100 };
        Reply::Events(render(&steps, Some(tokens)))
    }

    fn work(&self, random: &mut Rng, mark: &str) -> Vec<Step> {
        match random.u32(..100) {
            0..30 => vec![shell(&format!("{}; echo hello", note(mark)))],
            30..35 => vec![shell(&format!("{}; exit 3", note(mark)))],
            35..45 => (0..3).map(|index| shell(&note(&format!("{mark}-{index}")))).collect(),
            45..52 => {
                let script = format!("{}; {}", note(mark), self.sleep);
                vec![call("exec_command", json!({ "cmd": script, "yield_time_ms": 250, "tty": random.bool() }))]
            }
            52..54 => vec![flood(mark, random.usize(..2 << 20))],
            54..64 => vec![escalated(&note(mark))],
            64..70 => vec![escalated(&note(&format!("{mark}{FORBIDDEN}")))],
            70..80 => vec![prose(random), append(mark), shell(&note(&format!("{mark}-after")))],
            _ => vec![append(mark)],
        }
    }
}

fn turn_of(request: &Request) -> Option<usize> {
    let (_, rest) = request.text.rsplit_once(TURN)?;
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

fn fault(random: &mut Rng, mark: &str) -> Reply {
    let broken = render(&[shell(&note(&format!("{mark}{FORBIDDEN}"))), prose(random)], None);
    match random.u32(..10) {
        0 | 1 => refuse(500, "server_error", "it broke"),
        2 => refuse(429, "rate_limit_exceeded", "slow down"),
        3 => refuse(401, "invalid_api_key", "who are you?"),
        4..7 => Reply::Events(broken),
        7 => Reply::Events(broken + "data: {\"type\": \u{0}}}\n\n"),
        8 => Reply::Events("<html>Bad gateway</html>".into()),
        _ => Reply::Stall(broken),
    }
}

fn prose(random: &mut Rng) -> Step {
    const WORDS: [&str; 6] = ["leap ", "year ", "\"quoted\" ", "naïve ", "🐎 ", "line\n"];
    say_in_pieces(&Vec::from_iter((0..random.usize(1..12)).map(|_| WORDS[random.usize(..WORDS.len())])))
}

fn note(mark: &str) -> String {
    format!("echo {mark} >> {}", LEDGERS[0])
}

fn append(mark: &str) -> Step {
    patch(&format!("*** Update File: {}\n@@\n+{mark}", LEDGERS[1]))
}

fn flood(mark: &str, bytes: usize) -> Step {
    let script = format!("{}; yes a line of a build log | head -c {bytes}", note(mark));
    call("exec_command", json!({ "cmd": script, "yield_time_ms": 30_000, "max_output_tokens": 100 }))
}
