//! Finding files by a few letters of their path, fast enough for every keystroke.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use frizbee::{CaseMatching, Config, Matcher};
use ignore::WalkBuilder;
use latigo_protocol::{FileMatch, MatchType};
use parking_lot::Mutex;

const MAX_MATCHES: usize = 50;
const MAX_QUERY_CHARS: usize = 200;
const MAX_INDEXED_PATHS: usize = 1_000_000;
const MAX_INDEXES: usize = 8;
/// File times advance in ticks, so a change right after a scan can carry the same time as one right before.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// Keeps an index of the roots that were searched last.
#[derive(Default)]
pub struct FileSearch {
    indexes: Mutex<Vec<Arc<Index>>>,
}

struct Index {
    root: PathBuf,
    paths: Vec<String>,
    is_folder: Vec<bool>,
    /// Each folder and ignore file, and when it last changed. While these stand, so does the index.
    stamps: Vec<(PathBuf, Option<SystemTime>)>,
}

impl FileSearch {
    /// The best matches under `roots`, best first. Files that git ignores are left out. This blocks.
    pub fn search(&self, query: &str, roots: &[PathBuf]) -> io::Result<Vec<FileMatch>> {
        let query: String = query.chars().filter(|c| !c.is_whitespace()).collect();
        if query.is_empty() || query.chars().count() > MAX_QUERY_CHARS {
            return Ok(Vec::new());
        }
        let mut matcher = Matcher::new(query.as_str(), &Config::default().casing(CaseMatching::Ignore));
        let mut found = Vec::new();
        for root in roots {
            found.extend(self.index(root)?.best(&mut matcher));
        }
        found.sort_by(|a, b| (b.score, a.path.len(), &a.path).cmp(&(a.score, b.path.len(), &b.path)));
        found.truncate(MAX_MATCHES);
        Ok(found)
    }

    fn index(&self, root: &Path) -> io::Result<Arc<Index>> {
        // The lock is held throughout, so that keystrokes that arrive during a scan wait for it and share it.
        let mut indexes = self.indexes.lock();
        let known = indexes.iter().position(|index| index.root == root).map(|position| indexes.remove(position));
        let index = known.filter(|index| index.is_current()).map_or_else(|| Index::scan(root).map(Arc::new), Ok)?;
        indexes.insert(0, Arc::clone(&index));
        indexes.truncate(MAX_INDEXES);
        Ok(index)
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|entry| entry.modified()).ok()
}

impl Index {
    fn scan(root: &Path) -> io::Result<Self> {
        root.read_dir()
            .map_err(|error| io::Error::new(error.kind(), format!("cannot search {}: {error}", root.display())))?;
        let settled = SystemTime::now() - CLOCK_TICK;
        let mut index = Self { root: root.into(), paths: Vec::new(), is_folder: Vec::new(), stamps: Vec::new() };
        let walk = WalkBuilder::new(root)
            .hidden(false)
            .require_git(false)
            .filter_entry(|entry| entry.file_name() != ".git")
            .build();
        for entry in walk.flatten().take(MAX_INDEXED_PATHS) {
            let is_folder = entry.depth() == 0 || entry.file_type().is_some_and(|kind| kind.is_dir());
            if is_folder || matches!(entry.file_name().to_str(), Some(".gitignore" | ".ignore")) {
                let is_recent = |time: &SystemTime| *time > settled && *time <= SystemTime::now();
                index.stamps.push((entry.path().into(), modified(entry.path()).filter(|time| !is_recent(time))));
            }
            if let Some(path) =
                entry.path().strip_prefix(root).ok().and_then(Path::to_str).filter(|path| !path.is_empty())
            {
                index.paths.push(path.into());
                index.is_folder.push(is_folder);
            }
        }
        Ok(index)
    }

    fn is_current(&self) -> bool {
        self.stamps.iter().all(|(path, time)| modified(path) == *time)
    }

    fn best(&self, matcher: &mut Matcher) -> Vec<FileMatch> {
        let mut matches = matcher.match_list(&self.paths);
        if matches.len() > MAX_MATCHES {
            matches.select_nth_unstable_by_key(MAX_MATCHES, |found| {
                (u16::MAX - found.score, self.paths[found.index as usize].len())
            });
            matches.truncate(MAX_MATCHES);
        }
        let describe = |found: frizbee::Match| {
            let path = &self.paths[found.index as usize];
            let bytes = matcher.match_one_indices(path, 0).map(|found| found.indices).unwrap_or_default();
            let chars = (0..).zip(path.char_indices()).filter(|(_, (byte, _))| bytes.contains(&(*byte as u32)));
            FileMatch {
                root: self.root.clone(),
                path: path.clone(),
                file_name: path.rsplit('/').next().unwrap_or_default().into(),
                match_type: if self.is_folder[found.index as usize] { MatchType::Directory } else { MatchType::File },
                score: found.score.into(),
                indices: chars.map(|(index, _)| index).collect(),
            }
        };
        matches.into_iter().map(describe).collect()
    }
}
