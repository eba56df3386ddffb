//! Shell analysis, against bash itself: a script that is called plain runs no command but those that were found.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use latigo_tools::shell::{Script, Shape, SimpleCommand};

use crate::Target;

pub(crate) const TARGET: Target = Target {
    name: "shell",
    check,
    example: r#"cd src && cat 'a b' "c\"d" e\ f | head -n 3; ls
git log -1 2>&1 || rg -e x *.rs ~/a {b,c} $D \
  --glob=y k=~
A=1 sed -n 1,2p `a` $(b) <(c) >d # e
for a in b; do time ! c; done <<E"#,
};

/// Leaves bash restricted, with no program to find and no builtin but `printf`, so that a command is only reported.
/// A report holds no line feed: bash would write it in pieces, which mix with those of a pipeline's other commands.
const DISARM: &str = r#"exec 3>&1
command_not_found_handle() { printf -v line '%s\1' "$@"; printf '%s\0' "${line//$'\n'/$'\2'}" >&3; }
PATH=/nonexistent; set -r; enable -n $(compgen -b -X printf)
"#;

fn check(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let script = Script::parse(text);
    assert!(!script.actions(Path::new("/")).is_empty());
    if script.shape != Shape::Plain || text.contains(['\0', '\u{1}', '\u{2}']) || text.contains("printf") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let mut bash = Command::new("/bin/bash");
    bash.args(["--norc", "-c", &format!("{DISARM}{text}")]).env_clear().current_dir(&folder).stdin(Stdio::null());
    let report = bash.output().unwrap().stdout;
    for line in String::from_utf8_lossy(&report).replace('\u{2}', "\n").split_terminator('\0') {
        let argv: Vec<&str> = line.split_terminator('\u{1}').collect();
        assert!(script.commands.iter().any(|command| foretells(command, &argv)), "bash ran {argv:?}: {script:?}");
    }
}

/// From the first unknown word on, anything may follow.
fn foretells(command: &SimpleCommand, argv: &[&str]) -> bool {
    let known: Vec<&str> = command.words.iter().map_while(Option::as_deref).collect();
    if known.len() == command.words.len() { argv == known } else { argv.starts_with(&known) }
}
