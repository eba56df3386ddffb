//! Reading text files as people save them.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
};

use crate::ConfigError;

const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, PartialEq)]
pub struct TextFile {
    pub path: PathBuf,
    pub text: String,
}

/// Reads a file of at most 1 MiB, in UTF-8 or whatever its byte-order mark says. A missing file gives `None`.
pub fn read_text(path: &Path) -> Result<Option<TextFile>, ConfigError> {
    match read_bounded(path) {
        Ok(bytes) => Ok(Some(TextFile { path: path.into(), text: encoding_rs::UTF_8.decode(&bytes).0.into_owned() })),
        Err(error) if is_missing(&error) => Ok(None),
        Err(source) => Err(ConfigError::Read { path: path.into(), source }),
    }
}

fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    // A repository can link any name to a pipe, and opening that would block for good.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("it is larger than 1 MiB"));
    }
    Ok(bytes)
}

/// Every `rules/*.rules` file of a folder, in the order of their names.
pub(crate) fn read_rule_files(folder: &Path) -> Result<Vec<TextFile>, ConfigError> {
    let path = folder.join("rules");
    let listed = fs::read_dir(&path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = match listed {
        Ok(paths) => paths,
        Err(error) if is_missing(&error) => return Ok(Vec::new()),
        Err(source) => return Err(ConfigError::Read { path, source }),
    };
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "rules"));
    paths.sort();
    paths.iter().filter_map(|path| read_text(path).transpose()).collect()
}

fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}
