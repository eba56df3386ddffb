//! The macOS sandbox profile for a set of rules.

use std::{
    collections::BTreeSet,
    fmt::Write,
    path::{Path, PathBuf},
};

use crate::{Access, Rules};

const BASE: &str = include_str!("seatbelt_base.sb");
const NETWORK: &str = include_str!("seatbelt_network.sb");

#[derive(Debug)]
pub struct SeatbeltProfile {
    pub text: String,
    /// The values of `PATH_0`, `PATH_1` and so on. Passed as parameters, no file name can be read as profile text.
    pub paths: Vec<PathBuf>,
}

impl SeatbeltProfile {
    pub fn new(rules: &Rules) -> Self {
        let mut profile = Self { text: [BASE, if rules.network { NETWORK } else { "" }].concat(), paths: Vec::new() };
        // The last rule that matches wins, and deeper paths come later.
        for (path, access) in rules.paths.iter().filter(|(path, _)| !rules.new_repositories.contains(path)) {
            let verdicts: &[&str] = match access {
                Access::Write => &["allow file-read* file-write*"],
                Access::Read => &["allow file-read*", "deny file-write*"],
                Access::Hidden => &["deny file-read-data file-read-xattr file-write*"],
            };
            profile.add(verdicts, "subpath", path);
        }
        let roots = rules.paths.iter().filter(|(_, access)| **access == Access::Write).map(|(root, _)| root.as_path());
        for folder in roots.chain(rules.folders_to_pin()).collect::<BTreeSet<_>>() {
            profile.add(&["deny file-write-unlink"], "literal", folder);
        }
        profile
    }

    fn add(&mut self, verdicts: &[&str], filter: &str, path: &Path) {
        for verdict in verdicts {
            writeln!(self.text, "({verdict} ({filter} (param \"PATH_{}\")))", self.paths.len()).ok();
        }
        self.paths.push(path.into());
    }
}
