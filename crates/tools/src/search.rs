//! Finding files by a few letters of their path, fast enough for every keystroke.

use std::{
    cmp::Reverse,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::{Duration, SystemTime},
};

use ignore::{DirEntry, WalkBuilder, WalkState};
use latigo_protocol::{FileMatch, MatchType};
use nucleo_matcher::{
    Config, Matcher, Utf32Str,
    pattern::{Atom, AtomKind, CaseMatching, Normalization},
};
use parking_lot::Mutex;

const MAX_MATCHES: usize = 50;
const MAX_QUERY_CHARS: usize = 200;
const MAX_INDEXED_PATHS: usize = 1_000_000;
const MAX_WALKERS: usize = 4;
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
        let query = Atom::new(&query, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy, false);
        let mut matcher = Matcher::new(Config::DEFAULT.match_paths());
        let mut found = Vec::new();
        for root in roots {
            found.extend(self.index(root)?.best(&query, &mut matcher));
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
        let index =
            Mutex::new(Self { root: root.into(), paths: Vec::new(), is_folder: Vec::new(), stamps: Vec::new() });
        let add = |entry: DirEntry| {
            let is_folder = entry.depth() == 0 || entry.file_type().is_some_and(|kind| kind.is_dir());
            let is_recent = |time: &SystemTime| *time > settled && *time <= SystemTime::now();
            let stamp = (is_folder || entry.file_name() == ".gitignore" || entry.file_name() == ".ignore")
                .then(|| (entry.path().into(), modified(entry.path()).filter(|time| !is_recent(time))));
            let below_root = entry.path().to_str().and_then(|path| path.get(root.as_os_str().len()..));
            let path = below_root.map(|path| path.trim_start_matches('/').to_owned()).filter(|path| !path.is_empty());

            let mut index = index.lock();
            index.stamps.extend(stamp);
            if let Some(path) = path {
                index.paths.push(path);
                index.is_folder.push(is_folder);
            }
            if index.paths.len() < MAX_INDEXED_PATHS { WalkState::Continue } else { WalkState::Quit }
        };
        WalkBuilder::new(root)
            .hidden(false)
            .require_git(false)
            .filter_entry(|entry| entry.file_name() != ".git")
            .threads(thread::available_parallelism().map_or(1, usize::from).min(MAX_WALKERS))
            .build_parallel()
            .run(|| Box::new(|entry| entry.map_or(WalkState::Continue, add)));
        Ok(index.into_inner())
    }

    fn is_current(&self) -> bool {
        self.stamps.iter().all(|(path, time)| modified(path) == *time)
    }

    fn best(&self, query: &Atom, matcher: &mut Matcher) -> Vec<FileMatch> {
        let mut chars = Vec::new();
        let scored = self.paths.iter().zip(&self.is_folder).filter_map(|(path, is_folder)| {
            Some((Reverse(query.score(Utf32Str::new(path, &mut chars), matcher)?), path.len(), path, *is_folder))
        });
        let mut matches: Vec<_> = scored.collect();
        if matches.len() > MAX_MATCHES {
            matches.select_nth_unstable(MAX_MATCHES);
            matches.truncate(MAX_MATCHES);
        }
        let describe = |(Reverse(score), _, path, is_folder): (Reverse<u16>, usize, &String, bool)| {
            let mut indices = Vec::new();
            query.indices(Utf32Str::new(path, &mut chars), matcher, &mut indices);
            FileMatch {
                root: self.root.clone(),
                path: path.clone(),
                file_name: path.rsplit('/').next().unwrap_or_default().into(),
                match_type: if is_folder { MatchType::Directory } else { MatchType::File },
                score: score.into(),
                indices,
            }
        };
        matches.into_iter().map(describe).collect()
    }
}
