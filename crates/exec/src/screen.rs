//! Stderr, with a last line that shows a terminal's user how the run is doing.

use std::{
    io::{self, IsTerminal, Stderr, Write},
    sync::Arc,
    time::{Duration, Instant},
};

use anstream::AutoStream;
use anstyle::Style;
use clap::ColorChoice;
use latigo_launch::printable;
use latigo_protocol::TokenUsage;
use parking_lot::Mutex;

const FRAME: Duration = Duration::from_millis(125);
const SPINNER: [char; 4] = ['|', '/', '-', '\\'];
const ERASE_LINE: &str = "\r\x1b[K";
/// With wrapping off, the terminal itself cuts the line to its width.
const NO_WRAP: &str = "\x1b[?7l";
const WRAP: &str = "\x1b[?7h";

pub(crate) struct Screen {
    out: AutoStream<Stderr>,
    began: Instant,
    pub(crate) usage: TokenUsage,
    doing: String,
    has_status_line: bool,
}

impl Screen {
    /// The status line is redrawn for as long as the screen lives.
    pub(crate) fn open(color: ColorChoice) -> Arc<Mutex<Self>> {
        let color = match color {
            ColorChoice::Auto => anstream::ColorChoice::Auto,
            ColorChoice::Always => anstream::ColorChoice::Always,
            ColorChoice::Never => anstream::ColorChoice::Never,
        };
        let out = AutoStream::new(io::stderr(), color);
        let screen = Self {
            out,
            began: Instant::now(),
            usage: TokenUsage::default(),
            doing: String::new(),
            has_status_line: false,
        };
        let screen = Arc::new(Mutex::new(screen));
        if io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb") {
            let live = Arc::downgrade(&screen);
            tokio::spawn(async move {
                while live.upgrade().is_some_and(|screen| screen.lock().draw_status_line().is_ok()) {
                    tokio::time::sleep(FRAME).await;
                }
            });
        }
        screen
    }

    pub(crate) fn print(&mut self, style: Style, lead: &str, text: &str) -> io::Result<()> {
        self.erase_status_line()?;
        self.out.write_all(format!("{style}{lead}{}{style:#}\n", printable(text)).as_bytes())
    }

    /// The status line ends with the last line of `text`.
    pub(crate) fn set_doing(&mut self, text: &str) {
        if let Some(line) = text.rsplit(['\n', '\r']).find(|line| !line.trim().is_empty()) {
            self.doing = printable(&format!("{:.200}", line.trim())).replace('\t', " ");
        }
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    fn draw_status_line(&mut self) -> io::Result<()> {
        let (elapsed, Self { usage, doing, .. }) = (self.elapsed(), &self);
        let spinner = SPINNER[(elapsed.as_millis() / FRAME.as_millis()) as usize % SPINNER.len()];
        let line = format!("{ERASE_LINE}{NO_WRAP}{spinner} {} s, {usage}  {doing}{WRAP}", elapsed.as_secs());
        self.has_status_line = true;
        // Not through `out`, which strips every escape sequence when colour is off.
        io::stderr().write_all(line.as_bytes())
    }

    /// The next frame draws it again, unless the screen has been dropped by then.
    fn erase_status_line(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.has_status_line) { io::stderr().write_all(ERASE_LINE.as_bytes()) } else { Ok(()) }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.erase_status_line().ok();
    }
}
