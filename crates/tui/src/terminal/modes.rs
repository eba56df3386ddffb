//! Taking the terminal over, and giving it back as it was, even in a panic.

use std::{
    cell::RefCell,
    io::{self, Write},
    panic,
    sync::Once,
};

use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};

/// Bracketed paste, focus reports, and keys that tell Shift-Enter from Enter.
const ENTER: &str = "\x1b[?2004h\x1b[?1004h\x1b[>1u";
/// The reverse, and whatever a frame that was cut short may have left on.
const LEAVE: &str = "\x1b[<u\x1b[?1004l\x1b[?2004l\x1b[0m\x1b[?7h\x1b[?25h\x1b[?2026l";

thread_local! {
    /// It belongs to the app's thread, so a panic that another thread survives leaves the terminal alone.
    static ORIGINAL: RefCell<Option<Termios>> = const { RefCell::new(None) };
}

pub(super) fn enter() -> io::Result<()> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            leave();
            report(panic);
        }));
    });
    let original = tcgetattr(io::stdin())?;
    let mut raw = original.clone();
    raw.make_raw();
    tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
    ORIGINAL.set(Some(original));
    write(ENTER)
}

/// Does nothing the second time. A terminal that is gone needs no restoring, so errors are passed over.
pub(super) fn leave() {
    if let Some(original) = ORIGINAL.take() {
        write(LEAVE).ok();
        tcsetattr(io::stdin(), OptionalActions::Now, &original).ok();
    }
}

/// In one piece, which `io::Stdout` would cut at the last newline.
pub(super) fn write(text: &str) -> io::Result<()> {
    struct Unbuffered;
    impl Write for Unbuffered {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            Ok(rustix::io::write(io::stdout(), bytes)?)
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    Unbuffered.write_all(text.as_bytes())
}
