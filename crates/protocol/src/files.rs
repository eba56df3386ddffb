//! A client's own access to the server's files.

use std::path::PathBuf;

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

use crate::{AbsolutePath, Base64, scalar::or_default};

#[apply(wire!)]
pub struct FuzzyFileSearchParams {
    pub query: String,
    pub roots: Vec<PathBuf>,
}

#[apply(wire!)]
pub struct FuzzyFileSearchResponse {
    pub files: Vec<FileMatch>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct FileMatch {
    pub root: PathBuf,
    /// Relative to `root`.
    pub path: String,
    pub file_name: String,
    pub match_type: MatchType,
    pub score: u32,
    /// The characters of `path` that matched.
    pub indices: Vec<u32>,
}

#[apply(wire!)]
#[derive(Copy)]
pub enum MatchType {
    File,
    Directory,
}

#[apply(wire!)]
pub struct FsReadFileParams {
    pub path: AbsolutePath,
}

#[apply(wire!)]
pub struct FsReadFileResponse {
    pub data_base64: Base64,
}

#[apply(wire!)]
pub struct FsWriteFileParams {
    pub path: AbsolutePath,
    pub data_base64: Base64,
}

#[apply(wire!)]
pub struct FsCreateDirectoryParams {
    pub path: AbsolutePath,
    /// True unless given.
    pub recursive: Option<bool>,
}

#[apply(wire!)]
pub struct FsCreateUniqueDirectoryParams {
    /// The name to try first. If it is taken, a suffix is added.
    pub path: AbsolutePath,
    /// The ancestor of `path` up to which symlinks are followed. None is followed otherwise.
    pub resolve_symlinks_through: Option<AbsolutePath>,
    #[serde(default, deserialize_with = "or_default")]
    pub subdirectories: Vec<String>,
}

#[apply(wire!)]
pub struct FsCreateUniqueDirectoryResponse {
    pub path: PathBuf,
    pub subdirectories_created: bool,
}

#[apply(wire!)]
pub struct FsGetMetadataParams {
    pub path: AbsolutePath,
}

#[apply(wire!)]
pub struct FsGetMetadataResponse {
    pub is_directory: bool,
    pub is_file: bool,
    pub is_symlink: bool,
    pub size_bytes: u64,
    pub created_at_ms: i64,
    pub modified_at_ms: i64,
}

#[apply(wire!)]
pub struct FsReadDirectoryParams {
    pub path: AbsolutePath,
}

#[apply(wire!)]
pub struct FsReadDirectoryResponse {
    pub entries: Vec<DirectoryEntry>,
}

#[apply(wire!)]
pub struct DirectoryEntry {
    pub file_name: String,
    pub is_directory: bool,
    pub is_file: bool,
}

#[apply(wire!)]
pub struct FsRemoveParams {
    pub path: AbsolutePath,
    /// True unless given.
    pub recursive: Option<bool>,
    /// Whether a missing path is fine. True unless given.
    pub force: Option<bool>,
}

#[apply(wire!)]
pub struct FsCopyParams {
    pub source_path: AbsolutePath,
    pub destination_path: AbsolutePath,
    #[serde(default, deserialize_with = "or_default")]
    pub recursive: bool,
}

#[apply(wire!)]
pub struct FsWatchParams {
    pub watch_id: String,
    pub path: AbsolutePath,
}

#[apply(wire!)]
pub struct FsWatchResponse {
    pub path: PathBuf,
}

#[apply(wire!)]
pub struct FsUnwatchParams {
    pub watch_id: String,
}

#[apply(wire!)]
pub struct FsChangedNotification {
    pub watch_id: String,
    pub changed_paths: Vec<PathBuf>,
}
