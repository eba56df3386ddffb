//! A program in a pseudo-terminal, and what a terminal would show of it.

use std::{
    io::{Read, Write},
    mem,
    process::{Child, Command},
    sync::Arc,
    thread,
    time::Instant,
};

use parking_lot::{Condvar, Mutex};
use pty_process::{
    Size,
    blocking::{self, Pty},
};
use rustix::termios::{LocalModes, tcgetattr};

use crate::{PATIENCE, signal};

/// The program is killed when this is dropped.
pub struct Terminal {
    child: Child,
    shared: Arc<Shared>,
}

struct Shared {
    pty: Pty,
    display: Mutex<Display>,
    changed: Condvar,
}

struct Display {
    vt: avt::Terminal,
    output: String,
    /// Where the last escape sequence starts in `output`.
    escape: usize,
    /// The program has asked that nothing be shown until it is done.
    is_mid_frame: bool,
    is_closed: bool,
    typed_ahead: String,
}

impl Terminal {
    /// `command` gets no variable but those that it sets, and `TERM`.
    pub fn open(command: &Command, columns: u16, rows: u16) -> Self {
        let (pty, pts) = blocking::open().unwrap();
        pty.resize(Size::new(rows, columns)).unwrap();
        let child = blocking::Command::new(command.get_program())
            .args(command.get_args())
            .current_dir(command.get_current_dir().unwrap())
            .env_clear()
            .env("TERM", "xterm-256color")
            .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .spawn(pts)
            .unwrap();
        let vt = avt::Terminal::with_scrollback(columns.into(), rows.into(), None).unwrap();
        let (output, typed_ahead) = Default::default();
        let display = Display { vt, output, escape: 0, is_mid_frame: false, is_closed: false, typed_ahead };
        let shared = Arc::new(Shared { pty, display: Mutex::new(display), changed: Condvar::new() });
        let reader = Arc::clone(&shared);
        thread::spawn(move || reader.read_all());
        Self { child, shared }
    }

    pub fn press(&self, keys: &str) -> &Self {
        (&self.shared.pty).write_all(keys.as_bytes()).unwrap();
        self
    }

    /// These arrive just before the next report of the cursor, like keys that were under way on a slow link.
    pub fn type_ahead(&self, keys: &str) {
        self.shared.display.lock().typed_ahead = keys.into();
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        let mut display = self.shared.display.lock();
        display.vt.resize(columns.into(), rows.into());
        self.shared.pty.resize(Size::new(rows, columns)).unwrap();
    }

    /// Waits for a whole frame in which the rows in sight are as wanted, and returns them.
    #[track_caller]
    pub fn wait_until(&self, what: &str, is_wanted: impl Fn(&str) -> bool) -> String {
        let (mut display, deadline) = (self.shared.display.lock(), Instant::now() + PATIENCE);
        loop {
            let screen = text_of(display.vt.screen().visible_rows());
            if !display.is_mid_frame && is_wanted(&screen) {
                return screen;
            }
            let is_over = display.is_closed || self.shared.changed.wait_until(&mut display, deadline).timed_out();
            assert!(!is_over, "the screen never showed {what}:\n{screen}");
        }
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        self.wait_until(&format!("{text:?}"), |screen| screen.contains(text))
    }

    /// The scrollback, and then the rows in sight.
    pub fn history(&self) -> String {
        let mut display = self.shared.display.lock();
        self.shared.changed.wait_while(&mut display, |display| display.is_mid_frame && !display.is_closed);
        text_of(display.vt.screen().all_rows())
    }

    /// All that the program has written, escape codes included.
    pub fn output(&self) -> String {
        self.shared.display.lock().output.clone()
    }

    /// Whether a shell could use it: it echoes, takes whole lines and shows its cursor.
    pub fn is_restored(&self) -> bool {
        let modes = tcgetattr(&self.shared.pty).unwrap().local_modes;
        modes.contains(LocalModes::ECHO | LocalModes::ICANON)
            && self.shared.display.lock().vt.cursor().position().is_some()
    }

    pub fn signal(&self, name: &str) {
        signal(&self.child, name);
    }

    /// Waits for the program to end, and for all of its output. `None` if a signal killed it.
    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        let mut display = self.shared.display.lock();
        self.shared.changed.wait_while_for(&mut display, |display| !display.is_closed, PATIENCE);
        assert!(display.is_closed, "the program did not end:\n{}", text_of(display.vt.screen().visible_rows()));
        self.child.wait().unwrap().code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

impl Shared {
    fn read_all(&self) {
        let (mut buffer, mut unread) = (vec![0; 1 << 16], Vec::new());
        while let Ok(count @ 1..) = (&self.pty).read(&mut buffer) {
            unread.extend(&buffer[..count]);
            // A read may end in the middle of a character.
            let cut = str::from_utf8(&unread).err().filter(|error| error.error_len().is_none());
            let rest = unread.split_off(cut.map_or(unread.len(), |error| error.valid_up_to()));
            let answers = self.display.lock().show(&String::from_utf8_lossy(&mem::replace(&mut unread, rest)));
            (&self.pty).write_all(answers.as_bytes()).ok();
            self.changed.notify_all();
        }
        self.display.lock().is_closed = true;
        self.changed.notify_all();
    }
}

impl Display {
    /// Returns the answers to the questions in `text`, so that no program waits for one in vain.
    fn show(&mut self, text: &str) -> String {
        let mut answers = String::new();
        for letter in text.chars() {
            if letter == '\x1b' {
                self.escape = self.output.len();
            }
            self.output.push(letter);
            self.vt.feed(letter);
            match &self.output[self.escape..] {
                "\x1b[?2026h" => self.is_mid_frame = true,
                "\x1b[?2026l" => self.is_mid_frame = false,
                "\x1b[c" => answers += "\x1b[?62;22c",
                "\x1b]10;?" => answers += "\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
                "\x1b]11;?" => answers += "\x1b]11;rgb:0000/0000/0000\x1b\\",
                "\x1b[6n" => {
                    let (cursor, keys) = (self.vt.cursor(), mem::take(&mut self.typed_ahead));
                    answers += &format!("{keys}\x1b[{};{}R", cursor.row + 1, cursor.col + 1);
                }
                _ => {}
            }
        }
        answers
    }
}

fn text_of<'a>(lines: impl IntoIterator<Item = &'a avt::Row>) -> String {
    let rows: Vec<String> = lines.into_iter().map(|line| line.text().trim_end().into()).collect();
    rows.join("\n").trim_matches('\n').into()
}
