//! The `latigo` command.

mod browser;
mod completion;
mod debug;
mod demo;
mod doctor;
mod import;
mod login;
mod mcp;
mod sandbox;
mod serve;
mod terminal;
mod threads;
mod trust;
mod undo;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use latigo_core::Host;
use latigo_launch::ConfigFlags;
use latigo_tui::Opening;

type Outcome = Result<ExitCode, Box<dyn std::error::Error>>;

const FIRST_STEPS: &str = "To begin, `latigo demo` needs no key, and `latigo doctor` checks the set-up. \
                           Settings and threads are kept in the home: $LATIGO_HOME, else $CODEX_HOME, else ~/.latigo.";

/// A coding agent that speaks the Codex app-server protocol. With no command, it opens the terminal app
#[derive(Parser)]
#[command(name = "latigo", version, after_help = FIRST_STEPS)]
struct Cli {
    #[command(flatten)]
    config: ConfigFlags,
    #[command(flatten)]
    terminal: terminal::Args,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Open an earlier thread in the terminal app
    ///
    /// It keeps its folder, model, sandbox and approval policy unless flags change them.
    Resume(Box<terminal::Sequel>),
    /// Open a copy of an earlier thread in the terminal app
    ///
    /// The copy keeps the folder, model, sandbox and approval policy unless flags change them.
    Fork(Box<terminal::Sequel>),
    Demo(demo::Args),
    #[command(visible_alias = "e")]
    Exec(Box<latigo_exec::Args>),
    Review(Box<latigo_exec::ReviewArgs>),
    Serve(Box<serve::Args>),
    Worker(Box<latigo_fleet::WorkerArgs>),
    Tasks(latigo_fleet::TasksArgs),
    #[command(hide = true)]
    TaskServer(latigo_fleet::TaskServerArgs),
    AppServer(latigo_app_server::Args),
    McpServer(latigo_mcp_server::Args),
    Acp(latigo_acp::Args),
    Mcp(mcp::Args),
    Threads(threads::Args),
    Undo(undo::Args),
    Sandbox(sandbox::Args),
    Trust(trust::Args),
    Login(login::Args),
    Logout(login::LogoutArgs),
    Import(import::Args),
    Doctor(doctor::Args),
    Completion(completion::Args),
    #[command(subcommand)]
    Debug(debug::Command),
}

fn main() -> ExitCode {
    latigo_launch::main(run)
}

async fn run(cli: Cli, mut host: Host) -> Outcome {
    cli.config.apply(&mut host);
    let Some(command) = cli.command else { return cli.terminal.run(host).await };
    if !matches!(command, Command::Resume(_) | Command::Fork(_)) {
        cli.terminal.forbid();
    }
    match command {
        Command::Resume(sequel) => cli.terminal.go_on(*sequel, Opening::Resume, host).await,
        Command::Fork(sequel) => cli.terminal.go_on(*sequel, Opening::Fork, host).await,
        Command::Demo(args) => args.run(host).await,
        Command::Exec(args) => Ok(args.run(host).await),
        Command::Review(args) => Ok(args.run(host).await),
        Command::Serve(args) => args.run(host).await,
        Command::Worker(args) => Ok(Box::pin(args.run(host)).await?),
        Command::Tasks(args) => Ok(Box::pin(args.run(host)).await?),
        Command::TaskServer(args) => Ok(args.run(host).await?),
        Command::AppServer(args) => Ok(args.run(host).await?),
        Command::McpServer(args) => args.run(host).await,
        Command::Acp(args) => Ok(args.run(host).await?),
        Command::Mcp(args) => args.run(host).await,
        Command::Threads(args) => args.run(host).await,
        Command::Undo(args) => args.run(host).await,
        Command::Sandbox(args) => args.run(host).await,
        Command::Trust(args) => args.run(&host),
        Command::Login(args) => args.run(host).await,
        Command::Logout(args) => args.run(host).await,
        Command::Import(args) => args.run(host).await,
        Command::Doctor(args) => args.run(host).await,
        Command::Completion(args) => args.run(),
        Command::Debug(command) => command.run(host).await,
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    fn unexplained(command: &clap::Command) -> Vec<String> {
        let name = command.get_name();
        let arguments = command.get_arguments().filter(|argument| !argument.is_hide_set());
        let bare = arguments.filter(|argument| argument.get_help().is_none());
        let mut found: Vec<_> = bare.map(|argument| format!("{name}: {}", argument.get_id())).collect();
        found.extend(command.get_about().is_none().then(|| name.to_owned()));
        found.extend(command.get_subcommands().filter(|inner| !inner.is_hide_set()).flat_map(unexplained));
        found
    }

    #[test]
    fn every_command_and_argument_has_help() {
        Cli::command().debug_assert();
        assert_eq!(unexplained(&Cli::command()), [""; 0]);
    }
}
