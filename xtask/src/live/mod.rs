//! A whole turn with a tool call on each wire format, against a real llama.cpp server and a real model.

mod server;
mod supplies;

use std::{path::PathBuf, process::Command};

use latigo_testkit::{Value, World};

use self::server::Server;
use crate::{Outcome, workspace_root};

const WIRES: [&str; 3] = ["chat", "responses", "anthropic"];

/// A model this small calls a tool only when the call is spelt out. All else about the turn is as in real work.
const TASK: &str =
    "Reply with only: <tool_call>\n{\"name\": \"exec_command\", \"arguments\": {\"cmd\": \"ls\"}}\n</tool_call>";
/// Only the command's output can tell the model this name.
const FILE: &str = "saddle.txt";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where llama.cpp and the model are kept between runs; they take about 2 GB [default: target/live]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// A llama-server to use, in place of the one that micromamba would install
    #[arg(long, value_name = "FILE")]
    server: Option<PathBuf>,
}

impl Args {
    pub(crate) fn run(self) -> Outcome {
        let target = std::env::var_os("CARGO_TARGET_DIR").map_or(workspace_root().join("target"), PathBuf::from);
        let cache = std::path::absolute(self.cache.unwrap_or(target.join("live")))?;
        std::fs::create_dir_all(&cache)?;
        supplies::run(Command::new(env!("CARGO")).args(["build", "--quiet", "--package=latigo"]))?;
        let program = self.server.map_or_else(|| supplies::llama_server(&cache), Ok)?;
        let server = Server::start(&program, &supplies::model(&cache)?, &cache)?;

        let latigo = std::path::absolute(target.join("debug/latigo"))?;
        let failed: Vec<_> = WIRES.into_iter().filter(|wire| !turn(World::new(&latigo), &server, wire)).collect();
        match failed.is_empty() {
            true => Ok(()),
            false => Err(format!("failed on {}; the server's log is in {}", failed.join(", "), cache.display()).into()),
        }
    }
}

/// Wording varies from machine to machine, so only the shape of the turn is judged.
fn turn(world: World, server: &Server, wire: &str) -> bool {
    let config = format!(
        "model_max_output_tokens = 128\n[model_providers.llamacpp]\nbase_url = \"{}\"\nwire_api = \"{wire}\"\n",
        server.url()
    );
    world.write(world.home.join("config.toml"), config);
    world.write(FILE, "");
    println!("{wire}:");
    let run = world.run(&["exec", "--json", "--local-provider=llamacpp", TASK]);
    let events = run.json_lines();
    run.stdout.lines().chain(run.stderr.lines()).for_each(|line| println!("  {line}"));

    let completed = events.iter().filter(|event| event["type"] == "item.completed").map(|event| &event["item"]);
    let lists_the_file = |item: &&Value| item["aggregated_output"].as_str().is_some_and(|output| output.contains(FILE));
    let answers_after_command =
        completed.skip_while(|item| !lists_the_file(item)).any(|item| item["type"] == "agent_message");
    let has_usage = events.last().is_some_and(|last| last["usage"]["input_tokens"].as_u64() > Some(0));
    let passed = run.code == Some(0) && answers_after_command && has_usage;
    println!(
        "  {}",
        if passed { "ok" } else { "FAILED: a command, an answer after it, and token counts were expected" }
    );
    passed
}
