//! Standing decisions about commands, from `.rules` files.

mod programs;
mod syntax;

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use self::programs::{base_name, each_reachable, is_too_wide};
use crate::shell::{Script, Shape, SimpleCommand, Word};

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
        if let Some(restriction) = self.strictest_restriction(script) {
            return Some(restriction);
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

    fn strictest_restriction(&self, script: &Script) -> Option<Ruling> {
        let restrictions: Vec<&Rule> = self.0.iter().filter(|rule| rule.decision != RuleDecision::Allow).collect();
        if restrictions.is_empty() {
            return None;
        }
        let mut strictest = None;
        each_reachable(script, &mut |words| {
            let rulings = restrictions.iter().filter_map(|rule| rule.restricts(words));
            strictest = strictest.take().into_iter().chain(rulings).max_by_key(|ruling| ruling.decision);
        });
        strictest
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
