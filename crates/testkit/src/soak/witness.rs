//! What the client has been told of each thread, and the rules that a stream of events must keep.

use std::{
    collections::{HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
};

use serde_json::Value;

/// These are saved before they act, so not even a crash may lose one that has started.
const DURABLE_ITEMS: [&str; 2] = ["commandExecution", "fileChange"];

#[derive(Default)]
pub(super) struct Witness(HashMap<String, SeenThread>);

#[derive(Default)]
struct SeenThread {
    cursor: Value,
    turns: Vec<SeenTurn>,
}

#[derive(Default)]
pub(super) struct SeenTurn {
    pub(super) id: String,
    /// The id and digest of each item that completed, in order.
    pub(super) completed: Vec<(String, u64)>,
    /// The items that started, and so must end.
    pub(super) owed: HashSet<String>,
    /// The names of the messages that the server has accepted for it.
    pub(super) messages: Vec<String>,
    /// The digest of how it ended.
    pub(super) ending: Option<u64>,
    /// Whether the client was away for some of it, and did not catch up.
    pub(super) has_gap: bool,
    has_started: bool,
    open: HashMap<String, OpenItem>,
}

struct OpenItem {
    /// What an agent's message has streamed.
    text: String,
    is_durable: bool,
    /// A catch-up tells it again from its start.
    may_restart: bool,
    /// Not so for one from a snapshot, which may have ended before, or one that died with its server.
    must_end: bool,
}

impl OpenItem {
    fn new(item: &Value) -> Self {
        let is_durable = DURABLE_ITEMS.contains(&text(&item["type"]));
        Self { text: text(&item["text"]).into(), is_durable, may_restart: false, must_end: true }
    }
}

impl Witness {
    pub(super) fn turns(&self, thread: &str) -> &[SeenTurn] {
        self.0.get(thread).map_or(&[], |seen| &seen.turns)
    }

    pub(super) fn cursor(&self, thread: &str) -> Option<&Value> {
        self.0.get(thread).map(|seen| &seen.cursor).filter(|cursor| !cursor.is_null())
    }

    /// The server has accepted the message called `name` for this turn.
    pub(super) fn accepted(&mut self, thread: &str, turn: &str, name: String) {
        self.thread(thread).turn(turn).messages.push(name);
    }

    /// The client has learnt of this turn from a response, and will not be told what it has missed of it.
    pub(super) fn snapshot(&mut self, thread: &str, turn: &Value, cursor: &Value) {
        let thread = self.thread(thread);
        thread.advance(cursor);
        let seen = thread.turn(text(&turn["id"]));
        seen.has_gap = true;
        let items = turn["items"].as_array().into_iter().flatten();
        let open = |item| OpenItem { must_end: false, ..OpenItem::new(item) };
        seen.open = items.map(|item| (text(&item["id"]).into(), open(item))).collect();
    }

    pub(super) fn left(&mut self, thread: &str) {
        let open = self.thread(thread).turns.last_mut().into_iter().flat_map(|turn| turn.open.values_mut());
        open.for_each(|item| item.may_restart = true);
    }

    /// The server has been killed during the thread's last turn. What that had not saved may be lost.
    pub(super) fn crashed(&mut self, thread: &str) {
        self.left(thread);
        let Some(turn) = self.thread(thread).turns.last_mut().filter(|turn| turn.ending.is_none()) else { return };
        turn.messages.clear();
        for (id, item) in turn.open.iter_mut().filter(|(_, item)| !item.is_durable) {
            item.must_end = false;
            turn.owed.remove(id);
        }
    }

    /// Takes a notification, and says what is wrong with it.
    pub(super) fn hear(&mut self, method: &str, params: &Value) -> Result<(), String> {
        let (Some(thread), Some(turn)) =
            (params["threadId"].as_str(), params["turnId"].as_str().or(params["turn"]["id"].as_str()))
        else {
            return Ok(());
        };
        let seen = self.thread(thread);
        seen.advance(&params["cursor"]);
        let verdict = seen.turn(turn).hear(method, params);
        verdict.map_err(|fault| format!("{method} in turn {turn} of thread {thread}: {fault}"))
    }

    fn thread(&mut self, id: &str) -> &mut SeenThread {
        self.0.entry(id.into()).or_default()
    }
}

impl SeenThread {
    fn advance(&mut self, cursor: &Value) {
        if !cursor.is_null() {
            self.cursor = cursor.clone();
        }
    }

    fn turn(&mut self, id: &str) -> &mut SeenTurn {
        let index = self.turns.iter().rposition(|turn| turn.id == id).unwrap_or_else(|| {
            self.turns.push(SeenTurn { id: id.into(), ..SeenTurn::default() });
            self.turns.len() - 1
        });
        &mut self.turns[index]
    }
}

impl SeenTurn {
    fn hear(&mut self, method: &str, params: &Value) -> Result<(), String> {
        // A resume repeats the thread's use of tokens, under the turn that last changed it.
        if self.ending.is_some() && method != "thread/tokenUsage/updated" {
            return Err("the turn has ended".into());
        }
        match method {
            "turn/started" if self.has_started => return Err("it has started before".into()),
            "turn/started" => self.has_started = true,
            "item/started" => self.start(&params["item"])?,
            "item/completed" => self.complete(&params["item"])?,
            "item/agentMessage/delta" => self.open_item(params)?.text += text(&params["delta"]),
            "item/commandExecution/outputDelta" => drop(self.open_item(params)?),
            "turn/completed" => {
                self.ending = Some(ending_of(&params["turn"]));
                if let Some((id, _)) = self.open.iter().find(|(_, item)| item.must_end) {
                    return Err(format!("item {id} is still open"));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn open_item(&mut self, delta: &Value) -> Result<&mut OpenItem, String> {
        self.open.get_mut(text(&delta["itemId"])).ok_or_else(|| format!("item {} is not open", delta["itemId"]))
    }

    fn start(&mut self, item: &Value) -> Result<(), String> {
        let id = text(&item["id"]);
        let earlier = self.open.insert(id.into(), OpenItem::new(item));
        self.owed.insert(id.into());
        if earlier.is_some_and(|earlier| !earlier.may_restart) || self.has_completed(id) {
            return Err(format!("item {id} has started before"));
        }
        Ok(())
    }

    fn complete(&mut self, item: &Value) -> Result<(), String> {
        let id = text(&item["id"]);
        let open = self.open.remove(id).filter(|_| !self.has_completed(id));
        let open = open.ok_or_else(|| format!("item {id} is not open"))?;
        self.completed.push((id.into(), digest(item)));
        if item["type"] == "agentMessage" && item["text"] != open.text {
            return Err(format!("item {id} streamed {:?}, but says {}", open.text, item["text"]));
        }
        Ok(())
    }

    fn has_completed(&self, id: &str) -> bool {
        self.completed.iter().any(|(completed, _)| completed == id)
    }
}

pub(super) fn ending_of(turn: &Value) -> u64 {
    digest(&["status", "error", "startedAt", "completedAt", "durationMs"].map(|name| &turn[name]))
}

pub(super) fn digest(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
