//! Making a task, and the few things that a user may choose about it.

use std::path::Path;

use latigo_protocol::{SandboxMode, SessionSource, ThreadId};
use latigo_store::{Change, Origin, Settings, StoreError, ThreadInfo};
use serde_json::{Value, json};

use super::{
    failure::{Failure, invalid},
    lobby::folder_of,
    session::Session,
};
use crate::{
    file::is_plain_ref,
    json::{decode, text},
    policy::{mode_of, operators_settings},
};

impl Session {
    /// If the task is there already, it stays as it is.
    pub(super) async fn create(&self, id: ThreadId, name: &str, params: &Value) -> Result<(), Failure> {
        let repositories = &self.fleet.file.repositories;
        let repository = repositories.get(name).ok_or_else(|| {
            let known = Vec::from_iter(repositories.keys().map(String::as_str)).join(", ");
            invalid(format_args!("this fleet has no repository `{name:.100}`; it has {known}"))
        })?;
        let at: Option<String> = decode(&params["ref"])?;
        let at = at.as_deref().or(repository.default_ref.as_deref()).unwrap_or("HEAD");
        if !is_plain_ref(at) {
            return Err(invalid(format_args!("`{at:.100}` is not the name of a branch, a tag or a commit")));
        }
        let pushes = decode::<Option<bool>>(&params["push"])?.unwrap_or_default();
        if pushes && !repository.allow_push {
            return Err(invalid(format_args!("this fleet may not push to {name}")));
        }
        let settings = Settings { cwd: folder_of(name), ..operators_settings(&self.harness, Path::new("/"), None)? };
        let info = ThreadInfo {
            source: SessionSource::Vscode,
            originator: Some("latigo-fleet".into()),
            ..ThreadInfo::new(id, self.chosen(settings, params)?)
        };
        match self.harness.store().create(info, Origin::Records(Vec::new())).await {
            Ok(()) | Err(StoreError::AlreadyExists(_)) => self.queue.add(id, name, at, pushes).await,
            Err(error) => Err(error.into()),
        }
    }

    pub(super) async fn update_settings(&self, task: ThreadId, params: &Value) -> Result<Value, Failure> {
        self.queue.task(task).await?;
        let settings = self.chosen(self.harness.store().get(task).await?.settings, params)?;
        self.harness.store().update(task, Change::Settings(Box::new(settings))).await?;
        // A change of nothing makes a running task's server read the stored settings again.
        let reread = json!({ "id": "settings", "method": "thread/settings/update", "params": { "threadId": task } });
        self.queue.signal(task, None, &reread).await.map(|()| json!({}))
    }

    fn chosen(&self, mut settings: Settings, params: &Value) -> Result<Settings, Failure> {
        for (name, value) in params.as_object().into_iter().flatten() {
            match name.as_str() {
                "cwd" if Path::new(text(value)) != settings.cwd => {
                    return Err(invalid("a thread stays with its repository; start another"));
                }
                "model" if value != "" => settings.model = decode(value)?,
                "effort" => settings.effort = decode(value)?,
                "summary" => settings.summary = decode(value)?,
                "approvalPolicy" => settings.approval_policy = decode(value)?,
                "collaborationMode" => settings.mode = decode(&value["mode"])?,
                "sandbox" | "permissions" => {
                    let mode = SandboxMode::from_profile(text(value)).map_or_else(|| decode(value), Ok)?;
                    let policy = operators_settings(&self.harness, Path::new("/"), Some(mode))?.sandbox_policy;
                    if mode_of(&policy) != mode {
                        return Err(invalid(format_args!("this fleet allows no wider sandbox than {policy}")));
                    }
                    settings.sandbox_policy = policy;
                }
                _ => {}
            }
        }
        Ok(settings)
    }
}
