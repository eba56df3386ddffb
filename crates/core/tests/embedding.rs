//! The core as a library, with a provider and a store of the embedder's choosing.

use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use latigo_core::{
    Harness, Host, ThreadOptions,
    model::{ModelError, ModelEvent, ModelProvider, Reply, Request},
    protocol::{TurnStatus, context::plain_text},
    store::SqliteStore,
};

/// Says how long the history is, unless it is told to panic or to hang.
struct Counter;

#[async_trait]
impl ModelProvider for Counter {
    async fn respond(&self, request: &Request<'_>) -> Result<Reply, ModelError> {
        let delta = ModelEvent::MessageDelta { slot: 0, text: request.history.len().to_string() };
        let rest = match plain_text(request.history.last().unwrap().item().parts()).as_str() {
            "panic" => stream::once(async { panic!("the provider is broken") }).boxed(),
            "hang" => stream::pending().boxed(),
            _ => stream::iter([ModelEvent::Finished { usage: None, has_more: false }]).boxed(),
        };
        Ok(stream::iter([delta]).chain(rest).map(Ok).boxed())
    }
}

fn harness(folder: &tempfile::TempDir) -> Harness {
    Harness::builder(Host::new(folder.path().join("home"), folder.path()))
        .provider(Counter)
        .store(SqliteStore::in_memory())
        .build()
}

#[tokio::test]
async fn a_panic_fails_one_turn_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let harness = harness(&folder);
    let thread = harness.start_thread(ThreadOptions::default()).await.unwrap();
    let failed = thread.run("panic").await.unwrap().finish().await;
    assert!(failed.error.unwrap().message.contains("the provider is broken"));
    assert_eq!(
        harness.read_thread(thread.id(), true).await.unwrap().turns[0].items.len(),
        2,
        "its open item is closed"
    );
    assert_eq!(thread.run("again").await.unwrap().finish().await.answer(), Some("3"));
    assert!(!folder.path().join("home").exists());
}

#[tokio::test]
async fn dropping_a_turn_interrupts_it_and_dropping_the_thread_unloads_it() {
    let folder = tempfile::tempdir().unwrap();
    let harness = harness(&folder);
    let thread = harness.start_thread(ThreadOptions::default()).await.unwrap();
    let id = thread.id();
    drop((thread.run("hang").await.unwrap(), thread));
    while harness.loaded_thread(id).is_some() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    assert_eq!(harness.read_thread(id, true).await.unwrap().turns[0].status, TurnStatus::Interrupted);
}

#[tokio::test]
async fn a_thread_that_has_rested_still_has_its_history() {
    let folder = tempfile::tempdir().unwrap();
    let thread = harness(&folder).start_thread(ThreadOptions::default()).await.unwrap();
    assert_eq!(thread.run("one").await.unwrap().finish().await.answer(), Some("2"));
    tokio::time::pause();
    tokio::time::sleep(Duration::from_secs(24 * 60 * 60)).await;
    tokio::time::resume();
    assert_eq!(thread.run("two").await.unwrap().finish().await.answer(), Some("4"));
}
