//! Trusting a project's own config, rules and hooks.

use std::path::PathBuf;

use macro_rules_attribute::apply;

#[apply(wire!)]
#[derive(Default)]
pub struct TrustListParams {
    /// A folder in the project. When absent, the server's.
    pub cwd: Option<PathBuf>,
}

#[apply(wire!)]
pub struct TrustListResponse {
    /// The settings folders that are ignored for now, outermost first.
    pub untrusted: Vec<UntrustedFolder>,
}

#[apply(wire!)]
pub struct UntrustedFolder {
    pub path: PathBuf,
    pub files: Vec<UntrustedFile>,
    /// Names exactly these files with this text.
    pub digest: String,
}

#[apply(wire!)]
pub struct UntrustedFile {
    pub path: PathBuf,
    pub text: String,
}

/// Is refused if the folder's files are no longer those that were listed.
#[apply(wire!)]
pub struct TrustGrantParams {
    pub path: PathBuf,
    pub digest: String,
}
