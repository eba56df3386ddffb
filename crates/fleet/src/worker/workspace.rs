//! A run's files: from the repository to a task server, and from the last checkpoint to a branch.

use latigo_protocol::InitializeParams;
use latigo_store::ThreadStore;
use serde_json::json;
use tokio::time::Instant;

use super::{CHECKOUT_SECONDS, claim::Checkpoint, fault::Fault, git::Git, launcher::TaskServer, run::Run};
use crate::{file::branch_of, json::encode, task_server::layout};

impl Run<'_> {
    /// Checks the task out and launches its server, which sets the workspace up.
    pub(super) async fn provision(&self) -> Result<TaskServer, Fault> {
        let (fleet, folder) = (&self.worker.fleet, self.worker.yard.folder()?);
        let unknown = || Fault::Lasting(format!("the worker has no repository {}", self.claim.repository));
        let repository = self.repository.ok_or_else(unknown)?;
        let (Checkpoint { base, patch, .. }, began) = (self.claim.checkpoint().await?, Instant::now());
        let git = Git { folder: &folder.0.join(layout::WORKSPACE), url: &repository.url };
        let commit = git.check_out(base.as_deref().unwrap_or(&self.claim.at)).await?;
        fleet.monitor.add(CHECKOUT_SECONDS, began.elapsed().as_secs_f64());
        if base.is_none() {
            self.claim.set_base(&commit).await?;
        }
        let server = TaskServer::launch(fleet, folder, &patch, self.deadline.clone())?;
        let hidden = fleet.host.secrets.iter().chain([&fleet.host.home, &self.worker.yard.shared]);
        let start = json!({
            "thread": self.thread,
            "base": commit,
            "setup": repository.setup,
            "hidden": Vec::from_iter(hidden.map(|path| path.to_string_lossy())),
            "overrides": fleet.host.overrides.clone().into_map(),
            "allowEscalation": fleet.file.allow_escalation,
        });
        server.send(&json!({ "method": "fleet/start", "params": start }));
        let greeting = encode(&InitializeParams::new("latigo-fleet", env!("CARGO_PKG_VERSION")));
        server.send(&json!({ "id": "initialize", "method": "initialize", "params": greeting }));
        // This subscribes. A resume would too, but would close the open turn as one that has no owner.
        let params = json!({ "threadId": self.thread });
        server.send(&json!({ "id": "subscribe", "method": "thread/backgroundTerminals/list", "params": params }));
        Ok(server)
    }

    /// Gives the branch, if there was anything to push.
    pub(super) async fn push_if(&self, is_wanted: bool) -> Result<Option<String>, Fault> {
        let Some(repository) = self.repository.filter(|repository| is_wanted && repository.allow_push) else {
            return Ok(None);
        };
        let Checkpoint { base, patch, has_branch } = self.claim.checkpoint().await?;
        let Some(base) = base.filter(|_| has_branch || !patch.is_empty()) else { return Ok(None) };
        let (info, folder) = (self.store.get(self.thread).await?, self.worker.yard.folder()?);
        let subject = info.preview.lines().next().unwrap_or("Change the files");
        let message = format!("{subject:.72}\n\nTask {}, for {}.\n", self.thread, self.claim.owner);
        let branch = branch_of(&self.claim.task);
        Git { folder: &folder.0, url: &repository.url }.push(&base, &patch, &message, &branch).await?;
        Ok(Some(branch))
    }
}
