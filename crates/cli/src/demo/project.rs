//! The small project with a failing test that the demos work on.

use std::{fs, io, path::Path};

pub(super) const TESTS: &str = include_str!("project/test.sh");

pub(super) fn write(folder: &Path) -> io::Result<()> {
    fs::write(folder.join("calendar.sh"), include_str!("project/calendar.sh"))?;
    fs::write(folder.join("test.sh"), TESTS)
}
