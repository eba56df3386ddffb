//! Project chores. Run them with `cargo xtask`.

mod bench;
mod codegen;
mod dist;
mod fuzz;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod layout;
mod live;
mod soak;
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
    /// Pack the binary, its manual and its licences into an archive for a release
    Dist(dist::Args),
    /// Fuzz the parsers with libFuzzer. It needs a C++ compiler
    Fuzz(fuzz::Args),
    /// Rewrite the list of code that the linker keeps together. It needs readelf
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    Layout(layout::Args),
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    #[command(hide = true)]
    Trace(layout::trace::Args),
    /// Run many turns among interrupts, crashes and model faults, and check that nothing is lost, repeated or leaked
    Soak(soak::Args),
    /// Check the rules that the compiler cannot: the layers of crates, and where `unsafe` may be
    Tidy,
    /// Run a turn on each wire format against llama.cpp and a small model, which are fetched on first use
    Live(live::Args),
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Bench(args) => args.run(),
        Task::Codegen { allow_breaking } => codegen::run(workspace_root(), allow_breaking),
        Task::Dist(args) => args.run(),
        Task::Fuzz(args) => args.run(),
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        Task::Layout(args) => args.run(),
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        Task::Trace(args) => args.run(),
        Task::Soak(args) => args.run(),
        Task::Tidy => tidy::run(),
        Task::Live(args) => args.run(),
    };
    outcome.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap_or(Path::new("."))
}
