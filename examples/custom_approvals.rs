//! Decides approvals in code: the agent may change files and run the tests, and beyond that only read.
//!
//! ```sh
//! cargo run -p latigo-examples --bin custom-approvals -- "Make the tests pass"
//! ```

use latigo_core::{
    Approval, Approver, Harness, Host, ThreadOptions, async_trait,
    protocol::{ApprovalPolicy, CommandAction, Decision, SandboxMode, ServerRequest},
};

struct EditAndTest;

#[async_trait]
impl Approver for EditAndTest {
    async fn decide(&self, approval: Approval<'_>) -> Option<Decision> {
        let is_test =
            |action: &CommandAction| matches!(action, CommandAction::Unknown { command } if command == "make test");
        let is_allowed = match approval.request {
            _ if approval.leaves_sandbox => false,
            ServerRequest::FileChangeApproval(_) => true,
            ServerRequest::CommandApproval(asked) => matches!(&asked.command_actions[..], [only] if is_test(only)),
            _ => false,
        };
        Some(if is_allowed { Decision::Accept } else { Decision::Decline })
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let task = std::env::args().nth(1).ok_or("give the task as an argument")?;
    let harness = Harness::builder(Host::from_process()?).approver(EditAndTest).build();

    let mut options = ThreadOptions::default();
    options.choices.sandbox = Some(SandboxMode::WorkspaceWrite);
    // Under this policy, all but plain reads come before the approver.
    options.choices.approval_policy = Some(ApprovalPolicy::Untrusted);
    println!("{}", harness.start_thread(options).await?.ask(task).await?);
    Ok(())
}
