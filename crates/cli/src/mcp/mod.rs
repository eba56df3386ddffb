//! `latigo mcp`: the MCP servers in `config.toml`, and signing in to them.

mod add;
mod show;

use std::process::ExitCode;

use latigo_core::{
    Harness, Host,
    config::{ConfigError, write_user_config},
};
use latigo_launch::{ConfigFlags, printable};
use latigo_protocol::{ConfigBatchWriteParams, ConfigEdit, MergeStrategy};
use serde_json::Value;

use self::add::Add;
use crate::{Outcome, browser::BrowserFlags};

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
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show one server's settings
    Get {
        /// The server's name
        name: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Also start it and list its tools. The exit code is 1 if that fails
        #[arg(long)]
        check: bool,
    },
    /// Remove a server from config.toml, and its stored tokens
    Remove {
        /// The server's name
        name: String,
    },
    /// Sign in to a server with OAuth
    Login {
        /// The server's name
        name: String,
        /// Ask for these scopes, in place of those that the server names
        #[arg(long, value_delimiter = ',', value_name = "SCOPE,SCOPE")]
        scopes: Vec<String>,
        #[command(flatten)]
        browser: BrowserFlags,
    },
    /// Remove a server's stored tokens
    Logout {
        /// The server's name
        name: String,
    },
}

impl Args {
    pub(crate) async fn run(self, mut host: Host) -> Outcome {
        self.config.apply(&mut host);
        let harness = Harness::new(host);
        match self.action {
            Action::Add(add) => return add.run(harness.host()),
            Action::List { json } => show::list(&harness.mcp_servers(None)?, json),
            Action::Get { name, json, check } => return show::get(&harness, &name, json, check).await,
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
            Action::Login { name, scopes, browser } => {
                let login = harness.mcp_server(None, &name)?.begin_login(&scopes).await?;
                let invitation = format!("Sign in to `{}`", printable(&name));
                let finish_with = async |address: &str| login.finish_with(address).await;
                browser.sign_in(&invitation, login.url(), login.finish(None), finish_with).await?;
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

fn write_server(host: &Host, name: &str, value: Value) -> Result<(), ConfigError> {
    let edit =
        ConfigEdit { key_path: format!("mcp_servers.\"{name}\""), value, merge_strategy: MergeStrategy::Replace };
    write_user_config(host, &ConfigBatchWriteParams { edits: vec![edit], file_path: None, expected_version: None })
        .map(drop)
}
