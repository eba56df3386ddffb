//! The sandbox policy that the keys name.

use latigo_protocol::{SandboxMode, SandboxPolicy, WorkspaceWrite};

use crate::{ConfigError, Keys};

impl Keys {
    /// The sandbox mode that these keys name, if they name one.
    pub fn named_sandbox_mode(&self) -> Result<Option<SandboxMode>, ConfigError> {
        let profile = self.default_permissions.as_deref();
        let of_profile =
            |name| SandboxMode::from_profile(name).ok_or_else(|| ConfigError::unknown_permission_profile(name));
        Ok(self.sandbox_mode.or(profile.map(of_profile).transpose()?))
    }

    /// The policy that `mode` stands for.
    pub fn sandbox_policy(&self, mode: SandboxMode) -> SandboxPolicy {
        let mut policy = match mode {
            SandboxMode::ReadOnly => SandboxPolicy::READ_ONLY,
            SandboxMode::WorkspaceWrite => SandboxPolicy::WorkspaceWrite(WorkspaceWrite::default()),
            SandboxMode::DangerFullAccess => SandboxPolicy::DangerFullAccess,
        };
        self.adjust_sandbox_policy(&mut policy);
        policy
    }

    /// Applies whichever keys of `[sandbox_workspace_write]` are set.
    pub fn adjust_sandbox_policy(&self, policy: &mut SandboxPolicy) {
        let SandboxPolicy::WorkspaceWrite(workspace) = policy else { return };
        let keys = &self.sandbox_workspace_write;
        if let Some(roots) = &keys.writable_roots {
            workspace.writable_roots.clone_from(roots);
        }
        workspace.network_access = keys.network_access.unwrap_or(workspace.network_access);
        workspace.exclude_slash_tmp = keys.exclude_slash_tmp.unwrap_or(workspace.exclude_slash_tmp);
        workspace.exclude_tmpdir_env_var = keys.exclude_tmpdir_env_var.unwrap_or(workspace.exclude_tmpdir_env_var);
    }
}
