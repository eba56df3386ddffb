//! What a soak did, and what it found.

use std::{collections::BTreeMap, fmt};

use super::gauges::{GAUGES, Gauges};

#[derive(Default)]
pub struct Report {
    /// Each promise that was broken.
    pub breaches: Vec<String>,
    /// How often each thing happened.
    pub counts: BTreeMap<String, usize>,
    /// The long-lived server at rest, with how many turns it had served.
    readings: Vec<(usize, Gauges)>,
}

impl Report {
    pub(super) fn count(&mut self, what: &str, more: usize) {
        *self.counts.entry(what.into()).or_default() += more;
    }

    pub(super) fn breach(&mut self, what: String) {
        self.breaches.push(what);
    }

    pub(super) fn judge_growth(&mut self, readings: Vec<(usize, Gauges)>) {
        if let [(_, first), .., (_, last)] = &readings[..] {
            self.breaches.extend(last.risen(first).iter().map(|name| format!("this did not stay flat: {name}")));
        }
        self.readings = readings;
    }
}

/// Markdown tables.
impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "| What | Count |\n|---|---|")?;
        for (what, count) in &self.counts {
            writeln!(out, "| {what} | {count} |")?;
        }
        writeln!(out, "| Breaches | {} |", self.breaches.len())?;
        if self.readings.is_empty() {
            return Ok(());
        }
        let names = GAUGES.map(|(name, _)| name).join(" | ");
        writeln!(out, "\n| One server at rest, after turns | {names} |\n|---|---|---|---|---|")?;
        for (turns, Gauges(values)) in &self.readings {
            writeln!(out, "| {turns} | {} |", values.map(|value| value.to_string()).join(" | "))?;
        }
        Ok(())
    }
}
