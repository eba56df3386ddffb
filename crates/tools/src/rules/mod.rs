//! Standing decisions about commands, from `.rules` files.

mod syntax;

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use crate::shell::{Script, Shape, SimpleCommand, Word};

/// These run the command that follows them.
const WRAPPERS: [&str; 14] = [
    "builtin", "command", "doas", "env", "exec", "find", "ionice", "nice", "nohup", "setsid", "sudo", "time",
    "timeout", "xargs",
];
/// These run the script that they are given.
const SHELLS: [&str; 5] = ["bash", "dash", "eval", "sh", "zsh"];
/// Allowing one of these by itself would allow anything.
const INTERPRETERS: [&str; 11] = ["awk", "bun", "deno", "git", "node", "npx", "perl", "php", "python", "ruby", "uv"];
const MAX_NESTING: usize = 4;
const MAX_PROGRAMS: usize = 32;

#[derive(Debug, thiserror::Error)]
#[error("{path}:{line}: {problem}. Nothing runs until this rules file is corrected")]
pub struct RulesError {
    path: PathBuf,
    line: usize,
    problem: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RuleDecision {
    Allow,
    Prompt,
    Forbidden,
}

#[derive(Debug)]
struct Rule {
    /// For each leading word, what it may be.
    pattern: Vec<Vec<String>>,
    decision: RuleDecision,
    justification: Option<String>,
}

#[derive(Debug, PartialEq)]
pub struct Ruling {
    pub decision: RuleDecision,
    pub justification: Option<String>,
}

#[derive(Debug, Default)]
pub struct RuleSet(Vec<Rule>);

impl RuleSet {
    /// Adds the rules in the text of the file at `path`.
    pub fn load(&mut self, path: &Path, text: &str) -> Result<(), RulesError> {
        let rules = syntax::parse(text).map_err(|(line, problem)| RulesError { path: path.into(), line, problem })?;
        self.0.extend(rules);
        Ok(())
    }

    /// Allows `prefix` from now on, here and in the file at `path`.
    pub fn remember(&mut self, path: &Path, prefix: &[String]) -> io::Result<()> {
        let pattern = prefix.iter().map(|word| vec![word.clone()]).collect();
        self.0.push(Rule { pattern, decision: RuleDecision::Allow, justification: None });
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let mut file = File::options().create(true).append(true).open(path)?;
        file.lock()?;
        let (line, old) = (syntax::allow_line(prefix), fs::read(path)?);
        if encoding_rs::Encoding::for_bom(&old).is_some_and(|(encoding, _)| encoding != encoding_rs::UTF_8) {
            return Err(io::Error::other("it is not saved as UTF-8"));
        }
        if String::from_utf8_lossy(&old).lines().any(|known| known == line) {
            return Ok(());
        }
        let gap = if old.is_empty() || old.ends_with(b"\n") { "" } else { "\n" };
        // Half a line, from a full disk, would leave the file unreadable and stop all work.
        file.write_all(format!("{gap}{line}\n").as_bytes()).inspect_err(|_| drop(file.set_len(old.len() as u64)))
    }

    /// The strictest ruling on any part of the script. It is allowed only if it is plain and every part is allowed.
    pub fn judge(&self, script: &Script) -> Option<Ruling> {
        let mut restrictions = self.0.iter().filter(|rule| rule.decision != RuleDecision::Allow).peekable();
        if restrictions.peek().is_some() {
            let commands = reachable_commands(script, MAX_NESTING);
            let rulings = restrictions.flat_map(|rule| commands.iter().filter_map(|words| rule.restricts(words)));
            if let Some(strictest) = rulings.max_by_key(|ruling| ruling.decision) {
                return Some(strictest);
            }
        }
        let allows_whole = ["-c", "-lc"].iter().any(|flag| self.allows(&whole_script(flag, script)));
        let allows_parts = script.shape == Shape::Plain
            && self.first_unallowed(script).is_none()
            && script.commands.iter().any(|command| self.allows(&command.words));
        (allows_whole || allows_parts).then_some(Ruling { decision: RuleDecision::Allow, justification: None })
    }

    /// A prefix that the user could allow for good. The model's suggestion is taken if it fits and is not too wide.
    pub fn proposal(&self, script: &Script, suggested: &[String]) -> Option<Vec<String>> {
        if script.shape != Shape::Plain {
            return whole_script("-c", script).into_iter().collect();
        }
        let command = self.first_unallowed(script)?;
        let fits = suggested.len() <= command.words.len()
            && suggested.iter().zip(&command.words).all(|(a, b)| Some(a) == b.as_ref());
        let prefix = if fits && !is_too_wide(suggested) {
            suggested.into()
        } else {
            command.words.iter().cloned().collect::<Option<Vec<_>>>()?
        };
        (!is_too_wide(&prefix)).then_some(prefix)
    }

    fn allows(&self, words: &[Word]) -> bool {
        self.0.iter().any(|rule| rule.decision == RuleDecision::Allow && rule.matches(words))
    }

    /// Changing folder is no more than the model could do by naming one.
    fn first_unallowed<'a>(&self, script: &'a Script) -> Option<&'a SimpleCommand> {
        script.commands.iter().find(|command| command.program() != Some("cd") && !self.allows(&command.words))
    }
}

impl Rule {
    fn matches(&self, words: &[Word]) -> bool {
        let is_choice =
            |(choices, word): (&Vec<String>, &Word)| word.as_ref().is_some_and(|word| choices.contains(word));
        self.pattern.len() <= words.len() && self.pattern.iter().zip(words).all(is_choice)
    }

    /// A word that is not known could be anything, or several words. The user is asked then.
    fn restricts(&self, words: &[Word]) -> Option<Ruling> {
        for (index, choices) in self.pattern.iter().enumerate() {
            let Some(word) = words.get(index)? else {
                let justification = Some("part of it cannot be checked against the rules".into());
                return Some(Ruling { decision: RuleDecision::Prompt, justification });
            };
            choices.iter().find(|choice| *choice == word || index == 0 && *choice == base_name(word))?;
        }
        Some(Ruling { decision: self.decision, justification: self.justification.clone() })
    }
}

fn whole_script(flag: &str, script: &Script) -> Vec<Word> {
    ["/bin/bash", flag, &script.text].map(|word| Some(word.into())).into()
}

fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

fn is_too_wide(prefix: &[String]) -> bool {
    let Some((program, rest)) = prefix.split_first() else { return true };
    let name = base_name(program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    WRAPPERS.iter().chain(&SHELLS).chain(&INTERPRETERS).any(|wide| *wide == name)
        && rest.iter().all(|word| word.starts_with('-'))
}

fn is_one_of(names: &[&str], word: &Word) -> bool {
    word.as_deref().is_some_and(|word| names.contains(&base_name(word)))
}

/// The script's commands, and those that they may run in turn. A lone unknown word stands for what cannot be told.
fn reachable_commands(script: &Script, depth: usize) -> Vec<Vec<Word>> {
    if depth == 0 {
        return vec![vec![None]];
    }
    let mut found = Vec::from_iter((script.shape == Shape::Unknown).then(|| vec![None]));
    for words in script.commands.iter().flat_map(|command| program_positions(command).map(|at| &command.words[at..])) {
        if is_one_of(&SHELLS, &words[0]) {
            let given: Vec<&str> = words[1..].iter().map(|word| word.as_deref().unwrap_or("$unknown")).collect();
            let inner: Vec<&str> = given.iter().copied().filter(|word| !word.starts_with('-')).collect();
            // A shell that is given no script reads one from its input.
            let reads_input = inner.is_empty() && !given.contains(&"--version") || given.contains(&"-s");
            let inner = if reads_input { "$unknown".into() } else { inner.join(" ") };
            found.extend(reachable_commands(&Script::parse(&inner), depth - 1));
        }
        found.push(words.to_vec());
    }
    found
}

/// The words that may name a program: the first, and any that a wrapper before it may run.
fn program_positions(command: &SimpleCommand) -> impl Iterator<Item = usize> {
    let (mut expects_program, mut in_find, mut after_option) = (true, false, false);
    let is_program = move |(at, (word, source)): &(usize, (&Word, &String))| {
        let is_option = source.starts_with('-');
        let may_be_its_value = std::mem::replace(&mut after_option, is_option && !in_find);
        if !expects_program {
            expects_program = in_find && ["-exec", "-execdir", "-ok", "-okdir"].contains(&source.as_str());
            return false;
        }
        let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let is_setting = source.split_once('=').is_some_and(|(name, _)| is_name(name))
            || source.starts_with(|c: char| c.is_ascii_digit());
        if *at > 0 && (is_option || is_setting) {
            return false;
        }
        in_find |= is_one_of(&["find"], word);
        expects_program = !is_one_of(&["find"], word) && (may_be_its_value || is_one_of(&WRAPPERS, word));
        true
    };
    let words = command.words.iter().zip(&command.sources).enumerate();
    words.filter(is_program).map(|(at, _)| at).take(MAX_PROGRAMS)
}
