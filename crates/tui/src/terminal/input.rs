//! Reading the keyboard, on a thread that can be stopped so that an editor can have it.

use std::{
    io,
    os::unix::net::UnixStream,
    thread::{self, JoinHandle},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
};
use termina::{
    Event, Parser,
    escape::csi::{Csi, Cursor},
    event::{KeyCode, KeyEvent, KeyEventKind, Modifiers},
};
use tokio::sync::mpsc::UnboundedSender;

/// An escape byte is the Esc key if nothing follows it for this long.
const ESCAPE_WAIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 25_000_000 };
/// These keys look like the start of a long reply from the terminal, which would swallow all that is typed next.
const FALSE_STARTS: [&[u8]; 2] = [b"\x1b]", b"\x1bP"];

pub(super) enum Input {
    Key(Key),
    Focus(bool),
    /// The terminal's answer to where its cursor is.
    CursorRow(usize),
    HungUp,
}

/// A key by what it means. Those that mean the same are one.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Key {
    Char(char),
    Ctrl(char),
    Paste(String),
    Enter,
    NewLine,
    Tab,
    BackTab,
    Esc,
    Backspace,
    Delete,
    BackspaceWord,
    DeleteWord,
    Left,
    Right,
    WordLeft,
    WordRight,
    Up,
    Down,
    Home,
    End,
    PageUp,
    PageDown,
}

impl Key {
    /// Whether someone who writes a message would press it.
    pub(crate) fn is_writing(&self) -> bool {
        matches!(self, Self::Char(_) | Self::Paste(_) | Self::Backspace)
    }
}

/// Stops reading when it is dropped.
pub(super) struct Reader(Option<(UnixStream, JoinHandle<()>)>);

impl Reader {
    pub(super) fn start(inputs: UnboundedSender<Input>) -> io::Result<Self> {
        let (stop, stopped) = UnixStream::pair()?;
        let thread = thread::Builder::new().name("latigo-keys".into()).spawn(move || {
            if read_until(&stopped, &inputs).is_err() {
                inputs.send(Input::HungUp).ok();
            }
        })?;
        Ok(Self(Some((stop, thread))))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            thread.join().ok();
        }
    }
}

fn read_until(stopped: &UnixStream, inputs: &UnboundedSender<Input>) -> Result<(), Errno> {
    let stdin = io::stdin();
    let mut parser = Parser::default();
    let mut buffer = [0; 4096];
    let mut ends_in_escape = false;
    loop {
        let mut sources = [PollFd::new(&stdin, PollFlags::IN), PollFd::new(stopped, PollFlags::IN)];
        let ready = match poll(&mut sources, ends_in_escape.then_some(&ESCAPE_WAIT)) {
            Err(Errno::INTR) => continue,
            ready => ready?,
        };
        if !sources[1].revents().is_empty() {
            return Ok(());
        }
        let bytes = match (ready > 0).then(|| rustix::io::read(&stdin, &mut buffer)) {
            None => &[],
            Some(Ok(0)) => return Err(Errno::IO),
            Some(Err(Errno::INTR | Errno::AGAIN)) => continue,
            Some(count) => &buffer[..count?],
        };
        ends_in_escape = bytes.ends_with(b"\x1b");
        if !FALSE_STARTS.contains(&bytes) {
            parser.parse(bytes, ends_in_escape);
        }
        for input in std::iter::from_fn(|| parser.pop()).filter_map(input_of) {
            inputs.send(input).ok();
        }
    }
}

fn input_of(event: Event) -> Option<Input> {
    Some(match event {
        Event::Key(key) if key.kind != KeyEventKind::Release => Input::Key(key_of(key)?),
        Event::Paste(text) => Input::Key(Key::Paste(text.replace("\r\n", "\n").replace('\r', "\n"))),
        Event::FocusIn => Input::Focus(true),
        Event::FocusOut => Input::Focus(false),
        Event::Csi(Csi::Cursor(Cursor::ActivePositionReport { line, .. })) => {
            Input::CursorRow(line.get_zero_based().into())
        }
        _ => return None,
    })
}

fn key_of(KeyEvent { code, modifiers, .. }: KeyEvent) -> Option<Key> {
    let [ctrl, alt, shift] = [Modifiers::CONTROL, Modifiers::ALT, Modifiers::SHIFT].map(|one| modifiers.contains(one));
    Some(match code {
        KeyCode::Char(letter) if ctrl => match letter {
            'a' => Key::Home,
            'b' => Key::Left,
            'e' => Key::End,
            'f' => Key::Right,
            'h' => Key::Backspace,
            'j' => Key::NewLine,
            'n' => Key::Down,
            'p' => Key::Up,
            _ => Key::Ctrl(letter),
        },
        KeyCode::Char('b') if alt => Key::WordLeft,
        KeyCode::Char('f') if alt => Key::WordRight,
        KeyCode::Char('d') if alt => Key::DeleteWord,
        KeyCode::Char(letter) if !alt && !modifiers.contains(Modifiers::SUPER) => Key::Char(letter),
        KeyCode::Enter if ctrl || alt || shift => Key::NewLine,
        KeyCode::Enter => Key::Enter,
        KeyCode::BackTab => Key::BackTab,
        KeyCode::Tab if shift => Key::BackTab,
        KeyCode::Tab => Key::Tab,
        KeyCode::Escape => Key::Esc,
        KeyCode::Backspace if ctrl || alt => Key::BackspaceWord,
        KeyCode::Backspace => Key::Backspace,
        KeyCode::Delete if ctrl || alt => Key::DeleteWord,
        KeyCode::Delete => Key::Delete,
        KeyCode::Left if ctrl || alt => Key::WordLeft,
        KeyCode::Left => Key::Left,
        KeyCode::Right if ctrl || alt => Key::WordRight,
        KeyCode::Right => Key::Right,
        KeyCode::Up => Key::Up,
        KeyCode::Down => Key::Down,
        KeyCode::Home => Key::Home,
        KeyCode::End => Key::End,
        KeyCode::PageUp => Key::PageUp,
        KeyCode::PageDown => Key::PageDown,
        _ => return None,
    })
}
