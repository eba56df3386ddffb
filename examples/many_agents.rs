//! Runs an agent for each file, all at once, in one harness:
//!
//! ```sh
//! cargo run -p latigo-examples --bin many-agents -- docs/*.md
//! ```

use futures::{StreamExt, stream::FuturesUnordered};
use latigo_core::{Error, Harness, Host, ThreadOptions};

async fn summarise(harness: &Harness, file: &str) -> Result<String, Error> {
    let thread = harness.start_thread(ThreadOptions { ephemeral: true, ..ThreadOptions::default() }).await?;
    thread.ask(format!("Say in one sentence what {file} is about.")).await
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let harness = &Harness::new(Host::from_process()?);
    let files = std::env::args().skip(1);
    let mut agents: FuturesUnordered<_> = files.map(async |file| (summarise(harness, &file).await, file)).collect();
    while let Some((summary, file)) = agents.next().await {
        println!("{file}: {}", summary?);
    }
    Ok(())
}
