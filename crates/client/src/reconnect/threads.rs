//! The threads that a client has open, their sub-agents, and how far it has got in each.

use std::collections::BTreeMap;

use latigo_protocol::{
    CatchUpParams, Cursor, ItemsView, ServerNotification, ThreadId, ThreadItem, Turn, TurnError, TurnId,
    TurnNotification, TurnStatus,
};
use serde_json::{Value, json};

use super::{
    errand::Errand,
    mend::{OpenItems, Verdict},
};
use crate::decode::read;

#[derive(Default)]
pub(super) struct Threads(BTreeMap<ThreadId, Followed>);

#[derive(Default)]
struct Followed {
    /// A server that is not Latigo gives none.
    cursor: Option<Cursor>,
    running: Option<TurnId>,
    items: OpenItems,
    /// For a sub-agent that the client has not opened: the thread that its events come with.
    heard_through: Option<ThreadId>,
}

impl Threads {
    pub(super) fn has(&self, thread: ThreadId) -> bool {
        self.0.contains_key(&thread)
    }

    /// Takes note of what the server has answered to one of the client's requests.
    pub(super) fn learn(&mut self, method: &str, thread: Option<ThreadId>, result: &Value) {
        match (method, read(&result["thread"]["id"]).or(thread)) {
            ("thread/start" | "thread/resume" | "thread/fork", Some(thread)) => {
                let followed = self.open(thread);
                followed.cursor = read(&result["cursor"]);
                let turns = [&result["thread"]["turns"], &result["initialTurnsPage"]["data"]];
                if let Some(turn) = turns.into_iter().flat_map(elements).find(|turn| turn["status"] == "inProgress") {
                    followed.running = read(&turn["id"]);
                    elements(&turn["items"]).filter_map(read::<ThreadItem>).for_each(|item| followed.items.note(item));
                }
            }
            ("turn/start" | "review/start", Some(thread)) if result["turn"]["status"] == "inProgress" => {
                self.open(thread).running = read(&result["turn"]["id"]);
            }
            ("thread/unsubscribe", Some(thread)) => self.forget(thread),
            _ => {}
        }
    }

    /// The client has asked for a catch-up of its own.
    pub(super) fn follow(&mut self, CatchUpParams { thread_id, cursor }: CatchUpParams) {
        self.open(thread_id).cursor.get_or_insert(cursor);
    }

    fn open(&mut self, thread: ThreadId) -> &mut Followed {
        let followed = self.0.entry(thread).or_default();
        followed.heard_through = None;
        followed
    }

    fn forget(&mut self, thread: ThreadId) {
        self.0.retain(|id, followed| *id != thread && followed.heard_through != Some(thread));
    }

    fn note_sub_agent(&mut self, thread: &Value) -> Option<()> {
        let (id, parent) = (read(&thread["id"])?, read(&thread["parentThreadId"])?);
        let heard_through = self.0.get(&parent).and_then(|followed| followed.heard_through).or(Some(parent));
        self.0.entry(id).or_insert(Followed { heard_through, ..Followed::default() });
        Some(())
    }

    pub(super) fn judge(&mut self, notification: &Value) -> Verdict {
        let (method, params) = (notification["method"].as_str().unwrap_or_default(), &notification["params"]);
        if method == "thread/started" {
            self.note_sub_agent(&params["thread"]);
        }
        let Some((thread, followed)) = read(&params["threadId"]).and_then(|id| Some((id, self.0.get_mut(&id)?))) else {
            return Verdict::Pass;
        };
        followed.cursor = read(&params["cursor"]).or(followed.cursor);
        let is_sub_agent = followed.heard_through.is_some();
        if matches!(method, "thread/deleted" | "thread/archived") || (method == "thread/closed" && is_sub_agent) {
            self.forget(thread);
            return Verdict::Pass;
        }
        match method {
            "turn/started" => followed.running = read(&params["turn"]["id"]),
            "turn/completed" => {
                followed.running = None;
                // A sub-agent is followed only to the end of a turn.
                followed.cursor.take_if(|_| is_sub_agent);
            }
            _ => {}
        }
        ServerNotification::parse(method, &params.to_string())
            .map_or(Verdict::Pass, |event| followed.items.judge(event))
    }

    /// The errands that take the threads up again. Each must wait for the one before.
    pub(super) fn errands(&self) -> Vec<Errand> {
        let (mut errands, mut releases) = (Vec::new(), Vec::new());
        // Newest first: a sub-agent's live events come with its parent's, and must not overtake its own replay.
        for (&thread, followed) in self.0.iter().rev() {
            match (followed.heard_through, followed.cursor) {
                (None, cursor) => errands.push(Errand::TakeUp(thread, cursor)),
                (Some(_), Some(cursor)) => {
                    errands.push(Errand::TakeUp(thread, Some(cursor)));
                    releases.push(Errand::Release(thread));
                }
                (Some(_), None) => {}
            }
        }
        errands.extend(releases);
        errands
    }

    /// What the client has to be told of the response to an [`Errand::TakeUp`], so that it waits for no turn in vain.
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
