//! The skills that apply in a folder: a list for the model up front, and a skill's body when the user names it.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use latigo_config::{Config, Keys, Overrides, SkillSwitch, project_path, read_text, repository_root};
use latigo_protocol::{
    FileProblem, SkillMetadata, SkillScope, SkillsListEntry, UserInput,
    context::{ContextItem, Topic},
};
use latigo_tools::skills::{Found, Skill};

use crate::{Error, Harness, blocking, settings::real_folder, workspace::check_readable};

/// About 4,000 tokens.
const MAX_LIST_BYTES: usize = 16 << 10;
const MAX_MENTION_BYTES: usize = 256;
const SHORTEST_DESCRIPTION: usize = 60;
const HOW_TO_USE: &str = "When a task fits one of these skills, read its file first and follow it. Paths in a skill start at the skill's folder.";

pub(crate) struct Skills(Found);

impl Harness {
    pub async fn list_skills(&self, cwd: &Path) -> Result<SkillsListEntry, Error> {
        let (harness, cwd) = (self.clone(), real_folder(self.host(), cwd)?);
        let keys = Config::inspect(self.host(), Some(&cwd), &Overrides::default())?.keys;
        let list = move || {
            let Skills(Found { skills, problems }) = Skills::find(&harness, &cwd, &keys);
            SkillsListEntry { cwd, skills: skills.into_iter().map(|skill| skill.metadata).collect(), errors: problems }
        };
        Ok(blocking(list).await)
    }

    /// Further folders to look for skills in, in place of those given before.
    pub fn set_skill_roots(&self, roots: Vec<PathBuf>) {
        *self.0.skill_roots.lock() = roots;
    }
}

impl Skills {
    /// The nearest come first, and win a clash of names.
    pub(crate) fn find(harness: &Harness, cwd: &Path, keys: &Keys) -> Self {
        let host = harness.host();
        let folders = project_path(cwd).into_iter().rev().filter(|folder| Some(*folder) != host.user_home());
        let of_project =
            folders.flat_map(|folder| [".agents", ".codex", ".latigo"].map(|name| folder.join(name).join("skills")));
        let of_user =
            [host.home.join("skills")].into_iter().chain(host.user_home().map(|home| home.join(".agents/skills")));
        let roots = (of_project.map(|root| (root, SkillScope::Repo)))
            .chain(of_user.chain(harness.0.skill_roots.lock().clone()).map(|root| (root, SkillScope::User)))
            .chain([("/etc/codex/skills".into(), SkillScope::Admin)]);
        let Found { mut skills, mut problems } = harness.0.skill_finder.find(roots);

        let project = repository_root(cwd).unwrap_or(cwd);
        skills.retain(|Skill { metadata: SkillMetadata { path, scope, .. }, .. }| {
            let is_linked_out = *scope == SkillScope::Repo && !path.starts_with(project);
            let refusal = is_linked_out.then(|| check_readable(harness, cwd, keys, path).err()).flatten();
            problems.extend(refusal.clone().map(|message| FileProblem { path: path.clone(), message }));
            refusal.is_none()
        });
        for SkillSwitch { path, name, enabled } in &keys.skills.config {
            let real = path.as_ref().and_then(|path| host.expand(path, &host.home).canonicalize().ok());
            let is_meant = |skill: &&mut SkillMetadata| match &real {
                Some(real) => skill.path.ancestors().take(2).any(|path| path == real),
                None => name.as_ref() == Some(&skill.name),
            };
            skills
                .iter_mut()
                .map(|skill| &mut skill.metadata)
                .filter(is_meant)
                .for_each(|skill| skill.enabled = *enabled);
        }
        Self(Found { skills, problems })
    }

    /// What the model is told up front. Descriptions are shortened before any skill is left out.
    pub(crate) fn list(&self, warnings: &mut Vec<String>) -> Option<String> {
        warnings.extend(self.0.problems.iter().map(|problem| format!("a skill was not loaded: {}", problem.message)));
        let listed: Vec<_> =
            self.winners().filter(|skill| !skill.is_explicit_only).map(|skill| &skill.metadata).collect();
        let line = |skill: &SkillMetadata, most: usize| {
            format!("- {}: {:.most$} ({})\n", skill.name, skill.description, skill.path.display())
        };
        let fits = |most: &usize| listed.iter().map(|skill| line(skill, *most).len()).sum::<usize>() <= MAX_LIST_BYTES;
        let most = [1024, 500, 250, 120].into_iter().find(fits).unwrap_or(SHORTEST_DESCRIPTION);
        let mut lines = String::new();
        for (count, line) in listed.iter().map(|skill| line(skill, most)).enumerate() {
            if lines.len() + line.len() > MAX_LIST_BYTES {
                warnings.push(format!(
                    "the model is told of {count} of your {} skills; name any other with $name, or switch some off",
                    listed.len()
                ));
                break;
            }
            lines += &line;
        }
        (!lines.is_empty()).then(|| format!("<skills>\n{HOW_TO_USE}\n\n{lines}</skills>"))
    }

    /// The whole text of each skill that `input` names.
    pub(crate) fn bodies(&self, input: &[UserInput]) -> Vec<ContextItem> {
        let named: HashMap<_, _> = self.winners().map(|skill| (skill.metadata.name.to_lowercase(), skill)).collect();
        let by_name = |name: &str| named.get(&name.to_lowercase()).copied();
        let by_path = |path: &Path| {
            let real = path.canonicalize().ok()?;
            self.enabled().find(|skill| skill.metadata.path == real)
        };
        let chosen = input.iter().filter_map(|part| match part {
            UserInput::Skill { name, path } => by_path(path).or_else(|| by_name(name)),
            _ => None,
        });
        let typed = input
            .iter()
            .filter_map(UserInput::as_text)
            .flat_map(mentions)
            .filter_map(|mut names| names.find_map(by_name));
        let mut names = HashSet::new();
        let body = |Skill { metadata: SkillMetadata { name, path, .. }, .. }: &Skill| {
            let text = read_text(path).ok()??.text;
            Some(ContextItem::about(
                Topic::Notice,
                format!("<skill name={name:?} path={path:?}>\n{}\n</skill>", text.trim()),
            ))
        };
        chosen.chain(typed).filter(|skill| names.insert(&skill.metadata.name)).filter_map(body).collect()
    }

    fn enabled(&self) -> impl Iterator<Item = &Skill> {
        self.0.skills.iter().filter(|skill| skill.metadata.enabled)
    }

    fn winners(&self) -> impl Iterator<Item = &Skill> {
        let mut names = HashSet::new();
        self.enabled().filter(move |skill| names.insert(&skill.metadata.name))
    }
}

/// What may be a name after each `$` in `text`, the longest first: for `$next.js.` that is `next.js` and `next`. One in
/// capitals is taken for a shell variable.
fn mentions(text: &str) -> impl Iterator<Item = impl Iterator<Item = &str>> {
    let mut seen = HashSet::new();
    let words = text
        .split('$')
        .skip(1)
        .filter_map(|rest| rest[..rest.floor_char_boundary(MAX_MENTION_BYTES)].split(char::is_whitespace).next());
    words.filter(move |word| seen.insert(*word)).map(|word| {
        let ends =
            word.rmatch_indices(|c: char| !c.is_alphanumeric() && !"-_".contains(c)).map(|(end, _)| &word[..end]);
        [word]
            .into_iter()
            .chain(ends)
            .filter(|name| !name.is_ascii() || name.bytes().any(|byte| byte.is_ascii_lowercase()))
    })
}
