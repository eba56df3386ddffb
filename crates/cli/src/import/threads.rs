//! Storing Codex's threads under their own ids.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    io::ErrorKind,
    path::Path,
};

use latigo_core::{
    Harness,
    config::{Config, Keys, Overrides},
    store::{Origin, ReadQuery, Record, Settings, StoreError, Then, ThreadInfo, ThreadStore},
};
use latigo_protocol::{GitInfo, SessionSource, ThreadId};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Report,
    items::text,
    rollout::{Rollout, Rollouts},
    transcript::{Facts, Transcript, millis},
};

enum Stored {
    New,
    Extended,
    Unchanged,
    Diverged,
}

/// A bad rollout costs only its own thread. A store that fails ends the import.
pub(super) async fn import(source: &Path, harness: &Harness, report: &mut Report) -> Result<(), StoreError> {
    let (rollouts, mut names) = (Rollouts::find(source, report), names(source, report));
    let config = Config::inspect(harness.host(), None, &Overrides::default());
    let keys = config.map(|config| config.keys).unwrap_or_default();
    let (mut new, mut extended, mut unchanged) = (0, 0, 0);
    let mut left_out = BTreeMap::<String, usize>::new();

    for head in rollouts.heads() {
        let thread = format!("thread {}", head.thread);
        let mut transcript = Transcript::of(head.thread);
        match rollouts.read(head, |line| transcript.take(line)) {
            Ok(damaged) => damaged.iter().for_each(|place| report.skipped(place, "the line is damaged")),
            Err(error) => {
                report.failed(thread, error);
                continue;
            }
        }
        let (records, mut facts) = transcript.finish();
        if records.is_empty() {
            report.skipped(thread, "it is empty");
            continue;
        }
        let unread = std::mem::take(&mut facts.left_out);
        match store(harness.store(), info(head, facts, names.remove(&head.thread), &keys), records).await {
            Ok(Stored::New) => {
                new += 1;
                unread.into_iter().for_each(|kind| *left_out.entry(kind).or_default() += 1);
            }
            Ok(Stored::Extended) => extended += 1,
            Ok(Stored::Unchanged) => unchanged += 1,
            Ok(Stored::Diverged) => report.skipped(thread, "it differs from Latigo's copy by now, which is kept"),
            Err(busy @ StoreError::Busy(_)) => report.skipped(thread, busy),
            Err(error) => return Err(error),
        }
    }
    for (kind, count) in left_out {
        report.skipped(format_args!("{count} × {kind}"), "Latigo cannot hold this kind of item");
    }
    report.copied(format_args!("threads: {new} new, {extended} brought up to date, {unchanged} already here"));
    Ok(())
}

/// A thread that is here already gets the turns that Codex has added, unless it has gone its own way.
async fn store(store: &dyn ThreadStore, info: ThreadInfo, records: Vec<Record>) -> Result<Stored, StoreError> {
    let id = info.id;
    match store.get(id).await {
        Err(StoreError::NotFound(_)) => {
            return match store.create(info, Origin::Records(records)).await {
                Err(StoreError::AlreadyExists(_)) => Ok(Stored::Unchanged),
                created => created.map(|()| Stored::New),
            };
        }
        found => drop(found?),
    }
    let known = store.read(id, ReadQuery::of(&[])).await?;
    if known.iter().zip(&records).any(|((_, ours), theirs)| ours != theirs) {
        return Ok(Stored::Diverged);
    }
    if known.len() >= records.len() {
        return Ok(Stored::Unchanged);
    }
    let lease = store.claim(id).await?;
    let is_as_read = lease.next_seq == known.len() as u64;
    store.append(lease, if is_as_read { &records[known.len()..] } else { &[] }, Then::Release).await?;
    Ok(if is_as_read { Stored::Extended } else { Stored::Diverged })
}

/// Rights that were granted to Codex are not passed on: the thread gets those of a new one.
fn info(head: &Rollout, facts: Facts, name: Option<String>, keys: &Keys) -> ThreadInfo {
    let header = &facts.header;
    ThreadInfo {
        id: head.thread,
        created_at_ms: header["timestamp"].as_str().and_then(millis).unwrap_or(facts.updated_at_ms),
        updated_at_ms: facts.updated_at_ms,
        archived: head.is_archived,
        name,
        preview: String::new(),
        source: match header["source"].as_str() {
            Some("mcp") => SessionSource::AppServer,
            _ => SessionSource::deserialize(&header["source"]).unwrap_or_default(),
        },
        originator: text(&header["originator"]),
        thread_source: text(&header["thread_source"]),
        forked_from: ThreadId::deserialize(&header["forked_from_id"]).ok(),
        git: Some(git_info(&header["git"])).filter(|git| *git != GitInfo::default()),
        version: env!("CARGO_PKG_VERSION").into(),
        goal: None,
        settings: Settings {
            cwd: facts.cwd,
            model: facts.model.or(keys.model.clone()).unwrap_or_default(),
            provider: facts.provider,
            effort: facts.effort,
            summary: keys.model_reasoning_summary,
            approval_policy: keys.approval_policy.unwrap_or_default(),
            sandbox_policy: keys.sandbox_policy(keys.named_sandbox_mode().ok().flatten().unwrap_or_default()),
            developer_instructions: facts.developer_instructions,
            ..Settings::default()
        },
    }
}

fn git_info(git: &Value) -> GitInfo {
    let without_token = |address: String| match url::Url::parse(&address) {
        Ok(mut url) if url.scheme().starts_with("http") => {
            url.set_username("").and(url.set_password(None)).ok();
            url.into()
        }
        _ => address,
    };
    GitInfo {
        sha: text(&git["commit_hash"]),
        branch: text(&git["branch"]),
        origin_url: text(&git["repository_url"]).map(without_token),
    }
}

/// The index only grows, so a thread's last entry is its name.
fn names(source: &Path, report: &mut Report) -> HashMap<ThreadId, String> {
    #[derive(Deserialize)]
    struct Entry {
        id: ThreadId,
        thread_name: String,
    }
    let index = fs::read(source.join("session_index.jsonl")).unwrap_or_else(|error| {
        if error.kind() != ErrorKind::NotFound {
            report.failed("session_index.jsonl", error);
        }
        Vec::new()
    });
    let entries = index.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Entry>(line).ok());
    let mut names: HashMap<_, _> = entries.map(|entry| (entry.id, entry.thread_name)).collect();
    names.retain(|_, name| !name.trim().is_empty());
    names
}
