//! The command line of `exec`.

use std::{path::PathBuf, process::ExitCode};

use clap::{Arg, ColorChoice, Parser, Subcommand};
use latigo_core::{Host, ThreadOptions};
use latigo_launch::{ConfigFlags, ModelFlags, RemoteFlags, SandboxFlags};
use latigo_protocol::{Budget, SessionSource};

use crate::{budget::BudgetFlags, review::ReviewFlags};

/// Run one task to its end, for scripts and CI
///
/// The answer goes to stdout and progress to stderr. Nobody is asked for approval: what needs it is refused.
///
/// The exit code is 0 if the turn completed, 1 if it failed, 2 for a wrong command line, and 5 if a budget was spent.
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
    Resume(Sequel),
    /// Go on in a copy of an earlier thread, which stays as it is
    Fork(Sequel),
    Review(ReviewArgs),
}

/// Review a change, and give the findings as text, JSON or SARIF
///
/// The reviewer can only read. The exit code is 3 for a finding under --fail-on. With that flag, or a format other than
/// text, it is 4 if the review is inconclusive.
#[derive(Debug, clap::Args)]
#[command(mut_args = hide_unless_for_review)]
pub struct ReviewArgs {
    #[command(flatten)]
    review: ReviewFlags,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Debug, clap::Args)]
struct Sequel {
    #[command(flatten)]
    earlier: Earlier,
    /// The task. Without it, or with `-`, it is read from stdin
    prompt: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Earlier {
    /// The thread's id, as `latigo threads list` prints it
    #[arg(required_unless_present = "last")]
    pub(crate) thread: Option<String>,
    /// Take the thread that was last active in this folder
    #[arg(long)]
    pub(crate) last: bool,
    /// With --last, look in every folder
    #[arg(long, requires = "last")]
    pub(crate) all: bool,
}

#[derive(Debug, Default, clap::Args)]
struct Flags {
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    sandbox: SandboxFlags,
    #[command(flatten)]
    config: ConfigFlags,
    /// Attach an image to the task
    #[arg(short, long, value_name = "FILE")]
    image: Vec<PathBuf>,
    /// Succeed only with an answer that fits this JSON Schema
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
    /// Allow a run that may write, although its folder is in no git repository
    #[arg(long)]
    skip_git_repo_check: bool,
    /// A label to store with the thread
    #[arg(long, value_name = "LABEL")]
    thread_source: Option<String>,
    #[command(flatten)]
    budget: BudgetFlags,
    #[command(flatten)]
    remote: RemoteFlags,
}

/// Scripts pass the same flags to every run, so a review takes them all. Its help leaves out the useless ones.
fn hide_unless_for_review(flag: Arg) -> Arg {
    const UNUSED: [&str; 9] = [
        "sandbox",
        "full_auto",
        "dangerously_bypass_approvals_and_sandbox",
        "add_dir",
        "allow_commit",
        "allow_domain",
        "image",
        "output_schema",
        "skip_git_repo_check",
    ];
    let is_unused = UNUSED.contains(&flag.get_id().as_str());
    flag.hide(is_unused)
}

/// What a command line comes to.
#[derive(Default)]
pub(crate) struct Job {
    pub(crate) earlier: Option<Earlier>,
    pub(crate) forks: bool,
    pub(crate) review: Option<ReviewFlags>,
    pub(crate) options: ThreadOptions,
    pub(crate) remote: RemoteFlags,
    pub(crate) budget: Budget,
    pub(crate) prompt: Option<String>,
    pub(crate) images: Vec<PathBuf>,
    pub(crate) output_schema: Option<PathBuf>,
    pub(crate) answer_file: Option<PathBuf>,
    pub(crate) oss: bool,
    pub(crate) json: bool,
    pub(crate) color: ColorChoice,
    pub(crate) skip_git_repo_check: bool,
}

impl Args {
    pub async fn run(self, mut host: Host) -> ExitCode {
        let mut job = Job { prompt: self.prompt, ..Job::default() };
        job.options.source = SessionSource::Exec;
        job.options.originator = Some("latigo-exec".into());
        self.flags.apply(&mut job, &mut host);
        job.forks = matches!(self.action, Some(Action::Fork(_)));
        match self.action {
            Some(Action::Resume(sequel) | Action::Fork(sequel)) => sequel.apply(&mut job, &mut host),
            Some(Action::Review(ReviewArgs { review, flags })) => {
                flags.apply(&mut job, &mut host);
                job.review = Some(review);
                job.skip_git_repo_check = true;
                let choices = &mut job.options.choices;
                choices.config.extend(choices.model.clone().map(|model| ("review_model".into(), model.into())));
            }
            None => {}
        }
        // They are asked for on this very run, so they also change a thread that is resumed.
        let mut asked = host.overrides.clone();
        asked.extend(std::mem::take(&mut job.options.choices.config).into());
        job.options.choices.config = asked.into_map();
        job.run(host).await
    }
}

impl ReviewArgs {
    pub async fn run(self, host: Host) -> ExitCode {
        Args { prompt: None, flags: Flags::default(), action: Some(Action::Review(self)) }.run(host).await
    }
}

impl Sequel {
    fn apply(mut self, job: &mut Job, host: &mut Host) {
        self.flags.apply(job, host);
        // With --last, a word on its own is not an id but the task.
        let prompt = self.prompt.or_else(|| self.earlier.thread.take_if(|_| self.earlier.last));
        job.prompt = prompt.or(job.prompt.take());
        job.earlier = Some(self.earlier);
    }
}

impl Flags {
    fn apply(self, job: &mut Job, host: &mut Host) {
        self.config.apply(host);
        self.sandbox.apply(&mut job.options, host);
        job.oss |= self.model.wants_local_server();
        self.model.apply(&mut job.options);
        job.options.thread_source = self.thread_source.or(job.options.thread_source.take());
        job.options.ephemeral |= self.ephemeral;
        job.images.extend(self.image.iter().map(|image| host.cwd.join(image)));
        job.output_schema = self.output_schema.or(job.output_schema.take());
        job.answer_file = self.output_last_message.map(|file| host.cwd.join(file)).or(job.answer_file.take());
        job.remote = self.remote.or(std::mem::take(&mut job.remote));
        job.budget = Budget::from(self.budget).or(job.budget);
        job.json |= self.json;
        job.color = self.color.unwrap_or(job.color);
        job.skip_git_repo_check |= self.skip_git_repo_check;
    }
}
