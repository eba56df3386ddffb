//! Recognising a shell script that does nothing but apply a patch, so that it can be shown as a file change.

use std::path::{Path, PathBuf};

use super::parse::{ADD, BEGIN, DELETE, MOVE, UPDATE};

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

    /// The patch with its paths as they are from outside, when the script is run in `workdir`.
    pub fn patch_from(&self, workdir: &Path) -> String {
        let base = workdir.join(&self.folder);
        let rebased = |line: &str| {
            let named = |marker| Some((marker, line.trim().strip_prefix(marker)?.trim()));
            match [ADD, DELETE, UPDATE, MOVE].into_iter().find_map(named).filter(|_| base != Path::new("")) {
                Some((marker, path)) => {
                    format!("{}{marker} {}", &line[..line.len() - line.trim_start().len()], base.join(path).display())
                }
                None => line.into(),
            }
        };
        self.patch.split('\n').map(rebased).collect::<Vec<_>>().join("\n")
    }

    /// Whether `script` is a patch with no command at all.
    pub fn is_bare_patch(script: &str) -> bool {
        script.trim_start().starts_with(BEGIN)
    }
}
