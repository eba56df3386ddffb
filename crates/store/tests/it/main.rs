mod checkpoints;
mod contract;
mod files;
#[cfg(feature = "postgres")]
mod postgres;

use latigo_protocol::{ApprovalPolicy, SessionSource, ThreadId, ThreadItem};
use latigo_store::{ReadQuery, Record, Settings, Then, ThreadInfo, ThreadStore};

fn new_thread() -> ThreadInfo {
    let settings = Settings {
        cwd: "/work".into(),
        model: "model".into(),
        provider: "provider".into(),
        approval_policy: ApprovalPolicy::Never,
        ..Settings::default()
    };
    ThreadInfo {
        id: ThreadId::generate(),
        created_at_ms: 1,
        updated_at_ms: 1,
        archived: false,
        name: None,
        preview: String::new(),
        source: SessionSource::Cli,
        originator: None,
        thread_source: None,
        forked_from: None,
        git: None,
        version: "0".into(),
        settings,
        goal: None,
    }
}

fn said(text: &str) -> Record {
    Record::Item {
        turn_id: "turn".into(),
        item: ThreadItem::AgentMessage { id: "item".into(), text: text.into(), phase: None },
    }
}

async fn append(store: &dyn ThreadStore, thread: ThreadId, records: &[Record]) {
    store.append(store.claim(thread).await.unwrap(), records, Then::Release).await.unwrap();
}

async fn log(store: &dyn ThreadStore, thread: ThreadId) -> Vec<Record> {
    let records = store.read(thread, ReadQuery::of(&[])).await.unwrap();
    assert!(records.iter().map(|(seq, _)| *seq).eq(0..records.len() as u64));
    records.into_iter().map(|(_, record)| record).collect()
}
