//! A turn's questions, for a protocol that knows only two ways to ask: a choice among options, and a form.

use std::{collections::HashMap, path::Path};

use latigo_core::Question;
use latigo_protocol::{
    Decision, ElicitationAction, ElicitationMode, ItemId, McpElicitationParams, McpElicitationResponse,
    ServerNotification, ServerRequest, ThreadId, ThreadItem, UserAnswer, UserInputResponse, UserQuestion,
};
use latigo_words::{Activity, in_full, permissions_title, script_of};
use serde_json::{Map, Value, json};

pub enum Inquiry {
    /// Answer it with [`Question::decide`].
    Approval(Approval),
    /// Answer it with [`fill_in`].
    Form { message: String, mode: ElicitationMode },
}

pub struct Approval {
    pub thread: ThreadId,
    /// The work that waits, if it has an item.
    pub item: Option<Box<ThreadItem>>,
    /// What would be done.
    pub title: String,
    /// Why, where and with what.
    pub details: Vec<String>,
    pub decisions: Vec<Decision>,
}

/// The work that has started and not ended. A request for approval only points to it.
#[derive(Default)]
pub struct OpenWork(HashMap<(ThreadId, ItemId), ThreadItem>);

impl OpenWork {
    pub fn observe(&mut self, notification: &ServerNotification) {
        match notification {
            ServerNotification::ItemStarted(started) => {
                self.0.insert((started.thread_id, started.item.id().clone()), started.item.clone());
            }
            ServerNotification::ItemCompleted(completed) => {
                self.0.remove(&(completed.thread_id, completed.item.id().clone()));
            }
            _ => {}
        }
    }

    /// `None` for a request that no person could answer: the call of another client's tool.
    pub fn inquiry(&self, request: &ServerRequest, cwd: &Path) -> Option<Inquiry> {
        let usual = || vec![Decision::Accept, Decision::AcceptForSession, Decision::Decline];
        let (subject, title, decisions, place) = match request {
            ServerRequest::CommandApproval(asked) => {
                let place = (asked.cwd != cwd).then(|| format!("It runs in {}.", asked.cwd.display()));
                (&asked.subject, Some(script_of(&asked.command)), asked.available_decisions.clone(), place)
            }
            ServerRequest::FileChangeApproval(asked) => (&asked.subject, None, usual(), None),
            ServerRequest::PermissionsApproval(asked) => {
                (&asked.subject, Some(permissions_title(&asked.permissions)), usual(), None)
            }
            ServerRequest::McpElicitation(asked) => return Some(self.elicitation(asked, usual())),
            ServerRequest::UserInput(asked) => return Some(questionnaire(&asked.questions)),
            ServerRequest::DynamicToolCall(_) => return None,
        };
        let item = self.0.get(&(subject.thread_id, subject.item_id.clone())).cloned().map(Box::new);
        let title = title.or_else(|| Some(Activity::of(item.as_ref()?, cwd)?.title));
        Some(Inquiry::Approval(Approval {
            thread: subject.thread_id,
            item,
            title: in_full(title.as_deref().unwrap_or("Change files")),
            details: subject.reason.iter().chain(&place).map(|text| in_full(text)).collect(),
            decisions,
        }))
    }

    fn elicitation(&self, asked: &McpElicitationParams, mut decisions: Vec<Decision>) -> Inquiry {
        let Some(meta) = asked.meta.as_ref().filter(|meta| meta["codex_approval_kind"] == "mcp_tool_call") else {
            let message = format!("The MCP server {} asks: {}", asked.server_name, asked.message);
            return Inquiry::Form { message, mode: asked.mode.clone() };
        };
        let (name, arguments) = (&meta["tool_name"], &meta["tool_params"]);
        let is_the_call = |item: &&ThreadItem| {
            matches!(item, ThreadItem::McpToolCall(call)
                if call.server == asked.server_name && *name == call.tool && *arguments == call.arguments)
        };
        let can_persist = meta["persist"].as_array().is_some_and(|spans| spans.contains(&json!("session")));
        decisions.retain(|decision| can_persist || *decision != Decision::AcceptForSession);
        let of_thread = self.0.iter().filter(|((thread, _), _)| *thread == asked.thread_id);
        Inquiry::Approval(Approval {
            thread: asked.thread_id,
            item: of_thread.map(|(_, item)| item).find(is_the_call).cloned().map(Box::new),
            title: in_full(&format!("Call {} of {}", name.as_str().unwrap_or("a tool"), asked.server_name)),
            details: vec![in_full(&asked.message), in_full(&format!("Arguments: {arguments}"))],
            decisions,
        })
    }
}

/// Answers the question behind an [`Inquiry::Form`].
pub fn fill_in(question: &Question, response: McpElicitationResponse) {
    let ServerRequest::UserInput(_) = &question.request else { return question.answer(json!(response)) };
    let content = response.content.filter(|_| response.action == ElicitationAction::Accept);
    let fields = content.iter().filter_map(Value::as_object).flatten();
    let answers =
        fields.filter_map(|(id, text)| Some((id.clone(), UserAnswer { answers: vec![text.as_str()?.into()] })));
    question.answer(json!(UserInputResponse { answers: answers.collect() }));
}

fn questionnaire(questions: &[UserQuestion]) -> Inquiry {
    let field = |asked: &UserQuestion| {
        let options = asked.options.iter().flatten();
        let offers: String =
            options.clone().map(|option| format!("\n{}: {}", option.label, option.description)).collect();
        let mut field = json!({ "type": "string", "title": in_full(&asked.header), "description": in_full(&(asked.question.clone() + &offers)) });
        if !offers.is_empty() && !asked.is_other {
            field["enum"] = options.map(|option| in_full(&option.label)).collect();
        }
        (asked.id.clone(), field)
    };
    let properties: Map<String, Value> = questions.iter().map(field).collect();
    let message = questions.iter().map(|asked| asked.question.as_str()).collect::<Vec<_>>().join("\n");
    let requested_schema = json!({ "type": "object", "properties": properties });
    Inquiry::Form { message, mode: ElicitationMode::Form { requested_schema } }
}
