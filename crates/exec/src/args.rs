//! The command line of `exec`.

use std::path::PathBuf;

use clap::{ColorChoice, Parser, Subcommand, builder::PossibleValuesParser};
use latigo_core::{Host, ThreadOptions, config::PRESETS};
use latigo_launch::{ConfigFlags, SandboxFlags};
use latigo_protocol::{SessionSource, ThreadId};

use crate::ExecError;

/// Run one task to its end, for scripts and CI
///
/// The answer goes to stdout and progress to stderr. Nobody is asked for approval: what needs it is refused.
#[derive(Debug, Parser)]
#[command(version)]
pub struct Args {
    /// The task. Without it, or with `-`, it is read from stdin
    prompt: Option<String>,
    #[command(flatten)]
    flags: Flags,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Go on with an earlier thread, which keeps its folder, model and sandbox unless flags change them
    Resume {
        /// The thread's id
        #[arg(required_unless_present = "last")]
        thread: Option<String>,
        /// The task. Without it, or with `-`, it is read from stdin
        prompt: Option<String>,
        /// Take the thread that was last active in this folder
        #[arg(long)]
        last: bool,
        /// With --last, look in every folder
        #[arg(long, requires = "last")]
        all: bool,
        #[command(flatten)]
        flags: Flags,
    },
}

#[derive(Debug, clap::Args)]
struct Flags {
    /// The model to use
    #[arg(short, long)]
    model: Option<String>,
    /// Use a model server on this machine: Ollama, LM Studio, llama.cpp or vLLM, whichever answers
    #[arg(long)]
    oss: bool,
    /// As --oss, with this server
    #[arg(long, value_name = "NAME", value_parser = local_providers())]
    local_provider: Option<String>,
    #[command(flatten)]
    sandbox: SandboxFlags,
    #[command(flatten)]
    config: ConfigFlags,
    /// Attach an image to the task
    #[arg(short, long, value_name = "FILE")]
    image: Vec<PathBuf>,
    /// Ask the model for an answer in this JSON Schema
    #[arg(long, value_name = "FILE")]
    output_schema: Option<PathBuf>,
    /// Also write the answer to this file
    #[arg(short, long, value_name = "FILE")]
    output_last_message: Option<PathBuf>,
    /// Print events as JSON lines in place of the answer and progress
    #[arg(long, alias = "experimental-json")]
    json: bool,
    /// When to colour progress [default: auto]
    #[arg(long, value_name = "WHEN")]
    color: Option<ColorChoice>,
    /// Do not store the thread
    #[arg(long)]
    ephemeral: bool,
    /// Allow changes outside a git repository, where they cannot be undone
    #[arg(long)]
    skip_git_repo_check: bool,
    /// A label to store with the thread
    #[arg(long, value_name = "LABEL")]
    thread_source: Option<String>,
}

fn local_providers() -> PossibleValuesParser {
    PossibleValuesParser::new(PRESETS.iter().filter(|preset| preset.is_local).map(|preset| preset.id))
}

/// What a command line comes to.
#[derive(Default)]
pub(crate) struct Job {
    pub(crate) target: Target,
    pub(crate) options: ThreadOptions,
    pub(crate) prompt: Option<String>,
    pub(crate) images: Vec<PathBuf>,
    pub(crate) output_schema: Option<PathBuf>,
    pub(crate) answer_file: Option<PathBuf>,
    pub(crate) oss: bool,
    pub(crate) json: bool,
    pub(crate) color: ColorChoice,
    pub(crate) skip_git_repo_check: bool,
}

#[derive(Default)]
pub(crate) enum Target {
    #[default]
    New,
    Thread(ThreadId),
    Last {
        in_any_folder: bool,
    },
}

impl Args {
    pub(crate) fn into_job(self, host: &mut Host) -> Result<Job, ExecError> {
        let mut job = Job { prompt: self.prompt, ..Job::default() };
        (job.options.source, job.options.originator) = (SessionSource::Exec, Some("latigo-exec".into()));
        self.flags.apply(&mut job, host);
        if let Some(Action::Resume { thread, prompt, last, all, flags }) = self.action {
            flags.apply(&mut job, host);
            (job.target, job.prompt) = match (last, thread, prompt) {
                (true, Some(_), Some(_)) => return Err(ExecError::Usage("give --last or a thread's id, not both")),
                // With --last, the first word is not an id but the task.
                (true, prompt, _) => (Target::Last { in_any_folder: all }, prompt.or(job.prompt)),
                (false, id, prompt) => (Target::Thread(id.unwrap_or_default().parse()?), prompt.or(job.prompt)),
            };
        }
        // They are asked for on this very run, so they also change a thread that is resumed.
        let mut asked = host.overrides.clone();
        asked.extend(std::mem::take(&mut job.options.choices.config).into());
        job.options.choices.config = asked.into_map();
        Ok(job)
    }
}

impl Flags {
    fn apply(self, job: &mut Job, host: &mut Host) {
        self.config.apply(host);
        self.sandbox.apply(&mut job.options, host);
        job.options.choices.model = self.model.or(job.options.choices.model.take());
        job.options.thread_source = self.thread_source.or(job.options.thread_source.take());
        job.options.ephemeral |= self.ephemeral;
        job.images.extend(self.image.iter().map(|image| host.cwd.join(image)));
        job.output_schema = self.output_schema.or(job.output_schema.take());
        job.answer_file = self.output_last_message.or(job.answer_file.take());
        job.oss |= self.oss || self.local_provider.is_some();
        job.options.choices.model_provider = self.local_provider.or(job.options.choices.model_provider.take());
        job.json |= self.json;
        job.color = self.color.unwrap_or(job.color);
        job.skip_git_repo_check |= self.skip_git_repo_check;
    }
}
