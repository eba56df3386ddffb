//! Puts a model of your own behind the loop. This one needs no service: it runs what it is told, and reports back.
//!
//! ```sh
//! cargo run -p latigo-examples --bin custom-provider -- "ls"
//! ```

use futures::{StreamExt, stream};
use latigo_core::{
    Harness, Host, ThreadOptions, async_trait,
    model::{ModelError, ModelEvent, ModelProvider, Reply, Request},
    protocol::{
        ItemId,
        context::{ContextItem, ToolCall, plain_text},
    },
};
use serde_json::json;

struct Obedient;

#[async_trait]
impl ModelProvider for Obedient {
    async fn respond(&self, request: &Request<'_>) -> Result<Reply, ModelError> {
        let last = request.history.last().map(|entry| entry.item());
        let text = plain_text(last.map(ContextItem::parts).unwrap_or_default());
        let step = match last {
            Some(ContextItem::Output(_)) => ModelEvent::MessageDone { slot: 0, text, phase: None },
            _ => ModelEvent::Call(ToolCall {
                id: ItemId::generate(),
                name: "exec_command".into(),
                input: json!({ "cmd": text }).to_string(),
                freeform: false,
                extra: None,
            }),
        };
        Ok(stream::iter([step, ModelEvent::Finished { usage: None, has_more: false }]).map(Ok).boxed())
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let command = std::env::args().nth(1).ok_or("give a command as an argument")?;
    let harness = Harness::builder(Host::from_process()?).provider(Obedient).build();

    let thread = harness.start_thread(ThreadOptions { ephemeral: true, ..ThreadOptions::default() }).await?;
    println!("{}", thread.ask(command).await?);
    Ok(())
}
