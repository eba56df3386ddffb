//! What an embedding program can add to the loop: tools of its own, and its own answers to approvals.

use std::path::PathBuf;

use async_trait::async_trait;
use latigo_model::ToolSpec;
use latigo_protocol::{Decision, ServerRequest, ThreadId, ToolContent};
use serde_json::Value;

/// A tool that runs in the embedding program, and so outside the sandbox. Its calls are `dynamicToolCall` items.
///
/// ```
/// use latigo_core::{Harness, Host, Tool, ToolFailure, ToolUse, async_trait, model::ToolSpec, protocol::ToolContent};
/// use serde_json::json;
///
/// struct Shout;
///
/// #[async_trait]
/// impl Tool for Shout {
///     fn spec(&self) -> ToolSpec {
///         let parameters = json!({ "type": "object", "properties": { "text": { "type": "string" } } });
///         ToolSpec::new("shout", "Say it in capitals.", parameters)
///     }
///
///     async fn call(&self, call: ToolUse) -> Result<Vec<ToolContent>, ToolFailure> {
///         let text = call.arguments["text"].as_str().ok_or("text is missing")?;
///         Ok(vec![text.to_uppercase().into()])
///     }
/// }
///
/// let harness = Harness::builder(Host::new("/var/lib/agent", "/srv/project")).tool(Shout).build();
/// ```
#[async_trait]
pub trait Tool: Send + Sync {
    /// The name, description and parameters that the model is told. It must not change.
    fn spec(&self) -> ToolSpec;

    /// A tool that only reads may run beside others and in plan mode, and needs no approval under `untrusted`.
    fn only_reads(&self) -> bool {
        false
    }

    /// The future is dropped if the turn is interrupted.
    async fn call(&self, call: ToolUse) -> Result<Vec<ToolContent>, ToolFailure>;
}

/// The model reads it, and the turn goes on.
pub type ToolFailure = Box<dyn std::error::Error + Send + Sync>;

/// One call of a [`Tool`].
#[derive(Debug)]
#[non_exhaustive]
pub struct ToolUse {
    pub thread: ThreadId,
    /// The thread's working directory.
    pub cwd: PathBuf,
    /// A JSON object, as the model wrote it. It has not been checked against the tool's schema.
    pub arguments: Value,
}

/// Decides approvals before any listener is asked. It sees what the thread's approval policy would ask about: under
/// `untrusted`, that is everything but plain reads.
///
/// ```
/// use latigo_core::{Approval, Approver, Harness, Host, async_trait, protocol::{Decision, ServerRequest}};
///
/// struct NoPatches;
///
/// #[async_trait]
/// impl Approver for NoPatches {
///     async fn decide(&self, approval: Approval<'_>) -> Option<Decision> {
///         matches!(approval.request, ServerRequest::FileChangeApproval(_)).then_some(Decision::Decline)
///     }
/// }
///
/// let harness = Harness::builder(Host::new("/var/lib/agent", "/srv/project")).approver(NoPatches).build();
/// ```
#[async_trait]
pub trait Approver: Send + Sync {
    /// `None` leaves it to the thread's listeners.
    async fn decide(&self, approval: Approval<'_>) -> Option<Decision>;
}

/// Something that the agent wants to do.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Approval<'a> {
    /// What a client would be sent.
    pub request: &'a ServerRequest,
    /// False if the sandbox would still confine it.
    pub leaves_sandbox: bool,
}
