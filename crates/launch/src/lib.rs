//! What the core leaves to a program and all of Latigo's binaries share: the runtime, the environment, logs and
//! traces, signals, common flags, JSON-RPC on stdio, and a turn's events in words.

mod command_line;
mod flags;
pub mod framing;
mod inquiry;
mod patch_program;
mod remote;
pub mod stdio;
mod telemetry;
mod usage;

use std::{
    env,
    fmt::Display,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::Parser;
use latigo_core::{Host, protocol::PROTOCOL_LEVEL, sandbox::heap};
pub use latigo_words::{
    Activity, LiveText, change_title, in_full, on_one_line, printable, retry_in, script_of, warning_in,
};
use rustix::{
    fs::{Access, access},
    process::{Resource, Rlimit, getrlimit, setrlimit},
};
use tokio::signal::unix::{SignalKind, signal};

pub use self::{
    flags::{ConfigFlags, ModelFlags, SandboxFlags},
    inquiry::{Approval, Inquiry, OpenWork, fill_in},
    remote::{GateFlags, RemoteError, RemoteFlags},
    usage::usage_meta,
};

/// Each running command holds a few descriptors, and many systems start a process with room for only 1,024.
const WANTED_DESCRIPTORS: u64 = 10_240;
const MAX_WORKER_THREADS: usize = 4;
const MAX_BLOCKING_THREADS: usize = 32;

/// The whole of a binary's `main`. An error from `run` is printed, and the exit code is then 1.
pub fn main<A: Parser, E: Display>(run: impl AsyncFnOnce(A, Host) -> Result<ExitCode, E>) -> ExitCode {
    let invoked = PathBuf::from(env::args_os().next().unwrap_or_default());
    let name = invoked.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    if latigo_tools::patch::PROGRAM_NAMES.contains(&name) {
        return report(patch_program::run());
    }
    let is_codex = name == "codex";
    if is_codex && env::args_os().nth(1).is_some_and(|flag| flag == "--version" || flag == "-V") {
        println!("codex-cli {PROTOCOL_LEVEL}");
        return ExitCode::SUCCESS;
    }
    let matches = command_line::matches::<A>();
    let arguments = A::from_arg_matches(&matches).unwrap_or_else(|error| error.format(&mut A::command()).exit());
    report(prepare(is_codex).map(|(runtime, host)| {
        let mut with_flags = host.clone();
        ConfigFlags::apply_all(&matches, &mut with_flags);
        let exporter = runtime.block_on(async move { telemetry::start(&with_flags) });
        let home = host.home.clone();
        let code = report(runtime.block_on(run(arguments, host)));
        if code == ExitCode::FAILURE && !is_writable(&home) {
            let cure = "set LATIGO_HOME to a folder that can be";
            writeln!(io::stderr(), "note: Latigo's home, {}, cannot be written to; {cure}", home.display()).ok();
        }
        if let Some(exporter) = exporter {
            runtime.block_on(exporter.finish());
        }
        // A thread that is blocked on stdin would hold up an orderly shutdown for good.
        runtime.shutdown_timeout(std::time::Duration::from_millis(200));
        code
    }))
}

fn prepare(is_codex: bool) -> Result<(tokio::runtime::Runtime, Host), Box<dyn std::error::Error>> {
    let mut host = Host::from_process_with_default_home(if is_codex { ".codex" } else { ".latigo" })?;
    host.patch_program = env::current_exe().ok();
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.map_or(WANTED_DESCRIPTORS, |maximum| maximum.min(WANTED_DESCRIPTORS));
    if current.is_some_and(|current| current < wanted) {
        setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).ok();
    }
    heap::limit();
    let workers = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_WORKER_THREADS);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(workers)
        .max_blocking_threads(MAX_BLOCKING_THREADS)
        // A blocking thread stops when it has been idle for ten seconds, which is when a burst of work is over.
        .on_thread_stop(heap::trim)
        .enable_all()
        .build()?;
    Ok((runtime, host))
}

/// Whether a folder can be written to, or could be made.
fn is_writable(folder: &Path) -> bool {
    let nearest = folder.ancestors().find(|path| path.exists());
    nearest.is_some_and(|path| path.is_dir() && access(path, Access::WRITE_OK).is_ok())
}

fn report(outcome: Result<ExitCode, impl Display>) -> ExitCode {
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {}", printable(&error.to_string()));
        ExitCode::FAILURE
    })
}

/// Takes over SIGINT, SIGTERM and SIGHUP from now on. The future gives the exit code that the first to come calls for.
pub fn stop_signal() -> io::Result<impl Future<Output = ExitCode>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        ExitCode::from(tokio::select! {
            _ = hangup.recv() => 129,
            _ = interrupt.recv() => 130,
            _ = terminate.recv() => 143,
        })
    })
}
