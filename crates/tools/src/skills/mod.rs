//! Finding skills: folders with a `SKILL.md`, as the Agent Skills specification has them.

mod front_matter;
mod yaml;

use std::{
    collections::{HashMap, HashSet, VecDeque},
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use latigo_config::read_text;
use latigo_protocol::{FileProblem, SkillMetadata, SkillScope};
use parking_lot::Mutex;
use serde::Deserialize;

use self::front_matter::FrontMatter;

const MAX_DEPTH: usize = 6;
const MAX_FOLDERS: usize = 2000;
const MAX_REMEMBERED: usize = 10_000;
/// The specification's limits.
const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1024;

#[derive(Debug, Clone)]
pub struct Skill {
    /// Its path is the real one.
    pub metadata: SkillMetadata,
    /// The model is not told of it until the user names it.
    pub is_explicit_only: bool,
}

#[derive(Debug, Default)]
pub struct Found {
    /// In the order of their roots.
    pub skills: Vec<Skill>,
    pub problems: Vec<FileProblem>,
}

/// Looks afresh each time, and reads only the files that have changed.
#[derive(Default)]
pub struct Finder {
    read: Mutex<HashMap<PathBuf, (Stamp, FrontMatter)>>,
}

/// A file's size and the time of its last change.
type Stamp = (u64, i64, i64);

impl Finder {
    pub fn find(&self, roots: impl IntoIterator<Item = (PathBuf, SkillScope)>) -> Found {
        let (mut found, mut seen) = (Found::default(), HashSet::new());
        for (root, scope) in roots {
            for path in skill_files(root, &mut seen, &mut found.problems) {
                match self.load(&path, scope) {
                    Ok(skill) => found.skills.push(skill),
                    Err(message) => found.problems.push(FileProblem { path, message }),
                }
            }
        }
        found
    }

    fn load(&self, path: &Path, scope: SkillScope) -> Result<Skill, String> {
        let real = path.canonicalize().map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let FrontMatter { name, description, short_description, is_explicit_only } = self.front_matter(path)?;
        let folder = path.parent().unwrap_or(path);
        let name = name.unwrap_or_else(|| folder.file_name().unwrap_or_default().to_string_lossy().into());
        let metadata = SkillMetadata {
            name: format!("{name:.MAX_NAME_CHARS$}"),
            description: format!("{description:.MAX_DESCRIPTION_CHARS$}"),
            short_description: short_description.map(|text| format!("{text:.MAX_DESCRIPTION_CHARS$}")),
            path: real,
            scope,
            enabled: true,
        };
        Ok(Skill { metadata, is_explicit_only: is_explicit_only || forbids_implicit_use(folder) })
    }

    fn front_matter(&self, path: &Path) -> Result<FrontMatter, String> {
        let stamp = fs::metadata(path).map(|file| (file.len(), file.ctime(), file.ctime_nsec())).unwrap_or_default();
        if let Some((_, known)) = self.read.lock().get(path).filter(|(known, _)| *known == stamp) {
            return Ok(known.clone());
        }
        let text = read_text(path).map_err(|error| error.to_string())?.map(|file| file.text).unwrap_or_default();
        let parsed = front_matter::parse(&text).map_err(|fault| format!("{}:{fault}", path.display()))?;
        let mut read = self.read.lock();
        if read.len() >= MAX_REMEMBERED {
            read.clear();
        }
        read.insert(path.into(), (stamp, parsed.clone()));
        Ok(parsed)
    }
}

/// Links are followed, and `seen` keeps any folder from being entered twice. A skill's own folders are not entered.
fn skill_files(root: PathBuf, seen: &mut HashSet<(u64, u64)>, problems: &mut Vec<FileProblem>) -> Vec<PathBuf> {
    let (mut files, mut queue, mut room) = (Vec::new(), VecDeque::from([(root.clone(), 0)]), MAX_FOLDERS);
    while let Some((folder, depth)) = queue.pop_front() {
        if !fs::metadata(&folder).is_ok_and(|found| found.is_dir() && seen.insert((found.dev(), found.ino()))) {
            continue;
        }
        let Some(left) = room.checked_sub(1) else {
            let message = format!("{}: only the first {MAX_FOLDERS} folders were searched for skills", root.display());
            problems.push(FileProblem { path: root, message });
            break;
        };
        room = left;
        let file = ["SKILL.md", "skill.md", "Skill.md", "SKILL.MD"]
            .into_iter()
            .map(|name| folder.join(name))
            .find(|file| file.symlink_metadata().is_ok());
        let is_skill = file.is_some();
        files.extend(file);
        if depth == 0 || !is_skill && depth < MAX_DEPTH {
            let mut names: Vec<_> =
                fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.file_name()).collect();
            names.retain(|name| {
                !name.as_encoded_bytes().starts_with(b".") && name != "node_modules" && name.to_str().is_some()
            });
            names.sort_unstable();
            queue.extend(names.into_iter().map(|name| (folder.join(name), depth + 1)));
        }
    }
    files
}

fn forbids_implicit_use(folder: &Path) -> bool {
    #[derive(Deserialize)]
    struct Settings {
        policy: Policy,
    }
    #[derive(Deserialize)]
    struct Policy {
        allow_implicit_invocation: bool,
    }
    let file = read_text(&folder.join("agents/openai.yaml")).ok().flatten();
    let settings: Option<Settings> = file.and_then(|file| yaml::read(&file.text));
    settings.is_some_and(|settings| !settings.policy.allow_implicit_invocation)
}
