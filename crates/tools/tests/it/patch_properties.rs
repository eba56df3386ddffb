use std::fs;

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use crate::patch::{apply, folder};

#[derive(Clone, Debug)]
enum Edit {
    Keep,
    Remove,
    Replace(String),
    InsertAfter(String),
}

fn edit() -> impl Strategy<Value = Edit> {
    let text = || "[ -~]{1,12}";
    prop_oneof![5 => Just(Edit::Keep), 1 => Just(Edit::Remove), 1 => text().prop_map(Edit::Replace), 1 => text().prop_map(Edit::InsertAfter)]
}

fn line() -> impl Strategy<Value = (Vec<u8>, &'static str, Edit)> {
    let piece =
        select(vec![&b" "[..], b"\t", b"x", b"@@", b"+", b"-", b"*** End Patch", "日".as_bytes(), b"\xe9", b"\0"]);
    (vec(piece, 0..5).prop_map(|pieces| pieces.concat()), select(vec!["\n", "\r\n"]), edit())
}

fn config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(7), cases: 500, failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(config())]

    /// The expected bytes are put together here line by line, with no knowledge of how a patch is matched.
    #[test]
    fn random_edits_change_their_lines_and_no_other_byte(
        mark in select(vec![&b""[..], b"\xef\xbb\xbf"]),
        lines in vec(line(), 1..30),
        last in select(vec![&b""[..], b"no newline"]),
    ) {
        let (mut before, mut after, mut hunks, mut in_hunk) = (mark.to_vec(), mark.to_vec(), String::new(), false);
        for (number, (noise, end, edit)) in lines.iter().enumerate() {
            let text = [format!("{number}:").as_bytes(), noise].concat();
            let (whole, seen) = ([&text, end.as_bytes()].concat(), String::from_utf8_lossy(&text));
            before.extend(&whole);
            let (kept, added, lines) = match edit {
                Edit::Keep => (true, None, String::new()),
                Edit::Remove => (false, None, format!("-{seen}\n")),
                Edit::Replace(new) => (false, Some(new), format!("-{seen}\n+{new}\n")),
                Edit::InsertAfter(new) => (true, Some(new), format!(" {seen}\n+{new}\n")),
            };
            after.extend(whole.iter().filter(|_| kept));
            after.extend(added.map(|new| format!("{new}{end}")).unwrap_or_default().bytes());
            if !lines.is_empty() && !in_hunk {
                hunks += "@@\n";
            }
            // After a bare removal, which line an addition replaces would be anyone's guess.
            in_hunk = added.is_some();
            hunks += &lines;
        }
        prop_assume!(!hunks.is_empty());
        let folder = folder(&[("f", &[&before, last].concat())]);
        apply(&folder, &format!("*** Update File: f\n{}", hunks.strip_suffix('\n').unwrap())).unwrap();
        prop_assert_eq!(fs::read(folder.path().join("f")).unwrap(), [&after, last].concat());
    }

    #[test]
    fn a_jumble_of_patch_lines_applies_whole_or_changes_nothing(
        lines in vec(select(vec![
            "*** Update File: f", "*** Add File: f", "*** Delete File: f", "*** Add File: g", "*** Add File: g/h", "*** Move to: g",
            "*** End of File", "@@", "@@ a", " a", "-a", "-b", "+c", "", "é",
        ]), 0..9),
    ) {
        let folder = folder(&[("f", b"a\nb")]);
        if apply(&folder, &lines.join("\n")).is_err() {
            prop_assert_eq!(fs::read(folder.path().join("f")).unwrap(), b"a\nb");
            prop_assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
        }
    }
}
