use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use latigo_protocol::ChangeKind;
use latigo_tools::patch::{Invocation, PatchError, Plan, TurnDiff};
use tempfile::TempDir;

pub(crate) fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempfile::tempdir_in(std::env::temp_dir().canonicalize().unwrap()).unwrap();
    files.iter().for_each(|(name, content)| fs::write(folder.path().join(name), content).unwrap());
    folder
}

pub(crate) fn apply(folder: &TempDir, operations: &str) -> Result<Plan, PatchError> {
    let plan = Plan::new(&format!("*** Begin Patch\n{operations}\n*** End Patch"), folder.path(), None)?;
    plan.commit().map(|()| plan)
}

fn tree(folder: &Path) -> BTreeMap<String, Option<Vec<u8>>> {
    fs::read_dir(folder)
        .unwrap()
        .flatten()
        .map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).ok()))
        .collect()
}

fn failure(content: &[u8], operations: &str) -> String {
    let folder = folder(&[("f", content)]);
    let before = tree(folder.path());
    let error = apply(&folder, operations).err().expect(operations).to_string();
    assert_eq!(tree(folder.path()), before);
    error
}

#[test]
fn an_update_changes_exactly_these_bytes() {
    let cases: &[(&[u8], &str, &[u8])] = &[
        // What is not touched stays.
        (b"a\r\nb\r\nc\r\n", "@@\n a\n-b\n+B\n+B2\n c", b"a\r\nB\r\nB2\r\nc\r\n"),
        (b"a\nb\r\nc\nd\r\n", "@@\n-b\n-c\n+B\n+C", b"a\nB\r\nC\nd\r\n"),
        (b"a\rb\r", "@@\n-a\n+A", b"A\rb\r"),
        (b"\xef\xbb\xbfa\nb\n", "@@\n-\u{feff}a\n+\u{feff}A", b"\xef\xbb\xbfA\nb\n"),
        (b"caf\xe9\nb\n", "@@\n caf\u{fffd}\n-b\n+B", b"caf\xe9\nB\n"),
        (b"\xff\xfea\0\r\0\n\0\xe9\0", "@@\n-a\n+\u{65e5}", b"\xff\xfe\xe5\x65\r\0\n\0\xe9\0"),
        (b"a\nb", "@@\n-a\n+A", b"A\nb"),
        (b"a\nb", "@@\n-b\n+B\n+C", b"a\nB\nC"),
        (b"a\r\nb", "@@\n+c", b"a\r\nb\r\nc"),
        (b"a\nb", "@@\n-b", b"a\n"),
        (b"", "@@\n+a", b"a\n"),
        // Where a hunk goes.
        (b"one\ntwo\n", "@@ one\n+new", b"one\nnew\ntwo\n"),
        (b"a\nb\n", "@@\n+end\n@@\n-a\n+A", b"A\nb\nend\n"),
        (b"x\nclass B\nx\ndef f\nx\n", "@@ class B\n@@ def f\n-x\n+y", b"x\nclass B\nx\ndef f\ny\n"),
        (b"def f\nx\n", "@@ def f\n def f\n-x\n+y", b"def f\ny\n"),
        (b"x\nx\n", "@@\n-x\n+y\n*** End of File", b"x\ny\n"),
        (b" x\nx\n", "@@\n-x\n+y", b" x\ny\n"),
        (b"a\na\nb\na\na\na\nb\nc\n", "@@\n a\n a\n b\n-c\n+C", b"a\na\nb\na\na\na\nb\nC\n"),
        // What is forgiven.
        (b"\tkeep  \nold\n", " keep\n-old\n+new", b"\tkeep  \nnew\n"),
        (
            "a \u{2013} \u{201c}b\u{201d}\nold\n".as_bytes(),
            "@@\n a - \"b\"\n-old\n+new",
            "a \u{2013} \u{201c}b\u{201d}\nnew\n".as_bytes(),
        ),
        (b"a\n\nb\n", "@@\n a\n\n-b\n+B\n\n", b"a\n\nB\n"),
        (b"a\nb\n", "@@ -7,2 +7,2 @@ main\r\n a\r\n-b\r\n+B\r\n\\ No newline at end of file", b"a\nB\n"),
        (b"*** Add File: x\nb\n", "@@\n *** Add File: x\n-b\n+B", b"*** Add File: x\nB\n"),
        (b"a\n", "*** Move to: ./f\n@@\n-a\n+A", b"A\n"),
        (b"a\n", "@@\n-a\n+b\n*** Update File: f\n@@\n-b\n+c", b"c\n"),
    ];
    for (before, hunks, after) in cases {
        let folder = folder(&[("f", before)]);
        apply(&folder, &format!("*** Update File: f\n{hunks}")).unwrap_or_else(|error| panic!("{hunks}: {error}"));
        assert_eq!(
            fs::read(folder.path().join("f")).unwrap().escape_ascii().to_string(),
            after.escape_ascii().to_string(),
            "{hunks}"
        );
    }
}

#[test]
fn a_patch_may_be_wrapped_in_blanks_or_a_heredoc() {
    for (before, after) in [("\n  ", "  \n\n"), ("<<'EOF'\n", "\nEOF\n"), ("<<EOF\n ", " \nEOF")] {
        let folder = folder(&[]);
        let patch = format!("{before}*** Begin Patch\n  *** Add File: a b \n+x\n\n+y\n\n*** End Patch{after}");
        Plan::new(&patch, folder.path(), None).unwrap().commit().unwrap();
        assert_eq!(fs::read(folder.path().join("a b")).unwrap(), b"x\n\ny\n");
    }
}

#[test]
fn modes_symlinks_and_hard_links_survive() {
    let folder = folder(&[("run.sh", b"a\n"), ("real", b"b\n"), ("rewritten", b"c\n"), ("kept", b"d\n")]);
    let path = |name: &str| folder.path().join(name);
    ["run.sh", "rewritten"]
        .iter()
        .for_each(|name| fs::set_permissions(path(name), PermissionsExt::from_mode(0o755)).unwrap());
    symlink("real", path("link")).unwrap();
    symlink("kept", path("unwanted")).unwrap();
    fs::hard_link(path("real"), path("twin")).unwrap();
    let operations = "*** Update File: run.sh\n*** Move to: bin/go.sh\n*** Update File: link\n@@\n-b\n+B\n\
        *** Delete File: rewritten\n*** Add File: rewritten\n+C\n*** Delete File: unwanted";
    let plan = apply(&folder, operations).unwrap();

    assert_eq!(
        plan.success_message(),
        "Success. Updated the following files:\nM bin/go.sh\nM link\nM rewritten\nD unwanted\n"
    );
    assert!(
        ["bin/go.sh", "rewritten"]
            .iter()
            .all(|name| fs::metadata(path(name)).unwrap().permissions().mode() & 0o777 == 0o755)
    );
    assert!(path("link").is_symlink() && fs::read(path("twin")).unwrap() == b"B\n");
    assert_eq!(
        tree(folder.path()).into_keys().collect::<Vec<_>>(),
        ["bin", "kept", "link", "real", "rewritten", "twin"]
    );
}

#[test]
fn what_is_overwritten_shows_in_the_changes() {
    let folder = folder(&[("a", b"old\n"), ("b", b"moved\n"), ("c", b"lost\n")]);
    let plan = apply(&folder, "*** Add File: a\n+new\n*** Update File: b\n*** Move to: c").unwrap();
    let shown: Vec<_> = plan.changes().iter().map(|change| (change.kind.clone(), change.diff.as_str())).collect();
    let [replaced, moved] = [None, Some(folder.path().join("c"))].map(|move_path| ChangeKind::Update { move_path });
    assert_eq!(shown, [(replaced, "@@ -1 +1 @@\n-old\n+new\n"), (moved, ""), (ChangeKind::Delete, "lost\n")]);
}

#[test]
fn a_step_that_fails_undoes_all_before_it() {
    let folder = folder(&[("a", b"a\n"), ("b", b"b\n"), ("c", b"c\n")]);
    let before = tree(folder.path());
    // Only when it is written does the last path turn out to run through a file.
    let operations = "*** Update File: a\n@@\n-a\n+longer\n*** Delete File: b\n*** Update File: c\n*** Move to: d/e/c\n\
        *** Add File: plain\n+x\n*** Add File: plain/child\n+x";
    assert!(matches!(apply(&folder, operations), Err(PatchError::RolledBack { .. })));
    assert_eq!(tree(folder.path()), before);
}

#[test]
fn a_miss_names_the_file_and_the_hunk_and_shows_the_nearest_match() {
    let file = b"start\nfn main() {\n    let total = 1;\n}\n";
    let expected = "apply_patch verification failed: f, hunk 2: these lines were not found:\n  fn main() {\n      let sum = 1;\n\
        The nearest match is at line 2:\n  2: fn main() {\n! 3:     let total = 1;";
    assert_eq!(failure(file, "*** Update File: f\n@@\n-start\n+go\n@@\n fn main() {\n-    let sum = 1;"), expected);
    assert!(failure(file, "*** Update File: f\n@@ fn mian() {\n+x").ends_with("! 2: fn main() {"));
    assert!(failure(file, "*** Update File: f\n@@\n-}\n@@\n-start").contains("top to bottom"));
}

#[test]
fn other_failures_name_their_cause() {
    let cases = [
        ("", "the patch is empty"),
        ("*** Update File: f", "changes nothing"),
        ("*** Update File: f\n@@\nbare", "line 4 of the patch"),
        ("*** Add File: g\nbare", "must start with `+`"),
        ("*** Rename File: f", "expected `*** Add File:`"),
        ("*** Add File: ", "needs a path"),
        ("*** Delete File: missing", "missing: there is no such file"),
        ("*** Delete File: .", "directory"),
        ("*** Update File: f\n@@\n+na\u{ef}ve", "not UTF-8"),
        ("*** Update File: /dev/null\n@@\n+x", "not a regular file"),
    ];
    for (operations, words) in cases {
        let error = failure(b"caf\xe9\n", operations);
        assert!(error.starts_with("apply_patch verification failed:") && error.contains(words), "{error}");
    }
}

#[test]
fn the_turns_diff_runs_from_the_files_as_they_first_were() {
    let (folder, mut diff) = (folder(&[("a", b"1\n")]), TurnDiff::default());
    let mut after = |operations| {
        diff.add_patch(&apply(&folder, operations).unwrap(), folder.path());
        diff.text()
    };
    after("*** Update File: a\n@@\n-1\n+2\n*** Add File: scratch\n+x");
    assert_eq!(
        after("*** Update File: a\n@@\n-2\n+3\n*** Delete File: scratch"),
        "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+3\n"
    );
}

#[test]
fn only_a_script_that_is_one_patch_and_nothing_else_is_taken_for_one() {
    let taken =
        |script: &str| Invocation::of(script).map(|found| (found.folder.to_str().unwrap().to_owned(), found.patch));
    assert_eq!(taken("cd 'a b' && applypatch <<\"X\"\none\ntwo\nX\n"), Some(("a b".into(), "one\ntwo".into())));
    assert_eq!(taken("apply_patch 'one\ntwo'"), Some((String::new(), "one\ntwo".into())));
    for script in [
        "apply_patch <<X\none\nX\nrm x",
        "apply_patch <<X && rm x\none\nX",
        "rm x; apply_patch <<X\none\nX",
        "cd $D && apply_patch <<X\none\nX",
        "apply_patch <<X\none\nX\nrm x\nX",
    ] {
        assert_eq!(taken(script), None, "{script}");
    }
}

#[test]
fn a_file_that_changes_after_the_plan_is_neither_deleted_nor_overwritten() {
    for operations in ["*** Delete File: b", "*** Update File: a\n*** Move to: b", "*** Add File: b\n+x"] {
        let folder = folder(&[("a", b"a\n"), ("b", b"b\n")]);
        let plan = Plan::new(&format!("*** Begin Patch\n{operations}\n*** End Patch"), folder.path(), None).unwrap();
        fs::write(folder.path().join("b"), "edited\n").unwrap();
        let edited = tree(folder.path());
        assert!(plan.commit().unwrap_err().to_string().contains("has changed"));
        assert_eq!(tree(folder.path()), edited);
    }
}

#[test]
fn text_is_not_put_into_broken_utf16() {
    for content in [&b"\xff\xfea\0\n"[..], b"\xfe\xff\xd8\0\0\n"] {
        assert!(failure(content, "*** Update File: f\n@@\n+b").contains("not valid UTF-16"));
    }
}

#[test]
fn a_long_hunk_is_found_among_lines_that_repeat() {
    let folder = folder(&[("f", ("a\n".repeat(100_000) + "b\n").as_bytes())]);
    apply(&folder, &format!("*** Update File: f\n@@\n{}-b", " a\n".repeat(50_000))).unwrap();
    assert!(fs::read_to_string(folder.path().join("f")).unwrap() == "a\n".repeat(100_000));
}

#[test]
fn what_would_fill_the_memory_is_refused() {
    assert!(failure(&vec![b'\n'; 4_000_001], "*** Update File: f\n@@\n+b").contains("more than 4000000 lines"));
    let there_and_back = "*** Update File: f\n*** Move to: g\n*** Update File: g\n*** Move to: f\n";
    assert!(failure(&vec![b'a'; 1 << 20], &there_and_back.repeat(65)).contains("over 256 MiB"));
}

#[test]
fn a_deleted_binary_file_is_only_named() {
    let plan = apply(&folder(&[("f", b"\x89PNG\0")]), "*** Delete File: f").unwrap();
    assert_eq!((&plan.changes()[0].kind, plan.changes()[0].diff.as_str()), (&ChangeKind::Delete, ""));
}
