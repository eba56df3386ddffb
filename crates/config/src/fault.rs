//! Telling a person where a file is wrong and how, without repeating what may be a credential.

use crate::{ConfigError, TextFile};

/// What comes with text from a web page or a word processor, and cannot be told from the real thing by eye.
const LOOK_ALIKES: [char; 5] = ['\u{a0}', '\u{2018}', '\u{2019}', '\u{201c}', '\u{201d}'];

pub(crate) fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

pub(crate) fn error_at(file: &TextFile, offset: usize, message: &str) -> ConfigError {
    let line = line_at(&file.text, offset);
    let whole = file.text.lines().nth(line - 1).unwrap_or_default().trim();
    // Any value may be a credential, so no more is repeated than it takes to find the line.
    let text = match whole.split_once('=') {
        Some((name, _)) => format!("{} = …", name.trim()),
        None if whole.starts_with('[') => whole.into(),
        None => format!("{whole:.6}…"),
    };
    let hint = if whole.contains(LOOK_ALIKES) { " (it has a no-break space or a curly quote)" } else { "" };
    ConfigError::File { path: file.path.clone(), line, text, message: format!("{}{hint}", message.trim()) }
}

/// Serde's message, without the value that it quotes and without the names of Rust's types.
pub(crate) fn in_plain_words(problem: &str) -> String {
    let Some((found, expected)) = problem.rsplit_once(", expected ") else { return problem.into() };
    match expected {
        "u16" => "expected a whole number from 0 to 65535, with no quotes".into(),
        "u32" | "u64" | "usize" => "expected a whole number that is not negative, with no quotes".into(),
        "f64" => "expected a number, with no quotes".into(),
        _ if found.starts_with("invalid type") => format!("expected {expected}"),
        _ => problem.into(),
    }
}
