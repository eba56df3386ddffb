//! The tools for agreeing on the work: `update_plan`, `request_user_input`, `propose_plan` and `update_goal`.

use std::collections::HashSet;

use latigo_protocol::{
    GoalStatus, PlanStep, ServerRequest, ThreadItem, UserInputParams, UserInputResponse, UserQuestion,
    context::ToolCall,
};
use latigo_store::Record;
use serde::Deserialize;
use serde_json::json;

use super::{Outcome, ToolError, ToolResult, arguments, rejected};
use crate::turn::Agent;

pub(super) async fn update_plan(agent: &Agent, call: &ToolCall) -> ToolResult {
    #[derive(Deserialize)]
    struct Arguments {
        explanation: Option<String>,
        plan: Vec<PlanStep>,
    }
    let Arguments { explanation, plan } = arguments(call)?;
    agent.recorder.save(vec![Record::Plan { explanation, steps: plan }]).await?;
    Ok(Outcome::text("Plan updated"))
}

pub(super) async fn ask_user(agent: &Agent, call: &ToolCall) -> ToolResult {
    #[derive(Deserialize)]
    struct Arguments {
        questions: Vec<UserQuestion>,
    }
    let (Arguments { mut questions }, recorder) = (arguments(call)?, &agent.recorder);
    let ids: HashSet<String> = questions.iter().map(|question| question.id.clone()).collect();
    if ids.is_empty() || ids.len() < questions.len() {
        return Err(rejected("Ask at least one question, and give each an id of its own."));
    }
    questions.iter_mut().for_each(|question| question.is_other = true);
    let request = ServerRequest::UserInput(UserInputParams {
        thread_id: recorder.thread.id(),
        turn_id: recorder.turn_id.clone(),
        item_id: call.id.clone(),
        questions,
        is_blocking: true,
    });
    let answer = recorder.ask(request).await.ok_or_else(|| rejected("The user stopped the turn."))?;
    let mut response: UserInputResponse = serde_json::from_value(answer).unwrap_or_default();
    response.answers.retain(|id, given| ids.contains(id) && !given.answers.is_empty());
    if response.answers.is_empty() {
        return Err(rejected(
            "The user gave no answer. Choose for yourself where that is safe, and say what you chose.",
        ));
    }
    Ok(Outcome::text(json!(response).to_string()))
}

pub(super) fn propose_plan(agent: &Agent, call: &ToolCall) -> ToolResult {
    #[derive(Deserialize)]
    struct Arguments {
        plan: String,
    }
    if !agent.is_planning() {
        return Err(rejected("You are not in plan mode. Do the work."));
    }
    let item = ThreadItem::Plan { id: call.id.clone(), text: arguments::<Arguments>(call)?.plan };
    agent.recorder.start(item.clone());
    Ok(Outcome::text("The user can see the plan. End your turn without repeating it.").completing(item))
}

pub(super) async fn update_goal(agent: &Agent, call: &ToolCall) -> ToolResult {
    #[derive(Deserialize)]
    struct Arguments {
        status: GoalStatus,
    }
    let (Arguments { status }, thread) = (arguments(call)?, agent.thread());
    if !thread.has_active_goal() || !matches!(status, GoalStatus::Complete | GoalStatus::Blocked) {
        return Err(rejected("Only an active goal can be marked, and only as complete or blocked."));
    }
    thread.mark_goal(status).await.map_err(ToolError::Failed)?;
    Ok(Outcome::text("Goal updated"))
}
