//! Rules files, and their rulings. The input is a file, then `====` and a script.

use std::{fs, path::Path};

use latigo_tools::{
    rules::{RuleDecision, RuleSet},
    shell::Script,
};

use crate::Target;

pub(crate) const TARGET: Target = Target {
    name: "rules",
    check,
    example: r#"# Comment
prefix_rule(pattern=["git", ["push", 'pull']], decision="prompt", justification="""Why\n\u00e9""")
prefix_rule([r"ls"], match=["ls -l", ["ls"]], not_match=["cat"],)
host_executable(name="git")
====
ls -l && sudo -u a env B=c find . -exec bash -c 'git push' \; | xargs make"#,
};

fn check(input: &[u8]) {
    let Ok(input) = str::from_utf8(input) else { return };
    let (file, script) = input.split_once("====").unwrap_or(("", input));
    let script = Script::parse(script);
    let decision = |file: &str| load(file).map(|rules| rules.judge(&script).map(|ruling| ruling.decision));
    let Some(mut rules) = load(file) else { return };
    let ruled = decision(file).unwrap();
    if !file.contains(['\r', '\\']) && !file.contains(r#"""""#) && !file.contains("'''") {
        assert_eq!(decision(&file.replace('\n', "\r\n")), Some(ruled), "line ends change the ruling");
    }

    if let Some(program) = script.commands.last().and_then(|command| command.program()) {
        let ban = format!("{file}\nprefix_rule([{}], decision='forbidden')", serde_json::json!(program));
        assert_eq!(decision(&ban), Some(Some(RuleDecision::Forbidden)), "{program} got past its ban");
    }

    if let Some(prefix) = rules.proposal(&script, &[]) {
        let saved = tempfile::NamedTempFile::new().unwrap();
        fs::write(&saved, file).unwrap();
        rules.remember(saved.path(), &prefix).unwrap();
        let now = rules.judge(&script).map(|ruling| ruling.decision);
        assert_eq!(decision(&fs::read_to_string(&saved).unwrap()), Some(now), "the saved rule reads back otherwise");
        assert!(ruled <= Some(RuleDecision::Allow) || now == ruled, "an allowance lifted a restriction");
    }
}

fn load(file: &str) -> Option<RuleSet> {
    let mut rules = RuleSet::default();
    rules.load(Path::new("fuzz.rules"), file).ok().map(|()| rules)
}
