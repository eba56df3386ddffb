//! The terminal: its modes, keys, size and signals. Nothing else in this crate writes an escape code.

mod input;
mod modes;
mod screen;

use std::{env, io, time::Duration};

use rustix::termios::tcgetwinsize;
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::mpsc::{self, UnboundedReceiver, UnboundedSender},
    time::{Instant, sleep_until, timeout},
};

pub(crate) use self::input::Key;
use self::{
    input::{Input, Reader},
    screen::Screen,
};
use crate::text::{Para, Size, View};

/// How long a terminal gets to say where its cursor is: the first time, and once it is known to answer.
const FIRST_PATIENCE: Duration = Duration::from_secs(1);
const LATER_PATIENCE: Duration = Duration::from_secs(20);
/// An answer that came after we had let go would be typed into the shell.
const PARTING_PATIENCE: Duration = Duration::from_millis(300);

pub(crate) enum Happening {
    Key(Key),
    /// The terminal has shown all that it was sent, and has sent every key that was typed before that.
    InStep,
    Resized,
    /// With the exit code that is customary for the signal.
    Stopped(u8),
}

pub(crate) struct Terminal {
    screen: Screen,
    reader: Option<Reader>,
    inputs: (UnboundedSender<Input>, UnboundedReceiver<Input>),
    signals: Signals,
    /// How many questions about the cursor are open, and when to give them up.
    unanswered: Option<(usize, Instant)>,
    /// Unknown until it has been asked.
    does_answer: Option<bool>,
    is_resized: bool,
    has_focus: bool,
}

struct Signals {
    resize: Signal,
    hangup: Signal,
    interrupt: Signal,
    quit: Signal,
    terminate: Signal,
}

impl Signals {
    fn listen() -> io::Result<Self> {
        Ok(Self {
            resize: signal(SignalKind::window_change())?,
            hangup: signal(SignalKind::hangup())?,
            interrupt: signal(SignalKind::interrupt())?,
            quit: signal(SignalKind::quit())?,
            terminate: signal(SignalKind::terminate())?,
        })
    }
}

impl Terminal {
    pub(crate) fn open() -> io::Result<Self> {
        let has_colour = env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let mut terminal = Self {
            signals: Signals::listen()?,
            screen: Screen::new(measure(), has_colour),
            reader: None,
            inputs: mpsc::unbounded_channel(),
            unanswered: None,
            does_answer: None,
            is_resized: false,
            has_focus: true,
        };
        terminal.take_over()?;
        Ok(terminal)
    }

    pub(crate) fn size(&self) -> Size {
        self.screen.size
    }

    pub(crate) fn is_in_step(&self) -> bool {
        self.unanswered.is_none()
    }

    /// After a resize there is no telling where our rows are until the terminal has said.
    pub(crate) fn can_draw(&self) -> bool {
        !self.is_resized
    }

    pub(crate) fn draw(&mut self, settled: Vec<Para>, view: View) -> io::Result<()> {
        modes::write(&self.screen.frame(settled, view))
    }

    pub(crate) fn document(&self, paras: &[Para]) -> String {
        self.screen.document(paras)
    }

    pub(crate) fn clear(&mut self) -> io::Result<()> {
        self.screen.forget();
        modes::write("\x1b[H\x1b[2J")
    }

    /// Rings the bell, unless the user is looking.
    pub(crate) fn call_user(&self) -> io::Result<()> {
        if self.has_focus { Ok(()) } else { modes::write("\x07") }
    }

    /// Asks where the cursor is. [`Happening::InStep`] follows.
    pub(crate) fn get_in_step(&mut self) -> io::Result<()> {
        let patience = match self.does_answer {
            None => FIRST_PATIENCE,
            Some(true) => LATER_PATIENCE,
            Some(false) => Duration::ZERO,
        };
        self.unanswered = Some((self.unanswered.map_or(1, |(count, _)| count + 1), Instant::now() + patience));
        modes::write("\x1b[6n")
    }

    /// Safe to use in `select!`.
    pub(crate) async fn next(&mut self) -> io::Result<Happening> {
        loop {
            let Signals { resize, hangup, interrupt, quit, terminate } = &mut self.signals;
            let unanswered = self.unanswered;
            let input = tokio::select! {
                biased;
                _ = hangup.recv() => Some(Input::HungUp),
                _ = interrupt.recv() => return Ok(Happening::Stopped(130)),
                _ = quit.recv() => return Ok(Happening::Stopped(131)),
                _ = terminate.recv() => return Ok(Happening::Stopped(143)),
                _ = resize.recv() => {
                    self.is_resized = true;
                    return self.get_in_step().map(|()| Happening::Resized);
                }
                input = self.inputs.1.recv() => input,
                () = until(unanswered.map(|(_, deadline)| deadline)) => None,
            };
            match (input, unanswered) {
                (Some(Input::Key(key)), _) => return Ok(Happening::Key(key)),
                (Some(Input::HungUp), _) => return Ok(Happening::Stopped(129)),
                (Some(Input::Focus(has_focus)), _) => self.has_focus = has_focus,
                (Some(Input::CursorRow(row)), _) => {
                    self.does_answer = Some(true);
                    match unanswered {
                        Some((1, _)) => return Ok(self.fall_in_step(row)),
                        _ => self.unanswered = unanswered.map(|(count, deadline)| (count - 1, deadline)),
                    }
                }
                (None, _) => {
                    self.does_answer.get_or_insert(false);
                    return Ok(self.fall_in_step(measure().height - 1));
                }
            }
        }
    }

    fn fall_in_step(&mut self, cursor_row: usize) -> Happening {
        if std::mem::take(&mut self.is_resized) {
            self.screen.resize(measure(), cursor_row);
        }
        self.unanswered = None;
        Happening::InStep
    }

    /// Prints `settled`, erases the live part and restores the modes.
    pub(crate) async fn let_go(&mut self, settled: Vec<Para>) -> io::Result<()> {
        let answered = async { while !self.is_in_step() && self.next().await.is_ok() {} };
        timeout(PARTING_PATIENCE, answered).await.ok();
        self.fall_in_step(measure().height - 1);
        let drawn = self.draw(settled, View::default());
        self.reader = None;
        modes::leave();
        drawn
    }

    pub(crate) fn take_over(&mut self) -> io::Result<()> {
        // A Ctrl-C that was typed into another program was not meant for us.
        let Signals { resize, interrupt, quit, .. } = Signals::listen()?;
        self.signals.resize = resize;
        self.signals.interrupt = interrupt;
        self.signals.quit = quit;
        modes::enter()?;
        self.reader = Some(Reader::start(self.inputs.0.clone())?);
        self.screen.forget();
        self.screen.size = measure();
        Ok(())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.reader = None;
        modes::leave();
    }
}

/// Never ready without a deadline, and ready at once when it has passed, which a timer is not.
pub(crate) async fn until(deadline: Option<Instant>) {
    match deadline {
        None => std::future::pending().await,
        Some(deadline) if deadline > Instant::now() => sleep_until(deadline).await,
        Some(_) => {}
    }
}

/// A serial line, or a container's terminal at its start, has no size.
fn measure() -> Size {
    let size = tcgetwinsize(io::stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
    size.map_or(Size { width: 80, height: 24 }, |size| Size { width: size.ws_col.into(), height: size.ws_row.into() })
}
