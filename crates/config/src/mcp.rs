//! MCP servers: how each is reached, and what its tools may do unasked.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use latigo_protocol::Secret;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};

use crate::{Host, Variables, layer::Tree, shell_env::CORE};

const STARTUP_TIMEOUT: Duration = Duration::from_secs(30);
const TOOL_TIMEOUT: Duration = Duration::from_secs(300);
/// A year. A clock cannot be set for just any time.
const MAX_SECONDS: f64 = 365.0 * 86_400.0;

/// Without these, `npx` and `uvx` cannot fetch a server behind a proxy that inspects TLS.
const CERTIFICATE_VARIABLES: [&str; 4] = ["NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR", "SSL_CERT_FILE"];

/// One `[mcp_servers.NAME]` table. It needs either `command` or `url`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct McpServerKeys {
    /// The program of a server that speaks on stdin and stdout.
    pub command: Option<String>,
    #[schemars(with = "Vec<String>")]
    pub args: Vec<Secret>,
    /// Variables to set for the program.
    #[schemars(with = "BTreeMap<String, String>")]
    pub env: BTreeMap<String, Secret>,
    /// Variables of Latigo's own environment to pass on to it.
    env_vars: Vec<PassedVariable>,
    /// Where the program runs. The default is the thread's folder.
    pub cwd: Option<PathBuf>,

    /// The address of a server that speaks streamable HTTP.
    #[schemars(with = "Option<String>")]
    pub url: Option<Secret>,
    /// The variable that holds its bearer token.
    pub bearer_token_env_var: Option<String>,
    #[schemars(with = "BTreeMap<String, String>")]
    pub http_headers: BTreeMap<String, Secret>,
    /// Headers whose values come from the named variables.
    pub env_http_headers: BTreeMap<String, String>,
    /// The OAuth scopes to ask for, in place of those that the server names.
    pub scopes: Vec<String>,
    pub oauth: McpOAuthKeys,
    /// Only `local` is possible.
    pub environment_id: Option<String>,

    /// False leaves the server out.
    enabled: Option<bool>,
    /// Makes a turn wait for the server, and fail if it cannot start.
    pub required: bool,
    /// How long the server may take to start and list its tools. The default is 30.
    #[serde(deserialize_with = "seconds")]
    #[schemars(with = "Option<f64>", skip_serializing_if = "Option::is_none")]
    startup_timeout_sec: Option<Duration>,
    /// The same in milliseconds.
    startup_timeout_ms: Option<u32>,
    /// How long a call may take. The default is 300.
    #[serde(deserialize_with = "seconds")]
    #[schemars(with = "Option<f64>", skip_serializing_if = "Option::is_none")]
    tool_timeout_sec: Option<Duration>,
    /// Lets calls of tools that are not read-only run at the same time.
    pub supports_parallel_tool_calls: bool,

    /// If given, the only tools that can be called.
    pub enabled_tools: Option<Vec<String>>,
    /// Tools that cannot be called.
    pub disabled_tools: Vec<String>,
    default_tools_approval_mode: McpApproval,
    /// Settings for single tools.
    tools: BTreeMap<String, McpToolKeys>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected the name of a variable")]
enum PassedVariable {
    Name(String),
    Table { name: String },
}

#[derive(Debug, Clone, PartialEq, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct McpOAuthKeys {
    /// A client that you have registered. Without one, Latigo registers itself.
    pub client_id: Option<String>,
    #[schemars(with = "Option<String>")]
    pub client_secret: Option<Secret>,
    /// The variable that holds that secret.
    pub client_secret_env_var: Option<String>,
    /// The address of a client ID metadata document that you host.
    pub client_metadata_url: Option<String>,
    /// The only authorization server to accept.
    pub issuer: Option<String>,
    /// The redirect address that is registered for the client, on `127.0.0.1` or `localhost`.
    pub callback_url: Option<String>,
    /// The port that the browser comes back to. The default is any free one.
    pub callback_port: Option<u16>,
    pub grant: OAuthGrant,
}

#[derive(Debug, Clone, Copy, PartialEq, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OAuthGrant {
    /// The user signs in with a browser.
    #[default]
    AuthorizationCode,
    /// The client's id and secret are enough.
    ClientCredentials,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
struct McpToolKeys {
    approval_mode: Option<McpApproval>,
    /// False means that the tool cannot be called.
    enabled: Option<bool>,
}

/// When the user is asked before a tool is called.
#[derive(Debug, Clone, Copy, PartialEq, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum McpApproval {
    /// Unless the tool is marked read-only, or as neither destructive nor open to the world.
    #[default]
    Auto,
    /// Always.
    Prompt,
    /// Unless the tool is marked read-only.
    Writes,
    /// Never.
    Approve,
}

impl McpServerKeys {
    /// A table with no way to reach a server only holds settings for one that another layer may add.
    pub fn is_defined(&self) -> bool {
        self.command.is_some() || self.url.is_some() || self.required
    }

    pub fn is_enabled(&self) -> bool {
        self.enabled != Some(false)
    }

    /// Whether a server that was started by these keys can go on under `other`.
    pub fn reaches_same_server(&self, other: &Self) -> bool {
        fn route(keys: &McpServerKeys) -> impl PartialEq {
            let program = (&keys.command, &keys.args, &keys.env, &keys.env_vars, &keys.cwd, &keys.environment_id);
            let headers = (&keys.bearer_token_env_var, &keys.http_headers, &keys.env_http_headers);
            (program, &keys.url, headers, &keys.scopes, &keys.oauth, keys.startup_timeout())
        }
        route(self) == route(other)
    }

    pub fn startup_timeout(&self) -> Duration {
        let in_millis = self.startup_timeout_ms.map(|millis| Duration::from_millis(millis.into()));
        self.startup_timeout_sec.or(in_millis).unwrap_or(STARTUP_TIMEOUT)
    }

    pub fn tool_timeout(&self) -> Duration {
        self.tool_timeout_sec.unwrap_or(TOOL_TIMEOUT)
    }

    pub fn allows(&self, tool: &str) -> bool {
        let is_in = |names: &Vec<String>| names.iter().any(|name| name == tool);
        self.enabled_tools.as_ref().is_none_or(is_in)
            && !is_in(&self.disabled_tools)
            && self.tools.get(tool).is_none_or(|keys| keys.enabled != Some(false))
    }

    pub fn approval(&self, tool: &str) -> McpApproval {
        self.tools.get(tool).and_then(|keys| keys.approval_mode).unwrap_or(self.default_tools_approval_mode)
    }

    pub fn passed_variables(&self) -> impl Iterator<Item = &str> {
        self.env_vars.iter().map(|(PassedVariable::Name(name) | PassedVariable::Table { name })| &**name)
    }

    /// The variables that every server's program gets.
    pub fn default_variables(host: &Host) -> Variables {
        inherited(host, CORE.into_iter().chain(CERTIFICATE_VARIABLES))
    }

    /// The variables that this table adds to those. Any of them may be a credential.
    pub fn own_variables(&self, host: &Host) -> Variables {
        let mut variables = inherited(host, self.passed_variables());
        variables.extend(self.env.iter().map(|(name, value)| (name.into(), value.0.clone().into())));
        variables
    }
}

fn inherited<'a>(host: &Host, names: impl Iterator<Item = &'a str>) -> Variables {
    names.filter_map(|name| Some((name.into(), host.variables.get(std::ffi::OsStr::new(name))?.clone()))).collect()
}

fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    match Option::<f64>::deserialize(deserializer)? {
        Some(seconds) if seconds > 0.0 => Ok(Some(Duration::from_secs_f64(seconds.min(MAX_SECONDS)))),
        Some(_) => Err(D::Error::custom("expected a number of seconds above zero")),
        None => Ok(None),
    }
}

/// Takes from a server's table all that may be a credential. What is left must outlast a restart, or a resumed
/// thread could call tools that it was denied.
pub(crate) fn keep_only_limits(server: &mut Tree) {
    const LIMITS: [&str; 5] = ["enabled", "enabled_tools", "disabled_tools", "default_tools_approval_mode", "tools"];
    server.retain(|key, _| LIMITS.contains(&key.as_str()));
}
