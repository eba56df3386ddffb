//! The keys of `config.toml`. Their names are Codex's, apart from the `[sandbox]` table.

use std::{collections::BTreeMap, path::PathBuf};

use latigo_protocol::{ApprovalPolicy, ReasoningSummary, SandboxMode, WebSearchMode};
use serde::{Deserialize, de::IgnoredAny};

use crate::{ProviderKeys, ShellEnvironmentPolicy};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Keys {
    pub model: Option<String>,
    pub model_provider: Option<String>,
    pub model_providers: BTreeMap<String, ProviderKeys>,
    pub openai_base_url: Option<String>,
    pub model_reasoning_effort: Option<String>,
    pub model_reasoning_summary: Option<ReasoningSummary>,
    pub model_context_window: Option<u64>,
    pub model_auto_compact_token_limit: Option<u64>,
    pub compact_prompt: Option<String>,
    pub developer_instructions: Option<String>,
    pub project_doc_max_bytes: Option<usize>,
    pub project_doc_fallback_filenames: Vec<String>,
    /// The most tokens that one reply may take.
    pub model_max_output_tokens: Option<u64>,
    /// The one local provider that `--oss` looks for.
    pub oss_provider: Option<String>,
    /// Lets the model use its provider's web search.
    pub web_search: WebSearchMode,

    pub approval_policy: Option<ApprovalPolicy>,
    pub sandbox_mode: Option<SandboxMode>,
    pub default_permissions: Option<String>,
    pub sandbox_workspace_write: WorkspaceWriteKeys,
    pub sandbox: SandboxKeys,
    pub shell_environment_policy: ShellEnvironmentPolicy,
    pub features: Features,

    pub(crate) hooks: BTreeMap<String, IgnoredAny>,
    pub profile: Option<String>,
    pub(crate) profiles: BTreeMap<String, Keys>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct WorkspaceWriteKeys {
    pub writable_roots: Option<Vec<PathBuf>>,
    pub network_access: Option<bool>,
    pub exclude_tmpdir_env_var: Option<bool>,
    pub exclude_slash_tmp: Option<bool>,
}

/// A misspelt key here would leave a secret readable, so none is ignored.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxKeys {
    /// Paths to hide from tools, beside the usual credential stores.
    pub deny_read: Vec<PathBuf>,
    /// Paths that tools may read although they would be hidden.
    pub allow_read: Vec<PathBuf>,
    /// Lets `git commit` work in the workspace.
    pub allow_commit: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Features {
    /// False takes the shell away from the model.
    pub shell_tool: Option<bool>,
    pub hooks: Option<bool>,
}
