//! Recognising a shell script that does nothing but apply a patch, so that it can be shown as a file change.

use std::path::PathBuf;

use super::parse::BEGIN;

/// The names that models call the patch program by.
pub const PROGRAM_NAMES: [&str; 2] = ["apply_patch", "applypatch"];

#[derive(Debug, PartialEq)]
pub struct Invocation {
    /// Where the script changes to first. Empty if it does not.
    pub folder: PathBuf,
    pub patch: String,
}

impl Invocation {
    pub fn of(script: &str) -> Option<Self> {
        let script = script.trim();
        if !PROGRAM_NAMES.iter().any(|name| script.lines().next().is_some_and(|line| line.contains(name))) {
            return None;
        }
        let (first_line, rest) = script.split_once('\n')?;
        let (words, patch) = match first_line.split_once("<<") {
            Some((call, delimiter)) => {
                let [delimiter] = shlex::split(delimiter.trim_start_matches('-'))?.try_into().ok()?;
                let end = rest.lines().position(|line| line == delimiter)?;
                let (body, _) = rest.rsplit_once('\n').filter(|_| end + 1 == rest.lines().count())?;
                (shlex::split(call)?, body.to_owned())
            }
            None => {
                let mut words = shlex::split(script)?;
                let patch = words.pop()?;
                (words, patch)
            }
        };
        let (folder, program) = match &words[..] {
            [program] => ("", program),
            [cd, folder, and, program] if cd == "cd" && and == "&&" && !folder.contains(['$', '`', '~', '*']) => {
                (&**folder, program)
            }
            _ => return None,
        };
        PROGRAM_NAMES.contains(&program.as_str()).then(|| Self { folder: folder.into(), patch })
    }

    /// Whether `script` is a patch with no command at all.
    pub fn is_bare_patch(script: &str) -> bool {
        script.trim_start().starts_with(BEGIN)
    }
}
