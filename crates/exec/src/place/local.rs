//! A thread in this process.

use latigo_core::{
    Event, Harness, LocalServer, RunningTurn, Thread, ThreadOptions,
    config::{Config, repository_root},
};
use latigo_protocol::{
    self as wire, ApprovalPolicy, Decision, ModeKind, SandboxPolicy, ServerNotification, ThreadId, ThreadListParams,
};

use super::{Place, Task};
use crate::{ExecError, Running, Scene, args::Job};

/// The keys through which a run chooses its sandbox.
const SANDBOX_KEYS: [&str; 3] = ["sandbox_mode", "default_permissions", "profile"];

impl Place for Harness {
    type Thread = Thread;
    type Turn = RunningTurn;

    async fn list(&self, which: ThreadListParams) -> Result<Vec<wire::Thread>, ExecError> {
        Ok(self.list_threads(which).await?.data)
    }

    async fn open(&self, job: &Job, earlier: Option<ThreadId>) -> Result<(Thread, Scene), ExecError> {
        let mut options = job.options.clone();
        if job.oss {
            let LocalServer { provider, model } = self.find_local_server(&options).await?;
            if job.review.is_some() {
                options.choices.config.insert("review_model".into(), model.as_str().into());
            }
            options.choices.model_provider = Some(provider.into());
            options.choices.model = Some(model);
        }
        if !job.skip_git_repo_check {
            expect_repository(self, earlier, options.clone()).await?;
        }
        let thread = match earlier {
            Some(id) if job.makes_thread() => self.fork_thread(id, None, options).await?,
            Some(id) => self.resume_thread(id, options).await?,
            None => {
                // Under `untrusted`, asking is what holds commands back, so that stays. Otherwise the model may as
                // well know that nobody is there.
                let cwd = self.workspace(&options, None)?.cwd;
                let configured = Config::load(self.host(), &cwd, &Default::default())?.keys.approval_policy;
                options.choices.approval_policy =
                    (configured != Some(ApprovalPolicy::Untrusted)).then_some(ApprovalPolicy::Never);
                self.start_thread(options).await?
            }
        };
        if job.leaves_plan_mode() {
            thread.update_settings(ModeKind::Default.into()).await?;
        }
        let scene = match job.review {
            Some(_) => Scene::of(&thread).for_review(self.keys_for(Some(thread.id())).await?.review_model),
            None => Scene::of(&thread),
        };
        Ok((thread, scene))
    }

    async fn start(&self, thread: &Thread, task: Task) -> Result<RunningTurn, ExecError> {
        Ok(match task {
            Task::Prompt(prompt) => thread.run(*prompt).await?,
            Task::Review(target, budget) => thread.follow(thread.review(target, budget)).await?,
        })
    }

    async fn delete(&self, thread: ThreadId) {
        self.delete_thread(thread).await.ok();
    }

    async fn close(&self) {
        self.shut_down().await;
    }
}

impl Running for RunningTurn {
    async fn next(&mut self) -> Result<Option<ServerNotification>, ExecError> {
        loop {
            match self.next_event().await {
                Some(Event::Notification(notification)) => return Ok(Some(notification)),
                Some(Event::Question(question)) => {
                    question.decide(Decision::Decline);
                }
                None => return Ok(None),
            }
        }
    }

    fn stop(&mut self) {
        self.interrupt();
    }
}

/// This comes before the thread is opened, so that a run that is refused leaves no thread and changes no setting.
async fn expect_repository(
    harness: &Harness,
    earlier: Option<ThreadId>,
    mut options: ThreadOptions,
) -> Result<(), ExecError> {
    let mut kept_policy = None;
    if let Some(id) = earlier {
        // Opening it says why not, in the words that clients know.
        let Ok(info) = harness.store().get(id).await else { return Ok(()) };
        let choices = &mut options.choices;
        choices.cwd.get_or_insert(info.settings.cwd);
        let is_chosen = choices.sandbox.is_some() || SANDBOX_KEYS.iter().any(|key| choices.config.contains_key(*key));
        kept_policy = (!is_chosen).then_some(info.settings.sandbox_policy);
    }
    let workspace = harness.workspace(&options, kept_policy)?;
    if matches!(workspace.policy, SandboxPolicy::ReadOnly { .. }) || repository_root(&workspace.cwd).is_some() {
        return Ok(());
    }
    Err(ExecError::NotARepository(workspace.cwd))
}
