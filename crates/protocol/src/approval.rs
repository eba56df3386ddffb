//! Questions that the server asks before the agent goes past its sandbox, and their answers.

use std::path::PathBuf;

use macro_rules_attribute::apply;

use crate::{CommandAction, ItemId, ThreadId, TurnId, scalar::or_default};

/// What every approval request says.
#[apply(wire!)]
pub struct ApprovalSubject {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub item_id: ItemId,
    pub started_at_ms: i64,
    pub reason: Option<String>,
}

#[apply(wire!)]
pub struct CommandApprovalParams {
    #[serde(flatten)]
    pub subject: ApprovalSubject,
    pub command: String,
    pub cwd: PathBuf,
    pub command_actions: Vec<CommandAction>,
    /// The prefix that "always allow" would remember.
    pub proposed_execpolicy_amendment: Option<Vec<String>>,
    pub available_decisions: Vec<Decision>,
    /// Set when a running command wants a host that is not on the network allowlist. `command` and `reason` say so too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network_approval_context: Option<NetworkApprovalContext>,
}

#[apply(wire!)]
pub struct NetworkApprovalContext {
    pub host: String,
    pub protocol: NetworkProtocol,
}

#[apply(wire!)]
#[derive(Copy)]
pub enum NetworkProtocol {
    Http,
    /// A tunnel, whatever goes through it.
    Https,
    /// Only other servers send this.
    Socks5Tcp,
    /// Only other servers send this.
    Socks5Udp,
}

/// The diff is in the `fileChange` item, which has already started.
#[apply(wire!)]
pub struct FileChangeApprovalParams {
    #[serde(flatten)]
    pub subject: ApprovalSubject,
}

#[apply(wire!)]
#[derive(Default)]
pub struct ApprovalResponse {
    pub decision: Decision,
}

#[apply(wire!)]
#[derive(Default)]
pub enum Decision {
    Accept,
    /// Also accept the same command, the same host, or changes to the same files, while the thread stays loaded.
    AcceptForSession,
    /// Also accept every later command that starts with these words.
    AcceptWithExecpolicyAmendment {
        execpolicy_amendment: Vec<String>,
    },
    /// An answer about one host. Latigo does not offer it; for the command at hand it counts as `allow` or `deny` says.
    ApplyNetworkPolicyAmendment {
        network_policy_amendment: NetworkPolicyAmendment,
    },
    /// Refuse, and let the turn go on.
    #[default]
    Decline,
    /// Refuse, and end the turn.
    Cancel,
}

#[apply(wire!)]
pub struct NetworkPolicyAmendment {
    pub host: String,
    pub action: NetworkAction,
}

#[apply(wire!)]
#[derive(Copy)]
pub enum NetworkAction {
    Allow,
    Deny,
}

#[apply(wire!)]
pub struct PermissionsApprovalParams {
    #[serde(flatten)]
    pub subject: ApprovalSubject,
    pub cwd: PathBuf,
    pub permissions: Permissions,
}

#[apply(wire!)]
#[derive(Default)]
pub struct PermissionsResponse {
    /// The part of the request that is granted.
    pub permissions: Permissions,
    #[serde(default, deserialize_with = "or_default")]
    pub scope: GrantScope,
}

#[apply(wire!)]
#[derive(Copy, Default)]
pub enum GrantScope {
    #[default]
    Turn,
    Session,
}

/// Rights on top of the sandbox policy.
#[apply(wire!)]
#[derive(Default)]
#[serde(default)]
pub struct Permissions {
    #[serde(alias = "file_system", deserialize_with = "or_default")]
    pub file_system: FileSystemPermissions,
    #[serde(deserialize_with = "or_default")]
    pub network: NetworkPermissions,
}

#[apply(wire!)]
#[derive(Default)]
#[serde(default)]
pub struct FileSystemPermissions {
    #[serde(deserialize_with = "or_default")]
    pub read: Vec<PathBuf>,
    #[serde(deserialize_with = "or_default")]
    pub write: Vec<PathBuf>,
}

#[apply(wire!)]
#[derive(Default)]
#[serde(default)]
pub struct NetworkPermissions {
    #[serde(deserialize_with = "or_default")]
    pub enabled: bool,
}
