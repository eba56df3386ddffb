//! `latigo tasks`.

mod api;
mod watch;

use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
    process::ExitCode,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use latigo_core::Host;
use latigo_launch::printable;
use latigo_net::gate::Token;
use latigo_protocol::ThreadId;
use serde_json::{Value, json};
use url::Url;

use self::api::Api;
use crate::{Error, json::text};

/// Submit tasks to a fleet, and fetch their results
#[derive(clap::Args)]
pub struct Args {
    /// The fleet's address [default: $LATIGO_SERVER]
    #[arg(long, value_name = "URL", global = true, help_heading = "Fleet")]
    server: Option<String>,
    /// Take your token from this file [default: $LATIGO_TOKEN]
    #[arg(long, value_name = "FILE", global = true, help_heading = "Fleet")]
    token_file: Option<PathBuf>,
    /// Send the token over http:// to another machine, on a network that encrypts by itself
    #[arg(long, global = true, help_heading = "Fleet")]
    allow_plaintext: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Queue a task, and print its id
    Submit {
        /// The name that the fleet has for the repository
        repository: String,
        /// The task. With `-`, it is read from stdin
        prompt: String,
        /// The branch, tag or commit to start from
        #[arg(long = "ref", value_name = "REF")]
        at: Option<String>,
        /// Push the result as the branch latigo/ID
        #[arg(long)]
        push: bool,
        /// Use this model instead of the fleet's usual one
        #[arg(short, long)]
        model: Option<String>,
    },
    /// List your tasks, newest first
    List {
        /// The most tasks to print
        #[arg(short = 'n', long, value_name = "COUNT", default_value_t = 50)]
        limit: u16,
        /// Print each as a line of JSON
        #[arg(long)]
        json: bool,
    },
    /// Show what a task does, until it ends. The exit code is 0 if it completed
    Watch {
        /// The task's id
        id: ThreadId,
    },
    /// Print a task's changes so far, for `git apply`
    Diff {
        /// The task's id
        id: ThreadId,
    },
    /// Stop a task. Its changes so far are kept
    Cancel {
        /// The task's id
        id: ThreadId,
    },
}

impl Args {
    pub async fn run(self, host: Host) -> Result<ExitCode, Error> {
        let (api, mut stdout) = (self.api(&host)?, io::stdout());
        match self.command {
            Command::Submit { repository, prompt, at, push, model } => {
                let prompt = if prompt == "-" { io::read_to_string(io::stdin())? } else { prompt };
                // With an id of our own making, the request can be sent again.
                let id = ThreadId::generate();
                let params = json!({
                    "threadId": id, "repository": repository, "prompt": prompt, "ref": at, "push": push, "model": model,
                });
                api.call("latigo/task/submit", params).await?;
                writeln!(stdout, "{id}")?;
            }
            Command::List { limit, json } => {
                let page = api.call("latigo/task/list", json!({ "limit": limit })).await?;
                for task in page["data"].as_array().into_iter().flatten() {
                    writeln!(stdout, "{}", if json { task.to_string() } else { row(task) })?;
                }
            }
            Command::Watch { id } => return Box::pin(watch::watch(&api, id)).await,
            Command::Diff { id } => {
                let result = api.call("latigo/task/diff", json!({ "threadId": id })).await?;
                let diff = BASE64_STANDARD.decode(text(&result["diffBase64"])).map_err(io::Error::other)?;
                let shown = stdout.is_terminal().then(|| printable(&String::from_utf8_lossy(&diff)).into_bytes());
                stdout.write_all(&shown.unwrap_or(diff))?;
            }
            Command::Cancel { id } => drop(api.call("turn/interrupt", json!({ "threadId": id })).await?),
        }
        stdout.flush()?;
        Ok(ExitCode::SUCCESS)
    }

    fn api(&self, host: &Host) -> Result<Api, Error> {
        let server = self.server.as_deref().or(host.variable("LATIGO_SERVER"));
        let server = server.ok_or(Error::Usage("name the fleet with --server or LATIGO_SERVER"))?;
        let server = Url::parse(server).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let server = server.ok_or(Error::Usage("the fleet's address must be an https:// or http:// one"))?;
        if !latigo_net::is_confidential(&server) && !self.allow_plaintext {
            return Err(Error::Usage("the token would travel unencrypted; use https://, or pass --allow-plaintext"));
        }
        let token = match (&self.token_file, host.variable("LATIGO_TOKEN")) {
            (Some(file), _) => Token::read(&host.expand(file, &host.cwd))?,
            (None, Some(token)) => token.parse()?,
            (None, None) => return Err(Error::Usage("give your token with --token-file or LATIGO_TOKEN")),
        };
        Api::new(host, server, token)
    }
}

fn row(task: &Value) -> String {
    let [id, state, repository, preview] = ["threadId", "state", "repository", "preview"].map(|name| text(&task[name]));
    printable(&format!("{id}  {state:11}  {repository}  {:.60}", preview.lines().next().unwrap_or_default()))
}
