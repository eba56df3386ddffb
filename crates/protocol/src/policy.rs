//! What the agent may do, and when it must ask.

use std::{fmt, path::PathBuf, str::FromStr};

use macro_rules_attribute::apply;
use serde::{Deserialize, Deserializer, Serialize, de::IntoDeserializer};

use crate::scalar::or_default;

/// When the user is asked for approval.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case", from = "ApprovalPolicySpelling")]
pub enum ApprovalPolicy {
    /// Before anything that is not a plain read.
    Untrusted,
    /// When the sandbox made a command fail, to run it again outside.
    OnFailure,
    /// When the model asks to leave the sandbox.
    #[default]
    OnRequest,
    /// Never: whatever would need approval is refused.
    Never,
    /// As `OnRequest`, for the kinds of question that are switched on. The rest are refused.
    Granular(GranularApprovals),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct GranularApprovals {
    pub sandbox_approval: bool,
    pub rules: bool,
    pub mcp_elicitations: bool,
    pub request_permissions: bool,
}

/// Older clients send `reject`, which names the questions to switch off.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum ApprovalPolicySpelling {
    Untrusted,
    OnFailure,
    OnRequest,
    Never,
    Granular(GranularApprovals),
    Reject(GranularApprovals),
}

impl From<ApprovalPolicySpelling> for ApprovalPolicy {
    fn from(spelling: ApprovalPolicySpelling) -> Self {
        match spelling {
            ApprovalPolicySpelling::Untrusted => Self::Untrusted,
            ApprovalPolicySpelling::OnFailure => Self::OnFailure,
            ApprovalPolicySpelling::OnRequest => Self::OnRequest,
            ApprovalPolicySpelling::Never => Self::Never,
            ApprovalPolicySpelling::Granular(asked) => Self::Granular(asked),
            ApprovalPolicySpelling::Reject(rejected) => Self::Granular(GranularApprovals {
                sandbox_approval: !rejected.sandbox_approval,
                rules: !rejected.rules,
                mcp_elicitations: !rejected.mcp_elicitations,
                request_permissions: !rejected.request_permissions,
            }),
        }
    }
}

impl ApprovalPolicy {
    /// The policy as clients are told it. Their schema has no `on-failure`, and they decode strictly.
    pub fn reported(self) -> Self {
        if self == Self::OnFailure { Self::OnRequest } else { self }
    }
}

impl FromStr for ApprovalPolicy {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}

/// A sandbox policy by name. Configuration supplies the details.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SandboxMode {
    #[default]
    ReadOnly,
    WorkspaceWrite,
    DangerFullAccess,
}

impl SandboxMode {
    /// The mode behind one of the built-in permission profiles.
    pub fn from_profile(profile: &str) -> Option<Self> {
        match profile {
            ":read-only" => Some(Self::ReadOnly),
            ":workspace" => Some(Self::WorkspaceWrite),
            ":danger-full-access" => Some(Self::DangerFullAccess),
            _ => None,
        }
    }
}

impl FromStr for SandboxMode {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}

#[apply(tagged!)]
pub enum SandboxPolicy {
    ReadOnly {
        #[serde(default, deserialize_with = "or_default")]
        network_access: bool,
        #[serde(default, skip_serializing)]
        #[schemars(skip)]
        access: FullReadAccess,
    },
    WorkspaceWrite(WorkspaceWrite),
    DangerFullAccess,
    /// Latigo itself already runs in a sandbox, such as a container, and adds none.
    ExternalSandbox {
        #[serde(default, deserialize_with = "or_default")]
        network_access: NetworkAccess,
    },
}

#[apply(wire!)]
#[derive(Default)]
#[serde(default)]
pub struct WorkspaceWrite {
    #[serde(deserialize_with = "or_default")]
    pub writable_roots: Vec<PathBuf>,
    #[serde(deserialize_with = "or_default")]
    pub network_access: bool,
    #[serde(deserialize_with = "or_default")]
    pub exclude_tmpdir_env_var: bool,
    #[serde(deserialize_with = "or_default")]
    pub exclude_slash_tmp: bool,
    #[serde(skip_serializing)]
    #[schemars(skip)]
    pub read_only_access: FullReadAccess,
}

#[apply(wire!)]
#[derive(Copy, Default)]
pub enum NetworkAccess {
    #[default]
    Restricted,
    Enabled,
}

/// Older clients can confine reading to listed folders. That is not enforced here, so it is refused, not ignored.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct FullReadAccess;

impl<'de> Deserialize<'de> for FullReadAccess {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let access = serde_json::Value::deserialize(deserializer)?;
        if access.is_null() || access["type"] == "fullAccess" {
            return Ok(Self);
        }
        Err(serde::de::Error::custom("restricted read access is not supported; hide paths with `sandbox.deny_read`"))
    }
}

impl Default for SandboxPolicy {
    fn default() -> Self {
        Self::READ_ONLY
    }
}

impl SandboxPolicy {
    pub const READ_ONLY: Self = Self::ReadOnly { network_access: false, access: FullReadAccess };

    /// This policy with no right to write.
    pub fn read_only(&self) -> Self {
        Self::ReadOnly { network_access: self.has_network(), access: FullReadAccess }
    }

    pub fn has_network(&self) -> bool {
        match self {
            Self::ReadOnly { network_access, .. } => *network_access,
            Self::WorkspaceWrite(workspace) => workspace.network_access,
            Self::DangerFullAccess => true,
            Self::ExternalSandbox { network_access } => *network_access == NetworkAccess::Enabled,
        }
    }
}

impl fmt::Display for SandboxPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ReadOnly { .. } => "read-only",
            Self::WorkspaceWrite(_) => "workspace-write",
            Self::DangerFullAccess => "danger-full-access",
            Self::ExternalSandbox { .. } => "external-sandbox",
        })
    }
}

/// Who answers approvals. It is always the user.
#[apply(wire!)]
#[derive(Copy)]
pub enum ApprovalsReviewer {
    User,
}
