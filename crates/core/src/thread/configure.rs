//! Reading and changing a thread's settings.

use latigo_protocol::{
    ApprovalsReviewer, Goal, ServerNotification, SettingsOverrides, ThreadOpenResponse, ThreadSettings,
    ThreadSettingsUpdatedNotification,
};
use latigo_store::{Change, ThreadInfo};

use super::Thread;
use crate::{Error, instructions::Instructions, settings::Chosen};

impl Thread {
    /// What the next step will run with.
    pub fn settings(&self) -> ThreadSettings {
        self.state().chosen.to_wire()
    }

    /// The thread, without its turns, and what its next turn will run with.
    pub async fn describe(&self) -> Result<ThreadOpenResponse, Error> {
        let (harness, chosen) = (self.harness(), self.chosen());
        let instructions = Instructions::standing(harness, &chosen.settings.cwd, &chosen.config(harness.host())?.keys);
        let settings = chosen.settings;
        Ok(ThreadOpenResponse {
            thread: harness.describe(self.store().get(self.id()).await?),
            model: settings.model,
            model_provider: settings.provider,
            cwd: settings.cwd,
            instruction_sources: instructions.files.into_iter().map(|file| file.path).collect(),
            approval_policy: settings.approval_policy.reported(),
            approvals_reviewer: ApprovalsReviewer::User,
            sandbox: settings.sandbox_policy,
            reasoning_effort: settings.effort,
            cursor: None,
        })
    }

    /// A turn that is running takes the changes up at its next step.
    pub async fn update_settings(&self, changes: SettingsOverrides) -> Result<(), Error> {
        self.change_settings(|chosen| chosen.with(self.harness().host(), changes)).await
    }

    /// The change starts from the settings as they are stored, since another process may have changed those.
    pub(crate) async fn change_settings(
        &self,
        change: impl FnOnce(Chosen) -> Result<Chosen, Error>,
    ) -> Result<(), Error> {
        let _alone = self.0.changing_settings.lock().await;
        let (ThreadInfo { settings: stored, goal, .. }, ours) = (self.store().get(self.id()).await?, self.chosen());
        let new = change(if stored == ours.settings { ours } else { stored.clone().into() })?;
        let new = self.root_settings().await?.map(|root| root.for_child(&new.settings)).unwrap_or(new);
        if new.settings != stored {
            self.store().update(self.id(), Change::Settings(Box::new(new.settings.clone()))).await?;
        }
        if self.take_on(new, goal) {
            self.hand_down_settings().await?;
        }
        Ok(())
    }

    /// Returns whether the settings have changed.
    fn take_on(&self, new: Chosen, goal: Option<Goal>) -> bool {
        let mut state = self.state();
        // During a turn, this process's own changes to the goal may be newer than what was just read.
        if state.active.is_none() {
            state.goal = goal;
        }
        if new.to_wire() != state.chosen.to_wire() {
            let changed = ThreadSettingsUpdatedNotification { thread_id: self.id(), thread_settings: new.to_wire() };
            state.notify(ServerNotification::ThreadSettingsUpdated(changed));
        }
        std::mem::replace(&mut state.chosen, new) != state.chosen
    }

    pub(crate) fn chosen(&self) -> Chosen {
        self.state().chosen.clone()
    }
}
