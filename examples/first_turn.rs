//! Runs one turn with `latigo-core` alone, in the working directory and with your usual configuration:
//!
//! ```sh
//! cargo run -p latigo-examples --bin first-turn -- "What does this project do?"
//! ```

use latigo_core::{
    Event, Harness, Host, ThreadOptions,
    protocol::{Decision, ServerNotification, ThreadItem},
};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let task = std::env::args().nth(1).ok_or("give the task as an argument")?;
    let harness = Harness::new(Host::from_process()?);
    let thread = harness.start_thread(ThreadOptions::default()).await?;

    let mut turn = thread.run(task).await?;
    while let Some(event) = turn.next_event().await {
        match event {
            Event::Notification(ServerNotification::AgentMessageDelta(piece)) if piece.thread_id == thread.id() => {
                print!("{}", piece.delta)
            }
            Event::Notification(ServerNotification::ItemStarted(started)) => {
                if let ThreadItem::CommandExecution(command) = started.item {
                    println!("\n$ {}", command.command);
                }
            }
            Event::Question(question) => question.decide(Decision::Decline),
            Event::Notification(_) => {}
        }
    }
    println!();
    turn.finish().await.error.map_or(Ok(()), |error| Err(error.message.into()))
}
