//! Watching other processes.

use std::{
    fs,
    io::Write,
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;

use crate::PATIENCE;

/// A program that has run to its end.
#[derive(Debug)]
pub struct Run {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command, stdin: impl Into<Vec<u8>>) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut input, bytes) = (child.stdin.take().unwrap(), stdin.into());
        thread::spawn(move || input.write_all(&bytes));
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// Its stdout. Panics unless it succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.stdout
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

#[track_caller]
pub fn wait_until(what: &str, holds: impl FnMut() -> bool) {
    assert!(comes_true(holds), "it never happened that {what}");
}

pub(crate) fn comes_true(mut holds: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        if Instant::now() > deadline {
            return false;
        }
        thread::sleep(Duration::from_millis(5));
    }
    true
}

/// A `sleep` command that no other process shares, and that outlasts any wait in a test.
pub fn unique_sleep() -> String {
    static SERIAL: AtomicU32 = AtomicU32::new(0);
    format!("sleep 150.{:07}{:04}", std::process::id(), SERIAL.fetch_add(1, Relaxed))
}

/// Whether some process has exactly this command line.
pub fn is_running(command_line: &str) -> bool {
    let Ok(processes) = fs::read_dir("/proc") else {
        return Run::of(Command::new("ps").args(["-axo", "args="]), "")
            .stdout
            .lines()
            .any(|line| line.trim() == command_line);
    };
    let mut lines = processes.flatten().filter_map(|process| fs::read_to_string(process.path().join("cmdline")).ok());
    lines.any(|line| line.replace('\0', " ").trim() == command_line)
}

/// `name` is one that `kill` knows, such as `TERM`.
pub fn signal(process: &Child, name: &str) {
    Run::of(Command::new("sh").args(["-c", &format!("kill -{name} {}", process.id())]), "").ok();
}
