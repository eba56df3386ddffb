//! Gives the agent a tool of your own:
//!
//! ```sh
//! cargo run -p latigo-examples --bin custom-tool -- "What is ticket 7 about?"
//! ```

use latigo_core::{
    Harness, Host, ThreadOptions, Tool, ToolFailure, ToolUse, async_trait, model::ToolSpec, protocol::ToolContent,
};
use serde_json::json;

struct Tickets(Vec<(u64, &'static str)>);

#[async_trait]
impl Tool for Tickets {
    fn spec(&self) -> ToolSpec {
        let parameters =
            json!({ "type": "object", "properties": { "number": { "type": "integer" } }, "required": ["number"] });
        ToolSpec::new("read_ticket", "Read a ticket in the team's tracker.", parameters)
    }

    fn only_reads(&self) -> bool {
        true
    }

    async fn call(&self, call: ToolUse) -> Result<Vec<ToolContent>, ToolFailure> {
        let wanted = call.arguments["number"].as_u64().ok_or("give the ticket's number")?;
        let (_, title) = self.0.iter().find(|(number, _)| *number == wanted).ok_or("there is no such ticket")?;
        Ok(vec![title.to_string().into()])
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let task = std::env::args().nth(1).ok_or("give the task as an argument")?;
    let tickets = Tickets(vec![(7, "The calendar skips 29 February"), (8, "Dark mode is too bright")]);
    let harness = Harness::builder(Host::from_process()?).tool(tickets).build();

    let thread = harness.start_thread(ThreadOptions::default()).await?;
    println!("{}", thread.ask(task).await?);
    Ok(())
}
