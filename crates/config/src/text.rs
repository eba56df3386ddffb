//! Reading text files as people save them, and writing them back the same way.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read, Write},
    path::{Path, PathBuf},
};

use crate::{ConfigError, fault::line_at};

const MAX_FILE_BYTES: u64 = 1 << 20;
/// A project's are read before it is trusted.
const MAX_RULE_FILES: usize = 100;
const MAX_LINKS: usize = 40;

#[derive(Debug, Clone, PartialEq)]
pub struct TextFile {
    pub path: PathBuf,
    pub text: String,
}

/// Reads a file of at most 1 MiB, in UTF-8 or whatever its byte-order mark says. Each line of the text ends in a plain
/// line feed. A missing file gives `None`.
pub fn read_text(path: &Path) -> Result<Option<TextFile>, ConfigError> {
    Ok(read_with_style(path)?.map(|(file, _)| file))
}

/// How a file was saved, apart from its text.
#[derive(Default)]
pub(crate) struct Style {
    byte_order_mark: bool,
    crlf: bool,
}

/// A missing file reads as an empty one.
pub(crate) fn read_for_editing(path: &Path) -> Result<(TextFile, Style), ConfigError> {
    Ok(read_with_style(path)?
        .unwrap_or_else(|| (TextFile { path: path.into(), text: String::new() }, Style::default())))
}

fn read_with_style(path: &Path) -> Result<Option<(TextFile, Style)>, ConfigError> {
    let bytes = match read_bounded(path) {
        Ok(bytes) => bytes,
        Err(error) if is_missing(&error) => return Ok(None),
        Err(source) => return Err(ConfigError::Read { path: path.into(), source }),
    };
    let (saved, _, is_lossy) = encoding_rs::UTF_8.decode(&bytes);
    let text = saved.replace("\r\n", "\n").replace('\r', "\n");
    // With one letter lost, a path to hide or a command to forbid would quietly match nothing.
    if let Some(offset) = text.find(|c| c == '\0' || is_lossy && c == char::REPLACEMENT_CHARACTER) {
        return Err(ConfigError::NotUtf8 { path: path.into(), line: line_at(&text, offset) });
    }
    let style =
        Style { byte_order_mark: encoding_rs::Encoding::for_bom(&bytes).is_some(), crlf: saved.contains("\r\n") };
    Ok(Some((TextFile { path: path.into(), text }, style)))
}

impl Style {
    pub(crate) fn apply(&self, text: &str) -> String {
        let mark = if self.byte_order_mark { "\u{feff}" } else { "" };
        format!("{mark}{}", text.replace('\n', if self.crlf { "\r\n" } else { "\n" }))
    }
}

/// Replaces a file whole or not at all. A link is followed and the mode is kept; a new file is for its owner alone.
pub(crate) fn replace_file(path: &Path, text: &str) -> Result<(), ConfigError> {
    let replace = || {
        if text.len() as u64 > MAX_FILE_BYTES {
            return Err(io::Error::other("it would be larger than 1 MiB"));
        }
        // Not `canonicalize`, because the link may lead to a file that is yet to be made.
        let links =
            std::iter::successors(Some(path.to_owned()), |link| Some(link.parent()?.join(link.read_link().ok()?)));
        let target = links.take(MAX_LINKS).last().unwrap_or_default();
        let folder = target.parent().unwrap_or(&target);
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        match fs::metadata(&target).map(|metadata| metadata.permissions()) {
            Ok(mode) if mode.readonly() => return Err(io::Error::other("it is read-only")),
            Ok(mode) => file.as_file().set_permissions(mode)?,
            Err(error) if is_missing(&error) => {}
            Err(error) => return Err(error),
        }
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&target)?;
        Ok(())
    };
    replace().map_err(|source| ConfigError::Write { path: path.into(), source })
}

fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    // A repository can link any name to a pipe, and opening that would block for good.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::with_capacity(metadata.len().min(MAX_FILE_BYTES) as usize + 1);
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
    if paths.len() > MAX_RULE_FILES {
        let source = io::Error::other(format!("it has more than {MAX_RULE_FILES} rules files"));
        return Err(ConfigError::Read { path, source });
    }
    paths.sort();
    paths.iter().filter_map(|path| read_text(path).transpose()).collect()
}

fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}
