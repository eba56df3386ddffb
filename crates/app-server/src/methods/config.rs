//! The configuration, and the choices that it offers.

use std::io;

use latigo_core::config::{Config, ConfigError, Overrides, write_user_config};
use latigo_protocol::{jsonrpc::RpcError, *};

use super::{Call, Failure, Serve, Served, invalid, page};

const PERMISSION_PROFILES: [(&str, &str); 3] = [
    (":read-only", "Commands can read files, but not write them or use the network"),
    (":workspace", "Commands can also write in the working directory"),
    (":danger-full-access", "Commands run with no sandbox"),
];

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        if matches!(error, ConfigError::Write { .. }) { Self(RpcError::internal(error)) } else { invalid(error) }
    }
}

impl Serve for ConfigReadParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        let host = call.harness().host();
        // Trust is recorded by real path. A folder that is not there has no project settings.
        let cwd = self.cwd.and_then(|cwd| host.expand(&cwd, &host.cwd).canonicalize().ok());
        Ok(Config::inspect(host, cwd.as_deref(), &Overrides::default())?.report(self.include_layers))
    }
}

impl Serve for ConfigValueWriteParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        let Self { edit, file_path, expected_version } = self;
        ConfigBatchWriteParams { edits: vec![edit], file_path, expected_version }.serve(call).await
    }
}

impl Serve for ConfigBatchWriteParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        let harness = call.harness().clone();
        let written = tokio::task::spawn_blocking(move || write_user_config(harness.host(), &self));
        Ok(written.await.map_err(io::Error::other)??)
    }
}

impl Serve for ConfigRequirementsReadParams {
    async fn serve(self, _: &mut Call) -> Served<Self> {
        Ok(ConfigRequirementsReadResponse { requirements: () })
    }
}

impl Serve for PermissionProfileListParams {
    async fn serve(self, _: &mut Call) -> Served<Self> {
        let profiles = PERMISSION_PROFILES.map(|(id, description)| PermissionProfileSummary {
            id: id.into(),
            description: Some(description.into()),
            allowed: true,
        });
        page(profiles.into(), self.cursor, self.limit)
    }
}

impl Serve for ExperimentalFeatureListParams {
    const ONLY_READS: bool = true;

    async fn serve(self, call: &mut Call) -> Served<Self> {
        let keys = call.harness().keys_for(self.thread_id).await?;
        let features = [
            ("shell_tool", "The model can run commands", keys.offers_shell()),
            ("view_image", "The model can look at images", keys.offers_view_image()),
            ("hooks", "Your hooks run", keys.features.hooks != Some(false)),
            ("multi_agent", "The model can start sub-agents", keys.offers_sub_agents(0)),
        ];
        let describe = |(name, description, enabled): (&str, &str, bool)| ExperimentalFeature {
            name: name.into(),
            description: Some(description.into()),
            stage: FeatureStage::Stable,
            enabled,
            default_enabled: true,
        };
        page(features.map(describe).into(), self.cursor, self.limit)
    }
}

impl Serve for HooksListParams {
    const ONLY_READS: bool = true;

    async fn serve(self, call: &mut Call) -> Served<Self> {
        let mut data = Vec::new();
        for index in 0..self.cwds.len().max(1) {
            data.push(call.harness().list_hooks(self.cwds.get(index).map(|cwd| &**cwd), self.thread_id).await?);
        }
        Ok(HooksListResponse { data })
    }
}
