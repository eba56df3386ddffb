//! Programs that run other programs, and what a script may run through them.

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
/// With these `find` runs the command that follows.
const FIND_ACTIONS: [&str; 4] = ["-exec", "-execdir", "-ok", "-okdir"];
/// A script and all those that it gives to shells. What further ones would run counts as unknown.
const MAX_SCRIPTS: usize = 64;

pub(super) fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

/// Whether allowing commands that start with `prefix` would allow anything.
pub(super) fn is_too_wide(prefix: &[String]) -> bool {
    let Some((program, rest)) = prefix.split_first() else { return true };
    let name = base_name(program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    WRAPPERS.iter().chain(&SHELLS).chain(&INTERPRETERS).any(|wide| *wide == name)
        && rest.iter().all(|word| word.starts_with('-'))
}

/// Gives `visit` the script's commands, and those that they may run in turn. A lone unknown word stands for what
/// cannot be told.
pub(super) fn each_reachable(script: &Script, visit: &mut dyn FnMut(&[Word])) {
    walk(script, &mut 1, visit);
}

fn walk(script: &Script, scripts_seen: &mut usize, visit: &mut dyn FnMut(&[Word])) {
    if script.shape == Shape::Unknown {
        visit(&[None]);
    }
    for command in &script.commands {
        for words in program_positions(command).into_iter().map(|at| &command.words[at..]) {
            if is_one_of(&SHELLS, &words[0]) {
                *scripts_seen += 1;
                match (*scripts_seen <= MAX_SCRIPTS).then(|| script_among(&words[1..])).flatten() {
                    Some(inner) => walk(&Script::parse(&inner), scripts_seen, visit),
                    None => visit(&[None]),
                }
            }
            visit(words);
        }
    }
}

/// What a shell with these arguments runs. `None` if it reads that from its input.
fn script_among(arguments: &[Word]) -> Option<String> {
    let given = arguments.iter().map(|word| word.as_deref().unwrap_or("$unknown"));
    let (options, operands): (Vec<&str>, Vec<&str>) = given.partition(|word| word.starts_with('-'));
    let reads_input = options.contains(&"-s") || operands.is_empty() && !options.contains(&"--version");
    (!reads_input).then(|| operands.join(" "))
}

/// The words that may name a program: the first, and any that a wrapper before it may run.
fn program_positions(command: &SimpleCommand) -> Vec<usize> {
    let mut positions = Vec::new();
    let (mut expects_program, mut in_find, mut follows_option) = (true, false, false);
    for (at, (word, source)) in command.words.iter().zip(&command.sources).enumerate() {
        let is_option = source.starts_with('-');
        if !expects_program {
            expects_program = in_find && FIND_ACTIONS.contains(&source.as_str());
        } else if at == 0 || !is_option && !is_assignment(source) {
            // It may be a program, or the value of an option, or a number such as `timeout` takes.
            let may_be_value = follows_option || at > 0 && source.starts_with(|c: char| c.is_ascii_digit());
            let is_find = is_one_of(&["find"], word);
            in_find |= is_find;
            expects_program = !is_find && (may_be_value || is_one_of(&WRAPPERS, word));
            positions.push(at);
        }
        follows_option = is_option && !in_find;
    }
    positions
}

fn is_assignment(source: &str) -> bool {
    source.split_once('=').is_some_and(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}

fn is_one_of(names: &[&str], word: &Word) -> bool {
    word.as_deref().is_some_and(|word| names.contains(&base_name(word)))
}
