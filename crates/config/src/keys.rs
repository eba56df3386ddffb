//! The keys of `config.toml`. Their names are Codex's, where Codex has the setting.

use std::{collections::BTreeMap, net::IpAddr, path::PathBuf};

use latigo_protocol::{ApprovalPolicy, Budget, Price, ReasoningSummary, SandboxMode, WebSearchMode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::IgnoredAny};

use crate::{
    McpServerKeys, OtelKeys, ProviderKeys, ShellEnvironmentPolicy,
    hook_keys::HookKeys,
    network::{AllowedDomains, Domain},
};

/// The settings of Latigo's `config.toml`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Keys {
    /// The model of new threads.
    pub model: Option<String>,
    /// The model that reviews code, in place of the thread's own. It is asked at the thread's provider.
    pub review_model: Option<String>,
    /// A built-in provider, or a name from `model_providers`.
    pub model_provider: Option<String>,
    /// Providers of your own, and changes to the built-in ones.
    pub model_providers: BTreeMap<String, ProviderKeys>,
    /// Another address for the `openai` provider.
    pub openai_base_url: Option<String>,
    /// How hard the model thinks, such as `low`, `medium` or `high`.
    pub model_reasoning_effort: Option<String>,
    /// How much of its reasoning the model shows.
    pub model_reasoning_summary: Option<ReasoningSummary>,
    /// How many tokens the model can read.
    pub model_context_window: Option<u64>,
    /// The size in tokens at which the context is summarised.
    pub model_auto_compact_token_limit: Option<u64>,
    /// Replaces the request for that summary.
    pub compact_prompt: Option<String>,
    /// Instructions for the model in every new thread.
    pub developer_instructions: Option<String>,
    /// The most that is read of a project's AGENTS.md files together.
    pub project_doc_max_bytes: Option<usize>,
    /// Names to try in a folder that has no AGENTS.md.
    pub project_doc_fallback_filenames: Vec<String>,
    /// The most tokens that one reply may take.
    pub model_max_output_tokens: Option<u64>,
    /// Prices by the name of the model. They come before those in the provider's list.
    pub model_prices: BTreeMap<String, Price>,
    /// The one local provider that `--oss` looks for.
    pub oss_provider: Option<String>,
    /// Lets the model use its provider's web search.
    pub web_search: WebSearchMode,
    /// MCP servers, whose tools the model may use.
    pub mcp_servers: BTreeMap<String, McpServerKeys>,

    pub approval_policy: Option<ApprovalPolicy>,
    pub sandbox_mode: Option<SandboxMode>,
    /// A permission profile, in place of `sandbox_mode`: `:read-only`, `:workspace` or `:danger-full-access`.
    pub default_permissions: Option<String>,
    pub sandbox_workspace_write: WorkspaceWriteKeys,
    pub sandbox: SandboxKeys,
    pub shell_environment_policy: ShellEnvironmentPolicy,
    pub features: Features,
    /// The older place of `features.view_image`.
    pub(crate) tools: ToolKeys,

    /// Allows only this kind of login.
    pub forced_login_method: Option<LoginMethod>,
    #[schemars(skip)]
    pub forced_chatgpt_workspace_id: Option<IgnoredAny>,

    pub(crate) hooks: HookKeys,
    pub skills: SkillKeys,
    pub agents: AgentKeys,
    pub budget: BudgetKeys,
    pub undo: UndoKeys,
    pub otel: OtelKeys,

    /// The profile to apply.
    pub profile: Option<String>,
    /// Named sets of keys, for `profile` or `--profile` to choose from.
    pub(crate) profiles: BTreeMap<String, Keys>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WorkspaceWriteKeys {
    /// Folders that are writable beside the working directory.
    pub writable_roots: Option<Vec<PathBuf>>,
    /// Lets commands use the network.
    pub network_access: Option<bool>,
    /// Leaves `$TMPDIR` out of the writable folders.
    pub exclude_tmpdir_env_var: Option<bool>,
    /// Leaves `/tmp` out of the writable folders.
    pub exclude_slash_tmp: Option<bool>,
}

/// A misspelt key here would leave a secret readable, so none is ignored.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxKeys {
    /// Paths to hide from tools, beside the usual credential stores.
    pub deny_read: Vec<PathBuf>,
    /// Paths that tools may read although they would be hidden.
    pub allow_read: Vec<PathBuf>,
    /// Lets `git commit` work in the workspace.
    pub allow_commit: bool,
    /// The only hosts that commands reach without an approval, whatever `network_access` says.
    pub(crate) allowed_domains: AllowedDomains,
    /// Added to `allowed_domains`. It is what `--allow-domain` sets.
    pub(crate) extra_domains: Vec<Domain>,
    /// Addresses that the allowlist's proxy uses for these names, in place of looking them up.
    pub hosts: BTreeMap<String, IpAddr>,
    /// Passes a name that does not resolve on this machine to your own proxy, although its address cannot be checked.
    pub trust_upstream_lookups: bool,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Features {
    /// False takes the shell away from the model.
    pub shell_tool: Option<bool>,
    /// False takes `view_image` away from the model.
    pub view_image: Option<bool>,
    /// False lets the model ask the user questions in plan mode only.
    pub default_mode_request_user_input: Option<bool>,
    /// False switches every hook off.
    pub hooks: Option<bool>,
    /// False takes sub-agents away from the model.
    pub multi_agent: Option<bool>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SkillKeys {
    /// Skills to switch off or on. The last entry for a skill counts.
    pub config: Vec<SkillSwitch>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SkillSwitch {
    /// The skill's `SKILL.md`, or its folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub enabled: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AgentKeys {
    /// How many sub-agents may be open under one of the user's threads, at all depths together. The default is 6.
    pub max_threads: usize,
    /// How deep they may nest. The default is 1: a sub-agent has none of its own.
    pub max_depth: u32,
}

impl Default for AgentKeys {
    fn default() -> Self {
        Self { max_threads: 6, max_depth: 1 }
    }
}

/// Limits for each turn. A misspelt key here would lift one, so none is ignored.
#[derive(Debug, Default, Clone, Copy, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BudgetKeys {
    /// Requests to the model.
    max_steps: Option<u64>,
    /// Input and output tokens together, cached or not.
    max_tokens: Option<u64>,
    /// US dollars.
    max_cost_usd: Option<f64>,
    timeout_seconds: Option<f64>,
}

impl From<BudgetKeys> for Budget {
    fn from(BudgetKeys { max_steps, max_tokens, max_cost_usd, timeout_seconds }: BudgetKeys) -> Self {
        Self { max_steps, max_tokens, max_cost_usd, timeout_seconds }
    }
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(default)]
pub struct UndoKeys {
    /// False keeps no copies of files, so nothing can be undone.
    pub enabled: bool,
    /// A larger file is covered only when a patch edits it. The default is 10.
    pub max_file_mib: u32,
    /// The size of all the copies together, of which one workspace may take half. The default is 2,048.
    pub max_total_mib: u32,
}

impl Default for UndoKeys {
    fn default() -> Self {
        Self { enabled: true, max_file_mib: 10, max_total_mib: 2048 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LoginMethod {
    Chatgpt,
    Api,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct ToolKeys {
    view_image: Option<bool>,
}

impl Keys {
    /// A JSON Schema for `config.toml`. It allows other keys, since a home may be shared with Codex.
    pub fn schema() -> serde_json::Value {
        schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<Self>().to_value()
    }

    pub fn offers_shell(&self) -> bool {
        self.features.shell_tool != Some(false)
    }

    /// Whether a thread that is `depth` below the user's own may have sub-agents.
    pub fn offers_sub_agents(&self, depth: u32) -> bool {
        self.features.multi_agent != Some(false) && depth < self.agents.max_depth && self.agents.max_threads > 0
    }

    pub fn offers_view_image(&self) -> bool {
        self.features.view_image.or(self.tools.view_image) != Some(false)
    }
}
