//! Asking whether the agent may go past its sandbox. All that would be done is shown, with nothing folded.

use latigo_protocol::*;
use latigo_words::{in_full, permissions_title};
use serde_json::{Value, json};

use super::Ui;
use crate::{
    dialog::{Arrival, Choice, Picker},
    terminal::Key,
    text::{Fit, Para, Stylize, diff::FileDiff},
    transcript::look,
};

const USUAL: [Decision; 4] = [Decision::Accept, Decision::AcceptForSession, Decision::Decline, Decision::Cancel];

pub(super) async fn command(ui: &Ui, asked: &CommandApprovalParams) -> ApprovalResponse {
    let offered = if asked.available_decisions.is_empty() { &USUAL[..] } else { &asked.available_decisions };
    if asked.network_approval_context.is_some() {
        let title = format!("Let it {}?", in_full(&asked.command));
        let choices = choices(offered, "this host");
        return ApprovalResponse { decision: decide(ui, &asked.subject, &title, Vec::new(), choices).await };
    }
    let mut body = look::script(&asked.command);
    if asked.cwd != ui.peek().transcript.cwd {
        body.push(labelled("In: ", &asked.cwd.to_string_lossy()));
    }
    let choices = choices(offered, "this command");
    ApprovalResponse { decision: decide(ui, &asked.subject, "Run this command?", body, choices).await }
}

pub(super) async fn file_change(
    ui: &Ui,
    FileChangeApprovalParams { subject }: &FileChangeApprovalParams,
) -> ApprovalResponse {
    let body = {
        let transcript = &ui.peek().transcript;
        match transcript.open_item(subject.thread_id, &subject.item_id) {
            Some(ThreadItem::FileChange { changes, .. }) => {
                changes.iter().flat_map(|change| FileDiff::of(change, &transcript.cwd).whole()).collect()
            }
            _ => vec![Para::of("The server has not said what they are.".red())],
        }
    };
    ApprovalResponse {
        decision: decide(ui, subject, "Make these changes?", body, choices(&USUAL, "these files")).await,
    }
}

pub(super) async fn permissions(ui: &Ui, asked: &PermissionsApprovalParams) -> PermissionsResponse {
    let body = vec![Para::of(in_full(&permissions_title(&asked.permissions)))];
    let choices = [
        Choice::new(Decision::Accept, "Yes, for this turn").on(Key::Char('y')),
        Choice::new(Decision::AcceptForSession, "Yes, while this thread is open").on(Key::Char('a')),
    ];
    let choices = choices.into_iter().chain(self::choices(&USUAL[2..], "")).collect();
    let scope = match decide(ui, &asked.subject, "Widen the sandbox?", body, choices).await {
        Decision::Accept => GrantScope::Turn,
        Decision::AcceptForSession => GrantScope::Session,
        refusal => {
            stop_if(ui, refusal == Decision::Cancel).await;
            return PermissionsResponse::default();
        }
    };
    PermissionsResponse { permissions: asked.permissions.clone(), scope }
}

pub(super) async fn mcp_tool(ui: &Ui, asked: &McpElicitationParams, meta: &Value) -> McpElicitationResponse {
    let arguments = serde_json::to_string_pretty(&meta["tool_params"]).unwrap_or_default();
    let body = [Para::of(in_full(&asked.message)), Para::of(in_full(&arguments)).fit(Fit::Exact)];
    let may_last = |span: &str| meta["persist"].as_array().is_some_and(|spans| spans.contains(&json!(span)));
    let lasting = [
        ("session", "Yes, and don't ask again for this tool while the thread is open", 'a'),
        ("always", "Yes, and never ask again for this tool", 'p'),
    ];
    let lasting = lasting.into_iter().filter(|(span, ..)| may_last(span));
    let choices =
        [Choice::new((ElicitationAction::Accept, None), "Yes").on(Key::Char('y'))]
            .into_iter()
            .chain(lasting.map(|(span, label, key)| {
                Choice::new((ElicitationAction::Accept, Some(span)), label).on(Key::Char(key))
            }))
            .chain([
                Choice::new((ElicitationAction::Decline, None), "No, and go on without it").on(Key::Char('n')),
                Choice::new((ElicitationAction::Cancel, None), "No, and stop").on(Key::Esc),
            ]);
    let tool = meta["tool_name"].as_str().unwrap_or("a tool");
    let title = from(ui, asked.thread_id, &in_full(&format!("Call {tool} of {}?", asked.server_name)));
    let (action, span) =
        ui.pick(Picker::new(title, choices).about(body).wary(), Arrival::Unbidden).await.unwrap_or_default();
    stop_if(ui, action == ElicitationAction::Cancel).await;
    McpElicitationResponse { action, content: None, meta: span.map(|span| json!({ "persist": span })) }
}

/// Says so if it is a sub-agent that asks.
pub(super) fn from(ui: &Ui, thread: ThreadId, title: &str) -> String {
    ui.peek().transcript.agents.name(thread).map_or_else(|| title.into(), |name| format!("{name}: {title}"))
}

async fn decide(
    ui: &Ui,
    subject: &ApprovalSubject,
    title: &str,
    mut body: Vec<Para>,
    choices: Vec<Choice<Decision>>,
) -> Decision {
    body.extend(subject.reason.iter().map(|reason| labelled("Why: ", reason)));
    let picker = Picker::new(from(ui, subject.thread_id, title), choices).about(body).wary();
    let decision = ui.pick(picker, Arrival::Unbidden).await.unwrap_or_default();
    // The answer alone would stop only the sub-agent.
    stop_if(ui, decision == Decision::Cancel && ui.thread().is_ok_and(|own| own != subject.thread_id)).await;
    decision
}

/// It comes before the answer, or the model would be asked once more. It fails only if the turn has ended already.
async fn stop_if(ui: &Ui, is_wanted: bool) {
    if is_wanted && let Ok(thread_id) = ui.thread() {
        ui.request(TurnInterruptParams { thread_id, turn_id: None }).await.ok();
    }
}

fn choices(offered: &[Decision], what: &str) -> Vec<Choice<Decision>> {
    let choice = |decision: &Decision| {
        let (key, label) = match decision {
            Decision::Accept => (Key::Char('y'), "Yes".into()),
            Decision::AcceptForSession => {
                (Key::Char('a'), format!("Yes, and don't ask again for {what} while the thread is open"))
            }
            Decision::AcceptWithExecpolicyAmendment { execpolicy_amendment: words } => {
                let prefix = in_full(&shlex::try_join(words.iter().map(String::as_str)).ok()?);
                (Key::Char('p'), format!("Yes, and never ask again for commands that start with `{prefix}`"))
            }
            Decision::Decline => (Key::Char('n'), "No, and go on without it".into()),
            Decision::Cancel => (Key::Esc, "No, and stop".into()),
            Decision::ApplyNetworkPolicyAmendment { .. } => return None,
        };
        Some(Choice::new(decision.clone(), label).on(key))
    };
    offered.iter().filter_map(choice).collect()
}

fn labelled(label: &'static str, text: &str) -> Para {
    Para::of(in_full(text)).after(label.dim())
}
