//! A session's modes: plan mode, and the three sandboxes. When to ask stays as the user has configured it.

use std::path::PathBuf;

use agent_client_protocol_schema::v1::{SessionMode, SessionModeId, SessionModeState};
use latigo_core::{Error, Harness, Thread, ThreadOptions};
use latigo_protocol::{ModeKind, SandboxPolicy};

const PLAN: &str = "plan";
const MODES: [(&str, &str, &str); 4] = [
    (PLAN, "Plan", "Reads, asks and proposes a plan. Nothing can be changed"),
    ("read-only", "Read only", "Needs approval to change anything"),
    ("workspace-write", "Edit", "Changes the workspace, and needs approval for the network and other folders"),
    ("danger-full-access", "Full access", "Runs commands with no sandbox"),
];

pub(crate) fn state(thread: &Thread) -> SessionModeState {
    let settings = thread.settings();
    let current = match (settings.collaboration_mode.mode, settings.sandbox_policy) {
        (ModeKind::Plan, _) => PLAN.into(),
        (_, SandboxPolicy::ExternalSandbox { .. }) => SandboxPolicy::DangerFullAccess.to_string(),
        (_, sandbox) => sandbox.to_string(),
    };
    let modes = MODES.map(|(id, name, description)| SessionMode::new(id, name).description(description));
    SessionModeState::new(current, modes.into())
}

/// A turn that is running takes the mode up at its next step.
pub(crate) async fn set(
    harness: &Harness,
    thread: &Thread,
    mode: &SessionModeId,
    extra_roots: &[PathBuf],
) -> Result<(), Error> {
    if *mode.0 == *PLAN {
        return thread.update_settings(ModeKind::Plan.into()).await;
    }
    let mut options = ThreadOptions { extra_roots: extra_roots.into(), ..ThreadOptions::default() };
    options.choices.sandbox = Some(mode.0.parse().map_err(|_| Error::Invalid("there is no such mode"))?);
    harness.resume_thread(thread.id(), options).await?.update_settings(ModeKind::Default.into()).await
}
