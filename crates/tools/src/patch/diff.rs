//! Changes as people read them.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use latigo_protocol::{ChangeKind, FileUpdateChange};
use similar::TextDiff;

use super::plan::{Content, Plan};

/// After this a correct diff will do, even if it is not the shortest.
const DIFF_TIME: Duration = Duration::from_millis(200);

pub(super) fn describe(path: &Path, kind: ChangeKind, old: &Content, new: &Content) -> FileUpdateChange {
    let diff = match kind {
        ChangeKind::Add => text(new).into_owned(),
        ChangeKind::Delete => text(old).into_owned(),
        ChangeKind::Update { .. } => hunks(old, new),
    };
    FileUpdateChange { path: path.into(), kind, diff }
}

fn text(content: &Content) -> Cow<'_, str> {
    let bytes = content.as_ref().map_or(&[][..], |bytes| bytes);
    match encoding_rs::Encoding::for_bom(bytes) {
        Some((encoding, _)) if encoding != encoding_rs::UTF_8 => encoding.decode(bytes).0,
        _ => String::from_utf8_lossy(bytes),
    }
}

fn hunks(old: &Content, new: &Content) -> String {
    TextDiff::configure().timeout(DIFF_TIME).diff_lines(&*text(old), &*text(new)).unified_diff().to_string()
}

/// All that a turn's patches have changed, as one diff from the files as the turn found them.
#[derive(Default)]
pub struct TurnDiff {
    /// Each file's first content, and its diff from that.
    files: BTreeMap<PathBuf, (Content, String)>,
}

impl TurnDiff {
    /// Takes in a committed plan, and returns the whole diff, with paths relative to `root`.
    pub fn add(&mut self, plan: &Plan, root: &Path) -> String {
        for (path, (before, after)) in &plan.files {
            let (first, diff) = self.files.entry(path.clone()).or_insert_with(|| (before.clone(), String::new()));
            *diff = git_diff(path.strip_prefix(root).unwrap_or(path), first, after);
        }
        self.files.values().map(|(_, diff)| diff.as_str()).collect()
    }
}

fn git_diff(path: &Path, old: &Content, new: &Content) -> String {
    let (a, b) = (format!("a/{}", path.display()), format!("b/{}", path.display()));
    let (mode, from, to) = match (old, new) {
        _ if old == new => return String::new(),
        (None, _) => ("new file mode 100644\n", "/dev/null", &*b),
        (_, None) => ("deleted file mode 100644\n", &*a, "/dev/null"),
        _ => ("", &*a, &*b),
    };
    format!("diff --git {a} {b}\n{mode}--- {from}\n+++ {to}\n{}", hunks(old, new))
}
