//! The `apply_patch` format: all of a patch happens or none of it, and bytes that it does not touch never change.
//!
//! A patch is parsed, [planned](Plan) against the files as they are, shown for approval, and
//! [committed](Plan::commit).

mod commit;
mod diff;
mod edit;
mod invocation;
mod parse;
mod plan;
mod seek;

use std::{io, path::PathBuf};

pub use diff::TurnDiff;
pub use invocation::{Invocation, PROGRAM_NAMES};
pub(crate) use plan::MAX_FILE_BYTES;
pub use plan::Plan;

/// The format as a Lark grammar, for models that can be held to one.
pub const GRAMMAR: &str = include_str!("grammar.lark");

#[derive(Debug, thiserror::Error)]
pub enum PatchError {
    #[error("apply_patch verification failed: line {line} of the patch: {problem}")]
    Syntax { line: usize, problem: String },
    #[error("apply_patch verification failed: {path}, hunk {number}: {problem}")]
    Hunk { path: PathBuf, number: usize, problem: String },
    #[error("apply_patch verification failed: {path}: {source}")]
    Unusable { path: PathBuf, source: io::Error },
    #[error("apply_patch failed and changed nothing: {path}: {source}")]
    RolledBack { path: PathBuf, source: io::Error },
    #[error("apply_patch failed at {path} ({source}), and {stuck} could not be put back; check the files by hand")]
    HalfApplied { path: PathBuf, source: io::Error, stuck: PathBuf },
}
