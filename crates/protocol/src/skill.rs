//! Skills: instructions that the model is told of by name, and reads when it needs them.

use std::path::PathBuf;

use macro_rules_attribute::apply;

use crate::{AbsolutePath, scalar::or_default};

#[apply(wire!)]
pub struct SkillMetadata {
    pub name: String,
    pub description: String,
    pub short_description: Option<String>,
    /// Its `SKILL.md`.
    pub path: PathBuf,
    pub scope: SkillScope,
    pub enabled: bool,
}

#[apply(wire!)]
#[derive(Copy)]
pub enum SkillScope {
    Repo,
    User,
    Admin,
}

/// A file that could not be loaded.
#[apply(wire!)]
pub struct FileProblem {
    pub path: PathBuf,
    /// Names the file, and the line if there is one.
    pub message: String,
}

#[apply(wire!)]
#[derive(Default)]
pub struct SkillsListParams {
    /// When empty, the server's folder.
    #[serde(default, deserialize_with = "or_default")]
    pub cwds: Vec<PathBuf>,
}

#[apply(wire!)]
pub struct SkillsListResponse {
    pub data: Vec<SkillsListEntry>,
}

#[apply(wire!)]
pub struct SkillsListEntry {
    pub cwd: PathBuf,
    pub skills: Vec<SkillMetadata>,
    pub errors: Vec<FileProblem>,
}

/// Names a skill by `path` or by `name`.
#[apply(wire!)]
pub struct SkillsConfigWriteParams {
    pub path: Option<AbsolutePath>,
    pub name: Option<String>,
    pub enabled: bool,
}

#[apply(wire!)]
pub struct SkillsConfigWriteResponse {
    pub effective_enabled: bool,
}

#[apply(wire!)]
pub struct SkillsExtraRootsSetParams {
    pub extra_roots: Vec<AbsolutePath>,
}
