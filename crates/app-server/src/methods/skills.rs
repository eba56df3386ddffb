//! Listing skills, and switching them on and off.

use std::{io, path::PathBuf};

use latigo_core::config::{SkillSwitch, switch_skill};
use latigo_protocol::*;

use super::{Call, Serve, Served, invalid};

impl Serve for SkillsListParams {
    async fn serve(mut self, call: &mut Call) -> Served<Self> {
        self.cwds.resize(self.cwds.len().max(1), PathBuf::new());
        let mut data = Vec::new();
        for cwd in self.cwds {
            // One folder that has gone must not hide the skills of the others.
            data.push(call.harness().list_skills(&cwd).await.unwrap_or_else(|error| {
                let errors = vec![FileProblem { path: cwd.clone(), message: error.to_string() }];
                SkillsListEntry { cwd, skills: Vec::new(), errors }
            }));
        }
        Ok(SkillsListResponse { data })
    }
}

impl Serve for SkillsConfigWriteParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        if self.path.is_some() == self.name.is_some() {
            return Err(invalid("give either path or name"));
        }
        let switch =
            SkillSwitch { path: self.path.map(|path| path.to_path_buf()), name: self.name, enabled: self.enabled };
        let harness = call.harness().clone();
        tokio::task::spawn_blocking(move || switch_skill(harness.host(), &switch))
            .await
            .map_err(io::Error::other)??;
        call.notify_after_answer(ServerNotification::SkillsChanged(Empty {}));
        Ok(SkillsConfigWriteResponse { effective_enabled: self.enabled })
    }
}

impl Serve for SkillsExtraRootsSetParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        call.harness().set_skill_roots(self.extra_roots.iter().map(|root| root.to_path_buf()).collect());
        call.notify_after_answer(ServerNotification::SkillsChanged(Empty {}));
        Ok(Empty {})
    }
}
