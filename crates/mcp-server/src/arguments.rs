//! What the two tools take and give. The doc comments are the descriptions that the calling model reads.

use std::path::PathBuf;

use latigo_core::ThreadOptions;
use latigo_protocol::{ApprovalPolicy, SandboxMode, SessionSource, ThreadChoices};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A misspelt `sandbox` must not pass unnoticed, so unknown arguments are refused.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
#[schemars(description = "")]
pub(crate) struct Start {
    /// The task.
    pub(crate) prompt: String,
    /// The model to use.
    model: Option<String>,
    /// A profile from config.toml.
    profile: Option<String>,
    /// The folder to work in.
    cwd: Option<PathBuf>,
    /// When the agent would ask for approval.
    #[schemars(with = "Option<String>", extend("enum" = ["untrusted", "on-failure", "on-request", "never", null]))]
    approval_policy: Option<ApprovalPolicy>,
    /// What commands may touch. Without this or a setting, they can only read.
    #[schemars(with = "Option<String>", extend("enum" = ["read-only", "workspace-write", "danger-full-access", null]))]
    sandbox: Option<SandboxMode>,
    /// Keys of config.toml to set for this thread.
    config: Option<Map<String, Value>>,
    /// Replaces the agent's system prompt.
    base_instructions: Option<String>,
    /// Instructions to add to the system prompt.
    developer_instructions: Option<String>,
    /// Replaces the prompt that summarises a long thread.
    compact_prompt: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Reply {
    /// What to say next.
    pub(crate) prompt: String,
    /// From the result of an earlier call.
    #[serde(alias = "conversationId")]
    pub(crate) thread_id: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Answer {
    pub(crate) thread_id: String,
    /// The agent's answer.
    pub(crate) content: String,
}

impl Start {
    pub(crate) fn into_parts(self) -> (String, ThreadOptions) {
        let Self { prompt, model, cwd, approval_policy, sandbox, base_instructions, developer_instructions, .. } = self;
        let mut config = self.config.unwrap_or_default();
        let own_keys = [("profile", self.profile), ("compact_prompt", self.compact_prompt)];
        config.extend(own_keys.into_iter().filter_map(|(key, value)| Some((key.into(), value?.into()))));
        let choices = ThreadChoices {
            model,
            cwd,
            approval_policy,
            sandbox,
            config,
            base_instructions,
            developer_instructions,
            ..ThreadChoices::default()
        };
        let options = ThreadOptions {
            choices,
            source: SessionSource::AppServer,
            originator: Some("latigo-mcp-server".into()),
            ..ThreadOptions::default()
        };
        (prompt, options)
    }
}
