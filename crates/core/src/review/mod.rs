//! Code review. A reviewer with a fresh context and no right to write does the work, inside one turn of the thread.
//! The thread's own agent is told only the result.

mod answer;
mod git;
mod relay;
mod task;

use std::path::PathBuf;

use latigo_config::repository_root;
use latigo_protocol::{
    ApprovalPolicy, Budget, ItemId, MessagePhase, ReviewReport, ReviewTarget, ReviewVerdict, SandboxPolicy,
    SessionSource, SubAgentSource, ThreadItem, Turn, TurnError, UserInput,
    context::{ContextItem, Part, Role},
};
use latigo_sandbox::{Sandbox, SandboxError};
use latigo_store::{Origin, Record, Settings};

use self::git::Git;
use crate::{
    Error, Thread, ThreadOptions, Workspace,
    error::Stop,
    settings::Chosen,
    turn::{Plan, Recorder},
};

const INSTRUCTIONS: &str = include_str!("reviewer.md");

#[derive(Debug, thiserror::Error)]
pub enum ReviewError {
    #[error("the instructions for the review are empty")]
    NoInstructions,
    #[error("{0} is not in a git repository, so it has no changes to review; give instructions instead")]
    NotARepository(PathBuf),
    #[error("there is no branch or commit {0:?}; a remote branch must be fetched, and is named like origin/main")]
    NoSuchCommit(String),
    #[error("the repository lacks {0}; if it is a shallow clone, run `git fetch --unshallow`")]
    Shallow(String),
    #[error("git {command} failed: {problem}")]
    Git { command: String, problem: String },
    #[error("cannot run git for the review: {0}")]
    Sandbox(#[from] SandboxError),
    #[error("{}", .0.message)]
    Reviewer(TurnError),
    #[error("the reviewer gave no answer")]
    NoAnswer,
}

/// A review that is ready to run.
pub(crate) struct Review {
    subject: String,
    /// `None` if there is nothing to review.
    task: Option<String>,
    root: PathBuf,
    reviewer: Chosen,
}

impl Thread {
    /// Starts a turn that reviews `target`. Its `exitedReviewMode` item has the findings. A target that does not exist
    /// is this call's error, and starts no turn.
    pub async fn review(&self, target: ReviewTarget, budget: Budget) -> Result<Turn, Error> {
        let (harness, mut reviewer) = (self.harness(), self.chosen());
        let keys = reviewer.config(harness.host())?.keys;
        reviewer.cut_off(&keys);
        reviewer.settings = Settings {
            model: keys.review_model.clone().unwrap_or(reviewer.settings.model),
            // This, and not the sandbox, is what also holds back rules that allow, and tools that write.
            is_read_only: true,
            sandbox_policy: SandboxPolicy::READ_ONLY,
            approval_policy: ApprovalPolicy::Never,
            base_instructions: Some(INSTRUCTIONS.into()),
            client_tools: [].into(),
            ..reviewer.settings
        };
        let cwd = &reviewer.settings.cwd;
        let root = repository_root(cwd).unwrap_or(cwd).to_owned();
        let workspace = Workspace::new(harness, &reviewer.settings, &keys, &[]);
        let task = task::describe(&target, &Git { root: &root, workspace, sandbox: Sandbox::default() }).await?;
        let review = Review { subject: task::subject(&target), task, root, reviewer };
        self.start_alone(Plan { review: Some(review), budget, ..Plan::default() }).await
    }
}

impl Review {
    pub(crate) async fn run(&self, recorder: &Recorder) -> Result<(), Stop> {
        let request = format!("Review {}", self.subject);
        let asked = ThreadItem::UserMessage {
            id: ItemId::generate(),
            client_id: None,
            content: vec![UserInput::text(&request)],
        };
        let entered = ThreadItem::EnteredReviewMode { id: ItemId::generate(), review: self.subject.clone() };
        show(recorder, [asked, entered], []).await?;

        let exited = |review: &str, report| ThreadItem::ExitedReviewMode {
            id: ItemId::generate(),
            review: review.into(),
            report,
        };
        let (text, report) = match self.consult(recorder).await {
            Ok(result) => result,
            // Clients stay in review mode until they are told otherwise.
            Err(stop) => return show(recorder, [exited("The review did not finish.", None)], []).await.and(Err(stop)),
        };
        let phase = Some(MessagePhase::FinalAnswer);
        let items =
            [exited(&text, report), ThreadItem::AgentMessage { id: ItemId::generate(), text: text.clone(), phase }];
        show(
            recorder,
            items,
            [ContextItem::message(Role::User, vec![Part::Text(request)]), ContextItem::assistant(text, phase)],
        )
        .await
    }

    /// The review as text, and as data if it could be read as that.
    async fn consult(&self, recorder: &Recorder) -> Result<(String, Option<ReviewReport>), Stop> {
        let readable = |report: ReviewReport| (report.to_string(), Some(report));
        let Some(task) = &self.task else {
            let summary = "There are no changes to review.".into();
            return Ok(readable(ReviewReport { verdict: ReviewVerdict::Correct, summary, findings: Vec::new() }));
        };
        let reviewer = self.hire(&recorder.thread).await?;
        reviewer.state().sponsor = recorder.thread.payer();
        let first = relay::ask(&reviewer, task.into(), recorder).await?;
        let problem = match answer::read(&first, &self.root) {
            Ok(report) => return Ok(readable(report)),
            // A model that was kept from the task, say by a hook, would make a review up if it were asked again.
            Err(_) if first.trim().is_empty() => return Err(ReviewError::NoAnswer.into()),
            Err(problem) => problem,
        };
        let second = match relay::ask(&reviewer, answer::repair(&problem), recorder).await {
            // The first answer is still worth reading, and some services refuse every request with a schema.
            Err(Stop::Failed(Error::Review(ReviewError::Reviewer(_)))) => String::new(),
            second => second?,
        };
        Ok(answer::read(&second, &self.root).map_or((first, None), readable))
    }

    /// As a sub-agent, the reviewer is not told to plan or offered the tools for talking to the user.
    async fn hire(&self, thread: &Thread) -> Result<Thread, Error> {
        let source = SubAgentSource::ThreadSpawn { parent_thread_id: thread.id(), depth: thread.depth() + 1 };
        let options = ThreadOptions { ephemeral: true, source: SessionSource::SubAgent(source), ..Default::default() };
        thread.harness().create(self.reviewer.clone(), options, None, Origin::Records(Vec::new())).await
    }
}

/// Shows items that are complete from the start, and tells the thread's own agent `context` in the same commit.
async fn show<const N: usize>(
    recorder: &Recorder,
    items: [ThreadItem; N],
    context: impl IntoIterator<Item = ContextItem>,
) -> Result<(), Stop> {
    items.iter().cloned().for_each(|item| recorder.start(item));
    let records = context.into_iter().map(Record::Context).chain(items.map(|item| recorder.completion(item)));
    Ok(recorder.save(records.collect()).await.map(drop)?)
}
