//! Project chores. Run them with `cargo xtask`.

mod bench;
mod codegen;
mod fuzz;
mod layout;
mod live;
mod tidy;

use std::{error::Error, path::Path, process::ExitCode};

use clap::Parser;

type Outcome = Result<(), Box<dyn Error>>;

#[derive(Parser)]
enum Task {
    /// Measure what the harness costs, at two sizes and beside other binaries
    Bench(bench::Args),
    /// Rewrite the checked-in schema, TypeScript types and table of methods from the protocol's Rust types
    Codegen {
        /// Go ahead although the change breaks clients of the checked-in schema
        #[arg(long)]
        allow_breaking: bool,
    },
    /// Fuzz the parsers with libFuzzer. It needs a C++ compiler
    Fuzz(fuzz::Args),
    /// Rewrite the list of code that the linker keeps together. It needs valgrind
    Layout(layout::Args),
    /// Check the rules that the compiler cannot: the layers of crates, and where `unsafe` may be
    Tidy,
    /// Run a turn on each wire format against llama.cpp and a small model, which are fetched on first use
    Live(live::Args),
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Bench(args) => args.run(),
        Task::Codegen { allow_breaking } => codegen::run(workspace_root(), allow_breaking),
        Task::Fuzz(args) => args.run(),
        Task::Layout(args) => args.run(),
        Task::Tidy => tidy::run(),
        Task::Live(args) => args.run(),
    };
    outcome.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap_or(Path::new("."))
}
