//! Changes as people read them.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use latigo_protocol::{ChangeKind, FileUpdateChange};
use similar::TextDiff;

use super::plan::{Content, Plan};

/// After this a correct diff will do, even if it is not the shortest.
const DIFF_TIME: Duration = Duration::from_millis(200);
const MAX_SHOWN_FILE_BYTES: usize = 2 << 20;
/// A command can unpack a whole tree, and the diff is sent whole after each change.
const MAX_BYTES_OF_COMMANDS: usize = 1 << 20;

pub(super) fn describe(path: &Path, kind: ChangeKind, old: &Content, new: &Content) -> FileUpdateChange {
    let diff = match kind {
        ChangeKind::Add => text(new).into_owned(),
        ChangeKind::Delete if is_readable(old) => text(old).into_owned(),
        ChangeKind::Delete => String::new(),
        ChangeKind::Update { .. } if old == new => String::new(),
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

/// All that a turn has changed, as one diff from the files as the turn found them.
#[derive(Default)]
pub struct TurnDiff {
    /// Each file's first content, and its diff from that.
    files: BTreeMap<PathBuf, (Content, String)>,
    /// The size of all that commands have brought in.
    bytes_of_commands: usize,
}

impl TurnDiff {
    /// Takes in a committed plan. Paths are shown relative to `root`.
    pub fn add_patch(&mut self, plan: &Plan, root: &Path) {
        plan.files.iter().for_each(|(path, (before, after))| self.add(path, before, after, root));
    }

    /// Whether a change that a command made to this file would be shown.
    pub fn has_room_for(&self, path: &Path) -> bool {
        self.bytes_of_commands < MAX_BYTES_OF_COMMANDS || self.files.contains_key(path)
    }

    pub fn add_change(&mut self, path: &Path, before: Option<Vec<u8>>, after: Option<Vec<u8>>, root: &Path) {
        let is_new = !self.files.contains_key(path);
        self.add(path, &before.map(Arc::new), &after.map(Arc::new), root);
        // The first content is only held, and not sent, so it counts for less.
        if is_new {
            let (first, diff) = &self.files[path];
            self.bytes_of_commands += diff.len() + first.as_ref().map_or(0, |bytes| bytes.len() / 16);
        }
    }

    pub fn text(&self) -> String {
        self.files.values().map(|(_, diff)| diff.as_str()).collect()
    }

    fn add(&mut self, path: &Path, before: &Content, after: &Content, root: &Path) {
        let (first, diff) = self.files.entry(path.into()).or_insert_with(|| (before.clone(), String::new()));
        *diff = git_diff(path.strip_prefix(root).unwrap_or(path), first, after);
    }
}

/// Whether there is anything in its lines for a person to read.
fn is_readable(content: &Content) -> bool {
    content.as_ref().is_none_or(|bytes| {
        bytes.len() <= MAX_SHOWN_FILE_BYTES && (!bytes.contains(&0) || encoding_rs::Encoding::for_bom(bytes).is_some())
    })
}

fn git_diff(path: &Path, old: &Content, new: &Content) -> String {
    let (a, b) = (format!("a/{}", path.display()), format!("b/{}", path.display()));
    let (mode, from, to) = match (old, new) {
        _ if old == new => return String::new(),
        (None, _) => ("new file mode 100644\n", "/dev/null", &*b),
        (_, None) => ("deleted file mode 100644\n", &*a, "/dev/null"),
        _ => ("", &*a, &*b),
    };
    if !is_readable(old) || !is_readable(new) {
        return format!("diff --git {a} {b}\n{mode}Binary files {from} and {to} differ\n");
    }
    format!("diff --git {a} {b}\n{mode}--- {from}\n+++ {to}\n{}", hunks(old, new))
}
