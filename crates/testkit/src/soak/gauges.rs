//! What a server holds of the machine, read from `/proc`. Where there is none, nothing is measured.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::driver::TURNS_AT_ONCE;
use crate::{World, is_running, process::comes_true};

/// The name of each gauge, and by how much it may rise without that being a leak.
pub(super) const GAUGES: [(&str, usize); 4] = [
    // The allocator keeps some of what the busiest moment took, and the store's caches fill.
    ("Memory, KiB", 8 << 10),
    // Connections to the model are pooled.
    ("Descriptors", TURNS_AT_ONCE),
    ("Threads", 4),
    // The resident thread's sandbox comes and goes.
    ("Child processes", 1),
];

/// In the order of [`GAUGES`].
pub(super) struct Gauges(pub(super) [usize; 4]);

impl Gauges {
    /// Commands take a moment to end and idle workers some seconds, so this waits for a reading that is like the first.
    pub(super) fn settled(server: u32, first: Option<&Self>) -> Option<Self> {
        let server = Path::new("/proc").join(server.to_string());
        let is_settled = |now: Self| children(&server) <= 1 && first.is_none_or(|first| now.risen(first).is_empty());
        comes_true(|| Self::read(&server).is_none_or(is_settled));
        Self::read(&server)
    }

    /// The names of those that have risen too far.
    pub(super) fn risen(&self, first: &Self) -> Vec<&'static str> {
        let has_risen = |index: &usize| self.0[*index] > first.0[*index] + GAUGES[*index].1;
        (0..GAUGES.len()).filter(has_risen).map(|index| GAUGES[index].0).collect()
    }

    fn read(server: &Path) -> Option<Self> {
        let status = fs::read_to_string(server.join("status")).ok()?;
        let number = |label| status.split_once(label)?.1.split_whitespace().next()?.parse().ok();
        let descriptors = entries(&server.join("fd")).count();
        Some(Self([number("RssAnon:")?, descriptors, number("Threads:")?, children(server)]))
    }
}

/// Those that have ended and were never waited for count too.
fn children(server: &Path) -> usize {
    let lists = entries(&server.join("task")).filter_map(|task| fs::read_to_string(task.join("children")).ok());
    lists.map(|list| list.split_whitespace().count()).sum()
}

/// What still runs in the world although no server does, if anything.
pub(super) fn survivors(world: &World, background_command: &str) -> Option<String> {
    let mut names = Vec::new();
    let are_gone = comes_true(|| {
        let is_in_world =
            |process: &PathBuf| fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd.starts_with(&world.root));
        let processes = entries(Path::new("/proc")).filter(is_in_world);
        names = processes.filter_map(|process| fs::read_to_string(process.join("comm")).ok()).collect();
        names.extend(is_running(background_command).then(|| background_command.into()));
        names.is_empty()
    });
    (!are_gone).then(|| format!("{names:?}"))
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
