//! The server's open questions, which it asks again on each new connection.

use std::collections::HashMap;

use latigo_protocol::jsonrpc::RequestId;
use serde_json::{Value, json};

/// The client knows each question by a number that is given here. A server that has restarted uses its own numbers
/// again, and an answer that comes late must not be taken for one to the new question.
#[derive(Default)]
pub(super) struct Questions {
    open: HashMap<i64, Question>,
    last_id: i64,
}

struct Question {
    /// As the server sent it.
    request: Value,
    /// Whether it has been asked on this connection.
    is_current: bool,
    /// It is kept until the question is resolved, because it may be lost on the way.
    answer: Option<Value>,
}

pub(super) enum Next {
    Ask(Value),
    Answer(Value),
    Wait,
}

impl Questions {
    pub(super) fn asked(&mut self, request: Value) -> Next {
        if let Some(known) = self.open.values_mut().find(|known| known.request == request) {
            known.is_current = true;
            return known.answer.clone().map_or(Next::Wait, Next::Answer);
        }
        self.last_id += 1;
        let mut renumbered = request.clone();
        renumbered["id"] = self.last_id.into();
        self.open.insert(self.last_id, Question { request, is_current: true, answer: None });
        Next::Ask(renumbered)
    }

    /// Gives what to send now, if anything.
    pub(super) fn answered(&mut self, id: &RequestId, mut answer: Value) -> Option<&Value> {
        let RequestId::Number(id) = id else { return None };
        let question = self.open.get_mut(id)?;
        answer["id"] = question.request["id"].clone();
        Some(&*question.answer.insert(answer)).filter(|_| question.is_current)
    }

    /// Gives the notification for the client, if the question is one that it was asked.
    pub(super) fn resolved(&mut self, servers_id: &Value) -> Option<Value> {
        self.withdraw(|question| question.is_current && question.request["id"] == *servers_id).pop()
    }

    pub(super) fn lose_connection(&mut self) {
        self.open.values_mut().for_each(|question| question.is_current = false);
    }

    /// After a catch-up, a question that was not asked again has been resolved meanwhile.
    pub(super) fn withdraw_stale(&mut self) -> Vec<Value> {
        self.withdraw(|question| !question.is_current)
    }

    fn withdraw(&mut self, is_over: impl Fn(&Question) -> bool) -> Vec<Value> {
        let resolved = |(id, question): (i64, Question)| {
            let params = json!({ "threadId": question.request["params"]["threadId"], "requestId": id });
            json!({ "method": "serverRequest/resolved", "params": params })
        };
        self.open.extract_if(|_, question| is_over(question)).map(resolved).collect()
    }
}
