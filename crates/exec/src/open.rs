//! Opening the thread that a run works in.

use latigo_core::{
    Harness, LocalServer, Thread, ThreadOptions,
    config::{Config, repository_root},
};
use latigo_protocol::{
    ApprovalPolicy, CwdFilter, ModeKind, SandboxPolicy, SessionSource, ThreadId, ThreadListParams, ThreadSortKey,
};

use crate::{
    ExecError,
    args::{Earlier, Job},
};

/// The keys through which a run chooses its sandbox.
const SANDBOX_KEYS: [&str; 3] = ["sandbox_mode", "default_permissions", "profile"];

pub(crate) async fn thread(harness: &Harness, job: &Job) -> Result<Thread, ExecError> {
    let mut options = job.options.clone();
    if job.oss {
        let LocalServer { provider, model } = harness.find_local_server(&options).await?;
        (options.choices.model_provider, options.choices.model) = (Some(provider.into()), Some(model));
    }
    if let (Some(_), Some(model)) = (&job.review, &options.choices.model) {
        options.choices.config.insert("review_model".into(), model.as_str().into());
    }
    let earlier = match &job.earlier {
        Some(earlier) => Some(find(harness, earlier, &options).await?),
        None => None,
    };
    if !job.skip_git_repo_check {
        expect_repository(harness, earlier, options.clone()).await?;
    }
    let leaves_plan_mode = earlier.is_some() && options.choices.sandbox.is_some();
    let thread = match earlier {
        Some(id) if job.forks || options.ephemeral => harness.fork_thread(id, None, options).await?,
        Some(id) => harness.resume_thread(id, options).await?,
        None => {
            // Under `untrusted`, asking is what holds commands back, so that stays. Otherwise the model may as well
            // know that nobody is there.
            let cwd = harness.workspace(&options, None)?.cwd;
            let configured = Config::load(harness.host(), &cwd, &Default::default())?.keys.approval_policy;
            options.choices.approval_policy =
                (configured != Some(ApprovalPolicy::Untrusted)).then_some(ApprovalPolicy::Never);
            harness.start_thread(options).await?
        }
    };
    if leaves_plan_mode {
        thread.update_settings(ModeKind::Default.into()).await?;
    }
    Ok(thread)
}

async fn find(harness: &Harness, earlier: &Earlier, options: &ThreadOptions) -> Result<ThreadId, ExecError> {
    match (earlier.last, &earlier.thread) {
        (false, id) => return Ok(id.as_deref().unwrap_or_default().parse()?),
        (true, Some(_)) => return Err(ExecError::Usage("give --last or a thread's id, not both")),
        (true, None) => {}
    }
    let here = harness.host().cwd.join(options.choices.cwd.clone().unwrap_or_default());
    let newest = ThreadListParams {
        limit: Some(1),
        sort_key: Some(ThreadSortKey::UpdatedAt),
        cwd: (!earlier.all).then_some(CwdFilter::One(here)),
        source_kinds: SessionSource::ALL.map(|source| source.name().into()).into(),
        ..ThreadListParams::default()
    };
    Ok(harness.list_threads(newest).await?.data.first().ok_or(ExecError::NoLastThread)?.id)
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
