//! What the agent's tools may touch just now, and what has to happen before one writes.

use std::sync::Arc;

use latigo_protocol::{Permissions, SandboxPolicy};

use super::{Guard, specs};
use crate::{Workspace, turn::Agent, undo::Writing};

impl Agent {
    pub(crate) fn guard(&self) -> &Guard {
        &self.session().guard
    }

    /// The model has begun to write a call.
    pub(crate) fn expect_call(&self, tool: &str) {
        if tool == specs::COMMAND_TOOL && self.may_write(true) {
            self.tracker().prepare();
        }
    }

    /// For a command that is about to start or be waited for, if it could change the workspace.
    pub(super) async fn writing(&self, is_confined: bool) -> Option<Writing> {
        if !self.may_write(is_confined) {
            return None;
        }
        self.recorder.unless_interrupted(self.tracker().before_command()).await.ok()
    }

    fn may_write(&self, is_confined: bool) -> bool {
        let is_read_only = matches!(self.setup.settings().policy_in_force(), SandboxPolicy::ReadOnly { .. });
        !is_confined || !is_read_only || self.grants().iter().any(|grant| !grant.file_system.write.is_empty())
    }

    /// What the user has granted for this turn and for the session.
    fn grants(&self) -> Vec<Permissions> {
        [self.grants.lock().clone(), self.session().grants.lock().clone()].concat()
    }

    /// The workspace under the policy and every grant so far.
    pub(crate) fn workspace(&self) -> Arc<Workspace> {
        let make = || {
            let mut grants = self.grants();
            if self.forbids_writes() {
                grants.iter_mut().for_each(|grant| grant.file_system.write.clear());
            }
            let mut long_outputs = Permissions::default();
            long_outputs.file_system.read.push(self.session().spill.path().into());
            grants.push(long_outputs);
            Arc::new(Workspace::new(self.thread().harness(), self.setup.settings(), &self.setup.config.keys, &grants))
        };
        Arc::clone(self.setup.workspace.lock().get_or_insert_with(make))
    }
}
