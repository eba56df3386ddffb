//! Layered settings, and the trust that a project's own settings need.
//!
//! The layers, lowest first: the user's `config.toml`, its chosen profile, trusted project folders, overrides.
//! Nothing here reads the process's environment unless [`Host::from_process`] is called.

mod edit;
mod error;
mod fault;
mod hook_keys;
mod hooks;
mod host;
mod keys;
mod layer;
mod layers;
mod mcp;
mod network;
mod otel;
mod overrides;
mod presets;
mod project;
mod provider;
mod report;
mod sandbox;
mod shell_env;
mod text;
mod unknown;
mod write;

pub use error::ConfigError;
pub use hooks::{Hook, Hooks};
pub use host::{Host, Variables};
pub use keys::{Keys, LoginMethod, SandboxKeys, SkillSwitch, UndoKeys};
pub use layer::BadValue;
pub use layers::Config;
pub use mcp::{McpApproval, McpOAuthKeys, McpServerKeys, OAuthGrant};
pub use otel::{OtelKeys, OtlpEncoding, OtlpHttpKeys, TraceExporter};
pub use overrides::Overrides;
pub use presets::{FIRST_LISTED_MODEL, OPENAI, PRESETS, Preset};
pub use project::{ProjectFolder, project_folders, project_path, repository_root};
pub use provider::{ProviderChoice, ProviderKeys, WireApi};
pub use shell_env::ShellEnvironmentPolicy;
pub use text::{TextFile, read_text};
pub use write::{switch_skill, write_user_config};
