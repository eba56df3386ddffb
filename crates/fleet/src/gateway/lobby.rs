//! What the web app asks before it starts a thread. In place of the machine's folders it is shown the repositories.

use std::path::{Path, PathBuf};

use latigo_protocol::jsonrpc::RpcError;
use serde_json::{Value, json};

use super::{
    failure::{Failure, invalid},
    session::Session,
};
use crate::{
    json::{decode, encode, text},
    policy::{mode_of, operators_settings},
};

const REPOSITORIES: &str = "/repositories";

/// What stands for a thread's working directory, which differs from one worker to the next.
pub(super) fn folder_of(repository: &str) -> PathBuf {
    Path::new(REPOSITORIES).join(repository)
}

impl Session {
    /// With no folder, it is the first repository.
    pub(super) fn repository_at(&self, folder: &Value) -> Result<&str, Failure> {
        let mut names = self.fleet.file.repositories.keys();
        let found = names.find(|name| folder.is_null() || folder_of(name) == Path::new(text(folder)));
        found.map(String::as_str).ok_or_else(|| invalid(format_args!("a fleet works only in {REPOSITORIES}/NAME")))
    }

    pub(super) async fn about_the_fleet(&self, method: &str, params: &Value) -> Result<Value, Failure> {
        Ok(match method {
            "model/list" => encode(&self.harness.list_models(decode(params)?).await?),
            "hooks/list" => {
                let cwd = folder_of(self.repository_at(&Value::Null)?);
                json!({ "data": [{ "cwd": cwd, "hooks": [], "warnings": [], "errors": [] }] })
            }
            "config/read" => {
                let settings = operators_settings(&self.harness, Path::new("/"), None)?;
                let config = json!({
                    "model": settings.model,
                    "model_reasoning_effort": settings.effort,
                    "approval_policy": encode(&settings.approval_policy.reported()),
                    "sandbox_mode": encode(&mode_of(&settings.sandbox_policy)),
                });
                json!({ "config": config, "origins": {} })
            }
            "fs/getMetadata" => {
                self.repository_at(&json!(text(&params["path"])))?;
                json!({ "isDirectory": true, "isFile": false, "isSymlink": false, "createdAtMs": 0, "modifiedAtMs": 0 })
            }
            "fs/readDirectory" => {
                let names = match text(&params["path"]).trim_end_matches('/') {
                    "" => vec![&REPOSITORIES[1..]],
                    REPOSITORIES => self.fleet.file.repositories.keys().map(String::as_str).collect(),
                    folder => self.repository_at(&json!(folder)).map(|_| Vec::new())?,
                };
                let entries =
                    names.iter().map(|name| json!({ "fileName": name, "isDirectory": true, "isFile": false }));
                json!({ "entries": Vec::from_iter(entries) })
            }
            _ => return Err(Failure(RpcError::unknown_method(method))),
        })
    }
}
