//! A JSON-RPC client that parses only the lines that it is waiting for, so that it adds little to a measurement.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use latigo_testkit::{Value, json};

/// A server that is still there after this long is killed, which fails its workload.
const LIFETIME: Duration = Duration::from_secs(180);

pub(super) struct Peer {
    child: Child,
    output: BufReader<ChildStdout>,
    last_id: u64,
    _is_alive: mpsc::Sender<()>,
}

impl Peer {
    pub(super) fn spawn(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (output, (_is_alive, dropped), pid) =
            (child.stdout.take().unwrap(), mpsc::channel(), child.id().to_string());
        thread::spawn(move || {
            (dropped.recv_timeout(LIFETIME) == Err(RecvTimeoutError::Timeout))
                .then(|| Command::new("kill").args(["-9", &pid]).status())
        });
        Self { child, output: BufReader::with_capacity(1 << 20, output), last_id: 0, _is_alive }
    }

    pub(super) fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.child.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    pub(super) fn post(&mut self, method: &str, params: Value) {
        self.last_id += 1;
        self.send(json!({ "id": self.last_id, "method": method, "params": params }));
    }

    /// The next line that holds one of `signs` near its start.
    pub(super) fn line_with(&mut self, signs: &[&str]) -> String {
        let mut line = String::new();
        while !signs.iter().any(|sign| line[..line.floor_char_boundary(100)].contains(sign)) {
            line.clear();
            assert!(self.output.read_line(&mut line).unwrap() > 0, "the server has gone");
        }
        line
    }

    pub(super) fn next(&mut self, signs: &[&str]) -> Value {
        let message: Value = serde_json::from_str(&self.line_with(signs)).unwrap();
        assert!(message.get("error").is_none(), "{message}");
        message
    }

    /// The next response, unparsed.
    pub(super) fn response(&mut self) -> String {
        self.line_with(&[r#","result":"#, r#"{"result":"#, r#""error":{"code""#])
    }

    pub(super) fn call(&mut self, method: &str, params: Value) -> Value {
        self.post(method, params);
        result(&self.response())
    }

    pub(super) fn thread(&mut self) -> String {
        let started = self.call("thread/start", json!({ "approvalPolicy": "never", "sandbox": "workspace-write" }));
        started["thread"]["id"].as_str().unwrap().into()
    }

    pub(super) fn begin(&mut self, thread: &str, text: &str) {
        self.post("turn/start", json!({ "threadId": thread, "input": [{ "type": "text", "text": text }] }));
    }

    /// Waits for the next turn to end with `status`, and returns its thread.
    pub(super) fn ending(&mut self, status: &str) -> Value {
        let mut ended = self.next(&[r#""turn/completed""#, r#""error":{"code""#]);
        assert_eq!(ended["params"]["turn"]["status"], status, "{ended}");
        ended["params"]["threadId"].take()
    }

    pub(super) fn turn(&mut self, thread: &str, text: &str) {
        self.begin(thread, text);
        while self.ending("completed") != thread {}
    }

    /// A number from the server's files in `/proc`, such as `VmRSS:` of `status`. Elsewhere than on Linux there is none.
    pub(super) fn statistic(&self, file: &str, label: &str) -> f64 {
        statistic(&format!("/proc/{}/{file}", self.child.id()), label)
    }

    /// In MiB.
    pub(super) fn memory(&self) -> f64 {
        self.statistic("status", "VmRSS:") / 1024.0
    }

    pub(super) fn peak_memory(&self) -> f64 {
        self.statistic("status", "VmHWM:") / 1024.0
    }

    /// The time that its threads have run for, in milliseconds.
    pub(super) fn processor_time(&self) -> f64 {
        processor_time(self.child.id())
    }

    /// Lets the server end in good order.
    pub(super) fn stop(mut self) {
        self.child.stdin = None;
        std::io::copy(&mut self.output, &mut std::io::sink()).unwrap();
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

pub(super) fn result(response: &str) -> Value {
    let mut response: Value = serde_json::from_str(response).unwrap();
    assert!(response.get("error").is_none(), "{response}");
    response["result"].take()
}

/// In milliseconds.
pub(super) fn processor_time(process: u32) -> f64 {
    let tasks = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    tasks.map(|task| statistic(&format!("{}/schedstat", task.path().display()), "") / 1e6).sum()
}

pub(super) fn statistic(path: &str, label: &str) -> f64 {
    let number = |text: String| text.split_once(label)?.1.split_whitespace().next()?.parse().ok();
    fs::read_to_string(path).ok().and_then(number).unwrap_or(f64::NAN)
}
