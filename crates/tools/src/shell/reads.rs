//! Commands that only read, and so need no approval under the `untrusted` policy. They still run in the sandbox.

use super::{Script, Shape, SimpleCommand};

/// No argument makes one of these write a file or run another program.
const ALWAYS_READ: [&str; 25] = [
    "basename", "cat", "cd", "cmp", "cut", "df", "diff", "dirname", "du", "echo", "false", "grep", "head", "id", "ls",
    "nl", "pwd", "realpath", "stat", "tail", "tr", "true", "uname", "wc", "which",
];

impl Script {
    pub fn only_reads(&self) -> bool {
        self.shape == Shape::Plain && self.commands.iter().all(SimpleCommand::only_reads)
    }
}

impl SimpleCommand {
    pub(super) fn only_reads(&self) -> bool {
        if self.program().is_some_and(|program| ALWAYS_READ.contains(&program)) {
            return true;
        }
        // For the rest it depends on the options, and a glob can expand to one.
        let Some(argv) = self.argv() else { return false };
        let has = |prefixes: &[&str]| argv.iter().any(|word| prefixes.iter().any(|prefix| word.starts_with(prefix)));
        let has_short =
            |letter| argv.iter().any(|word| word.starts_with('-') && !word.starts_with("--") && word.contains(letter));
        match argv[..] {
            ["find", ..] => !has(&["-exec", "-ok", "-delete", "-fprint", "-fls"]),
            ["rg", ..] => !has(&["--pre", "--hostname-bin", "--search-zip"]) && !has_short('z'),
            ["sort", ..] => !has(&["--o", "--co", "--t"]) && !has_short('o') && !has_short('T'),
            ["uniq", ref options @ ..] => {
                options.iter().all(|word| word.len() > 1 && word.starts_with('-') && *word != "--")
            }
            ["sed", "-n", lines, ref files @ ..] => {
                is_line_range(lines) && files.iter().all(|file| !file.starts_with('-'))
            }
            ["git", "status" | "log" | "diff" | "show" | "blame" | "ls-files" | "rev-parse", ..] => {
                !has(&["--ou", "--ext", "--textconv"])
            }
            ["git", "branch", ref options @ ..] => {
                options.iter().all(|word| matches!(*word, "-a" | "-r" | "-v" | "-vv" | "--list" | "--show-current"))
            }
            _ => false,
        }
    }
}

/// A sed script such as `10,20p`.
fn is_line_range(script: &str) -> bool {
    script.strip_suffix('p').is_some_and(|range| range.chars().all(|c| c.is_ascii_digit() || c == ',' || c == '$'))
}
