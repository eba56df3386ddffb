use std::path::Path;

use latigo_tools::shell::{Script, Shape};
use serde_json::json;

#[test]
fn plain_reads_are_told_from_everything_else() {
    let reads = [
        "ls -la src/*.rs | head -3",
        "cd src && rg -n 'fn main$' . 2>/dev/null\nwc -l \"a b\";",
        "sed -n 10,20p a.txt",
        "git status --short; git log -3",
        "find . -name '*.rs' | sort | uniq -c",
        "cat a \\\n  b",
    ];
    let others = [
        "",
        "touch x",
        "./ls",
        "ls > x",
        "ls &",
        "X=1 ls",
        "ls $(rm x)",
        "ls `rm x`",
        "cat <(rm x)",
        "(ls)",
        "ls; if",
        "$CMD",
        "echo \"${x@P}\"",
        "sed -n '1w x' a",
        "sed -n 1p -i a",
        "sort -ro x a",
        "sort *",
        "uniq a b",
        "rg --pre=sh x",
        "find . -delete",
        "git -c core.pager=sh log",
        "git diff --output=x",
        "git branch -D main",
    ];
    reads.iter().for_each(|script| assert!(Script::parse(script).only_reads(), "{script}"));
    others.iter().for_each(|script| assert!(!Script::parse(script).only_reads(), "{script}"));
}

#[test]
fn actions_describe_reads_and_give_anything_else_whole() {
    let actions = |script| json!(Script::parse(script).actions(Path::new("/w")));
    assert_eq!(
        actions("cd src && head -n 5 a.rs; rg -g '*.rs' todo lib | sort; rg --files"),
        json!([
            { "type": "read", "command": "head -n 5 a.rs", "name": "a.rs", "path": "/w/src/a.rs" },
            { "type": "search", "command": "rg -g '*.rs' todo lib", "query": "todo", "path": "lib" },
            { "type": "listFiles", "command": "rg --files", "path": null },
        ])
    );
    assert_eq!(actions("cat a; rm a"), json!([{ "type": "unknown", "command": "cat a; rm a" }]));
}

#[test]
fn deep_nesting_is_not_copied_once_for_each_level() {
    let script = Script::parse(&format!("{}{}", "a $(".repeat(5000), ")".repeat(5000)));
    assert_eq!(script.shape, Shape::Unknown);
    assert!(script.commands.iter().map(|command| command.text.len()).sum::<usize>() < 1 << 20);
}

#[test]
fn a_word_is_known_only_if_bash_leaves_it_as_it_is() {
    let braces = "{".repeat(20_000);
    let script = Script::parse(&format!("a HEAD~1 ~/b c=~/d e=f:~ {braces}"));
    assert_eq!(script.commands[0].words, [Some("a".into()), Some("HEAD~1".into()), None, None, None, Some(braces)]);
}
