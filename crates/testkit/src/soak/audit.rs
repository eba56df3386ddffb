//! What a fresh server finds in the store and the folders, held against what the client was told.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{
    Report, gauges,
    script::{FORBIDDEN, LEDGERS, MARK, Script, TURN},
    witness::{SeenTurn, Witness, digest, ending_of, text},
};
use crate::World;

pub(super) fn run(world: &World, script: &Script, threads: &[String], witness: &Witness, report: &mut Report) {
    let mut client = world.connect();
    for (index, thread) in threads.iter().enumerate() {
        let stored = client.history(thread);
        count(&stored, report);
        let ledgers = LEDGERS.map(|name| world.read(format!("{index}/{name}"))).concat();
        let mut faults = [check_endings(&stored), check_marks(&stored, &ledgers)].concat();
        faults.extend(check_turns(witness.turns(thread), &stored));
        let last = client.turn(thread, &format!("{TURN}after the last"));
        if last["status"] != "completed" {
            faults.push(format!("it takes no more turns: {last}"));
        }
        faults.iter().for_each(|fault| report.breach(format!("thread {thread}: {fault}")));
        client.log.clear();
        world.model.forget_requests();
    }
    if client.stop() != Some(0) {
        report.breach("the last server did not end well".into());
    }
    if let Some(survivors) = gauges::survivors(world, &script.sleep) {
        report.breach(format!("these outlived the last server: {survivors}"));
    }
}

fn count(stored: &[Value], report: &mut Report) {
    for turn in stored {
        report.count(&format!("Turns {}", text(&turn["status"])), 1);
        items(turn).iter().for_each(|item| report.count(&format!("Items: {}", text(&item["type"])), 1));
    }
}

/// Nothing is left open, and nothing is there twice.
fn check_endings(stored: &[Value]) -> Vec<String> {
    let (mut faults, mut names) = (Vec::new(), HashSet::new());
    for part in stored.iter().chain(stored.iter().flat_map(items)) {
        if part["status"] == "inProgress" {
            faults.push(format!("{} never ended", part["id"]));
        }
        for name in [&part["id"], &part["clientId"]] {
            if !name.is_null() && !names.insert(name) {
                faults.push(format!("{name} is stored twice"));
            }
        }
    }
    faults
}

/// What is stored as done ran once, what is stored as cut short ran at most once, and nothing else ran.
fn check_marks(stored: &[Value], ledgers: &str) -> Vec<String> {
    let mut runs: HashMap<&str, usize> = HashMap::new();
    ledgers.lines().filter_map(mark_in).for_each(|mark| *runs.entry(mark).or_default() += 1);
    let mut faults = Vec::new();
    for item in stored.iter().flat_map(items) {
        let added = text(&item["changes"][0]["diff"]).lines().find(|line| line.starts_with('+'));
        let Some(mark) = item["command"].as_str().or(added).and_then(mark_in) else { continue };
        let is_done = item["exitCode"] == 0 || (item["type"] == "fileChange" && item["status"] == "completed");
        let allowed = if mark.ends_with(FORBIDDEN) { 0..=0 } else { usize::from(is_done)..=1 };
        let count = runs.remove(mark).unwrap_or_default();
        if !allowed.contains(&count) {
            faults.push(format!("{mark} is {}, and ran {count} times", item["status"]));
        }
    }
    faults.extend(runs.keys().map(|mark| format!("{mark} ran, and has no item")));
    faults
}

fn mark_in(text: &str) -> Option<&str> {
    text[text.find(MARK)?..].split_whitespace().next()
}

/// The store may have further turns, which a server began just before it was killed.
fn check_turns(seen: &[SeenTurn], stored: &[Value]) -> Vec<String> {
    let mut rest = stored.iter();
    let check = |seen: &SeenTurn| {
        let stored = rest.find(|turn| turn["id"] == seen.id).ok_or("it is lost, or out of order".into());
        let fault = stored.and_then(|stored| check_turn(seen, stored)).err()?;
        Some(format!("turn {}: {fault}", seen.id))
    };
    seen.iter().filter_map(check).collect()
}

fn check_turn(seen: &SeenTurn, stored: &Value) -> Result<(), String> {
    if seen.ending.is_some_and(|ending| ending != ending_of(stored)) {
        return Err("its ending has changed".into());
    }
    let items = items(stored);
    let mut rest = items.iter();
    for (id, seen_digest) in &seen.completed {
        let item = rest.find(|item| item["id"] == *id).ok_or(format!("item {id} is lost, or out of order"))?;
        if digest(item) != *seen_digest {
            return Err(format!("item {id} has changed"));
        }
    }
    if !seen.has_gap && (seen.ending.is_none() || items.len() != seen.completed.len()) {
        return Err("the client was not told all of it".into());
    }
    if let Some(id) = seen.owed.iter().find(|id| !items.iter().any(|item| item["id"] == **id)) {
        return Err(format!("item {id} started, and never ended"));
    }
    if let Some(name) = seen.messages.iter().find(|name| !items.iter().any(|item| item["clientId"] == **name)) {
        return Err(format!("message {name} was accepted, and is lost"));
    }
    Ok(())
}

fn items(turn: &Value) -> &[Value] {
    turn["items"].as_array().map_or(&[], Vec::as_slice)
}
