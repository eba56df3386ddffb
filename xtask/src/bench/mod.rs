//! What the harness costs, with a model that answers at once. Lower is better throughout.
//!
//! A figure is for one unit of work, so it should stay the same when a workload is run at ten times its size.

mod allowlist;
mod audience;
mod doors;
mod extensions;
mod fleet;
mod growth;
mod history;
mod load;
mod network;
mod peer;
mod stage;
mod terminal;
mod turns;
mod undo;

use std::{
    env,
    os::unix::process::CommandExt,
    panic::catch_unwind,
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

use self::stage::Stage;
use crate::{Outcome, workspace_root};

type Figures = Vec<(String, f64)>;

struct Workload {
    name: &'static str,
    run: fn(&Stage) -> Figures,
    /// Whether a Codex binary can do the same work.
    is_shared: bool,
    has_size: bool,
}

const WORKLOADS: &[Workload] = &[
    shared("start", turns::start).sizeless(),
    shared("turns", turns::text),
    shared("tools", turns::tools),
    shared("stream", turns::stream),
    shared("flood", turns::flood),
    shared("interrupt", turns::interrupt).sizeless(),
    own("formats", turns::other_formats),
    own("undo", undo::checkpoints),
    shared("history", history::long_thread),
    shared("list", history::list),
    shared("search", history::file_search),
    shared("exec", doors::exec),
    own("mcp-server", doors::mcp_server),
    own("acp", doors::acp),
    own("library", doors::library),
    shared("terminal", terminal::launch).sizeless(),
    own("terminal", terminal::typing),
    own("hooks", extensions::hooks),
    own("skills", extensions::skills),
    own("mcp-client", extensions::mcp_client),
    own("client-tools", extensions::client_tools),
    own("sub-agents", extensions::sub_agents),
    own("goal", extensions::goal),
    own("review", extensions::review),
    own("allowlist", allowlist::proxy),
    shared("parallel", load::parallel),
    own("hold", load::hold),
    own("idle", load::idle),
    own("audience", audience::delivery).sizeless(),
    own("catch-up", audience::catch_up),
    shared("tokens", network::tokens),
    own("network", network::slow_link),
    own("fleet", fleet::fleet).sizeless(),
];

const fn shared(name: &'static str, run: fn(&Stage) -> Figures) -> Workload {
    Workload { name, run, is_shared: true, has_size: true }
}

const fn own(name: &'static str, run: fn(&Stage) -> Figures) -> Workload {
    Workload { is_shared: false, ..shared(name, run) }
}

impl Workload {
    const fn sizeless(self) -> Self {
        Self { has_size: false, ..self }
    }
}

/// Neighbours may share one.
fn names() -> Vec<&'static str> {
    WORKLOADS.chunk_by(|one, next| one.name == next.name).map(|group| group[0].name).collect()
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The binary to measure [default: a release build of this checkout]
    program: Option<PathBuf>,
    /// Run the same work on another Codex-compatible binary
    #[arg(long, value_name = "PATH")]
    against: Vec<PathBuf>,
    /// Run only these workloads
    #[arg(long, value_delimiter = ',', value_parser = names())]
    only: Vec<String>,
    /// Give the median of so many runs
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// Measure a store of 100,000 threads, a thread of 2,000 turns and 2 GB of output instead
    #[arg(long, conflicts_with_all = ["against", "only"])]
    growth: bool,
    /// Build nothing first, to see that a workload works. Its figures mean little
    #[arg(long, requires = "program")]
    unoptimised: bool,
}

impl Args {
    pub(crate) fn run(self) -> Outcome {
        let built = env::current_exe()?.with_file_name("../release");
        if cfg!(debug_assertions) && !self.unoptimised {
            // The client, the model and the library's workload run in this process, so it has to be optimised too.
            let packages = ["build", "--release", "--package", "latigo", "--package", "xtask"];
            if !Command::new(env!("CARGO")).args(packages).current_dir(workspace_root()).status()?.success() {
                return Err("the build failed".into());
            }
            return Err(Command::new(built.join("xtask")).args(env::args_os().skip(1)).exec().into());
        }
        let found = |path: &PathBuf| {
            // A link is not followed, since a binary may go by the name that it is run under.
            path.metadata()
                .and_then(|_| std::path::absolute(path))
                .map_err(|error| format!("{}: {error}", path.display()))
        };
        let program = found(&self.program.clone().unwrap_or(built.join("latigo")))?;
        if self.growth {
            return growth::run(&program);
        }
        let others = self.against.iter().map(found).collect::<Result<Vec<_>, _>>()?;
        let names = others.iter().map(|path| path.file_name().unwrap_or_default().to_string_lossy().into());
        let lead = (!others.is_empty()).then(|| "Times below the best other".into());
        let titles: Vec<_> = ["Figure", "Latigo", "At 10 times the size"]
            .map(String::from)
            .into_iter()
            .chain(names)
            .chain(lead)
            .collect();
        println!("| {} |\n{}|", titles.join(" | "), "|---".repeat(titles.len()));

        let chosen = WORKLOADS
            .iter()
            .filter(|workload| self.only.is_empty() || self.only.iter().any(|name| name == workload.name));
        let failed: Vec<_> = chosen
            .filter(|workload| !self.measure(workload, &program, &others))
            .map(|workload| workload.name)
            .collect();
        if failed.is_empty() { Ok(()) } else { Err(format!("failed: {}", failed.join(", ")).into()) }
    }

    /// Prints the rows of one workload. Returns whether `program` did all of its work.
    fn measure(&self, workload: &Workload, program: &Path, others: &[PathBuf]) -> bool {
        let own = [Some((program, 1)), workload.has_size.then_some((program, 10))];
        let columns: Vec<_> =
            own.into_iter().chain(others.iter().map(|other| workload.is_shared.then_some((&**other, 1)))).collect();
        let (mut samples, mut is_sound) = (vec![Figures::new(); columns.len()], true);
        // The binaries take turns, so that a change in the machine's mood reaches them all.
        for (index, column) in (0..self.runs).flat_map(|_| columns.iter().enumerate()) {
            let Some((path, scale)) = *column else { continue };
            match catch_unwind(|| (workload.run)(&Stage::new(path, scale))) {
                Ok(figures) => samples[index].extend(figures),
                Err(_) => is_sound &= index >= own.len(),
            }
        }
        for (position, (name, _)) in samples[0].iter().enumerate() {
            if samples[0][..position].iter().any(|(earlier, _)| earlier == name) {
                break;
            }
            let of =
                |figures: &Figures| median(figures.iter().filter(|(other, _)| other == name).map(|(_, value)| *value));
            let medians: Vec<f64> = samples.iter().map(of).collect();
            let lead = (!others.is_empty())
                .then(|| medians[own.len()..].iter().copied().fold(f64::NAN, f64::min) / medians[0]);
            println!("| {name} | {} |", medians.into_iter().chain(lead).map(cell).collect::<Vec<_>>().join(" | "));
        }
        is_sound
    }
}

fn cell(value: f64) -> String {
    match value.abs() {
        size if !size.is_finite() => String::new(),
        100.0.. => format!("{value:.0}"),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

/// Not a number if there are no values.
fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

fn milliseconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    let _dropped_afterwards = work();
    start.elapsed().as_secs_f64() * 1000.0
}

/// The median time of `work`, in milliseconds.
fn typical<T>(runs: usize, mut work: impl FnMut() -> T) -> f64 {
    median((0..runs).map(|_| milliseconds(&mut work)))
}

fn figures<const N: usize>(named: [(&str, f64); N]) -> Figures {
    named.map(|(name, value)| (name.into(), value)).into()
}
