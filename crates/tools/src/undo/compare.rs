//! What changed between two snapshots.
//!
//! A path that only one of them has was not always made or deleted: the other may have passed over its folder. To
//! mistake one for the other would have an undo delete a file of the user's.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsStr,
    path::Path,
};

use latigo_store::checkpoints::{Change, State};

use super::{entry::Entry, scan::Snapshot};

/// In order of path.
pub(super) fn changes(root: &Path, old: &Snapshot, new: &Snapshot) -> Vec<Change> {
    let deleted = old.iter().filter(|(path, _)| !new.contains_key(*path) && !is_passed_over(path, new));
    let mut pairs = Vec::from_iter(deleted.map(|(path, was)| (Path::new(path), was, &Entry::ABSENT)));
    pairs.extend(new.iter().filter_map(|(path, is)| match old.get(path) {
        Some(was) => differs(was, is).then_some((Path::new(path), was, is)),
        None => (!is_passed_over(path, old)).then_some((Path::new(path), &Entry::ABSENT, is)),
    }));
    pairs.sort_unstable_by_key(|(path, ..)| *path);

    // What had no copy and has been renamed cannot be put back, so it must not be deleted under its new name.
    let lost: HashMap<_, _> = pairs.iter().filter_map(|(_, was, _)| Some((was.identity(), was.state.gap()?))).collect();
    let (mut arrivals, mut changes) = (HashSet::new(), Vec::new());
    for (path, was, is) in pairs {
        if !arrivals.is_empty() && path.ancestors().any(|folder| arrivals.contains(folder)) {
            continue;
        }
        let arrived = lost.get(is.identity()).filter(|_| is.state != State::Absent);
        arrivals.extend(arrived.map(|_| path));
        let after = arrived.map_or(is.state, |&why| State::Uncovered { why });
        changes.push(Change { path: root.join(path), before: was.state, after });
    }
    changes
}

pub(super) fn differs(was: &Entry, is: &Entry) -> bool {
    match was.state.gap().or(is.state.gap()) {
        None => was.state != is.state,
        // What happens in a folder from now on is not seen, and an undo has to say so.
        Some(_) if was.is_folder && is.is_folder => was.state.is_folder(),
        Some(_) => was.stamp != is.stamp,
    }
}

pub(super) fn is_passed_over(path: &OsStr, snapshot: &Snapshot) -> bool {
    let nearest = Path::new(path).ancestors().find_map(|folder| snapshot.get(folder.as_os_str()));
    nearest.is_some_and(|entry| entry.is_folder && entry.state.gap().is_some())
}
