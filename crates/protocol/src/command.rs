//! Commands that a client runs itself, and terminals that the agent left running.

use std::{collections::BTreeMap, path::PathBuf};

use macro_rules_attribute::apply;

use crate::{Base64, ItemId, SandboxPolicy, ThreadId, scalar::or_default};

#[apply(wire!)]
#[derive(Default)]
pub struct CommandExecParams {
    pub command: Vec<String>,
    pub cwd: Option<PathBuf>,
    /// A null value unsets the variable.
    #[serde(default, deserialize_with = "or_default")]
    pub env: BTreeMap<String, Option<String>>,
    pub sandbox_policy: Option<SandboxPolicy>,
    pub permission_profile: Option<String>,
    /// The client's name for the process. Streaming and later requests need one.
    pub process_id: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub tty: bool,
    pub size: Option<TerminalSize>,
    #[serde(default, deserialize_with = "or_default")]
    pub stream_stdin: bool,
    #[serde(default, deserialize_with = "or_default")]
    pub stream_stdout_stderr: bool,
    pub timeout_ms: Option<u64>,
    #[serde(default, deserialize_with = "or_default")]
    pub disable_timeout: bool,
    pub output_bytes_cap: Option<usize>,
    #[serde(default, deserialize_with = "or_default")]
    pub disable_output_cap: bool,
}

#[apply(wire!)]
#[derive(Copy)]
pub struct TerminalSize {
    pub rows: u16,
    pub cols: u16,
}

impl Default for TerminalSize {
    fn default() -> Self {
        Self { rows: 24, cols: 80 }
    }
}

#[apply(wire!)]
pub struct CommandExecResponse {
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
}

#[apply(wire!)]
pub struct CommandExecWriteParams {
    pub process_id: String,
    #[serde(default, deserialize_with = "or_default")]
    pub delta_base64: Base64,
    #[serde(default, deserialize_with = "or_default")]
    pub close_stdin: bool,
}

#[apply(wire!)]
pub struct CommandExecResizeParams {
    pub process_id: String,
    pub size: TerminalSize,
}

#[apply(wire!)]
pub struct CommandExecTerminateParams {
    pub process_id: String,
}

#[apply(wire!)]
pub struct CommandExecOutputDeltaNotification {
    pub process_id: String,
    pub stream: OutputStream,
    pub delta_base64: Base64,
    pub cap_reached: bool,
}

#[apply(wire!)]
#[derive(Copy)]
pub enum OutputStream {
    Stdout,
    Stderr,
}

#[apply(wire!)]
pub struct ThreadShellCommandParams {
    pub thread_id: ThreadId,
    pub command: String,
    pub timeout_ms: Option<u64>,
}

#[apply(wire!)]
pub struct BackgroundTerminal {
    pub item_id: ItemId,
    pub process_id: String,
    pub command: String,
    pub cwd: PathBuf,
}

#[apply(wire!)]
pub struct TerminalsTerminateParams {
    pub thread_id: ThreadId,
    pub process_id: String,
}

#[apply(wire!)]
pub struct TerminalsTerminateResponse {
    pub terminated: bool,
}
