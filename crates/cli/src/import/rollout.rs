//! Finding Codex's rollout files, and reading the chain of them that makes up one thread.
//!
//! A fork or a revert starts a file that holds only what is new, and names the file and line that it goes on from.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufReader},
    iter,
    path::{Path, PathBuf},
};

use latigo_launch::framing::{Lines, MAX_LINE_BYTES};
use latigo_protocol::ThreadId;
use serde::Deserialize;

use super::{Report, transcript::Line};

const ARCHIVE: &str = "archived_sessions";
const UUID_LENGTH: usize = 36;

#[derive(Debug, thiserror::Error)]
pub(super) enum RolloutError {
    #[error("cannot read {path}: {source}")]
    Read { path: PathBuf, source: io::Error },
    #[error("{0} is compressed; unpack it with `zstd -d` and import again")]
    Compressed(PathBuf),
    #[error("{0} does not begin with the thread's session_meta line")]
    NoHeader(PathBuf),
    #[error("{path}:{number}: the line is longer than {} MiB", MAX_LINE_BYTES >> 20)]
    LongLine { path: PathBuf, number: usize },
    #[error("its earlier turns are in the rollout {0}, which is missing")]
    MissingBase(ThreadId),
    #[error("its rollouts refer to each other in a circle")]
    Circle,
}

#[derive(Deserialize)]
struct Base {
    /// Despite its name, the id of a file.
    thread_id: ThreadId,
    end_ordinal_exclusive: u64,
}

pub(super) struct Rollout {
    pub(super) path: PathBuf,
    pub(super) thread: ThreadId,
    pub(super) is_archived: bool,
}

/// Each by its own id: the last UUID in its name. Those sort by the time they were made.
pub(super) struct Rollouts(BTreeMap<ThreadId, Rollout>);

impl Rollouts {
    pub(super) fn find(home: &Path, report: &mut Report) -> Self {
        let mut found = BTreeMap::new();
        for folder in ["sessions", ARCHIVE] {
            for path in files_under(&home.join(folder), report) {
                match ids_in_name(&path) {
                    // Of a file and its compressed twin, the plain one sorts first.
                    Some((thread, own)) => {
                        found.entry(own).or_insert(Rollout { path, thread, is_archived: folder == ARCHIVE });
                    }
                    None => report.skipped(path.display(), "it is not named like a rollout"),
                }
            }
        }
        Self(found)
    }

    /// The newest file of each thread.
    pub(super) fn heads(&self) -> impl Iterator<Item = &Rollout> {
        let mut heads = BTreeMap::new();
        for (own, rollout) in &self.0 {
            if *own != rollout.thread || !heads.contains_key(own) {
                heads.insert(rollout.thread, rollout);
            }
        }
        heads.into_values()
    }

    /// Gives `take` the thread's lines, oldest first, and returns the place of each that is damaged.
    pub(super) fn read(&self, head: &Rollout, mut take: impl FnMut(Line)) -> Result<Vec<String>, RolloutError> {
        let (mut chain, mut last, mut end) = (vec![(head, u64::MAX)], head, u64::MAX);
        while let Some(base) = last.base()? {
            last = self.0.get(&base.thread_id).ok_or(RolloutError::MissingBase(base.thread_id))?;
            end = end.min(base.end_ordinal_exclusive);
            chain.push((last, end));
            if chain.len() > self.0.len() {
                return Err(RolloutError::Circle);
            }
        }
        let mut damaged = Vec::new();
        for (rollout, end) in chain.into_iter().rev() {
            for (line, number) in rollout.lines()?.zip(1..) {
                let line = line?;
                if line.len() > MAX_LINE_BYTES {
                    return Err(RolloutError::LongLine { path: rollout.path.clone(), number });
                }
                match serde_json::from_slice::<Line>(&line) {
                    Ok(line) if line.ordinal.is_some_and(|ordinal| ordinal >= end) => break,
                    Ok(line) => take(line),
                    Err(_) if line.trim_ascii().is_empty() => {}
                    Err(_) => damaged.push(format!("{}:{number}", rollout.path.display())),
                }
            }
        }
        Ok(damaged)
    }
}

impl Rollout {
    fn base(&self) -> Result<Option<Base>, RolloutError> {
        let no_header = || RolloutError::NoHeader(self.path.clone());
        let first = self.lines()?.next().transpose()?.unwrap_or_default();
        let header = serde_json::from_slice::<Line>(&first).map_err(|_| no_header())?;
        if header.kind != "session_meta" || header.payload["id"] != self.thread.to_string() {
            return Err(no_header());
        }
        Option::deserialize(&header.payload["history_base"]).map_err(|_| no_header())
    }

    fn lines(&self) -> Result<impl Iterator<Item = Result<Vec<u8>, RolloutError>>, RolloutError> {
        if self.path.extension().is_some_and(|extension| extension == "zst") {
            return Err(RolloutError::Compressed(self.path.clone()));
        }
        let failed = |source| RolloutError::Read { path: self.path.clone(), source };
        let mut lines = Lines::new(BufReader::new(File::open(&self.path).map_err(failed)?));
        Ok(iter::from_fn(move || lines.read().map_err(failed).transpose()))
    }
}

/// The thread's id and the file's own, from `rollout-TIME-THREAD[_SEGMENT].jsonl`.
fn ids_in_name(path: &Path) -> Option<(ThreadId, ThreadId)> {
    let name = path.file_name()?.to_str().filter(|_| path.is_file())?;
    let stem = name.trim_end_matches(".zst").strip_prefix("rollout-")?.strip_suffix(".jsonl")?;
    let last_uuid = |text: &str| text.get(text.len().checked_sub(UUID_LENGTH)?..)?.parse().ok();
    last_uuid(stem.split('_').next()?).zip(last_uuid(stem))
}

/// Everything under `folder` but the folders, in order of name. Links within it are not followed.
pub(super) fn files_under(folder: &Path, report: &mut Report) -> Vec<PathBuf> {
    if !folder.exists() {
        return Vec::new();
    }
    let walk = ignore::WalkBuilder::new(folder).standard_filters(false).sort_by_file_name(Ord::cmp).build();
    let entries = walk.filter_map(|entry| entry.inspect_err(|error| report.failed(folder.display(), error)).ok());
    let is_file = |entry: &ignore::DirEntry| entry.depth() > 0 && entry.file_type().is_some_and(|kind| !kind.is_dir());
    entries.filter(is_file).map(ignore::DirEntry::into_path).collect()
}
