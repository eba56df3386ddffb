//! `latigo mcp add`.

use std::{collections::BTreeMap, process::ExitCode};

use latigo_core::{Host, config::McpServerKeys, mcp_client::Spec};
use serde_json::json;

use super::write_server;
use crate::Outcome;

/// Add a server to config.toml, in place of any with that name
#[derive(clap::Args)]
#[command(override_usage = "latigo mcp add [OPTIONS] <NAME> (--url <URL> | -- <COMMAND>...)")]
pub(super) struct Add {
    /// What to call it. Its tools are named after it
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

impl Add {
    pub(super) fn run(self, host: &Host) -> Outcome {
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
        if let Some(keys) = table.as_object_mut() {
            keys.retain(|_, value| !value.is_null());
        }
        let keys: McpServerKeys = serde_json::from_value(table.clone())?;
        Spec::new(&self.name, &keys, host, &host.cwd).check()?;
        write_server(host, &self.name, table)?;
        println!("Added the MCP server `{0}`. Try it with `latigo mcp get {0} --check`", self.name);
        Ok(ExitCode::SUCCESS)
    }
}
