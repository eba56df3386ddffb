//! The operator's sandbox policy is a ceiling. A user may choose it, or a narrower one.

use std::path::Path;

use latigo_core::{Error, Harness, ThreadOptions};
use latigo_protocol::{SandboxMode, SandboxPolicy, ThreadChoices};
use latigo_store::Settings;

pub(crate) fn mode_of(policy: &SandboxPolicy) -> SandboxMode {
    match policy {
        SandboxPolicy::ReadOnly { .. } => SandboxMode::ReadOnly,
        SandboxPolicy::WorkspaceWrite(_) => SandboxMode::WorkspaceWrite,
        SandboxPolicy::DangerFullAccess | SandboxPolicy::ExternalSandbox { .. } => SandboxMode::DangerFullAccess,
    }
}

/// What the operator's config gives a thread in `cwd`, under `wanted` if that is the narrower sandbox.
pub(crate) fn operators_settings(
    harness: &Harness,
    cwd: &Path,
    wanted: Option<SandboxMode>,
) -> Result<Settings, Error> {
    let under = |sandbox| {
        let choices = ThreadChoices { cwd: Some(cwd.into()), sandbox, ..ThreadChoices::default() };
        harness.settings_for(&ThreadOptions { choices, ..ThreadOptions::default() })
    };
    let widest = under(None)?;
    // The modes are declared from narrow to wide.
    match wanted.filter(|&mode| (mode as u8) < mode_of(&widest.sandbox_policy) as u8) {
        Some(narrower) => under(Some(narrower)),
        None => Ok(widest),
    }
}
