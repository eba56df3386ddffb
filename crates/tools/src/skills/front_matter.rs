//! The front matter of a `SKILL.md`, as people type it.
//!
//! Much of it is not valid YAML: descriptions hold colons, quotes and `#`. So each key is read by itself, and plain
//! text is taken as it stands. A key that is not needed cannot spoil a skill.

use serde::{Deserialize, de::DeserializeOwned};

use super::yaml;

#[derive(Debug, Clone)]
pub(super) struct FrontMatter {
    pub(super) name: Option<String>,
    pub(super) description: String,
    pub(super) short_description: Option<String>,
    pub(super) is_explicit_only: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("{line}: {problem}")]
pub(super) struct Fault {
    line: usize,
    problem: &'static str,
}

struct Entry {
    line: usize,
    key: String,
    /// All that follows the colon, up to the next key.
    value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Metadata {
    short_description: String,
}

pub(super) fn parse(text: &str) -> Result<FrontMatter, Fault> {
    let entries = entries(text)?;
    let find = |key: &str| entries.iter().find(|entry| entry.key == key);
    let described = find("description").ok_or(Fault { line: 1, problem: "the front matter has no `description`" })?;
    let description = described.text();
    if description.is_empty() {
        return Err(Fault { line: described.line, problem: "the description is empty" });
    }
    let name = find("name").map(|entry| entry.yaml_text().unwrap_or_else(|| entry.text()));
    let metadata: Option<Metadata> = find("metadata").and_then(Entry::yaml);
    Ok(FrontMatter {
        name: name.filter(|name| !name.is_empty()),
        description,
        short_description: metadata.map(|metadata| one_line(&metadata.short_description)),
        is_explicit_only: find("disable-model-invocation").is_some_and(Entry::is_yes),
    })
}

fn entries(text: &str) -> Result<Vec<Entry>, Fault> {
    let is_fence = |line: &str| line.len() >= 3 && line.trim_end().bytes().all(|byte| byte == b'-');
    let mut lines = (1..).zip(text.lines()).skip_while(|(_, line)| line.trim().is_empty());
    let (opening, first) = lines.next().unwrap_or((1, ""));
    if !is_fence(first.trim()) {
        return Err(Fault { line: opening, problem: "it must start with front matter between two lines of `---`" });
    }
    let (mut entries, mut margin): (Vec<Entry>, _) = (Vec::new(), None);
    for (number, line) in lines.filter(|(_, line)| !line.trim().is_empty() && !line.starts_with('#')) {
        let (content, indent) = (line.trim_start(), line.len() - line.trim_start().len());
        let is_outermost = indent <= *margin.get_or_insert(indent);
        if is_outermost && is_fence(content) {
            return Ok(entries);
        }
        let is_key = |key: &str| key.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        let keyed = content.split_once(':').map(|(key, value)| (key.trim_end().trim_matches(['"', '\'']), value));
        match (keyed.filter(|(key, _)| is_outermost && is_key(key)), entries.last_mut()) {
            (Some((key, value)), _) => {
                entries.push(Entry { line: number, key: key.to_lowercase(), value: value.into() })
            }
            (None, Some(entry)) => entry.value += &format!("\n {}{content}", " ".repeat(indent)),
            (None, None) => return Err(Fault { line: number, problem: "this should be `key: value`" }),
        }
    }
    Err(Fault { line: opening, problem: "the front matter that starts here has no closing `---`" })
}

impl Entry {
    fn yaml<T: DeserializeOwned>(&self) -> Option<T> {
        #[derive(Deserialize)]
        struct Document<T> {
            key: T,
        }
        yaml::read(&format!("key: {}", self.value)).map(|document: Document<T>| document.key)
    }

    fn yaml_text(&self) -> Option<String> {
        self.yaml::<String>().as_deref().map(one_line)
    }

    fn is_yes(&self) -> bool {
        let word = self.value.split('#').next().unwrap_or_default().trim().trim_matches(['"', '\'']);
        ["true", "yes", "on"].iter().any(|yes| word.eq_ignore_ascii_case(yes))
    }

    /// The value on one line.
    fn text(&self) -> String {
        let is_marked_up = self.value.trim_start().starts_with(['"', '\'', '|', '>']);
        is_marked_up.then(|| self.yaml_text()).flatten().unwrap_or_else(|| one_line(&self.value))
    }
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
