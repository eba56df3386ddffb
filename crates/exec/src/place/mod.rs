//! Where a run's thread lives: in this process, or on an app server.

mod local;
mod remote;

use std::path::PathBuf;

use latigo_core::Prompt;
use latigo_protocol::{
    Budget, CwdFilter, ReviewTarget, SessionSource, Thread, ThreadId, ThreadListParams, ThreadSortKey,
};

pub(crate) use self::remote::Server;
use crate::{ExecError, Running, Scene, args::Job};

pub(crate) trait Place {
    /// The thread stays open for as long as this is held.
    type Thread;
    type Turn: Running;

    async fn list(&self, which: ThreadListParams) -> Result<Vec<Thread>, ExecError>;

    /// `earlier` is the thread to go on with, or to copy.
    async fn open(&self, job: &Job, earlier: Option<ThreadId>) -> Result<(Self::Thread, Scene), ExecError>;

    async fn start(&self, thread: &Self::Thread, task: Task) -> Result<Self::Turn, ExecError>;

    async fn delete(&self, thread: ThreadId);

    async fn close(&self);
}

pub(crate) enum Task {
    Prompt(Box<Prompt>),
    Review(ReviewTarget, Budget),
}

impl Job {
    /// The thread that `resume` or `fork` names.
    pub(crate) async fn find_earlier(&self, place: &impl Place) -> Result<Option<ThreadId>, ExecError> {
        let Some(earlier) = &self.earlier else { return Ok(None) };
        match (earlier.last, &earlier.thread) {
            (false, id) => return Ok(Some(id.as_deref().unwrap_or_default().parse()?)),
            (true, Some(_)) => return Err(ExecError::Usage("give --last or a thread's id, not both")),
            (true, None) => {}
        }
        let here = self.options.choices.cwd.clone().unwrap_or(PathBuf::from("."));
        let newest = ThreadListParams {
            limit: Some(1),
            sort_key: Some(ThreadSortKey::UpdatedAt),
            cwd: (!earlier.all).then_some(CwdFilter::One(here)),
            source_kinds: SessionSource::ALL.map(|source| source.name().into()).into(),
            ..ThreadListParams::default()
        };
        Ok(Some(place.list(newest).await?.first().ok_or(ExecError::NoLastThread)?.id))
    }

    /// Whether the run works in a thread that was not there before.
    pub(crate) fn makes_thread(&self) -> bool {
        self.earlier.is_none() || self.forks || self.options.ephemeral
    }

    /// To choose a sandbox for an earlier thread is to say that it should do more than plan.
    fn leaves_plan_mode(&self) -> bool {
        self.earlier.is_some() && self.options.choices.sandbox.is_some()
    }
}
