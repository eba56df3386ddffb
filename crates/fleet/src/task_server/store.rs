//! A task server's store, which is its worker. It saves the workspace before each record that tells of a change to it.

use std::{collections::HashSet, future::pending, io, path::Path, sync::Arc};

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use latigo_core::Harness;
use latigo_protocol::{ItemId, ThreadId};
use latigo_store::{
    Change, Kind, Lease, ListQuery, Origin, ReadQuery, Record, SearchHit, Seq, Settings, StoreError, Then, ThreadInfo,
    ThreadStore,
};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::{link::Link, scripts::Scripts};
use crate::{
    json::{decode, encode, text},
    policy::{mode_of, operators_settings},
};

pub(super) struct WorkersStore {
    link: Arc<Link>,
    task: ThreadId,
    /// Knows the operator's config.
    plain: Harness,
    scripts: Scripts,
    work: Mutex<Work>,
}

#[derive(Default)]
struct Work {
    /// The tools that have begun to act and not yet completed.
    acting: HashSet<ItemId>,
    last_saved: Option<blake3::Hash>,
}

impl WorkersStore {
    pub(super) fn new(link: Arc<Link>, task: ThreadId, plain: Harness, scripts: Scripts) -> Self {
        Self { link, task, plain, scripts, work: Mutex::default() }
    }

    async fn ask(&self, action: &str, thread: ThreadId, mut params: Value) -> Result<Value, StoreError> {
        (params["action"], params["thread"]) = (action.into(), thread.to_string().into());
        let mut result = self.link.call("fleet/store", params).await;
        match result["refusal"].as_str() {
            Some("busy") => Err(StoreError::Busy(thread)),
            Some(_) => Err(StoreError::NotFound(thread)),
            None => Ok(result["value"].take()),
        }
    }

    /// Of the stored settings, only the user's harmless choices count. The rest come from this worker's operator, so
    /// nothing in the database can widen the sandbox.
    fn local(&self, info: &Value) -> Result<ThreadInfo, StoreError> {
        let info: ThreadInfo = decode(info)?;
        let Settings { model, provider, effort, summary, approval_policy, sandbox_policy, mode, is_read_only, .. } =
            info.settings.clone();
        let operators = operators_settings(&self.plain, &self.plain.host().cwd, Some(mode_of(&sandbox_policy)));
        let operators = operators.map_err(|error| StoreError::Backend(Arc::new(error)))?;
        let provider = if info.id == self.task { operators.provider.clone() } else { provider };
        let settings = Settings { model, provider, effort, summary, approval_policy, mode, is_read_only, ..operators };
        Ok(ThreadInfo { settings, ..info })
    }

    async fn save_workspace_for(&self, records: &[Record]) {
        let mut work = self.work.lock().await;
        if !work.acting.is_empty() || records.iter().any(|record| record.kind() == Kind::TurnEnded) {
            let patch = match self.scripts.patch().await {
                Ok(patch) => patch,
                Err(error) => {
                    self.link.fail(&error);
                    // The log must not get ahead of the workspace.
                    return pending().await;
                }
            };
            let hash = blake3::hash(&patch);
            if work.last_saved.replace(hash) != Some(hash) {
                self.link.notify("fleet/checkpoint", json!({ "patch": BASE64_STANDARD.encode(patch) }));
            }
        }
        for record in records {
            match record {
                Record::ItemStarted(item) => drop(work.acting.insert(item.id().clone())),
                Record::Item { item, .. } => drop(work.acting.remove(item.id())),
                _ => {}
            }
        }
    }
}

#[async_trait]
impl ThreadStore for WorkersStore {
    fn location(&self) -> Option<&Path> {
        None
    }

    async fn create(&self, info: ThreadInfo, origin: Origin) -> Result<(), StoreError> {
        let records = origin.into_records(self).await?;
        self.ask("create", info.id, json!({ "info": encode(&info), "records": texts_of(&records)? })).await.map(drop)
    }

    async fn get(&self, thread: ThreadId) -> Result<ThreadInfo, StoreError> {
        self.local(&self.ask("get", thread, json!({})).await?)
    }

    /// Lists only sub-agents.
    async fn list(&self, query: ListQuery) -> Result<Vec<ThreadInfo>, StoreError> {
        let found = self.ask("subAgents", self.task, json!({ "parents": query.parents, "archived": query.archived }));
        found.await?.as_array().into_iter().flatten().take(query.limit).map(|info| self.local(info)).collect()
    }

    async fn search(&self, _: Vec<String>, _: usize) -> Result<Vec<SearchHit>, StoreError> {
        Err(not_for_a_task("search threads"))
    }

    async fn update(&self, thread: ThreadId, change: Change) -> Result<ThreadInfo, StoreError> {
        self.local(&self.ask("update", thread, json!({ "change": encode(&change) })).await?)
    }

    async fn read(&self, thread: ThreadId, query: ReadQuery) -> Result<Vec<(Seq, Record)>, StoreError> {
        let params = json!({
            "kinds": query.kind_bits(),
            "start": query.range.start,
            "end": query.range.end,
            "direction": encode(&query.direction),
            "limit": query.limit,
        });
        let record = |pair: &Value| Ok((pair[0].as_u64().unwrap_or_default(), serde_json::from_str(text(&pair[1]))?));
        self.ask("read", thread, params).await?.as_array().into_iter().flatten().map(record).collect()
    }

    async fn claim(&self, thread: ThreadId) -> Result<Lease, StoreError> {
        Ok(decode(&self.ask("claim", thread, json!({})).await?)?)
    }

    async fn append(&self, lease: Lease, records: &[Record], then: Then) -> Result<(), StoreError> {
        self.save_workspace_for(records).await;
        let params =
            json!({ "lease": encode(&lease), "records": texts_of(records)?, "release": then == Then::Release });
        self.ask("append", lease.thread, params).await.map(drop)
    }

    async fn truncate(&self, _: Lease, _: Seq) -> Result<(), StoreError> {
        Err(not_for_a_task("erase history"))
    }

    async fn delete(&self, _: ThreadId) -> Result<(), StoreError> {
        Err(not_for_a_task("delete a thread"))
    }
}

fn texts_of(records: &[Record]) -> serde_json::Result<Vec<String>> {
    records.iter().map(serde_json::to_string).collect()
}

fn not_for_a_task(action: &str) -> StoreError {
    io::Error::other(format!("a task's server may not {action}")).into()
}
