//! `latigo mcp`: the MCP servers in `config.toml`, and signing in to them.

use std::{collections::BTreeMap, process::ExitCode};

use latigo_core::{
    Harness, Host,
    config::{ConfigError, McpServerKeys, write_user_config},
    mcp_client::{Login, McpError, Spec},
};
use latigo_launch::{ConfigFlags, printable};
use latigo_protocol::{
    ConfigBatchWriteParams, ConfigEdit, McpAuthStatus, McpServerConnectionStatus, McpServerStatusDetail, MergeStrategy,
};
use serde_json::{Value, json};

use crate::{
    Outcome,
    login::{open_browser, pasted_lines},
};

/// Add, list and sign in to the MCP servers whose tools the agent uses
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    config: ConfigFlags,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    Add(Box<Add>),
    /// List the servers. None is started, and no credential is shown
    List {
        #[arg(long)]
        json: bool,
    },
    /// Show one server's settings
    Get {
        name: String,
        #[arg(long)]
        json: bool,
        /// Also start it and list its tools. The exit code is 1 if that fails
        #[arg(long)]
        check: bool,
    },
    /// Remove a server from config.toml, and its stored tokens
    Remove {
        name: String,
    },
    /// Sign in to a server with OAuth
    Login {
        name: String,
        /// Ask for these scopes, in place of those that the server names
        #[arg(long, value_delimiter = ',', value_name = "SCOPE,SCOPE")]
        scopes: Vec<String>,
        /// Only print the address to open
        #[arg(long)]
        no_browser: bool,
    },
    /// Remove a server's stored tokens
    Logout {
        name: String,
    },
}

/// Add a server to config.toml, in place of any with that name
#[derive(clap::Args)]
#[command(override_usage = "latigo mcp add [OPTIONS] <NAME> (--url <URL> | -- <COMMAND>...)")]
struct Add {
    #[arg(value_parser = server_name)]
    name: String,
    /// The program and its arguments
    #[arg(trailing_var_arg = true, required_unless_present = "url", conflicts_with = "url")]
    command: Vec<String>,
    /// A variable for the program. With a bare KEY, Latigo's own is passed on and nothing is stored
    #[arg(long, value_name = "KEY[=VALUE]", conflicts_with = "url")]
    env: Vec<String>,
    /// The address of a streamable HTTP server
    #[arg(long)]
    url: Option<String>,
    /// The variable that holds its bearer token
    #[arg(long, value_name = "VARIABLE", conflicts_with = "command")]
    bearer_token_env_var: Option<String>,
    /// An OAuth client that you have registered
    #[arg(long, value_name = "ID", conflicts_with_all = ["command", "bearer_token_env_var"])]
    oauth_client_id: Option<String>,
}

fn server_name(name: &str) -> Result<String, &'static str> {
    let is_valid = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_:@/.".contains(c));
    if is_valid { Ok(name.into()) } else { Err("use letters, digits and - _ : @ / .") }
}

impl Args {
    pub(crate) async fn run(self, mut host: Host) -> Outcome {
        self.config.apply(&mut host);
        let harness = Harness::new(host);
        match self.action {
            Action::Add(add) => return add.run(harness.host()),
            Action::List { json } => list(&harness.mcp_servers(None)?, json),
            Action::Get { name, json, check } => return get(&harness, &name, json, check).await,
            Action::Remove { name } => {
                let spec = harness.mcp_server(None, &name)?;
                write_server(harness.host(), &name, Value::Null)?;
                if harness.mcp_server(None, &name).is_ok() {
                    return Err(
                        format!("`{name}` is still set up by a profile, a project or a flag; remove it there").into()
                    );
                }
                spec.log_out().await?;
                println!("Removed the MCP server `{}`", printable(&name));
            }
            Action::Login { name, scopes, no_browser } => {
                let login = harness.mcp_server(None, &name)?.begin_login(&scopes).await?;
                eprintln!("Sign in to `{}` in your browser:\n\n{}\n", printable(&name), login.url());
                eprintln!("A browser on another machine ends on a page that does not load. Paste its address here.");
                if !no_browser {
                    open_browser(login.url());
                }
                finish(&login).await?;
                println!("Logged in to `{}`", printable(&name));
            }
            Action::Logout { name } => match harness.mcp_server(None, &name)?.log_out().await? {
                true => println!("Logged out of `{}`", printable(&name)),
                false => println!("Not logged in to `{}`", printable(&name)),
            },
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Add {
    fn run(self, host: &Host) -> Outcome {
        let set: BTreeMap<_, _> = self.env.iter().filter_map(|entry| entry.split_once('=')).collect();
        let passed: Vec<_> = self.env.iter().filter(|entry| !entry.contains('=')).collect();
        if set.contains_key("") || passed.iter().any(|name| name.is_empty()) {
            return Err("--env needs the name of a variable".into());
        }
        let mut table = json!({
            "command": self.command.first(),
            "args": self.command.get(1..).filter(|words| !words.is_empty()),
            "env_vars": Some(passed).filter(|names| !names.is_empty()),
            "env": Some(set).filter(|set| !set.is_empty()),
            "url": self.url,
            "bearer_token_env_var": self.bearer_token_env_var,
            "oauth": self.oauth_client_id.map(|id| json!({ "client_id": id })),
        });
        table.as_object_mut().into_iter().for_each(|keys| keys.retain(|_, value| !value.is_null()));
        let keys: McpServerKeys = serde_json::from_value(table.clone())?;
        Spec::new(&self.name, &keys, host, &host.cwd).check()?;
        write_server(host, &self.name, table)?;
        println!("Added the MCP server `{0}`. Try it with `latigo mcp get {0} --check`", self.name);
        Ok(ExitCode::SUCCESS)
    }
}

fn write_server(host: &Host, name: &str, value: Value) -> Result<(), ConfigError> {
    let edit =
        ConfigEdit { key_path: format!("mcp_servers.\"{name}\""), value, merge_strategy: MergeStrategy::Replace };
    write_user_config(host, &ConfigBatchWriteParams { edits: vec![edit], file_path: None, expected_version: None })
        .map(drop)
}

fn list(specs: &[Spec], as_json: bool) {
    if as_json {
        return println!("{:#}", Value::from_iter(specs.iter().map(settings)));
    }
    if specs.is_empty() {
        return eprintln!("There are no MCP servers. Add one with `latigo mcp add`");
    }
    let width = specs.iter().map(|spec| spec.name.chars().count()).max().unwrap_or_default().max("NAME".len());
    println!("{:width$}  {:8}  {:13}  ADDRESS", "NAME", "STATE", "AUTH");
    for spec in specs {
        let state = if spec.keys.is_enabled() { "enabled" } else { "disabled" };
        let line = format!("{:width$}  {state:8}  {:13}  {}", spec.name, auth_name(spec), spec.public_address());
        println!("{}", one_line(&line));
    }
}

async fn get(harness: &Harness, name: &str, as_json: bool, check: bool) -> Outcome {
    let spec = harness.mcp_server(None, name)?;
    let mut shown = settings(&spec);
    if check {
        let status = harness.mcp_status(None, &[spec], McpServerStatusDetail::ToolsAndAuthOnly).await.remove(0);
        if status.runtime_status != McpServerConnectionStatus::Connected {
            return Err(status.tools_error.unwrap_or_else(|| format!("`{name}` is disabled")).into());
        }
        shown["tools"] = status.tools.into_keys().collect();
    }
    if as_json {
        println!("{shown:#}");
        return Ok(ExitCode::SUCCESS);
    }
    let members = |value: &Value| value.as_object().cloned().unwrap_or_default();
    for (key, value) in members(&shown["transport"]).into_iter().chain(members(&shown)) {
        let text = match value {
            Value::String(text) => text,
            Value::Array(items) => items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", "),
            Value::Object(table) if key != "transport" => table.keys().cloned().collect::<Vec<_>>().join(", "),
            Value::Bool(_) | Value::Number(_) => value.to_string(),
            Value::Object(_) | Value::Null => String::new(),
        };
        if !text.is_empty() {
            println!("{key}: {}", one_line(&text));
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// In the shape of Codex's `--json`, with a mask for each value that may be a credential.
fn settings(spec: &Spec) -> Value {
    const MASK: &str = "[redacted]";
    let keys = &spec.keys;
    let masked = |table: &BTreeMap<String, _>| Value::from_iter(table.keys().map(|name| (name.clone(), MASK)));
    let transport = match keys.url {
        None => json!({
            "type": "stdio",
            "command": keys.command,
            "args": vec![MASK; keys.args.len()],
            "env": masked(&keys.env),
            "env_vars": Vec::from_iter(keys.passed_variables()),
            "cwd": keys.cwd,
        }),
        Some(_) => json!({
            "type": "streamable_http",
            "url": spec.public_address(),
            "bearer_token_env_var": keys.bearer_token_env_var,
            "http_headers": masked(&keys.http_headers),
            "env_http_headers": keys.env_http_headers,
        }),
    };
    json!({
        "name": spec.name,
        "enabled": keys.is_enabled(),
        "required": keys.required,
        "transport": transport,
        "enabled_tools": keys.enabled_tools,
        "disabled_tools": keys.disabled_tools,
        "startup_timeout_sec": keys.startup_timeout().as_secs_f64(),
        "tool_timeout_sec": keys.tool_timeout().as_secs_f64(),
        "auth_status": auth_name(spec),
    })
}

fn auth_name(spec: &Spec) -> &'static str {
    match spec.auth_status() {
        McpAuthStatus::Unknown => "unknown",
        McpAuthStatus::Unsupported => "unsupported",
        McpAuthStatus::NotLoggedIn => "not_logged_in",
        McpAuthStatus::BearerToken => "bearer_token",
        McpAuthStatus::OAuth => "o_auth",
    }
}

fn one_line(text: &str) -> String {
    printable(text).replace('\n', " ")
}

/// Takes the browser's return or a pasted address, whichever comes first.
async fn finish(login: &Login) -> Result<(), McpError> {
    let mut pasted = pasted_lines();
    let by_hand = async {
        while let Some(address) = pasted.recv().await {
            match login.finish_with(&address).await {
                Some(outcome) => return outcome,
                None if address.trim().is_empty() => {}
                None => eprintln!("That address is not the end of this login; paste the whole of it"),
            }
        }
        std::future::pending().await
    };
    tokio::select! {
        outcome = login.finish(None) => outcome,
        outcome = by_hand => outcome,
    }
}
