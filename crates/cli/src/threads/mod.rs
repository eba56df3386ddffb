//! `latigo threads`.

mod markdown;

use std::{
    fs::File,
    io::{self, BufReader, BufWriter, IsTerminal, Write},
    path::PathBuf,
    process::ExitCode,
};

use clap::{Subcommand, ValueEnum};
use jiff::Timestamp;
use latigo_core::{Error, Harness, Host};
use latigo_launch::printable;
use latigo_protocol::{
    CwdFilter, SessionSource, Thread, ThreadId, ThreadListParams, ThreadSortKey, jsonrpc::write_line,
};

use crate::Outcome;

/// List, read, search, export, import and delete stored threads
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// List threads, the most recently active first
    List {
        /// Only those that work in this folder
        #[arg(long, value_name = "DIR")]
        cwd: Option<PathBuf>,
        /// List the archived ones instead
        #[arg(long)]
        archived: bool,
        #[command(flatten)]
        listing: Listing,
    },
    /// Print a thread as Markdown
    Show {
        /// The thread's id
        id: ThreadId,
        /// Print it as JSON instead
        #[arg(long)]
        json: bool,
    },
    /// Find the threads whose name and messages hold all of some words, in upper or lower case
    Search {
        /// The words to look for, in any order
        #[arg(required = true)]
        words: Vec<String>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Write a thread to stdout
    Export {
        /// The thread's id
        id: ThreadId,
        /// The format to write. Only jsonl can be imported again
        #[arg(long, default_value = "jsonl")]
        format: Format,
    },
    /// Store a thread that was exported as jsonl, and print its id
    Import {
        /// The export, or `-` for stdin
        file: PathBuf,
        /// Accept a thread that would resume with full access, the network or settings of its own
        #[arg(long)]
        trust: bool,
    },
    /// Erase threads for good, with their sub-agents
    Delete {
        /// The threads' ids
        #[arg(required = true, value_name = "ID")]
        ids: Vec<ThreadId>,
    },
}

#[derive(clap::Args)]
struct Listing {
    /// The most threads to print
    #[arg(short = 'n', long, value_name = "COUNT", default_value_t = 25)]
    limit: usize,
    /// Print each as a line of JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, ValueEnum)]
enum Format {
    Jsonl,
    #[value(alias = "md")]
    Markdown,
}

impl Args {
    pub(crate) async fn run(self, host: Host) -> Outcome {
        let mut out = BufWriter::new(io::stdout());
        match self.action.run(&Harness::new(host), &mut out).await.and_then(|()| Ok(out.flush()?)) {
            // As under `| head`.
            Err(Error::Io(error)) if error.kind() == io::ErrorKind::BrokenPipe => Ok(ExitCode::SUCCESS),
            Err(error) => Err(error.into()),
            Ok(()) => Ok(ExitCode::SUCCESS),
        }
    }
}

impl Action {
    async fn run(self, harness: &Harness, out: &mut impl Write) -> Result<(), Error> {
        match self {
            Self::List { cwd, archived, listing } => {
                let mut params = ThreadListParams {
                    archived,
                    cwd: cwd.map(CwdFilter::One),
                    sort_key: Some(ThreadSortKey::UpdatedAt),
                    source_kinds: SessionSource::ALL.map(|source| source.name().into()).into(),
                    ..ThreadListParams::default()
                };
                let mut left = listing.limit;
                while left > 0 {
                    params.limit = Some(left.try_into().unwrap_or(u32::MAX));
                    let page = harness.list_threads(params.clone()).await?;
                    page.data.iter().try_for_each(|thread| listing.print(thread, None, out))?;
                    left = if page.next_cursor.is_some() { left - page.data.len() } else { 0 };
                    params.cursor = page.next_cursor;
                }
            }
            Self::Search { words, listing } => {
                for (thread, line) in harness.search_threads(&words.join(" "), listing.limit).await? {
                    listing.print(&thread, Some(&line), out)?;
                }
            }
            Self::Show { id, json: true } => print_json(&harness.read_thread(id, true).await?, out)?,
            Self::Show { id, json: false } | Self::Export { id, format: Format::Markdown } => {
                let text = markdown::render(&harness.read_thread(id, true).await?);
                out.write_all(if io::stdout().is_terminal() { printable(&text) } else { text }.as_bytes())?;
            }
            Self::Export { id, format: Format::Jsonl } => harness.export_thread(id, out).await?,
            Self::Import { file, trust } if file.as_os_str() == "-" => {
                writeln!(out, "{}", harness.import_thread(io::stdin().lock(), trust).await?)?
            }
            Self::Import { file, trust } => {
                let input = File::open(&file)
                    .map_err(|error| io::Error::other(format!("cannot read {}: {error}", file.display())))?;
                writeln!(out, "{}", harness.import_thread(BufReader::new(input), trust).await?)?;
            }
            Self::Delete { ids } => {
                for id in ids {
                    harness.delete_thread(id).await?;
                }
            }
        }
        Ok(())
    }
}

impl Listing {
    fn print(&self, thread: &Thread, matched: Option<&str>, out: &mut impl Write) -> io::Result<()> {
        if self.json {
            return print_json(thread, out);
        }
        writeln!(out, "{}  {}  {:.60}", thread.id, time(thread.updated_at), title(thread))?;
        matched.map_or(Ok(()), |line| writeln!(out, "    {:.200}", one_line(line)))
    }
}

fn print_json(thread: &Thread, out: &mut impl Write) -> io::Result<()> {
    let mut line = Vec::new();
    write_line(&mut line, thread)?;
    out.write_all(&line)
}

fn title(thread: &Thread) -> String {
    one_line(thread.name.as_deref().unwrap_or(if thread.preview.is_empty() { "(empty)" } else { &thread.preview }))
}

fn one_line(text: &str) -> String {
    printable(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

pub(crate) fn time(unix_seconds: i64) -> String {
    Timestamp::from_second(unix_seconds).unwrap_or_default().strftime("%F %R UTC").to_string()
}
