use std::{path::Path, process::Command};

use latigo_tools::{
    rules::{RuleDecision, RuleSet},
    shell::Script,
};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

fn rules(text: &str) -> RuleSet {
    let mut rules = RuleSet::default();
    rules.load(Path::new("x.rules"), text).unwrap();
    rules
}

fn decision(rules: &RuleSet, script: &str) -> Option<RuleDecision> {
    rules.judge(&Script::parse(script)).map(|ruling| ruling.decision)
}

#[test]
fn nothing_rides_in_on_an_allowed_prefix() {
    let rules = rules(r#"prefix_rule(pattern=["git", ["add", "commit"]])"#);
    for script in ["git add *.rs $X && git commit -m 'a; b' 2>&1", "cd sub; g'it' \"commit\""] {
        assert_eq!(decision(&rules, script), Some(RuleDecision::Allow), "{script}");
    }
    let riders = [
        "git",
        "git push",
        "./git add",
        "git $X",
        "cd x",
        "git add; cat key",
        "git add | sh",
        "git add\nsh",
        "git add & sh",
        "git add $(sh)",
        "git add \"`sh`\"",
        "git add > x",
        "git add >/dev/null x",
        "PATH=. git add",
        "git add <(sh)",
        "git add a\r#; sh",
        "git add \\ #; sh",
        "git add $[x]",
        "git add ${x:=y}",
        "git() { sh; }; git add",
        "git add <<X\n$(sh)\nX",
        "git add; 'unclosed",
    ];
    riders.iter().for_each(|script| assert_eq!(decision(&rules, script), None, "{script:?}"));
}

#[test]
fn a_restriction_reaches_into_wrappers_and_what_cannot_be_told_is_asked_about() {
    let rules = rules("prefix_rule(pattern=['git'])\nprefix_rule(pattern=['git', 'push'], decision='forbidden')");
    for script in [
        "git push",
        "ls && /usr/bin/git 'push' -f",
        "echo $(git push)",
        "time -p git push",
        "sudo -u x env A=1 git push",
        "bash -lc 'cd x; git push'",
        "for x in a; do git push; done",
        "find . -name x -exec git push {} +",
        "timeout -s KILL 5 xargs -I{} git push {}",
    ] {
        assert_eq!(decision(&rules, script), Some(RuleDecision::Forbidden), "{script}");
    }
    for script in [
        "git $X",
        "$GIT push",
        "eval \"$X\"",
        "if then",
        "git 2>/dev/null push",
        "echo git push | sh",
        "bash <<X\ngit push\nX",
        "sudo -u x $CMD",
        "time ! git push",
        "time { git push; }",
        "coproc git push",
    ] {
        assert_eq!(decision(&rules, script), Some(RuleDecision::Prompt), "{script}");
    }
    assert_eq!(decision(&rules, "git status"), Some(RuleDecision::Allow));
    for script in [
        "echo git push",
        "find \"$PWD\" -name x",
        "timeout 5 echo \"$f\"",
        "env A=$HOME true",
        "xargs -I{} echo {}",
        "[ -f x ]",
        "sh x.sh",
    ] {
        assert_eq!(decision(&rules, script), None, "{script}");
    }
}

#[test]
fn a_restriction_outlasts_any_number_of_wrappers_and_shells() {
    let rules = rules("prefix_rule(pattern=[['rm', '7z']], decision='forbidden')");
    for script in [format!("{}rm x", "env ".repeat(1000)), "sudo 7z x".into()] {
        assert_eq!(decision(&rules, &script), Some(RuleDecision::Forbidden));
    }
    assert_eq!(decision(&rules, &format!("{}ls", "eval ".repeat(1000))), Some(RuleDecision::Prompt));
}

#[test]
fn the_proposed_prefix_is_the_models_only_if_it_fits_and_is_narrow() {
    let rules = rules("prefix_rule(pattern=['ls'])");
    let proposal = |script, suggested: &[&str]| {
        let suggested: Vec<String> = suggested.iter().map(|word| word.to_string()).collect();
        rules.proposal(&Script::parse(script), &suggested).map(|words| words.join(" "))
    };
    assert_eq!(proposal("ls && npm install x", &["npm", "install"]).unwrap(), "npm install");
    assert_eq!(proposal("npm install x", &["rm"]).unwrap(), "npm install x");
    assert_eq!(proposal("python3.12 a.py", &["python3.12"]).unwrap(), "python3.12 a.py");
    assert_eq!(proposal("ls > x", &["ls"]).unwrap(), "/bin/bash -c ls > x");
    assert_eq!(proposal("bash", &[]), None);
}

#[test]
fn a_remembered_prefix_reads_back_whatever_is_in_it() {
    let folder = tempfile::tempdir().unwrap();
    let (path, prefix) = (folder.path().join("default.rules"), ["mkdir", "a \"b\"\\\n\u{1}é"].map(String::from));
    std::fs::write(&path, "# no newline").unwrap();
    (0..2).for_each(|_| RuleSet::default().remember(&path, &prefix).unwrap());
    let text = std::fs::read_to_string(path).unwrap();
    assert_eq!(text.lines().count(), 2);
    assert_eq!(decision(&rules(&text), &format!("mkdir '{}'", prefix[1])), Some(RuleDecision::Allow));
}

#[test]
fn rules_files_take_starlarks_spellings_and_errors_name_their_line() {
    let text = "# ours\nprefix_rule(\n  pattern = ['rm', r'-rf'],  # why\n  decision = \"prompt\",\n  justification = \"\"\"two\nlines\"\"\",\n  \
        match = ['rm -rf x', ['rm', '-rf']], not_match = ['rm x'],\n)\nhost_executable(name='git', paths=['/usr/bin/git'])";
    assert_eq!(rules(text).judge(&Script::parse("rm -rf x")).unwrap().justification.unwrap(), "two\nlines");
    let faults = [
        ("prefix_rule(pattern=['a'], decison='forbidden')", "no argument `decison`"),
        ("prefix_rule(pattern=['a'], decision='deny')", "not a decision"),
        ("prefix_rule(pattern=['a'], decision='forbidden', decision='allow')", "twice"),
        ("prefix_rule(pattern=[])", "empty"),
        ("prefix_rule(pattern=['a'], match=['b'])", "does not hold"),
        ("prefix_rule(pattern=['a)", "not closed"),
        ("prefix_rule(pattern=[\u{201c}a\u{201d}])", "expected a string"),
        ("WORDS = ['a']", "expected `(`"),
        ("network_rule(host='h', decision='deny')", "not supported"),
    ];
    for (line, words) in faults {
        let error = RuleSet::default().load(Path::new("x.rules"), &format!("\n{line}")).unwrap_err().to_string();
        assert!(error.starts_with("x.rules:2: ") && error.contains(words), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), cases: 3000, failure_persistence: None, ..ProptestConfig::default() })]

    /// Bash itself is the judge: a script that is allowed must never make it run anything but the allowed command.
    #[test]
    fn bash_agrees_that_an_allowed_script_runs_nothing_else(
        pieces in vec(select(vec![
            " ", " ", " ", "ok", "ok ", "bad", "bad", ";", "\n", "|", "&&", "&", "'", "\"", "\\", "#", "$", "(", ")", "`", "{", "}", "\r", "=", ",", "2>&1", "!",
        ]), 1..9),
    ) {
        let script = format!("ok {}", pieces.concat());
        if decision(&rules("prefix_rule(pattern=['ok'])"), &script).is_some() {
            let trace = "PATH=/nowhere; ok() { :; }; bad() { echo RAN >&2; }; command_not_found_handle() { echo RAN >&2; }";
            let output = Command::new("bash").args(["-c", &format!("{trace}\n{script}")]).output().unwrap();
            prop_assert!(!String::from_utf8_lossy(&output.stderr).contains("RAN"), "{script:?}");
        }
    }
}
