//! What the user has typed before, in this run and earlier ones: a file with one JSON string a line.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

/// Only so much of the end of the file is read.
const RECALLED_BYTES: u64 = 1 << 20;

pub(crate) struct History {
    file: Option<PathBuf>,
    /// Oldest first. The file is read when they are first wanted.
    entries: Option<Vec<String>>,
}

impl History {
    pub(crate) fn new(file: Option<PathBuf>) -> Self {
        Self { file, entries: None }
    }

    pub(crate) fn entries(&mut self) -> &mut Vec<String> {
        self.entries.get_or_insert_with(|| self.file.as_deref().and_then(|file| read(file).ok()).unwrap_or_default())
    }

    pub(crate) fn add(&mut self, text: &str) {
        if text.trim().is_empty() {
            return;
        }
        let is_saved = self.file.as_deref().is_some_and(|file| append(file, text).is_ok());
        // Without a file that can be written, it is still remembered for this run.
        if !is_saved || self.entries.is_some() {
            self.entries().push(text.into());
            self.entries().dedup();
        }
    }
}

fn read(path: &Path) -> io::Result<Vec<String>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(RECALLED_BYTES)))?;
    file.read_to_end(&mut bytes)?;
    let mut entries: Vec<String> =
        bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect();
    entries.dedup();
    Ok(entries)
}

/// One write, so that two apps can share the file.
fn append(path: &Path, text: &str) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    let line = serde_json::to_string(text)? + "\n";
    File::options().create(true).append(true).mode(0o600).open(path)?.write_all(line.as_bytes())
}
