//! Turning the lines of a rollout into the records of a thread's log.
//!
//! The same lines always give the same records, which is how a second import tells what is new.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
};

use latigo_model::parse_input_item;
use latigo_protocol::{
    ItemId, ThreadId, ThreadItem, TokenUsage, TurnError, TurnId, TurnStatus,
    context::{ContextItem, Message, Role, ToolCall, Topic, plain_text},
};
use latigo_store::Record;
use serde::Deserialize;
use serde_json::Value;

use super::items::{self, text};

/// How Codex's own messages in the user's role begin. Latigo briefs the model afresh, about itself.
const INJECTED: [&str; 3] = ["<environment_context>", "<user_instructions>", "# AGENTS.md instructions"];

/// One line of a rollout.
#[derive(Deserialize)]
pub(super) struct Line {
    #[serde(default)]
    pub(super) timestamp: String,
    /// Only paginated files number their lines.
    pub(super) ordinal: Option<u64>,
    #[serde(rename = "type")]
    pub(super) kind: String,
    pub(super) payload: Value,
}

/// What the lines say of the thread as a whole. Where they differ, the last one holds.
#[derive(Default)]
pub(super) struct Facts {
    /// The thread's first `session_meta`.
    pub(super) header: Value,
    pub(super) updated_at_ms: i64,
    pub(super) cwd: PathBuf,
    pub(super) provider: String,
    pub(super) model: Option<String>,
    pub(super) effort: Option<String>,
    pub(super) developer_instructions: Option<String>,
    /// The kind of each item that has no counterpart.
    pub(super) left_out: Vec<String>,
}

pub(super) struct Transcript {
    thread: ThreadId,
    records: Vec<Record>,
    facts: Facts,
    now_ms: i64,
    turn: Option<OpenTurn>,
    turn_ids: HashSet<TurnId>,
    /// The calls that no item shows yet. In a legacy file none will, so their outputs are made into items.
    unshown: HashMap<ItemId, ToolCall>,
}

struct OpenTurn {
    /// Old files mark no turns. There each user message starts one.
    is_marked: bool,
    is_answered: bool,
    last_item_ms: i64,
}

pub(super) fn millis(timestamp: &str) -> Option<i64> {
    Some(timestamp.parse::<jiff::Timestamp>().ok()?.as_millisecond())
}

impl Transcript {
    pub(super) fn of(thread: ThreadId) -> Self {
        let facts = Facts { provider: "openai".into(), ..Facts::default() };
        Self {
            thread,
            records: Vec::new(),
            facts,
            now_ms: 0,
            turn: None,
            turn_ids: HashSet::new(),
            unshown: HashMap::new(),
        }
    }

    pub(super) fn take(&mut self, Line { timestamp, ordinal, kind, payload }: Line) {
        self.now_ms = millis(&timestamp).unwrap_or(self.now_ms);
        match kind.as_str() {
            "session_meta" => {
                self.settle(&payload, "model_provider", "");
                if self.facts.header.is_null() && payload["id"] == self.thread.to_string() {
                    self.facts.header = payload;
                }
            }
            "turn_context" => self.settle(&payload, "", "effort"),
            "response_item" => self.response_item(&payload, ordinal.is_none()),
            "event_msg" => self.event(&payload),
            "compacted" => self.compact(&payload),
            _ => {}
        }
    }

    pub(super) fn finish(mut self) -> (Vec<Record>, Facts) {
        self.leave_turn();
        (self.records, Facts { updated_at_ms: self.now_ms, ..self.facts })
    }

    /// Takes up whichever settings a line has. Each kind of line has its own names for two of them.
    fn settle(&mut self, settings: &Value, provider: &str, effort: &str) {
        let facts = &mut self.facts;
        if let Some(cwd) = items::path(&settings["cwd"]) {
            facts.cwd = cwd;
        }
        if let Some(provider) = text(&settings[provider]) {
            facts.provider = provider;
        }
        facts.model = text(&settings["model"]).or(facts.model.take());
        facts.effort = text(&settings[effort]).or(facts.effort.take());
        facts.developer_instructions =
            text(&settings["developer_instructions"]).or(facts.developer_instructions.take());
    }

    fn event(&mut self, event: &Value) {
        match event["type"].as_str().unwrap_or_default() {
            "task_started" => self.start_turn(event["turn_id"].as_str(), true),
            "task_complete" => match text(&event["error"]["message"]) {
                Some(message) => self.end_turn(TurnStatus::Failed, Some(message), self.now_ms),
                None => self.end_turn(TurnStatus::Completed, None, self.now_ms),
            },
            "turn_aborted" => self.end_turn(TurnStatus::Interrupted, None, self.now_ms),
            "thread_rolled_back" => self.roll_back(event["num_turns"].as_u64().unwrap_or(0)),
            "thread_settings_applied" => {
                self.settle(&event["thread_settings"], "model_provider_id", "reasoning_effort")
            }
            "token_count" if event["info"].is_object() => {
                let (last, total) =
                    (usage(&event["info"]["last_token_usage"]), usage(&event["info"]["total_token_usage"]));
                self.records.push(Record::Usage { last, total, window: None });
            }
            "item_completed" => match items::completed(&event["item"], self.next_item_id(), &self.facts.cwd) {
                Some(item) => self.show(item),
                None => self.leave_out(&event["item"]),
            },
            kind => {
                if kind == "user_message" && !self.turn.as_ref().is_some_and(|turn| turn.is_marked) {
                    // This is how an image that the model asked to see was handed to it.
                    if event["message"] == "" && self.turn.as_ref().is_some_and(|turn| !turn.is_answered) {
                        return;
                    }
                    self.start_unmarked_turn();
                }
                items::of_legacy_event(event, self.next_item_id()).into_iter().for_each(|item| self.show(item));
            }
        }
    }

    fn response_item(&mut self, item: &Value, is_legacy: bool) {
        let Some(item) = self.context_item(item) else { return };
        let shown = match &item {
            ContextItem::Call(call) if is_legacy => {
                self.unshown.insert(call.id.clone(), call.clone());
                None
            }
            ContextItem::Output(output) => (self.unshown.remove(&output.call_id))
                .and_then(|call| items::of_call(&call, &plain_text(&output.parts), &self.facts.cwd)),
            _ => None,
        };
        shown.into_iter().for_each(|item| self.show(item));
        self.records.push(Record::Context(item));
    }

    fn context_item(&mut self, item: &Value) -> Option<ContextItem> {
        if item["role"] == "developer" {
            let kinds = item["internal_chat_message_metadata_passthrough"]["content_item_kinds"].as_array()?;
            let own = kinds.iter().position(|kind| kind == "generic.developer_instructions")?;
            self.facts.developer_instructions = text(&item["content"][own]["text"]);
            return None;
        }
        let opening = item["content"][0]["text"].as_str().unwrap_or_default();
        if item["role"] == "user" && INJECTED.iter().any(|start| opening.starts_with(start)) {
            return None;
        }
        let parsed = parse_input_item(item, &self.facts.provider).ok();
        // Reasoning that is not sealed is only ever shown, and has its own event for that.
        if parsed.is_none() && item["type"] != "reasoning" {
            self.leave_out(item);
        }
        parsed
    }

    fn compact(&mut self, compacted: &Value) {
        let summary = compacted["message"].as_str().unwrap_or_default();
        let replacement = compacted["replacement_history"].as_array().map(Vec::as_slice).unwrap_or_default();
        // A summary that the service sealed cannot be sent by Latigo. The history stays whole, to be compacted anew.
        if summary.is_empty() {
            return self.facts.left_out.push("sealed summary".into());
        }
        self.records.push(Record::Compacted { kept: Vec::new() });
        for item in replacement.iter().filter(|item| item["content"][0]["text"] != summary) {
            let kept = self.context_item(item);
            self.records.extend(kept.map(Record::Context));
        }
        self.records.push(Record::Context(ContextItem::about(Topic::Summary, summary.into())));
    }

    fn show(&mut self, item: ThreadItem) {
        self.unshown.remove(item.id());
        if let Some(turn) = &mut self.turn {
            turn.is_answered = matches!(item, ThreadItem::AgentMessage { .. } | ThreadItem::ContextCompaction { .. });
            turn.last_item_ms = self.now_ms;
        }
        // A command can end after its turn has.
        let last_turn = self.records.iter().rev().find_map(|record| match record {
            Record::TurnStarted { id, .. } => Some(id.clone()),
            _ => None,
        });
        self.records.extend(last_turn.map(|turn_id| Record::Item { turn_id, item }));
    }

    fn leave_out(&mut self, item: &Value) {
        self.facts.left_out.push(format!("{:.60}", item["type"].as_str().unwrap_or("unknown")));
    }

    fn next_item_id(&self) -> ItemId {
        format!("item-{}", self.records.len()).as_str().into()
    }

    fn start_turn(&mut self, id: Option<&str>, is_marked: bool) {
        self.leave_turn();
        let mut id = TurnId::from(id.unwrap_or(&format!("turn-{}", self.records.len())));
        // Two turns with one id would show as one.
        while !self.turn_ids.insert(id.clone()) {
            id = format!("{id}-{}", self.turn_ids.len()).as_str().into();
        }
        self.records.push(Record::TurnStarted { id, at_ms: self.now_ms });
        self.turn = Some(OpenTurn { is_marked, is_answered: false, last_item_ms: self.now_ms });
    }

    /// The model's copy of the user's message came just before the event, and belongs to the new turn.
    fn start_unmarked_turn(&mut self) {
        let prompt = self.records.pop_if(|record| {
            matches!(record, Record::Context(ContextItem::Message(Message { role: Role::User, topic: None, .. })))
        });
        self.start_turn(None, false);
        self.records.extend(prompt);
    }

    /// Ends a turn whose end no line tells of.
    fn leave_turn(&mut self) {
        if let Some(OpenTurn { is_marked, is_answered, last_item_ms }) = self.turn {
            let status = if is_answered && !is_marked { TurnStatus::Completed } else { TurnStatus::Interrupted };
            self.end_turn(status, None, last_item_ms);
        }
    }

    fn end_turn(&mut self, status: TurnStatus, failure: Option<String>, at_ms: i64) {
        if self.turn.take().is_some() {
            let error = failure.map(|message| TurnError { message, codex_error_info: None, additional_details: None });
            self.records.push(Record::TurnEnded { status, error, at_ms });
        }
    }

    /// Only the turns in which the user spoke are counted.
    fn roll_back(&mut self, mut turns: u64) {
        self.leave_turn();
        let mut has_prompt = false;
        while turns > 0
            && let Some(record) = self.records.pop()
        {
            match record {
                Record::Item { item: ThreadItem::UserMessage { .. }, .. } => has_prompt = true,
                Record::TurnStarted { .. } => turns -= u64::from(std::mem::take(&mut has_prompt)),
                _ => {}
            }
        }
    }
}

fn usage(counts: &Value) -> TokenUsage {
    let count = |name: &str| counts[name].as_u64().unwrap_or(0);
    TokenUsage {
        total_tokens: count("total_tokens"),
        input_tokens: count("input_tokens"),
        cached_input_tokens: count("cached_input_tokens"),
        cache_write_input_tokens: count("cache_write_input_tokens"),
        output_tokens: count("output_tokens"),
        reasoning_output_tokens: count("reasoning_output_tokens"),
        cost_usd: None,
    }
}
