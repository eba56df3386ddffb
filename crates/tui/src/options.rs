//! What the app is started with, and how it ends.

use std::path::PathBuf;

use latigo_protocol::{ThreadChoices, ThreadId};

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub opening: Opening,
    /// The first message. It is sent as it is, even if it starts with `/` or `!`.
    pub prompt: Option<String>,
    /// Files on this machine, to go with the first message.
    pub images: Vec<PathBuf>,
    /// A new thread that has no sandbox from these or from the server's config gets `workspace-write`.
    pub choices: ThreadChoices,
    /// Further folders to make writable.
    pub extra_roots: Vec<PathBuf>,
    /// Where typed texts are kept from one run to the next.
    pub history_file: Option<PathBuf>,
    /// The address of a server that outlives the app.
    pub remote: Option<String>,
    /// The flags that reach it, for the command that the user is left with.
    pub remote_flags: Vec<String>,
    /// Text for the composer to start with.
    pub draft: String,
    /// Shown at the start, as a sign that the threads are not kept.
    pub demo_notice: Option<String>,
    pub open_browser: Option<fn(&str)>,
}

#[derive(Debug, Clone, Copy, Default)]
pub enum Opening {
    #[default]
    New,
    Resume(Which),
    Fork(Which),
}

#[derive(Debug, Clone, Copy)]
pub enum Which {
    Id(ThreadId),
    Last { in_any_folder: bool },
    Picked { in_any_folder: bool },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ending {
    Quit,
    /// With the exit code that is customary for the signal.
    Signal(u8),
    /// The user has no model yet, and would like to see the demo.
    WantsDemo,
}
