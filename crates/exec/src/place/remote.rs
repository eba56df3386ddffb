//! A thread on an app server, for `--remote`. Its folder, config and sandbox are the server's.

use std::{path::Path, sync::Arc, time::Duration};

use futures::FutureExt;
use latigo_client::{Client, Event, Events, Remote};
use latigo_core::{Error, Prompt};
use latigo_protocol::*;
use tokio::{
    sync::{Mutex, OwnedMutexGuard},
    time::{Instant, timeout, timeout_at},
};

use super::{Place, Task};
use crate::{ExecError, Running, Scene, args::Job};

/// How long the server may be out of reach before the run fails.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long it has to end a turn that is interrupted.
const TIME_TO_STOP: Duration = Duration::from_secs(5);

pub(crate) struct Server {
    client: Client,
    events: Arc<Mutex<Events>>,
}

/// Dropping this lets the server unload the thread.
pub(crate) struct RemoteThread {
    client: Client,
    id: ThreadId,
}

/// Dropping this interrupts the turn.
pub(crate) struct RemoteTurn {
    client: Client,
    events: OwnedMutexGuard<Events>,
    thread: ThreadId,
    /// It is not known until the server has answered.
    id: Option<TurnId>,
    is_over: bool,
    down_since: Option<Instant>,
    stopped_at: Option<Instant>,
}

impl Server {
    pub(crate) async fn connect(remote: Remote, job: &Job) -> Result<Self, ExecError> {
        if job.oss || !job.options.extra_roots.is_empty() {
            return Err(ExecError::Usage("--oss and --add-dir are about this machine; with --remote, use -c"));
        }
        let introduction = InitializeParams::new("latigo-exec", env!("CARGO_PKG_VERSION"));
        let connecting = timeout(PATIENCE, Client::connect_with_events(remote.connect().await?, introduction));
        let (client, events) = connecting.await.map_err(|_| ExecError::ServerSilent(PATIENCE))??;
        Ok(Self { client, events: Arc::new(Mutex::new(events)) })
    }

    async fn request<P: Method>(&self, params: P) -> Result<P::Response, ExecError> {
        Ok(timeout(PATIENCE, self.client.request(params)).await.map_err(|_| ExecError::ServerSilent(PATIENCE))??)
    }

    async fn expect_repository(&self, cwd: &Path) -> Result<(), ExecError> {
        let answer = timeout(PATIENCE, self.client.is_in_repository(cwd)).await;
        let is_in_repository = answer.map_err(|_| ExecError::ServerSilent(PATIENCE))??;
        if is_in_repository { Ok(()) } else { Err(ExecError::NotARepository(cwd.into())) }
    }

    async fn open_as_it_is(&self, job: &Job, earlier: Option<ThreadId>) -> Result<Scene, ExecError> {
        let choices = job.options.choices.clone();
        let thread_source = job.options.thread_source.clone();
        let start = ThreadStartParams { ephemeral: job.options.ephemeral, thread_source, choices };
        let Some(thread_id) = earlier else {
            return Ok(Scene::of_opened(self.request(start).await?, ModeKind::Default));
        };
        if job.makes_thread() {
            let (last_turn_id, before_turn_id) = (None, None);
            let fork = ThreadForkParams { thread_id, last_turn_id, before_turn_id, exclude_turns: true, start };
            // Only the answer to a resume says which mode the copy is in.
            return self.resume(self.request(fork).await?.thread.id, ThreadChoices::default()).await;
        }
        let stored = self.request(ThreadReadParams { thread_id, include_turns: false }).await?.thread;
        // Its questions are another client's to answer, and this one would decline them.
        if let ThreadStatus::Active { .. } = stored.status {
            return Err(ExecError::Usage("that thread has a turn running; wait for it, or use `exec fork`"));
        }
        // A run that is refused must not leave the thread with a wider sandbox.
        let choices = start.choices;
        if !job.skip_git_repo_check
            && choices.cwd.is_none()
            && choices.sandbox.is_some_and(|to| to != SandboxMode::ReadOnly)
        {
            self.expect_repository(&stored.cwd).await?;
        }
        self.resume(thread_id, choices).await
    }

    async fn resume(&self, thread_id: ThreadId, choices: ThreadChoices) -> Result<Scene, ExecError> {
        let resume = ThreadResumeParams { thread_id, exclude_turns: true, initial_turns_page: None, choices };
        let ThreadResumeResponse { opened, collaboration_mode, .. } = self.request(resume).await?;
        Ok(Scene::of_opened(opened, collaboration_mode.map_or(ModeKind::Default, |known| known.mode)))
    }
}

impl Place for Server {
    type Thread = RemoteThread;
    type Turn = RemoteTurn;

    async fn list(&self, which: ThreadListParams) -> Result<Vec<Thread>, ExecError> {
        Ok(self.request(which).await?.data)
    }

    async fn open(&self, job: &Job, earlier: Option<ThreadId>) -> Result<(RemoteThread, Scene), ExecError> {
        let mut scene = self.open_as_it_is(job, earlier).await?;
        let thread = RemoteThread { client: self.client.clone(), id: scene.thread };
        if !job.skip_git_repo_check
            && !matches!(scene.sandbox, SandboxPolicy::ReadOnly { .. })
            && let Err(error) = self.expect_repository(&scene.cwd).await
        {
            if job.makes_thread() {
                self.delete(thread.id).await;
            }
            return Err(error);
        }
        let overrides = if job.leaves_plan_mode() {
            scene.mode = ModeKind::Default;
            Some(ModeKind::Default.into())
        } else if earlier.is_none() && scene.approval_policy != ApprovalPolicy::Untrusted {
            scene.approval_policy = ApprovalPolicy::Never;
            Some(SettingsOverrides { approval_policy: Some(ApprovalPolicy::Never), ..SettingsOverrides::default() })
        } else {
            None
        };
        if let Some(overrides) = overrides {
            self.request(ThreadSettingsUpdateParams { thread_id: thread.id, overrides }).await?;
        }
        Ok((thread, if job.review.is_some() { scene.for_review(None) } else { scene }))
    }

    async fn start(&self, thread: &RemoteThread, task: Task) -> Result<RemoteTurn, ExecError> {
        let mut turn = RemoteTurn {
            client: self.client.clone(),
            events: Arc::clone(&self.events).lock_owned().await,
            thread: thread.id,
            id: None,
            is_over: false,
            down_since: None,
            stopped_at: None,
        };
        let started = async {
            Ok::<_, ExecError>(match task {
                Task::Prompt(prompt) => self.request(portable(thread.id, *prompt)?).await?.turn,
                Task::Review(target, budget) => {
                    self.request(ReviewStartParams {
                        thread_id: thread.id,
                        target,
                        delivery: None,
                        budget: Some(budget),
                    })
                    .await?
                    .turn
                }
            })
        };
        turn.id = Some(started.await.inspect_err(|_| turn.is_over = true)?.id);
        Ok(turn)
    }

    async fn delete(&self, thread_id: ThreadId) {
        self.request(ThreadDeleteParams { thread_id }).await.ok();
    }

    async fn close(&self) {
        self.client.close().await;
    }
}

/// The server cannot read this machine's files, so images go with the request.
fn portable(thread: ThreadId, Prompt { input, output_schema, budget, .. }: Prompt) -> Result<TurnStartParams, Error> {
    let enclose = |input| match input {
        UserInput::LocalImage { path } => match latigo_tools::image::data_url(&path, None) {
            Ok(url) => Ok(UserInput::Image { url }),
            Err(source) => Err(Error::Image { path, source }),
        },
        input => Ok(input),
    };
    let input = input.into_iter().map(enclose).collect::<Result<_, _>>()?;
    Ok(TurnStartParams { input, output_schema, budget: Some(budget), ..TurnStartParams::text(thread, "") })
}

impl RemoteTurn {
    async fn next_event(&mut self) -> Result<Event, ExecError> {
        let deadlines = [self.down_since.map(|at| at + PATIENCE), self.stopped_at.map(|at| at + TIME_TO_STOP)];
        let event = match deadlines.into_iter().flatten().min() {
            Some(deadline) => timeout_at(deadline, self.events.next()).await,
            None => Ok(self.events.next().await),
        };
        Ok(event.map_err(|_| ExecError::ServerSilent(PATIENCE))?.ok_or_else(|| self.client.disconnection())?)
    }
}

impl Running for RemoteTurn {
    async fn next(&mut self) -> Result<Option<ServerNotification>, ExecError> {
        while !self.is_over {
            // To drop a question is to decline it.
            let Event::Notification(notification) = self.next_event().await? else { continue };
            let is_another_turn = |thread, turn: &TurnId| thread == self.thread && self.id.as_ref() != Some(turn);
            match &notification {
                // A thread that is resumed tells what it has cost before.
                ServerNotification::TokenUsageUpdated(usage) if is_another_turn(usage.thread_id, &usage.turn_id) => {
                    continue;
                }
                ServerNotification::TurnCompleted(ended) => self.is_over = self.id.as_ref() == Some(&ended.turn.id),
                ServerNotification::ConnectionChanged(change) => self.down_since = (!change.is_up).then(Instant::now),
                _ => {}
            }
            return Ok(Some(notification));
        }
        Ok(None)
    }

    fn stop(&mut self) {
        if !self.is_over && self.stopped_at.is_none() {
            self.stopped_at = Some(Instant::now());
            post(&self.client, TurnInterruptParams { thread_id: self.thread, turn_id: self.id.clone() });
        }
    }
}

impl Drop for RemoteTurn {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Drop for RemoteThread {
    fn drop(&mut self) {
        post(&self.client, ThreadUnsubscribeParams { thread_id: self.id });
    }
}

/// Sends a request, and does not wait for its answer.
fn post(client: &Client, params: impl Method) {
    client.request(params).now_or_never();
}
