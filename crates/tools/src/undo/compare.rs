//! What changed between two snapshots.
//!
//! A path that only one of them has was not always made or deleted: the other may have passed over its folder. To
//! mistake one for the other would have an undo delete a file of the user's.

use std::{cell::LazyCell, collections::HashSet, ffi::OsStr, path::Path, time::SystemTime};

use latigo_store::checkpoints::{Change, Gap, State};

use super::{entry::Entry, scan::Snapshot};

/// In order of path. `since` is when the turn could first have written anything.
pub(super) fn changes(root: &Path, old: &Snapshot, new: &Snapshot, since: SystemTime) -> Vec<Change> {
    let deleted = old.iter().filter(|(path, _)| !new.contains_key(*path) && !is_passed_over(path, new));
    let mut pairs = Vec::from_iter(deleted.map(|(path, was)| (Path::new(path), was, &Entry::ABSENT)));
    pairs.extend(new.iter().filter_map(|(path, is)| match old.get(path) {
        Some(was) => differs(was, is).then_some((Path::new(path), was, is)),
        None => (!is_passed_over(path, old)).then_some((Path::new(path), &Entry::ABSENT, is)),
    }));
    pairs.sort_unstable_by_key(|(path, ..)| *path);

    // What comes from something that has no copy may be all that is left of it, so it must never be deleted.
    let lost = Vec::from_iter(
        pairs.iter().filter(|(_, was, is)| was.state.gap().is_some() && is.identity() != was.identity()),
    );
    let renamed: HashSet<_> = lost.iter().map(|(_, was, _)| was.identity()).collect();
    let lost_files: HashSet<_> = lost
        .iter()
        .filter(|(_, was, is)| !was.is_folder && is.state == State::Absent)
        .map(|(path, ..)| *path)
        .collect();
    let covered = LazyCell::new(|| {
        HashSet::<_>::from_iter(old.values().filter(|entry| entry.state.gap().is_none()).map(Entry::inode))
    });
    let has_arrived = |path: &Path, is: &Entry| {
        let is_old = || root.join(path).symlink_metadata().and_then(|it| it.created()).is_ok_and(|born| born < since);
        // The second is what `gzip` and its kin leave.
        renamed.contains(is.identity())
            || lost_files.contains(&*path.with_extension(""))
            || is_old() && !covered.contains(is.inode())
    };
    let (mut arrivals, mut changes) = (HashSet::new(), Vec::new());
    for &(path, was, is) in &pairs {
        if !arrivals.is_empty() && path.ancestors().any(|folder| arrivals.contains(folder)) {
            continue;
        }
        let is_arrival = is.state != State::Absent && is.inode() != was.inode() && has_arrived(path, is);
        arrivals.extend(is_arrival.then_some(path));
        let after = if is_arrival { State::Uncovered { why: Gap::Arrived } } else { is.state };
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
