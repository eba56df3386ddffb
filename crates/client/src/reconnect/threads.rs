//! The threads that a client has open, and how far it has got in each.

use std::collections::HashMap;

use latigo_protocol::{
    CatchUpParams, Cursor, ItemsView, Method, ServerNotification, ThreadId, ThreadItem, Turn, TurnError, TurnId,
    TurnNotification, TurnStatus,
};
use serde_json::{Value, json};

use super::mend::{OpenItems, Verdict};
use crate::decode::read;

#[derive(Default)]
pub(super) struct Threads(HashMap<ThreadId, Followed>);

#[derive(Default)]
struct Followed {
    /// A server that is not Latigo gives none.
    cursor: Option<Cursor>,
    running: Option<TurnId>,
    items: OpenItems,
}

impl Threads {
    pub(super) fn has(&self, thread: ThreadId) -> bool {
        self.0.contains_key(&thread)
    }

    /// Takes note of what the server has answered to one of the client's requests.
    pub(super) fn learn(&mut self, method: &str, thread: Option<ThreadId>, result: &Value) {
        match (method, read(&result["thread"]["id"]).or(thread)) {
            ("thread/start" | "thread/resume" | "thread/fork", Some(thread)) => {
                let followed = self.0.entry(thread).or_default();
                followed.cursor = read(&result["cursor"]);
                let turns = [&result["thread"]["turns"], &result["initialTurnsPage"]["data"]];
                if let Some(turn) = turns.into_iter().flat_map(elements).find(|turn| turn["status"] == "inProgress") {
                    followed.running = read(&turn["id"]);
                    elements(&turn["items"]).filter_map(read::<ThreadItem>).for_each(|item| followed.items.note(item));
                }
            }
            ("turn/start" | "review/start", Some(thread)) if result["turn"]["status"] == "inProgress" => {
                self.0.entry(thread).or_default().running = read(&result["turn"]["id"]);
            }
            ("thread/unsubscribe", Some(thread)) => drop(self.0.remove(&thread)),
            _ => {}
        }
    }

    /// The client has asked for a catch-up of its own.
    pub(super) fn follow(&mut self, CatchUpParams { thread_id, cursor }: CatchUpParams) {
        self.0.entry(thread_id).or_default().cursor.get_or_insert(cursor);
    }

    pub(super) fn judge(&mut self, notification: &Value) -> Verdict {
        let params = &notification["params"];
        let Some((thread, followed)) = read(&params["threadId"]).and_then(|id| Some((id, self.0.get_mut(&id)?))) else {
            return Verdict::Pass;
        };
        followed.cursor = read(&params["cursor"]).or(followed.cursor);
        let method = notification["method"].as_str().unwrap_or_default();
        match method {
            "turn/started" => followed.running = read(&params["turn"]["id"]),
            "turn/completed" => followed.running = None,
            "thread/deleted" | "thread/archived" => {
                self.0.remove(&thread);
                return Verdict::Pass;
            }
            _ => {}
        }
        ServerNotification::parse(method, &params.to_string())
            .map_or(Verdict::Pass, |event| followed.items.judge(event))
    }

    /// The request that takes up each thread again.
    pub(super) fn requests(&self) -> Vec<(ThreadId, &'static str, Value)> {
        let request = |(&thread_id, followed): (&ThreadId, &Followed)| match followed.cursor {
            Some(cursor) => (thread_id, CatchUpParams::NAME, json!(CatchUpParams { thread_id, cursor })),
            None => {
                let params = json!({ "threadId": thread_id, "excludeTurns": true, "initialTurnsPage": { "limit": 1 } });
                (thread_id, "thread/resume", params)
            }
        };
        self.0.iter().map(request).collect()
    }

    /// What the client has to be told of the response to one of [`Self::requests`], so that it waits for no turn in vain.
    pub(super) fn taken_up(&mut self, thread_id: ThreadId, response: &Value) -> Vec<Value> {
        let Some(followed) = self.0.get_mut(&thread_id) else { return Vec::new() };
        let (result, ended) = (&response["result"], |turn| TurnNotification { thread_id, turn, cursor: None });
        let Some(message) = response["error"]["message"].as_str() else {
            let last = read::<Turn>(&result["initialTurnsPage"]["data"][0]);
            let last = last.filter(|turn| turn.status != TurnStatus::InProgress);
            let unseen = last.filter(|turn| followed.running.take_if(|running| *running == turn.id).is_some());
            let unseen = unseen.map(|turn| json!(ServerNotification::TurnCompleted(ended(turn))));
            return state_of(thread_id, result).chain(unseen).collect();
        };
        let failed = self.0.remove(&thread_id).and_then(|followed| followed.running).map(|id| {
            let error = TurnError { message: message.into(), codex_error_info: None, additional_details: None };
            let turn = Turn::started(id, 0, ItemsView::NotLoaded);
            let turn = Turn { status: TurnStatus::Failed, error: Some(error), started_at: None, ..turn };
            json!(ServerNotification::TurnCompleted(ended(turn)))
        });
        failed.into_iter().chain([json!({ "method": "thread/closed", "params": { "threadId": thread_id } })]).collect()
    }
}

/// What may have changed about the thread itself, as the notifications that would have told of it.
fn state_of(thread_id: ThreadId, result: &Value) -> impl Iterator<Item = Value> {
    let facts = [
        ("thread/status/changed", "status", &result["thread"]["status"]),
        ("thread/name/updated", "threadName", &result["thread"]["name"]),
        ("thread/settings/updated", "threadSettings", &result["threadSettings"]),
    ];
    let known = facts.into_iter().filter(|(.., value)| !value.is_null());
    known
        .map(move |(method, name, value)| json!({ "method": method, "params": { "threadId": thread_id, name: value } }))
}

fn elements(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
