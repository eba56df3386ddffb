//! A turn's questions as MCP elicitations, and the host's answers as the turn's.

use latigo_core::Question;
use latigo_launch::{Approval, Inquiry, fill_in, in_full};
use latigo_protocol::{Decision, ElicitationMode, ServerRequest, ThreadId, ThreadItem};
use rmcp::model::ElicitationCapability;
use serde_json::{Value, json};

pub(crate) const METHOD: &str = "elicitation/create";
const FOR_SESSION: &str = "for_session";
const MAX_DIFF_LINES: usize = 200;

pub(crate) struct Elicitation {
    pub(crate) question: Question,
    pub(crate) params: Value,
    is_approval: bool,
}

impl Elicitation {
    /// `None` if the host cannot ask this.
    pub(crate) fn new(
        question: &Question,
        inquiry: Inquiry,
        thread: ThreadId,
        host: &ElicitationCapability,
    ) -> Option<Self> {
        let is_url = matches!(inquiry, Inquiry::Form { mode: ElicitationMode::Url { .. }, .. });
        // A host from before there were modes names none, and means forms.
        let can_ask = if is_url { host.url.is_some() } else { host.form.is_some() || host.url.is_none() };
        let is_approval = matches!(inquiry, Inquiry::Approval(_));
        let (message, mode) = match inquiry {
            Inquiry::Approval(approval) => (approval_message(&approval), approval_form(&approval)),
            Inquiry::Form { message, mode } => (message, mode),
        };
        let mut params = json!(mode);
        params["message"] = in_full(&message).into();
        params["threadId"] = json!(thread);
        params.as_object_mut()?.extend(codex_members(&question.request));
        can_ask.then(|| Self { question: question.clone(), params, is_approval })
    }

    pub(crate) fn settle(&self, answer: Value) {
        if self.is_approval {
            self.question.decide(decision(&answer));
        } else {
            fill_in(&self.question, serde_json::from_value(answer).unwrap_or_default());
        }
    }
}

fn approval_message(Approval { title, details, item, .. }: &Approval) -> String {
    let mut parts = vec![format!("Allow this?\n\n{title}")];
    parts.extend(details.iter().cloned());
    if let Some(ThreadItem::FileChange { changes, .. }) = item.as_deref() {
        parts.extend(changes.iter().map(|change| {
            let mut lines = change.diff.split_inclusive('\n');
            let shown: String = lines.by_ref().take(MAX_DIFF_LINES).collect();
            let rest = Some(lines.count()).filter(|more| *more > 0).map(|more| format!("… {more} more lines"));
            format!("{}:\n{shown}{}", change.path.display(), rest.unwrap_or_default())
        }));
    }
    parts.join("\n\n")
}

fn approval_form(approval: &Approval) -> ElicitationMode {
    let mut requested_schema = json!({ "type": "object", "properties": {} });
    if approval.decisions.contains(&Decision::AcceptForSession) {
        requested_schema["properties"][FOR_SESSION] =
            json!({ "type": "boolean", "title": "Do not ask about this again in this thread", "default": false });
    }
    ElicitationMode::Form { requested_schema }
}

/// Hosts that were written for Codex draw their prompt from these.
fn codex_members(request: &ServerRequest) -> serde_json::Map<String, Value> {
    rmcp::model::object(match request {
        ServerRequest::CommandApproval(asked) => json!({
            "codex_elicitation": "exec-approval",
            "codex_call_id": asked.subject.item_id,
            "codex_command": shlex::split(&asked.command),
            "codex_cwd": asked.cwd.to_string_lossy(),
        }),
        ServerRequest::FileChangeApproval(asked) => {
            json!({ "codex_elicitation": "patch-approval", "codex_call_id": asked.subject.item_id })
        }
        _ => json!({}),
    })
}

/// MCP answers with `action`, and a host that was written for Codex with `decision`. Either can refuse.
fn decision(answer: &Value) -> Decision {
    let of_codex = [&answer["decision"], &answer["content"]["decision"]].into_iter().find(|given| !given.is_null());
    match (&answer["action"], of_codex.map(|given| given.as_str().unwrap_or_default())) {
        (_, Some("abort")) => Decision::Cancel,
        (action, _) if !action.is_null() && action != "accept" => Decision::Decline,
        (_, Some("approved")) => Decision::Accept,
        (_, Some("approved_for_session")) => Decision::AcceptForSession,
        (Value::Null, _) | (_, Some(_)) => Decision::Decline,
        (_, None) if answer["content"][FOR_SESSION] == true => Decision::AcceptForSession,
        (_, None) => Decision::Accept,
    }
}
