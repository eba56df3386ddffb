//! What held the agent back, and the flag that would let it go on. With nobody to ask, that is the user's only lever.

use std::path::Path;

use latigo_protocol::{
    ApprovalPolicy, ChangeKind, CommandExecution, FileUpdateChange, ItemStatus, McpToolCall, ModeKind, SandboxPolicy,
    ThreadItem,
};
use latigo_tools::terminal::Denial;

use crate::Scene;

const NEEDS_WRITING: &str = "the sandbox is read-only; pass --sandbox workspace-write";
const UNTRUSTED: &str = "approval_policy is `untrusted` and nobody can be asked; pass -c approval_policy=never";

/// A sentence for the user, if `item` was refused or ran into the sandbox.
pub(crate) fn explain(item: &ThreadItem, scene: &Scene) -> Option<String> {
    let explanation = match item {
        ThreadItem::CommandExecution(command) if command.status == ItemStatus::Declined => {
            Some(declined_command(command, scene).into())
        }
        ThreadItem::CommandExecution(command) => {
            denied_command(command, &scene.sandbox).map(|why| format!("the command probably failed because {why}"))
        }
        ThreadItem::FileChange { changes, status: ItemStatus::Declined, .. } => {
            Some(format!("the patch was not applied: {}", declined_patch(changes, scene)))
        }
        ThreadItem::McpToolCall(call) => declined_tool(call),
        _ => None,
    };
    explanation.map(|usual| match scene.mode {
        _ if scene.is_review => "a review only reads, and no flag lifts that".into(),
        ModeKind::Plan => {
            "the thread is in plan mode, in which nothing can be changed; pass --sandbox to leave it".into()
        }
        ModeKind::Default => usual,
    })
}

/// The output of a command that was not run already says why not.
fn declined_command(command: &CommandExecution, scene: &Scene) -> &'static str {
    match command.aggregated_output.as_deref().unwrap_or_default() {
        why if why.contains("a rule") => "no flag lifts a rule; change it in its rules/*.rules file",
        why if why.contains("hook") => "no flag lifts a hook's refusal",
        _ if scene.approval_policy == ApprovalPolicy::Untrusted => UNTRUSTED,
        _ if matches!(scene.sandbox, SandboxPolicy::ReadOnly { .. }) => {
            "the command asked to leave the read-only sandbox; pass --sandbox workspace-write, or allow it by a rule"
        }
        _ => {
            "the command asked to leave the sandbox; widen that with --add-dir, --allow-commit or \
             -c sandbox_workspace_write.network_access=true, or allow the command by a rule"
        }
    }
}

fn denied_command(command: &CommandExecution, sandbox: &SandboxPolicy) -> Option<&'static str> {
    let output = command.aggregated_output.as_deref()?;
    Some(match (Denial::shown_by(output, command.exit_code, sandbox.has_network())?, sandbox) {
        (_, SandboxPolicy::DangerFullAccess | SandboxPolicy::ExternalSandbox { .. }) => return None,
        (Denial::Files, SandboxPolicy::ReadOnly { .. }) => NEEDS_WRITING,
        (Denial::Files, _) if output.contains(".git/") => ".git is read-only; pass --allow-commit to let git commit",
        (Denial::Files, _) => "only the workspace is writable; pass --add-dir for another folder",
        (Denial::Network, SandboxPolicy::ReadOnly { .. }) => {
            "the network is off; pass --sandbox workspace-write -c sandbox_workspace_write.network_access=true, or \
             --allow-domain HOST if the program honours HTTPS_PROXY"
        }
        (Denial::Network, _) => {
            "the network is off; pass -c sandbox_workspace_write.network_access=true, or --allow-domain HOST if the \
             program honours HTTPS_PROXY"
        }
    })
}

fn declined_patch(changes: &[FileUpdateChange], scene: &Scene) -> String {
    let roots = match &scene.sandbox {
        SandboxPolicy::ReadOnly { .. } => return NEEDS_WRITING.into(),
        SandboxPolicy::WorkspaceWrite(workspace) => {
            [std::slice::from_ref(&scene.cwd), &workspace.writable_roots].concat()
        }
        _ => vec!["/".into()],
    };
    let mut paths = changes.iter().flat_map(|change| match &change.kind {
        ChangeKind::Update { move_path: Some(to) } => vec![&change.path, to],
        _ => vec![&change.path],
    });
    let outside = paths.find(|path| !roots.iter().any(|root| path.starts_with(root)));
    match outside.and_then(|path| path.ancestors().find(|folder| folder.is_dir())).map(Path::display) {
        Some(folder) => format!("it writes outside the workspace; pass --add-dir {folder}"),
        None if scene.approval_policy == ApprovalPolicy::Untrusted => UNTRUSTED.into(),
        None => "it changes a protected folder, such as .git or .codex; name that folder with --add-dir".into(),
    }
}

fn declined_tool(call: &McpToolCall) -> Option<String> {
    let McpToolCall { server, tool, error, result, .. } = call;
    let why = &error.as_ref().filter(|_| result.is_none())?.message;
    (why.contains("needs approval") || why.contains("user declined")).then(|| {
        format!(
            "the tool was not called: it needs approval and nobody can be asked; \
             pass -c 'mcp_servers.{server:?}.tools.{tool:?}.approval_mode=approve'"
        )
    })
}
