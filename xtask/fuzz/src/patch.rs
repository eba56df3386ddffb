//! Patches, applied to real files. The input is a patch, then `====` and the content of the file `a`.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use latigo_tools::patch::{Invocation, PatchError, Plan};

use crate::Target;

pub(crate) const TARGET: Target = Target {
    name: "patch",
    check,
    example: "*** Begin Patch
*** Update File: a
@@ one
-two
+2
 three
@@
+four
*** End of File
*** Update File: d/b
*** Move to: e/c
*** Add File: d/b
+new
*** Delete File: link
*** Add File: e/d
*** End Patch
====
one\r
two
three",
};

fn check(input: &[u8]) {
    let split = input.windows(5).position(|window| window == b"====\n");
    let (patch, content) = split.map_or((input, &[][..]), |at| (&input[..at], &input[at + 5..]));
    let Ok(patch) = str::from_utf8(patch) else { return };
    let leads_out = |rest: &str| rest.trim_start().starts_with('/') || rest.contains("..");
    if patch.split(':').any(leads_out) {
        return;
    }
    if let Some(invocation) = Invocation::of(&format!("apply_patch <<'EOF'\n{patch}\nEOF")) {
        assert_eq!(invocation.patch_from(Path::new("")), patch);
    }

    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    fs::create_dir(root.join("d")).unwrap();
    fs::write(root.join("a"), content).unwrap();
    fs::write(root.join("d/b"), "one\ntwo\n").unwrap();
    symlink("a", root.join("link")).unwrap();
    let before = entries(&root);

    let Ok(plan) = Plan::new(patch, &root, None) else { return assert_eq!(entries(&root), before) };
    assert!(plan.paths().all(|path| path.starts_with(&root)));
    let (outcome, after) = (plan.commit(), entries(&root));
    match outcome {
        Err(PatchError::RolledBack { .. }) => assert_eq!(after, before, "part of the patch stayed"),
        Err(other) => panic!("{other}"),
        Ok(()) => {
            for path in before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path)) {
                assert!(plan.paths().any(|planned| planned.starts_with(path)), "{path:?} changed unannounced");
            }
            assert_eq!(
                plan.paths().find(|path| fs::read(path).is_ok_and(|bytes| is_half_utf16(&bytes, content))),
                None
            );
        }
    }
}

/// Whether an edit has broken a file that was whole UTF-16, or has put other text into one that was not.
fn is_half_utf16(new: &[u8], old: &[u8]) -> bool {
    let is_marked = |bytes: &[u8]| bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff");
    is_marked(old) && is_marked(new) && old.len() % 2 != new.len() % 2
}

/// What each file holds or each link names. A folder has `None`.
fn entries(folder: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let mut found = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let link = path.read_link().map(|target| target.into_os_string().into_encoded_bytes());
        let content = link.or_else(|_| fs::read(&path)).ok();
        if content.is_none() {
            found.extend(entries(&path));
        }
        found.insert(path, content);
    }
    found
}
