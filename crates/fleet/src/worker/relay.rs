//! A task server's events on their way to the database, where gateways read them.

use std::time::Duration;

use latigo_store::postgres::DatabaseError;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::claim::Claim;
use crate::json::text;

/// Each batch is a commit, so this bounds what a stream of deltas costs the database.
const GATHER_FOR: Duration = Duration::from_millis(50);
const MAX_BATCH_BYTES: usize = 1 << 20;
/// A gateway tells these itself, from what is stored.
const NOT_RELAYED: [&str; 3] = ["thread/settings/updated", "thread/name/updated", "thread/closed"];

#[derive(Default)]
pub(super) struct Relay {
    lines: String,
    waits_on: Option<String>,
    batch: i64,
    /// When what has been gathered is to be published.
    pub(super) due: Option<Instant>,
}

impl Relay {
    pub(super) fn add(&mut self, claim: &Claim, mut event: Value) {
        // The server counts its questions from zero, and an answer must never reach one of a later run.
        let name = |number: &Value| Value::from(format!("{}/{}/{number}", claim.task, claim.epoch));
        match text(&event["method"]) {
            method if NOT_RELAYED.contains(&method) || !event["params"]["threadId"].is_string() => return,
            "thread/status/changed" if event["params"]["threadId"] != claim.task => return,
            "thread/status/changed" => {
                self.waits_on = Some(event["params"]["status"].get("activeFlags").unwrap_or(&json!([])).to_string());
                self.due.get_or_insert(Instant::now() + GATHER_FOR);
                return;
            }
            "serverRequest/resolved" => event["params"]["requestId"] = name(&event["params"]["requestId"]),
            _ if event["id"].is_number() => {
                event["id"] = name(&event["id"]);
                // Gateways take no answer that makes a rule, so none is offered.
                if let Some(Value::Array(decisions)) = event["params"].get_mut("availableDecisions") {
                    decisions.retain(Value::is_string);
                    event["params"]["proposedExecpolicyAmendment"] = Value::Null;
                }
            }
            _ => {}
        }
        self.lines += &format!("{event}\n");
        let due = self.due.get_or_insert(Instant::now() + GATHER_FOR);
        if self.lines.len() > MAX_BATCH_BYTES {
            *due = Instant::now();
        }
    }

    pub(super) async fn publish(&mut self, claim: &Claim) -> Result<(), DatabaseError> {
        if self.due.take().is_some() {
            claim.publish(self.batch, &std::mem::take(&mut self.lines), self.waits_on.take().as_deref()).await?;
            self.batch += 1;
        }
        Ok(())
    }
}
