//! One turn from a command line: the answer on stdout, progress on stderr, and an exit code that tells the truth.

mod args;
mod input;
mod json;
mod progress;

use std::{
    fs,
    io::{self, IsTerminal, Write},
    path::PathBuf,
    pin::pin,
    process::ExitCode,
};

use latigo_core::{
    Event, Harness, Host, LocalServer, RunningTurn, Thread,
    config::{Config, ConfigError, repository_root},
};
use latigo_launch::printable;
use latigo_protocol::{
    ApprovalPolicy, CwdFilter, Decision, InvalidThreadId, SandboxPolicy, ServerNotification, SessionSource,
    ThreadListParams, ThreadSortKey, Turn, TurnStatus,
};

pub use self::{args::Args, progress::Progress};
use self::{
    args::{Job, Target},
    json::JsonEvents,
};

#[derive(Debug, thiserror::Error)]
pub enum ExecError {
    #[error("{0}")]
    Usage(&'static str),
    #[error(transparent)]
    Id(#[from] InvalidThreadId),
    #[error(transparent)]
    Core(#[from] latigo_core::Error),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("{0} is not in a git repository, so changes could not be undone; pass --skip-git-repo-check to go ahead")]
    NotARepository(PathBuf),
    #[error("there is no thread to resume here; --all looks in every folder")]
    NoLastThread,
    #[error("{path} is not a JSON Schema: {problem}")]
    Schema { path: PathBuf, problem: String },
    #[error("cannot write the answer to {path}: {source}")]
    AnswerFile { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Args {
    pub async fn run(self, mut host: Host) -> Result<ExitCode, ExecError> {
        let mut job = self.into_job(&mut host)?;
        let prompt = input::prompt(&mut job).await?;
        let harness = Harness::new(host);
        let thread = open(&harness, &mut job).await?;

        let stop_signal = latigo_launch::stop_signal()?;
        let running = thread.run(prompt).await?;
        let (turn, signalled) = if job.json {
            let mut events = JsonEvents::start(thread.id())?;
            follow(running, stop_signal, |notification| events.show(notification)).await?
        } else {
            let mut progress = Progress::start(&thread.describe().await?, job.color)?;
            follow(running, stop_signal, |notification| progress.show(notification)).await?
        };
        if turn.status != TurnStatus::Completed {
            return Ok(signalled.unwrap_or(ExitCode::FAILURE));
        }
        let answer = turn.answer().unwrap_or_default();
        if !job.json && !answer.is_empty() {
            let text = if io::stdout().is_terminal() { printable(answer) } else { answer.into() };
            writeln!(io::stdout(), "{}", text.strip_suffix('\n').unwrap_or(&text))?;
        }
        if let Some(path) = job.answer_file {
            fs::write(&path, answer).map_err(|source| ExecError::AnswerFile { path, source })?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn open(harness: &Harness, job: &mut Job) -> Result<Thread, ExecError> {
    let mut options = std::mem::take(&mut job.options);
    if job.oss {
        let LocalServer { provider, model } = harness.find_local_server(&options).await?;
        (options.choices.model_provider, options.choices.model) = (Some(provider.into()), Some(model));
    }
    let id = match job.target {
        Target::Thread(id) => id,
        Target::Last { in_any_folder } => {
            let here = harness.host().cwd.join(options.choices.cwd.clone().unwrap_or_default());
            let newest = ThreadListParams {
                limit: Some(1),
                sort_key: Some(ThreadSortKey::UpdatedAt),
                cwd: (!in_any_folder).then_some(CwdFilter::One(here)),
                source_kinds: SessionSource::ALL.map(|source| source.name().into()).into(),
                ..ThreadListParams::default()
            };
            harness.list_threads(newest).await?.data.first().ok_or(ExecError::NoLastThread)?.id
        }
        Target::New => {
            let workspace = harness.workspace(&options, None)?;
            let can_write = !matches!(workspace.policy, SandboxPolicy::ReadOnly { .. });
            if can_write && !job.skip_git_repo_check && repository_root(&workspace.cwd).is_none() {
                return Err(ExecError::NotARepository(workspace.cwd));
            }
            // Under `untrusted`, asking is what holds commands back, so that stays. Otherwise the model may as well
            // know that nobody is there.
            let configured = Config::load(harness.host(), &workspace.cwd, &Default::default())?.keys.approval_policy;
            options.choices.approval_policy =
                (configured != Some(ApprovalPolicy::Untrusted)).then_some(ApprovalPolicy::Never);
            return Ok(harness.start_thread(options).await?);
        }
    };
    Ok(if options.ephemeral {
        harness.fork_thread(id, None, options).await?
    } else {
        harness.resume_thread(id, options).await?
    })
}

/// Shows a turn to its end, declining every approval. `stop` interrupts it, and its value is then returned too.
pub async fn follow<T>(
    mut turn: RunningTurn,
    stop: impl Future<Output = T>,
    mut show: impl FnMut(&ServerNotification) -> io::Result<()>,
) -> io::Result<(Turn, Option<T>)> {
    let (mut stop, mut stopped) = (pin!(stop), None);
    loop {
        let shown = tokio::select! {
            event = turn.next_event() => match event {
                Some(Event::Notification(notification)) => show(&notification),
                Some(Event::Question(question)) => {
                    question.decide(Decision::Decline);
                    continue;
                }
                None => return Ok((turn.finish().await, stopped)),
            },
            value = &mut stop, if stopped.is_none() => {
                stopped = Some(value);
                turn.interrupt();
                continue;
            }
        };
        if let Err(error) = shown {
            turn.interrupt();
            turn.finish().await;
            return Err(error);
        }
    }
}
