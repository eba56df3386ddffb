//! A client of the app server that keeps all it is sent.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use crate::{PATIENCE, extended};

pub struct Client {
    pub child: Child,
    /// Every message that has been read.
    pub log: Vec<Value>,
    /// The result that each server request is given. With `None` they stay open.
    pub answer: Option<Value>,
    /// It holds nothing, so a client that stops asking for messages also stops reading.
    messages: Receiver<Value>,
    last_id: u64,
}

impl Client {
    pub fn spawn(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (stdout, (sender, messages)) = (BufReader::new(child.stdout.take().unwrap()), mpsc::sync_channel(0));
        // A server that is killed may leave half a line.
        let mut parsed = stdout.lines().map_while(Result::ok).map_while(|line| serde_json::from_str(&line).ok());
        thread::spawn(move || parsed.try_for_each(|message| sender.send(message)));
        Self { child, log: Vec::new(), answer: Some(json!({ "decision": "decline" })), messages, last_id: 0 }
    }

    pub fn initialized(mut self, capabilities: Value) -> Self {
        self.call(
            "initialize",
            json!({ "clientInfo": { "name": "test", "version": "1" }, "capabilities": capabilities }),
        );
        self.send(&json!({ "method": "initialized" }));
        self
    }

    /// What is sent to a server that has gone is lost.
    pub fn send_bytes(&mut self, bytes: &[u8]) {
        if let Some(stdin) = &mut self.child.stdin {
            stdin.write_all(bytes).ok();
        }
    }

    pub fn send(&mut self, message: &Value) {
        self.send_bytes(format!("{message}\n").as_bytes());
    }

    /// Sends a request without waiting, and returns its id.
    pub fn post(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(&json!({ "id": self.last_id, "method": method, "params": params }));
        self.last_id
    }

    /// The result or the error of a request that was posted.
    #[track_caller]
    pub fn response(&mut self, id: u64) -> Result<Value, Value> {
        let is_it = |message: &Value| message["id"] == id && message.get("method").is_none();
        let mut response =
            self.log.iter().rfind(|message| is_it(message)).cloned().unwrap_or_else(|| self.next_where(is_it));
        response.get_mut("error").map(Value::take).map_or_else(|| Ok(response["result"].take()), Err)
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.post(method, params);
        match self.response(id) {
            Ok(result) => result,
            Err(error) => panic!("{method} failed: {error}"),
        }
    }

    /// The message of the error that a request must fail with.
    #[track_caller]
    pub fn refusal(&mut self, method: &str, params: Value) -> String {
        let id = self.post(method, params);
        self.response(id).expect_err("the request should have failed")["message"].as_str().unwrap().into()
    }

    /// The next message, unless none comes in time or the server has gone.
    pub fn try_next(&mut self, time: Duration) -> Option<&Value> {
        let message = self.messages.recv_timeout(time).ok()?;
        if let (Some(_), Some(id), Some(answer)) = (message.get("method"), message.get("id"), &self.answer) {
            self.send(&json!({ "id": id, "result": answer }));
        }
        self.log.push(message);
        self.log.last()
    }

    #[track_caller]
    pub fn next_where(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        while let Some(message) = self.try_next(PATIENCE) {
            if is_wanted(message) {
                return message.clone();
            }
        }
        panic!(
            "the message never came; the last were {:.2000}",
            json!(self.log[self.log.len().saturating_sub(4)..]).to_string()
        );
    }

    /// The params of the next message with this method.
    #[track_caller]
    pub fn next(&mut self, method: &str) -> Value {
        self.next_where(|message| message["method"] == method)["params"].take()
    }

    /// Starts a thread that can write its workspace and never asks, unless `params` say otherwise.
    #[track_caller]
    pub fn thread(&mut self, params: Value) -> String {
        let params = extended(json!({ "approvalPolicy": "never", "sandbox": "workspace-write" }), params);
        self.call("thread/start", params)["thread"]["id"].as_str().unwrap().into()
    }

    /// Starts a turn, and returns its id.
    #[track_caller]
    pub fn begin(&mut self, thread: &str, text: &str) -> String {
        let started =
            self.call("turn/start", json!({ "threadId": thread, "input": [{ "type": "text", "text": text }] }));
        started["turn"]["id"].as_str().unwrap().into()
    }

    /// The turn with this id, once it has ended.
    #[track_caller]
    pub fn finish(&mut self, turn: &str) -> Value {
        let is_end = |message: &Value| message["method"] == "turn/completed" && message["params"]["turn"]["id"] == turn;
        self.log.iter().rfind(|message| is_end(message)).cloned().unwrap_or_else(|| self.next_where(is_end))["params"]["turn"].take()
    }

    #[track_caller]
    pub fn turn(&mut self, thread: &str, text: &str) -> Value {
        let turn = self.begin(thread, text);
        self.finish(&turn)
    }

    /// The stored turns of a thread.
    #[track_caller]
    pub fn history(&mut self, thread: &str) -> Vec<Value> {
        self.call("thread/read", json!({ "threadId": thread, "includeTurns": true }))["thread"]["turns"]
            .as_array()
            .unwrap()
            .clone()
    }

    /// The params of every message so far with this method.
    pub fn seen(&self, method: &str) -> Vec<&Value> {
        self.log.iter().filter(|message| message["method"] == method).map(|message| &message["params"]).collect()
    }

    /// The completed items of one type, or of every type for `""`.
    pub fn items(&self, kind: &str) -> Vec<Value> {
        let items = self.seen("item/completed").into_iter().map(|params| &params["item"]);
        items.filter(|item| kind.is_empty() || item["type"] == kind).cloned().collect()
    }

    /// All the deltas with this method, joined.
    pub fn streamed(&self, method: &str) -> String {
        self.seen(method).iter().filter_map(|params| params["delta"].as_str()).collect()
    }

    /// Closes the server's stdin, reads what it still has to say, and returns its exit code.
    pub fn stop(&mut self) -> Option<i32> {
        self.answer = None;
        self.child.stdin = None;
        while self.try_next(PATIENCE).is_some() {}
        self.child.wait().unwrap().code()
    }

    /// `kill -9`. What the server had already sent is still read.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.stop();
    }

    /// The most memory that the server has had resident, in MiB. Linux only.
    pub fn peak_memory(&self) -> Option<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).ok()?;
        status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok().map(|kib: f64| kib / 1024.0)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
