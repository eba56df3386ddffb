//! Parsing a command line whose first word may be a subcommand or a message for the agent.
//!
//! On its own, clap takes a mistyped subcommand for the message, and the agent would go to work on it.

use std::{env, ffi::OsString};

use clap::{ArgMatches, Command, CommandFactory, error::ErrorKind};

/// The id of the argument that holds the message.
const MESSAGE: &str = "prompt";

/// Exits with 2 if the command line is wrong.
pub(crate) fn matches<A: CommandFactory>() -> ArgMatches {
    let words: Vec<OsString> = env::args_os().collect();
    let mut command = A::command();
    let parsed = command.try_get_matches_from_mut(&words);
    let advice = match &parsed {
        Ok(_) if words.iter().any(|word| word == "--") => None,
        Ok(matches) => message_in(&command, matches).and_then(|(level, message)| mistyped_subcommand(level, message)),
        Err(error) if matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand) => {
            advice_on_stray_word(A::command(), &words)
        }
        Err(_) => None,
    };
    match advice {
        Some(advice) => clap::Error::raw(ErrorKind::InvalidSubcommand, advice + "\n").exit(),
        None => parsed.unwrap_or_else(|error| error.exit()),
    }
}

fn advice_on_stray_word(command: Command, words: &[OsString]) -> Option<String> {
    let mut lenient = command.ignore_errors(true);
    let so_far = lenient.try_get_matches_from_mut(words).ok()?;
    let (level, message) = message_in(&lenient, &so_far)?;
    mistyped_subcommand(level, message).or_else(|| {
        let next = words.iter().skip_while(|word| *word != message).nth(1)?.to_str()?;
        let is_more_of_it =
            !message.contains(char::is_whitespace) && !next.starts_with('-') && level.find_subcommand(next).is_none();
        is_more_of_it.then(|| {
            format!(
                "there is no command '{message}', and a message of several words needs quotes: \"{message} {next} …\""
            )
        })
    })
}

/// The innermost command that was named, and its message if it has one.
fn message_in<'a>(command: &'a Command, matches: &'a ArgMatches) -> Option<(&'a Command, &'a str)> {
    match matches.subcommand() {
        Some((name, inner)) => message_in(command.find_subcommand(name)?, inner),
        None if command.has_subcommands() => Some((command, matches.try_get_one::<String>(MESSAGE).ok()??)),
        None => None,
    }
}

fn mistyped_subcommand(command: &Command, message: &str) -> Option<String> {
    let typed = message.to_lowercase();
    // A slip seldom hits the first letter, whereas many words differ only in it, as "work" and "fork" do.
    let is_near = |name: &&str| name.chars().next() == typed.chars().next() && strsim::osa_distance(name, &typed) <= 1;
    let mut names = command.get_subcommands().filter(|inner| !inner.is_hide_set()).map(Command::get_name);
    let meant = if typed == "version" { "--version" } else { names.find(is_near)? };
    Some(format!("there is no command '{message}'; did you mean '{meant}'? To send it to the agent, put -- before it"))
}
