//! Putting the server's questions to the user.

use latigo_client::Question;
use latigo_protocol::*;
use latigo_words::in_full;

use super::{Ui, approvals, forms};
use crate::{
    dialog::{Arrival, Choice, Field, Picker},
    text::{Para, Stylize},
};

pub(crate) async fn answer(ui: &Ui, question: Question) {
    macro_rules! answer {
        ($asked:ident, $ask:path) => {{
            let response = $ask(ui, &$asked.params).await;
            $asked.answer(response)
        }};
    }
    match question {
        Question::CommandApproval(asked) => answer!(asked, approvals::command),
        Question::FileChangeApproval(asked) => answer!(asked, approvals::file_change),
        Question::PermissionsApproval(asked) => answer!(asked, approvals::permissions),
        Question::UserInput(asked) => answer!(asked, interview),
        Question::McpElicitation(asked) => answer!(asked, elicitation),
        // The tool is another client's. To drop the question would be to refuse it in that client's place.
        Question::DynamicToolCall(_asked) => std::future::pending().await,
    }
}

async fn elicitation(ui: &Ui, asked: &McpElicitationParams) -> McpElicitationResponse {
    match (&asked.meta, &asked.mode) {
        (Some(meta), _) if meta["codex_approval_kind"] == "mcp_tool_call" => approvals::mcp_tool(ui, asked, meta).await,
        (_, ElicitationMode::Form { requested_schema }) => forms::fill_in(ui, asked, requested_schema).await,
        (_, ElicitationMode::Url { url, .. }) => forms::visit(ui, asked, url).await,
    }
}

/// The agent's own questions, one after another. One that is skipped is left for the agent to settle.
async fn interview(ui: &Ui, asked: &UserInputParams) -> UserInputResponse {
    let (mut response, count) = (UserInputResponse::default(), asked.questions.len());
    for (index, question) in asked.questions.iter().enumerate() {
        let topic = if question.header.is_empty() { "A question" } else { &question.header };
        let place = if count > 1 { format!(" ({} of {count})", index + 1) } else { String::new() };
        let title = approvals::from(ui, asked.thread_id, &format!("{topic}{place}"));
        let answer = ask(ui, &title, question, if index == 0 { Arrival::Unbidden } else { Arrival::Expected }).await;
        let said = answer.clone().map_or("skipped".dim(), Stylize::bold);
        ui.print([Para::of(question.question.clone()).after("? ".cyan()), Para::of(said).after("› ".cyan())]);
        response.answers.extend(answer.map(|text| (question.id.clone(), UserAnswer { answers: vec![text] })));
    }
    response
}

async fn ask(ui: &Ui, title: &str, question: &UserQuestion, mut arrival: Arrival) -> Option<String> {
    let body = [Para::of(in_full(&question.question))];
    let options = question.options.as_deref().unwrap_or_default();
    loop {
        if !options.is_empty() {
            let offered =
                options.iter().map(|it| Choice::new(Some(it.label.clone()), &it.label).detail(&it.description));
            let choices = offered.chain(question.is_other.then(|| Choice::new(None, "Something else…")));
            let picker = Picker::new(title, choices).about(body.clone()).hint("Enter picks · Esc skips");
            if let Some(label) = ui.pick(picker, arrival).await? {
                return Some(label);
            }
            arrival = Arrival::Expected;
        }
        let own_words = ui.fill(Field::new(title).about(body.clone()), arrival).await.filter(|text| !text.is_empty());
        if own_words.is_some() || options.is_empty() {
            return own_words;
        }
    }
}
